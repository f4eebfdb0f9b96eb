"""CrewAI: a crew of one agent and one task for each question, as its own `kickoff_for_each` makes them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from harness import HAS_TOOL, IS_TYPED, JOB, MOST_STEPS, STREAMS, Ask, OnChunk, add, serve
from report import Report


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    llm = LLM(model=f"openai/{JOB.model}", base_url=JOB.url, api_key=JOB.key)
    tools = [tool(add)] if HAS_TOOL else []

    async def ask(question: str, on_chunk: OnChunk) -> object:
        agent = Agent(
            role="Assistant", goal=JOB.instructions, backstory="", llm=llm, tools=tools, max_iter=MOST_STEPS
        )
        output = Report if IS_TYPED else None
        task = Task(description=question, expected_output="The answer", agent=agent, output_pydantic=output)
        outcome = await Crew(agents=[agent], tasks=[task], cache=False, stream=STREAMS).akickoff()
        if STREAMS:
            async for chunk in outcome:
                on_chunk(chunk.content)
            outcome = outcome.result
        return outcome.pydantic.model_dump() if IS_TYPED else outcome.raw

    yield ask


serve(open_agent)
