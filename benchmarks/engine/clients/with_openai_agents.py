"""The OpenAI Agents SDK, on the chat protocol that the others speak."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from harness import HAS_TOOL, IS_TYPED, JOB, MOST_STEPS, STREAMS, Ask, OnChunk, add, serve
from openai import AsyncOpenAI
from report import Report


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    async with AsyncOpenAI(base_url=JOB.url, api_key=JOB.key) as client:
        agent = Agent(
            name="Assistant",
            instructions=JOB.instructions,
            model=OpenAIChatCompletionsModel(JOB.model, client),
            tools=[function_tool(add)] if HAS_TOOL else [],
            output_type=Report if IS_TYPED else None,
        )

        async def ask(question: str, on_chunk: OnChunk) -> object:
            if not STREAMS:
                return (await Runner.run(agent, question, max_turns=MOST_STEPS)).final_output
            result = Runner.run_streamed(agent, question)
            async for event in result.stream_events():
                if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    on_chunk(event.data.delta)
            return result.final_output.model_dump() if IS_TYPED else result.final_output

        yield ask


serve(open_agent)
