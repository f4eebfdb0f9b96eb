"""Puts the cursor, the matches and the selection on the rows that are on screen."""

from collections import defaultdict
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Place
from axcrew_tui.ui.transcript.look import Inks
from axcrew_tui.ui.transcript.rows import Row, Spans, between, blank
from axcrew_tui.ui.transcript.search import Search
from axcrew_tui.ui.transcript.selection import Selection
from axcrew_tui.ui.transcript.viewport import Viewport

GUTTER = 2  # on the left, for the cursor
MARGINS = GUTTER + 1


def paint(
    viewport: Viewport, cursor: Entry | None, search: Search | None, selection: Selection | None
) -> list[Spans]:
    layout = viewport.layout
    inks = layout.look.inks
    marks: defaultdict[Place, list[tuple[int, int, Style]]] = defaultdict(list)
    if search:
        for entry, part in {line.place[:2] for line in viewport.lines}:
            for (place, start, stop), is_current in search.highlights(layout.lines(entry, part)):
                marks[place].append((start, stop, inks.current_match if is_current else inks.match))
    painted = []
    for line in viewport.lines:
        row = line.row
        if selection and (characters := selection.characters_of(line)):
            marks[line.place].append((*characters, inks.selected))
        for mark in marks.get(line.place, ()):
            row = _marked(row, *mark)
        is_gap = line.place.part == 0 and line.row == Row()
        painted.append(_spans(row, line.guide, line.place.entry is cursor and not is_gap, layout.width, inks))
    return painted


@lru_cache(maxsize=128)
def _spans(row: Row, guide: str, has_cursor: bool, width: int, inks: Inks) -> Spans:
    gutter = Segment("▎ ", inks.accent) if has_cursor else blank(GUTTER)
    return (gutter, *row.guided(guide, inks).spans(width), blank(MARGINS - GUTTER))


def _marked(row: Row, start: int, stop: int, style: Style) -> Row:
    inside = Segment.apply_style(between(row.body, start, stop), post_style=style)
    return row._replace(body=(*between(row.body, 0, start), *inside, *between(row.body, stop, len(row.text))))
