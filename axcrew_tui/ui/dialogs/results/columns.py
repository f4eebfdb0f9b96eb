"""The columns that the variants' figures and the grid of rows share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from rich.text import Text

from axcrew_tui.ui.widgets.theme import Palette

_LEAST_LABEL, _NARROWEST, _WIDEST = 22, 17, 29
GAP = 2


@dataclass(frozen=True, slots=True)
class Columns:
    label_width: int
    width: int  # of each variant's, with its gap
    variants: range  # those that fit

    @classmethod
    def fitted(cls, width: int, count: int, cursor: int) -> Self:
        room = max(width - _LEAST_LABEL, _NARROWEST)
        shown = max(min(count, room // _NARROWEST), 1)
        first = max(min(cursor // shown * shown, count - shown), 0)  # a page at a time
        each = min(room // shown, _WIDEST)
        return cls(max(width - shown * each, GAP), each, range(first, min(first + shown, count)))

    @property
    def room(self) -> int:
        """For a cell's text."""
        return self.width - GAP

    def line(self, label: Text, cells: Iterable[Text]) -> Text:
        return Text.assemble(padded(label, self.label_width), *(padded(cell, self.width) for cell in cells))

    def variant_at(self, x: int) -> int | None:
        index = (x - self.label_width) // self.width
        return self.variants[index] if 0 <= index < len(self.variants) else None


def padded(text: Text, width: int) -> Text:
    text.truncate(max(width - GAP, 1), overflow="ellipsis", pad=True)
    return Text.assemble(" ", text, " ")


def variant_colour(palette: Palette, variant: int) -> str:
    return palette.agents[variant % len(palette.agents)]
