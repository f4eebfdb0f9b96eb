"""A crew opened for a command, with its record, telemetry and debug log."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from types import FrameType

from axcrew_tui.cli import INTERRUPTED
from axcrew_tui.cli.terminal import tell, warn
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import DaemonThreads
from axcrew_tui.engine.core.events import Event, EventBus, StepFinished, StepStarted
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_named_crew
from axcrew_tui.engine.run.observers import Observers
from axcrew_tui.engine.run.runner import Runner, RunOptions

TIDYING_SECONDS = 10  # after Ctrl+C; a second one leaves a fifth of that


@asynccontextmanager
async def running(
    crew: str | Runner, options: RunOptions, events: EventBus, *, debug: bool
) -> AsyncIterator[tuple[Runner, Recorder, Store]]:
    """A runner that is given has its options and events already."""
    asyncio.get_running_loop().set_default_executor(DaemonThreads())
    runner = Runner(load_named_crew(crew), options, events) if isinstance(crew, str) else crew
    async with AsyncExitStack() as stack:
        stack.enter_context(_bounded_interrupts(events))
        await stack.enter_async_context(runner)
        for warning in runner.warnings(keys=False):
            warn(f"{crew}: {warning}")
        store = Store()
        stack.callback(_close, store)
        recorder = stack.enter_context(Observers(runner, store, tell, debug)).recorder
        assert recorder
        yield runner, recorder, store


@contextmanager
def _bounded_interrupts(events: EventBus) -> Iterator[None]:
    """The first Ctrl+C waits for running tools. The second leaves, even where a function blocks the loop."""
    cancel, count = signal.getsignal(signal.SIGINT), 0
    tools: set[tuple[str, str]] = set()
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def observe(event: Event) -> None:
        if type(event) is StepStarted and event.kind == "tool":
            tools.add((event.task, event.step))
        elif type(event) is StepFinished and (event.task, event.step) in tools:
            tools.remove((event.task, event.step))
            if count and not tools:
                give_up_after(TIDYING_SECONDS)

    def give_up() -> None:
        if count > 1 or not tools:
            os.write(2, b"Interrupted, without waiting for what would not stop.\n")
            os._exit(INTERRUPTED)

    def give_up_after(seconds: float) -> None:
        deadline = threading.Timer(seconds, give_up)
        deadline.daemon = True
        deadline.start()

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal count
        count += 1
        if count > 1 or not tools:
            give_up_after(TIDYING_SECONDS if count == 1 else TIDYING_SECONDS / 5)
        if count == 1 and callable(cancel):
            cancel(number, frame)
        elif tools and task and not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    events.subscribe(observe)
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if not count:
            signal.signal(signal.SIGINT, cancel)


def _close(store: Store) -> None:
    try:
        store.close()
    except CrewError as error:  # the answer is still good
        warn(str(error))
