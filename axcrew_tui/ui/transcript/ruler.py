"""Estimated heights, for the scrollbar alone: true ones would need everything to be laid out."""

from bisect import bisect_right

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Place

_RECENT = 200  # entries that are worth estimating; in a longer chat an error is too small to see
_USUAL_HEIGHT = 6


class Ruler:
    def __init__(self, root: Entry) -> None:
        self._root = root
        self._width = 80
        self._starts = [0]  # of each of the root's children, and then the end

    def forget(self, first_changed: int) -> None:
        del self._starts[max(first_changed, 0) + 1 :]

    def total(self, width: int) -> int:
        entries = self._root.children
        old = max(len(entries) - _RECENT, 0)
        if width != self._width:
            self._width = width
            self.forget(old)
        if (missing := old + 1 - len(self._starts)) > 0:
            start = self._starts[-1] + _USUAL_HEIGHT
            self._starts += range(start, start + missing * _USUAL_HEIGHT, _USUAL_HEIGHT)
        for entry in entries[len(self._starts) - 1 :]:
            self._starts.append(self._starts[-1] + self._height(entry))
        return self._starts[-1]

    def offset_of(self, place: Place) -> float:
        *nested, outermost = place.entry.lineage()
        inside = place.entry.own_height(self._width) * place.part / place.entry.part_count()
        for entry in nested:
            assert entry.parent
            inside += entry.parent.own_height(self._width)
            inside += sum(map(self._height, entry.parent.children[: entry.index]))
        start, stop = self._starts[outermost.index : outermost.index + 2]
        return start + (stop - start) * inside / max(self._height(outermost), 1)

    def place_at(self, offset: float) -> Place:
        index = min(bisect_right(self._starts, offset), len(self._starts) - 1) - 1
        entry = self._root.children[index]
        start, stop = self._starts[index : index + 2]
        return self._place_in(entry, self._height(entry) * (offset - start) / max(stop - start, 1))

    def _place_in(self, entry: Entry, offset: float) -> Place:
        own = entry.own_height(self._width)
        remaining = offset - own
        for child in [] if entry.is_folded or remaining < 0 else entry.children:
            if remaining < (height := self._height(child)):
                return self._place_in(child, remaining)
            remaining -= height
        return Place(entry, int(entry.part_count() * offset / own))

    def _height(self, entry: Entry) -> int:
        if entry.is_void:
            return 0
        return entry.own_height(self._width) + (
            0 if entry.is_folded else sum(map(self._height, entry.children))
        )
