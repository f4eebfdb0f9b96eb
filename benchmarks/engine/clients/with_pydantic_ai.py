"""pydantic-ai. It streams events, since `stream_output` validates all the text so far at every step."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness import HAS_TOOL, IS_TYPED, JOB, MOST_STEPS, STREAMS, Ask, OnChunk, add, serve
from pydantic_ai import Agent, NativeOutput, PartDeltaEvent, PartStartEvent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from report import Report


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    agent = Agent(
        OpenAIChatModel(JOB.model, provider=OpenAIProvider(base_url=JOB.url, api_key=JOB.key)),
        name="Assistant",
        instructions=JOB.instructions,
        tools=[add] if HAS_TOOL else [],
        output_type=NativeOutput(Report) if IS_TYPED else str,
    )

    async def ask(question: str, on_chunk: OnChunk) -> object:
        async def relay(_: object, events: AsyncIterator[object]) -> None:
            async for event in events:
                if isinstance(event, PartDeltaEvent):
                    on_chunk(event.delta.content_delta)
                elif isinstance(event, PartStartEvent):
                    on_chunk(event.part.content)

        limits = UsageLimits(request_limit=MOST_STEPS)
        result = await agent.run(
            question, usage_limits=limits, event_stream_handler=relay if STREAMS else None
        )
        return result.output.model_dump() if IS_TYPED else result.output

    async with agent:
        yield ask


serve(open_agent)
