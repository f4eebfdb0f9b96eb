"""What a function prints goes to its step's log, never to the screen or to standard output."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from axcrew_tui.engine.events import StepLogged
from axcrew_tui.engine.step import current_step, printing_step


class _Router:
    """Stands in for a stream. It stays in place, as a cancelled function's thread may print later."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        step = printing_step.get()
        if step is None:
            return self._stream.write(text)
        step.emit(StepLogged, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def capture_prints() -> Iterator[None]:
    for name in ("stdout", "stderr"):
        if not isinstance(stream := getattr(sys, name), _Router):
            setattr(sys, name, _Router(stream))
    token = printing_step.set(current_step.get())
    try:
        yield
    finally:
        printing_step.reset(token)
