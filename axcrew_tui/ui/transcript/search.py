"""Finds text in the entries' sources, and then in the rows that show it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, repeat

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Layout, Line, Place

Stretch = tuple[Place, int, int]  # of one row's characters


class Index:
    """The texts of a tree as they are now, so that each letter of a query need not walk it again."""

    def __init__(self, root: Entry, older: "Index | None" = None) -> None:
        """`older` has the first of the root's children, which no longer change."""
        self.root, self._children = root, len(root.children)
        newer = root.descendants(older._children if older else 0)
        entries = [entry for entry in newer if entry.title or entry.document]
        texts = [
            (f"{each.title}\n{each.document.text}" if each.document else each.title).lower()
            for each in entries
        ]
        self.entries: list[Entry] = older.entries + entries if older else entries
        self.texts: list[str] = older.texts + texts if older else texts


class Search:
    """The matches in an index. They are counted by entry and located only when visited."""

    def __init__(self, query: str, index: Index) -> None:
        self.query = query
        self._pattern = re.compile(re.escape(query), re.IGNORECASE)
        self._entries = index.entries
        self._starts = [0, *accumulate(map(str.count, index.texts, repeat(query.lower())))]
        self.current = 0
        self._current_part = Place(index.root)
        self._current_in_part = 0

    @property
    def total(self) -> int:
        return self._starts[-1]

    def visit(self, index: int, layout: Layout) -> Place:
        """Make a match the current one, unfold what hides it, and say where it is."""
        self.current = index % self.total
        owner = bisect_right(self._starts, self.current) - 1
        entry = self._entries[owner]
        for ancestor in islice(entry.lineage(), 1, None):
            ancestor.is_folded = False
        part, self._current_in_part = self._locate(entry, self.current - self._starts[owner])
        self._current_part = Place(entry, part)
        shown = (stretch for stretch, is_current in self.highlights(layout.lines(entry, part)) if is_current)
        return next(shown, (self._current_part, 0, 0))[0]

    def highlights(self, part: Sequence[Line]) -> Iterator[tuple[Stretch, bool]]:
        """The matches in one part's lines, also across wraps, and whether each is the current one."""
        starts = [0]
        for line in part:
            starts.append(starts[-1] + len(line.row.text) + len(line.row.end))
        matches = list(self._pattern.finditer("".join(line.row.text + line.row.end for line in part)))
        for index, match in enumerate(matches):
            # Markup can hold matches that no row shows.
            is_current = part[0].place == self._current_part and index == min(
                self._current_in_part, len(matches) - 1
            )
            for row in range(bisect_right(starts, match.start()) - 1, bisect_right(starts, match.end() - 1)):
                yield (
                    (part[row].place, max(match.start() - starts[row], 0), match.end() - starts[row]),
                    is_current,
                )

    def _locate(self, entry: Entry, nth: int) -> tuple[int, int]:
        """The part that holds an entry's nth match, and which of that part's matches it is."""
        in_title = len(self._pattern.findall(entry.title))
        if nth < in_title or entry.document is None:
            return 0, nth
        text = entry.document.text
        match = next(islice(self._pattern.finditer(text), nth - in_title, None), None)
        if match is None:
            return 0, 0
        chunk = entry.document.chunk_at(match.start())
        return chunk + 1, len(self._pattern.findall(text, entry.document.chunks[chunk].start, match.start()))
