"""The state as rows of a tree, made only as far as they are unfolded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from rich.console import Console
from rich.text import Text

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.text.display import one_line

Path = tuple[Any, ...]
PAGE = 100
_LONGEST_TEXT = 20_000


@dataclass(frozen=True, slots=True)
class StateRow:
    path: Path
    value: Any
    kind: Literal["member", "line", "more"] = "member"

    @property
    def is_container(self) -> bool:
        return self.kind == "member" and isinstance(self.value, Mapping | list | tuple) and bool(self.value)


def members(path: Path, value: Any, pages: int) -> Iterator[StateRow]:
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    for key, inner in list(islice(items, pages * PAGE)):  # a function may write meanwhile, in its thread
        yield StateRow((*path, key), inner)
    if len(value) > pages * PAGE:
        yield StateRow(path, f"… {len(value) - pages * PAGE:,} more", "more")


def lines(row: StateRow, console: Console, width: int, most: int) -> Iterator[StateRow]:
    """A top-level value's text, wrapped."""
    whole = row.value if isinstance(row.value, str) and row.value else preview(row.value)
    shown = whole[: min(width * (most + 1), _LONGEST_TEXT)]
    wrapped = [line.plain.rstrip() for line in Text(printable(shown)).wrap(console, width, overflow="fold")]
    wrapped = [line for line in wrapped if line]
    for index, line in enumerate(wrapped[:most]):
        is_cut = index == min(most, len(wrapped)) - 1 and (len(wrapped) > most or len(shown) < len(whole))
        yield StateRow(row.path, line[: width - 1] + "…" if is_cut else line, "line")


def preview(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{len(value):,} key{'' if len(value) == 1 else 's'}}}"
    if isinstance(value, list | tuple):
        return f"[{len(value):,} item{'' if len(value) == 1 else 's'}]"
    return one_line(value if isinstance(value, str) else snapshot(value)) or '""'
