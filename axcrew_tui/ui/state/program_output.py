"""The latest of what a program has printed."""

import re
from collections import deque
from collections.abc import Callable

from axcrew_tui.engine.base.outside_text import printable

MOST_CHARACTERS, MOST_LINES = 500_000, 10_000
# Colours, moves of the cursor, titles and links; also one whose end has yet to come.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|\Z)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\Z)")


class ProgramOutput:
    """Writing only keeps the text. It is made into lines when someone looks."""

    def __init__(self) -> None:
        self._pieces: deque[str] = deque()
        self._length = 0
        self._is_cut = False
        self.on_change: Callable[[], object] = lambda: None

    def write(self, text: str) -> None:
        pieces = self._pieces
        if pieces and len(pieces[-1]) < 4096:
            pieces[-1] += text
        elif text:
            pieces.append(text)
        self._length += len(text)
        while pieces and self._length - len(pieces[0]) >= MOST_CHARACTERS:
            self._length, self._is_cut = self._length - len(pieces.popleft()), True
        self.on_change()

    def clear(self) -> None:
        self._pieces.clear()
        self._length, self._is_cut = 0, False
        self.on_change()

    def lines(self, characters: int = MOST_CHARACTERS, most: int = MOST_LINES) -> list[str]:
        """The last ones, as plain text. A carriage return starts its line afresh, as in a progress bar."""
        text = "".join(self._pieces)
        lines = _ESCAPES.sub("", text[-characters:]).removesuffix("\n").split("\n") if text else []
        is_cut = self._is_cut or len(text) > characters or len(lines) > most
        shown = [printable(line.rstrip("\r").rpartition("\r")[2]).expandtabs() for line in lines[-most:]]
        return ["… earlier output is not kept", *shown] if is_cut else shown
