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
        old = _old(self._root)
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
            inside += self._height_before(entry.parent, entry.index)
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
            if remaining < (height := self._height(child) if child.index >= _old(entry) else 1):
                return self._place_in(child, remaining)
            remaining -= height
        return Place(entry, min(int(entry.part_count() * offset / own), entry.part_count() - 1))

    def _height(self, entry: Entry) -> int:
        if entry.is_void:
            return 0
        inside = 0 if entry.is_folded else self._height_before(entry, len(entry.children))
        return entry.own_height(self._width) + inside

    def _height_before(self, parent: Entry, index: int) -> int:
        old = _old(parent)  # mostly folded calls, of one row each
        return min(old, index) + sum(map(self._height, parent.children[old:index]))


def _old(parent: Entry) -> int:
    return max(len(parent.children) - _RECENT, 0)
