"""Which rows are on screen. The position is a place in an entry, so it holds while all else changes."""

from itertools import islice

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Layout, Line, Place, shown_in_place_of


class Viewport:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.height = 0
        self.top: Place | None = None  # None while it follows the tail
        self.lines: list[Line] = []

    def settle(self) -> None:
        """Lay out the rows on screen. Reaching the end starts following it."""
        if self.top:
            shown = shown_in_place_of(self.top.entry)
            self.top = self.top if shown is self.top.entry else Place(shown)
            self.lines = self._take(self.top, 1, self.height + 1)
            if len(self.lines) > self.height:
                self.lines.pop()
                return
        self.top = None
        self.lines = self._take(None, -1, self.height)[::-1]

    def resize(self, width: int, height: int) -> None:
        """The text that was at the top stays there, however it wraps now."""
        self.height = height
        old_width, self.layout.width = self.layout.width, width
        if self.top and width != old_width and self.top.part < self.top.entry.part_count():
            entry, part, row = self.top
            old_lines = Layout(self.layout.root, old_width, self.layout.look).lines(entry, part)
            before = sum(map(_length, old_lines[:row]))
            for line in self.layout.lines(entry, part):
                self.top = line.place
                before -= _length(line)
                if before < 0:
                    break

    def hold(self) -> None:
        """Stop following, so that what grows next grows downwards."""
        self.settle()
        if self.lines:
            self.top = self.lines[0].place

    def scroll(self, rows: int) -> None:
        self.hold()
        if self.top:
            self.put(self.top, -rows)

    def put(self, place: Place, y: int) -> None:
        """Scroll so that `place` is `y` rows below the top."""
        passed = self._take(place, -1 if y > 0 else 1, abs(y) + 1)
        self.top = passed[-1].place if passed else place
        self.settle()

    def toggle_fold(self, entry: Entry) -> None:
        """The entry's head stays where it is, unless that would leave what it unfolds out of sight."""
        self.hold()
        y = next((y for y, line in enumerate(self.lines) if line.place == Place(entry)), 0)
        entry.is_folded = not entry.is_folded
        self.put(Place(entry), y if entry.is_folded else min(y, self.height * 2 // 3))

    def shows(self, entry: Entry) -> bool:
        return any(line.place.entry is entry for line in self.lines)

    def continues(self, direction: int) -> Entry | None:
        """The entry of the first row that is off screen."""
        edge = self.lines[-1 if direction > 0 else 0].place if self.lines else None
        beyond = self._take(edge, direction, 2)[1:]
        return beyond[0].place.entry if beyond else None

    def _take(self, start: Place | None, direction: int, count: int) -> list[Line]:
        return list(islice(self.layout.walk(start, direction), count))


def _length(line: Line) -> int:
    return len(line.row.text) + len(line.row.end)
