"""A crew opened for a command, with its record, telemetry and debug log."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from axcrew_tui.cli.terminal import tell, warn
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.config.loader import load_crew
from axcrew_tui.engine.debug_log import debug_logger
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import EventBus
from axcrew_tui.engine.record import Recorder, Store
from axcrew_tui.engine.runner import Runner, RunOptions
from axcrew_tui.engine.telemetry import start_telemetry
from axcrew_tui.engine.threads import DaemonThreads


@asynccontextmanager
async def running(
    crew: str, options: RunOptions, events: EventBus, *, debug: bool
) -> AsyncIterator[tuple[Runner, Recorder, Store]]:
    asyncio.get_running_loop().set_default_executor(DaemonThreads())
    definition = load_crew(resolve_crew(crew))
    async with AsyncExitStack() as stack:
        runner = await stack.enter_async_context(Runner(definition, options, events))
        for warning in runner.warnings(keys=False):
            warn(f"{crew}: {warning}")
        events.subscribe(debug_logger(runner, tell, everything=debug))
        stack.callback(start_telemetry(events, runner.variables))
        store = Store()
        stack.callback(_close, store)
        recorder = Recorder(store, runner)
        stack.callback(recorder.close)
        yield runner, recorder, store


def stop_on_termination() -> None:
    """SIGTERM ends a command as tidily as Ctrl+C."""
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # a shell's background job starts with it ignored
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def _close(store: Store) -> None:
    try:
        store.close()
    except CrewError as error:  # the answer is still good
        warn(str(error))
