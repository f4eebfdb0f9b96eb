"""LangGraph, not streamed: `Send` fans out to LangChain's agent on Anthropic, and the Writer is on Gemini."""

import operator
import time
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from pydantic import BaseModel


class Report(BaseModel):
    report: str


class State(TypedDict):
    notes: Annotated[list[str], operator.add]
    report: str


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


agent = create_agent(
    "anthropic:claude-haiku-4-5", [weather], system_prompt=f"You are Scout. It is {time.ctime()}."
)


def scout(city: str):
    found = agent.invoke({"messages": [("user", f"What is the weather in {city}?")]})
    return {"notes": [found["messages"][-1].text]}


def writer(state: State):
    model = init_chat_model("google_genai:gemini-3.5-flash").with_structured_output(Report)
    asked = [("system", "You are Writer. Be brief."), ("user", "\n".join(state["notes"]))]
    return {"report": model.invoke(asked).report}


graph = StateGraph(State).add_node(scout).add_node(writer).add_edge("scout", "writer")
graph.add_conditional_edges(START, lambda _: [Send("scout", city) for city in ("Oslo", "Bergen")])
print(graph.compile().invoke({"notes": []})["report"])
