"""The log of `--debug` and of an agent's `debug`: each step's request and result."""

import json
import os
import sys
from collections.abc import Callable

from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.event_json import to_json
from axcrew_tui.engine.core.events import Event, Listener, StepFinished, StepLogged, StepStarted
from axcrew_tui.engine.history.scrubbing import RecordScrubber
from axcrew_tui.engine.history.source import TaskSource


def debug_logger(source: TaskSource, output: Callable[[str], object], *, everything: bool) -> Listener:
    """Keys are hidden, as such a log is what people paste into a bug report."""
    watched = {
        name for name, agent in source.crew.agents.items() if everything or agent.debug or agent.options.debug
    }
    scrubber = RecordScrubber(source.secrets() if watched or everything else ())

    def write(line: str) -> None:
        output(scrubber.text(line))

    def log(event: Event) -> None:
        if not (event.agent in watched or (everything and event.agent)):
            return
        scrubber.learn_from(event)
        if isinstance(event, StepStarted):
            write(f"[{event.step}] {event.kind} {event.name} ← {_json(event.request)}")
        elif isinstance(event, StepFinished):
            error = event.error
            outcome = f"{error.message}\n{error.traceback}".rstrip() if error else _json(event.result)
            write(f"[{event.step}] {event.kind} {event.name} → {outcome}")
        elif isinstance(event, StepLogged) and event.text.strip():
            write(f"[{event.step}] {event.text.rstrip()}")

    return log


def write_to_stderr(line: str) -> None:
    print(printable(line), file=sys.stderr)


def write_to_log_file(line: str) -> None:
    """For the app, whose screen is taken."""
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    handle = os.open(data_folder() / "debug.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    with os.fdopen(handle, "a", encoding="utf-8", errors="replace") as file:
        file.write(line + "\n")


def _json(value: object) -> str:
    return json.dumps(to_json(value), ensure_ascii=False, default=str)
