"""A table as rows: ruled under its head, with cells that wrap when it is too wide."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from rich.segment import Segment

from axcrew_tui.ui.transcript.look import Inks
from axcrew_tui.ui.transcript.rows import Row, Spans, width_of, wrap

_GAP = 3
_NARROWEST_COLUMN = 6


def table_rows(
    cells: Sequence[Sequence[Spans]], alignments: Sequence[str], width: int, inks: Inks
) -> list[Row]:
    natural = [max(1, *map(width_of, column)) for column in zip(*cells, strict=True)]
    room = width - _GAP * (len(natural) - 1)
    if room < sum(min(column, _NARROWEST_COLUMN) for column in natural):
        return _as_records(cells, width, inks)
    widths = _share(room, natural)
    rule = Row(left=(Segment((" " * _GAP).join("─" * column for column in widths), inks.line),), end="")
    head, *records = [_record(tuple(record), tuple(widths), tuple(alignments), inks) for record in cells]
    spacing = [Row(end="")] if any(len(record) > 1 for record in records) else []
    body = [row for record in records for row in (*spacing, *record)]
    return [*head, rule, *body[len(spacing) :]]


def _share(room: int, natural: Sequence[int]) -> list[int]:
    """Narrow columns get all that they need, and the wide ones share the rest."""
    widths = list(natural)
    for served, column in enumerate(sorted(range(len(natural)), key=natural.__getitem__)):
        widths[column] = min(natural[column], room // (len(natural) - served))
        room -= widths[column]
    return widths


@lru_cache(maxsize=128)  # a growing table is drawn again for each frame
def _record(
    cells: Sequence[Spans], widths: Sequence[int], alignments: Sequence[str], inks: Inks
) -> list[Row]:
    rows = []
    for pieces in zip_longest(*map(wrap, cells, widths), fillvalue=Row()):
        spans: list[Segment] = []
        for piece, width, alignment in zip(pieces, widths, alignments, strict=True):
            spare = width - width_of(piece.body)
            before = {"right": spare, "center": spare // 2}.get(alignment, 0)
            spans += [Segment(" " * before, inks.text), *piece.body]
            spans.append(Segment(" " * (spare - before + _GAP), inks.text))
        rows.append(Row(tuple(Segment.simplify(span for span in spans[:-1] if span.text))))
    return rows


def _as_records(cells: Sequence[Sequence[Spans]], width: int, inks: Inks) -> list[Row]:
    """Too many columns for the width: a line for each cell, named by its heading."""
    head, *records = cells
    rows = []
    for record in records or [[()] * len(head)]:
        for heading, cell in zip(head, record, strict=True):
            rows += wrap([*heading, Segment(": ", inks.muted), *cell], width)
        rows.append(Row())
    return rows[:-1]
