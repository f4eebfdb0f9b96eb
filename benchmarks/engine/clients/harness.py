"""What every Python client shares: the job's settings, the tool, and the clock.

A client gives `serve` an async context manager that opens its agent, and yields `ask(question, on_chunk)`.
"""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from types import SimpleNamespace

OnChunk = Callable[[str], object]
Ask = Callable[[str, OnChunk], Awaitable[object]]
Opened = AbstractAsyncContextManager[Ask]

JOB = SimpleNamespace(**json.loads(sys.argv[1]))
HAS_TOOL, IS_TYPED, STREAMS = JOB.kind == "call", JOB.kind == "typed", JOB.kind in ("chunk", "typed")
MOST_STEPS = 100


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def tool_result(call_id: str, arguments: str) -> dict[str, str]:
    """For the bare clients, which run the tool themselves."""
    return {"role": "tool", "tool_call_id": call_id, "content": str(add(**json.loads(arguments)))}


def serve(open_agent: Callable[[], Opened]) -> None:
    async def main() -> None:
        if JOB.kind == "start":
            async with open_agent() as ask:
                print(*await _work(ask, JOB.size, print))
        else:
            while size := await asyncio.to_thread(sys.stdin.readline):
                print(json.dumps(await _sample(open_agent(), int(size))), flush=True)

    asyncio.run(main())


async def _sample(opened: Opened, size: int) -> dict[str, object]:
    pieces: list[str] = []
    async with opened as ask:
        await _work(ask, 0, lambda _: None)
        cpu_before, started = await _cpu_at_rest(), time.monotonic()
        answers = await _work(ask, size, pieces.append)
        elapsed = time.monotonic() - started
    cpu = await _cpu_at_rest() - cpu_before
    return {"cpu": cpu, "elapsed": elapsed, "answers": answers, "pieces": pieces}


async def _work(ask: Ask, size: int, on_chunk: OnChunk) -> list[object]:
    tasks = max(size, 1) if JOB.kind == "tasks" else 1
    return await asyncio.gather(*(ask(f"Job {JOB.kind} of {size}, task {n}", on_chunk) for n in range(tasks)))


async def _cpu_at_rest() -> float:
    """The CPU time of all threads, once the work that a client leaves to the background is over."""
    while True:
        before = time.process_time()
        await asyncio.sleep(0.1)
        if time.process_time() - before < 0.002:
            return time.process_time()
