"""Our Python API, recording to the history. With start-up, the `run` command is measured instead."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness import Ask, OnChunk, serve

from axcrew_tui import Crew


@asynccontextmanager
async def open_crew() -> AsyncIterator[Ask]:
    async with Crew("crew.json", store=True) as crew:

        async def ask(question: str, on_chunk: OnChunk) -> object:
            crew.new_conversation()
            return (await crew.send(question))["report"]

        yield ask


serve(open_crew)
