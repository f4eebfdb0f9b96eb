"""Text that may still be growing. It keeps its source, and is cut and drawn only when someone looks."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from rich.segment import Segment

from axcrew_tui.ui.transcript.chunks import LONGEST_LINE, Context, Fence, TextBlock, indent_of, split
from axcrew_tui.ui.transcript.code import code_rows
from axcrew_tui.ui.transcript.look import Inks
from axcrew_tui.ui.transcript.markdown import markdown_rows
from axcrew_tui.ui.transcript.rows import Row, blank, span, wrap

Form = Literal["markdown", "code", "plain", "aside", "error", "added"]


class Document:
    __slots__ = ("_chunks", "_cut_length", "_line_breaks", "_source", "_unjoined", "form", "language")

    def __init__(
        self, source: str | Callable[[], str] = "", form: Form = "markdown", language: str = ""
    ) -> None:
        self.form = form
        self.language = language
        self._source = source
        self._unjoined: list[str] = []
        self._chunks: list[TextBlock] = []
        self._cut_length = 0
        self._line_breaks = 0

    def append(self, text: str) -> None:
        self._unjoined.append(text)

    @property
    def text(self) -> str:
        if callable(self._source):
            self._source = self._source()
        if self._unjoined:
            self._source += "".join(self._unjoined)
            self._unjoined.clear()
        return self._source

    @property
    def chunks(self) -> list[TextBlock]:
        text = self.text
        if len(text) > self._cut_length:
            self._cut_again(text)
        return self._chunks

    def chunk_at(self, offset: int) -> int:
        return _index_at(self.chunks, offset)

    def estimated_height(self, width: int) -> int:
        line_breaks = self._line_breaks if self._cut_length else self.text.count("\n")
        return 1 + max(line_breaks + len(self.text) // (2 * width), len(self.text) // width)

    def rows(self, index: int, width: int, inks: Inks) -> list[Row]:
        chunk, is_last = self.chunks[index], index + 1 == len(self._chunks)
        rows = (_last_chunk_rows if is_last else _frozen_chunk_rows)(chunk, self.form, max(width, 4), inks)
        if rows and not is_last and not chunk.text.endswith("\n"):  # the line goes on
            is_trimmed = chunk.kind == "prose" and chunk.text.endswith(" ")
            return [*rows[:-1], rows[-1]._replace(end=" " if is_trimmed else "")]
        return rows

    def _cut_again(self, text: str) -> None:
        """Only the last line can have changed, and with it where the chunk before it ends."""
        start, context = 0, Context(None if self.form == "markdown" else Fence(self.language))
        if self._chunks:
            earliest = max(self._cut_length - LONGEST_LINE, 0)
            last_line = max(text.rfind("\n", earliest, self._cut_length), earliest)
            unsettled = max(_index_at(self._chunks, last_line) - 1, 0)
            start, context = self._chunks[unsettled].start, self._chunks[unsettled].context
            del self._chunks[unsettled:]
        self._chunks += split(text, start, context)
        self._line_breaks += text.count("\n", self._cut_length)
        self._cut_length = len(text)


def _index_at(chunks: list[TextBlock], offset: int) -> int:
    return bisect_right(chunks, offset, key=lambda chunk: chunk.start) - 1


def _chunk_rows(chunk: TextBlock, form: Form, width: int, inks: Inks) -> list[Row]:
    if form not in ("markdown", "code"):
        style = {"aside": inks.aside, "error": inks.error, "added": inks.success}.get(form, inks.text)
        return wrap([span(chunk.text, style)], width)
    fence = chunk.context.fence or chunk.following.fence
    if not fence and chunk.text.isspace():
        return []
    indent = len(fence.margin) if fence else 0
    if chunk.start and not fence:  # prose that is indented goes on with a list item, after its code
        indent = indent_of(chunk.text.lstrip("\n"))
    margin = min(indent, width // 4)
    text = "".join(line[min(indent, indent_of(line)) :] for line in chunk.text.splitlines(keepends=True))
    if fence is None:
        rows = markdown_rows(chunk.context.table_head + text, width - margin, inks)
    elif chunk.kind == "code":
        rows = code_rows(text, fence.language, width - margin, inks)
    else:
        label = f"{fence.language[:20]} " if chunk.kind == "fence_top" else ""
        rows = [Row(right=(Segment(label, inks.muted),), fill=inks.surface, end="")]
    if margin:
        marker = fence.margin if fence and chunk.kind == "fence_top" else ""
        rows = [
            row.after(Segment(marker, inks.accent) if len(marker) == margin else blank(margin))
            for row in rows
        ]
    return [Row(), *rows] if rows and chunk.context.gap else rows


# Apart, so that the many versions of a growing chunk never push out the finished ones.
# Both hold a few screens and no more, as every object in them slows the garbage collector.
_frozen_chunk_rows = lru_cache(maxsize=96)(_chunk_rows)
_last_chunk_rows = lru_cache(maxsize=48)(_chunk_rows)
