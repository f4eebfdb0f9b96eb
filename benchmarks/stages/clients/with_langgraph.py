"""LangGraph's map-reduce by `Send`, kept by its SQLite checkpointer."""

import operator
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, TypedDict

from fan_out import CONCURRENCY, join, split
from harness import JOB, Ask, OnChunk, serve
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send


class State(TypedDict, total=False):
    question: str
    items: list[str]
    answer: Annotated[list[str], operator.add]
    report: str


class Item(TypedDict):
    item: str


@asynccontextmanager
async def open_graph() -> AsyncIterator[Ask]:
    model = ChatOpenAI(model=JOB.model, base_url=JOB.url, api_key=JOB.key, use_responses_api=False)

    async def work(state: Item) -> State:
        reply = await model.ainvoke([("system", JOB.instructions), ("user", state["item"])])
        return {"answer": [reply.text]}

    builder = StateGraph(State)
    builder.add_node("split", lambda state: split(state["question"]))
    builder.add_node("work", work)
    builder.add_node("join", lambda state: join(state["answer"]))
    builder.add_edge(START, "split")
    builder.add_conditional_edges("split", lambda state: [Send("work", {"item": i}) for i in state["items"]])
    builder.add_edge("work", "join")
    async with AsyncSqliteSaver.from_conn_string("checkpoints.sqlite") as checkpointer:
        graph = builder.compile(checkpointer)

        async def ask(question: str, on_chunk: OnChunk) -> object:
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "max_concurrency": CONCURRENCY}
            return (await graph.ainvoke({"question": question}, config)).get("report")

        yield ask


serve(open_graph)
