"""Walks the rows of a tree from any place, in either direction, laying out only the parts that it passes."""

from collections.abc import Iterator
from typing import NamedTuple

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row

_NARROWEST = 12


class Place(NamedTuple):
    entry: Entry
    part: int = 0
    row: int = 0

    def order(self) -> tuple[list[int], int, int]:
        return self.entry.path(), self.part, self.row


class Line(NamedTuple):
    place: Place
    row: Row
    guide: str


class Layout:
    """The descendants of `root` at one width."""

    def __init__(self, root: Entry, width: int, look: Look) -> None:
        self.root = root
        self.width = width
        self.look = look

    def lines(self, entry: Entry, part: int) -> list[Line]:
        outer = "".join(self._guides(ancestor)[1] for ancestor in reversed(self._ancestors(entry)))
        first, rest = self._guides(entry)
        rows = entry.rows(part, max(self.width - len(outer + rest), _NARROWEST), self.look)
        opens = part == 0 or (part == 1 and entry.is_branch and entry.action != "fold")
        guided = [(row, outer + (first if opens and not index else rest)) for index, row in enumerate(rows)]
        if part == 0 and self._has_gap(entry):
            guided.insert(0, (Row(), outer))
        return [Line(Place(entry, part, index), *line) for index, line in enumerate(guided)]

    def walk(self, start: Place | None, direction: int) -> Iterator[Line]:
        """From `start`, inclusive; without one, from whichever end `direction` leads away from."""
        entry = (
            start.entry if start else self.neighbour(self.root, 1) if direction > 0 else self._last(self.root)
        )
        while entry is not None and entry is not self.root:
            parts = range(entry.part_count())
            if start:
                parts = parts[start.part :] if direction > 0 else parts[: start.part + 1]
            for part in parts[::direction]:
                lines = self.lines(entry, part)
                if start and part == start.part:
                    lines = lines[start.row :] if direction > 0 else lines[: start.row + 1]
                yield from lines[::direction]
            entry, start = self.neighbour(entry, direction), None

    def neighbour(self, entry: Entry, direction: int) -> Entry | None:
        """The next entry on screen, or the one before."""
        if direction < 0:
            before = entry.sibling(-1)
            return self._last(before) if before else None if entry.parent is self.root else entry.parent
        if child := entry.shown_child(1):
            return child
        candidates = [] if entry is self.root else [entry, *self._ancestors(entry)]
        return next(filter(None, (candidate.sibling(1) for candidate in candidates)), None)

    def _last(self, entry: Entry) -> Entry:
        while child := entry.shown_child(-1):
            entry = child
        return entry

    def _ancestors(self, entry: Entry) -> list[Entry]:
        ancestors = []
        while entry.parent and entry.parent is not self.root:
            entry = entry.parent
            ancestors.append(entry)
        return ancestors

    def _guides(self, entry: Entry) -> tuple[str, str]:
        """What an entry adds to the left of its first row, and of the others."""
        if entry.parent is self.root and (self.root.parent is None or not entry.is_branch):
            return "", ""
        if not entry.is_branch:
            return "  ", "  "
        following = entry.sibling(1)
        return ("├ ", "│ ") if following and following.is_branch else ("╰ ", "  ")

    def _has_gap(self, entry: Entry) -> bool:
        before = entry.sibling(-1)
        if before is None:
            return False
        return before.is_branch != entry.is_branch or not (before.is_compact and entry.is_compact)


def shown_in_place_of(entry: Entry) -> Entry:
    """The entry itself, or what stands for it now that it is folded away or void."""
    shown = entry
    for ancestor in entry.lineage():
        if ancestor.is_void:
            shown = ancestor.sibling(-1) or ancestor.sibling(1) or ancestor.parent or ancestor
        elif ancestor.is_folded:
            shown = ancestor
    return shown
