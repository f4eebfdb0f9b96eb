"""Our Python API, recording to the history. A start is measured on the `run` command instead."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness import IS_TYPED, STREAMS, Ask, OnChunk, add, serve

from axcrew_tui import Crew


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    async with Crew("crew.json", functions={"add": add}, store=True) as crew:
        agent = (await crew.add_all_agents())["Assistant"]

        async def ask(question: str, on_chunk: OnChunk) -> object:
            outputs = await agent.forward(question, on_stream=on_chunk if STREAMS else None)
            return outputs if IS_TYPED else next(iter(outputs.values()))

        yield ask


serve(open_agent)
