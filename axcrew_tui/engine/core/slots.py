"""The bound on how many items of a forEach run at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

_held: ContextVar[tuple[asyncio.Semaphore, ...]] = ContextVar("held_slots", default=())


@asynccontextmanager
async def slot_of(slots: asyncio.Semaphore) -> AsyncIterator[None]:
    async with slots:
        await asyncio.sleep(0)  # items that never wait, as in a replay, must not hold up the event loop
        token = _held.set((*_held.get(), slots))
        try:
            yield
        finally:
            _held.reset(token)


@asynccontextmanager
async def slots_lent() -> AsyncIterator[None]:
    """For a wait on another item, which may have yet to start."""
    held = _held.get()
    for slots in held:
        slots.release()
    yield
    for slots in held:
        await slots.acquire()
