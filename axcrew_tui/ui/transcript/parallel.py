"""Steps that run at once. Folded, they are tiles side by side; unfolded, they are stacked in full."""

from itertools import islice
from math import ceil

from rich.segment import Segment

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Layout
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row, Spans, blank, shorten, width_of
from axcrew_tui.ui.transcript.steps import AgentCall, Foldable

_NARROWEST_TILE = 28
_FRAME_WIDTH = 4


class Tiles(Foldable):
    is_folded = True

    def part_count(self) -> int:
        return 1 + (len(self.children) if self.is_folded else 0)

    def own_height(self, width: int) -> int:
        return 1 + (ceil(len(self.children) / self._columns(width)) * 7 if self.is_folded else 0)

    def rows(self, part: int, width: int, look: Look) -> list[Row]:
        """After the head, a part for each step. The first step of a shelf draws all that are on it."""
        if part == 0:
            return self.head(width, look)
        columns = self._columns(width)
        if (part - 1) % columns:
            return []
        tile_width = (width + 1) // columns - 1
        most_rows = 8 if columns == len(self.children) else 4
        agents = self.children[part - 1 : part - 1 + columns]
        contents = [_latest_rows(agent, most_rows, tile_width - _FRAME_WIDTH, look) for agent in agents]
        height = max(1, *(len(rows) for rows, _ in contents))
        tiles = [
            _tile(agent, *content, height, tile_width, look)
            for agent, content in zip(agents, contents, strict=True)
        ]
        return [
            Row(
                left=tuple(span for piece in pieces for span in (*piece, blank(1)))[:-1],
                end="",
                action="fold",
            )
            for pieces in zip(*tiles, strict=True)
        ]

    def _columns(self, width: int) -> int:
        """As few shelves as fit, evenly filled."""
        tiles = max(len(self.children), 1)
        return ceil(tiles / ceil(tiles / max((width + 1) // (_NARROWEST_TILE + 1), 1)))


class Parallel(Tiles):
    """The sub-agents that one reply asked for."""

    @classmethod
    def in_place_of(cls, first: AgentCall, parent: Entry) -> "Parallel":
        group = cls()
        group.parent, group.index = parent, first.index
        parent.children[first.index] = group
        group.add(first)
        return group

    def source(self) -> str:
        return "\n\n".join(f"{agent.title}\n{agent.source()}" for agent in self.children)

    def summary(self, width: int, look: Look) -> Spans:
        return (Segment(f"{len(self.children)} agents in parallel", look.inks.muted),)


def _latest_rows(agent: Entry, most: int, width: int, look: Look) -> tuple[list[Row], bool]:
    """The end of an agent's work, and whether there is more."""
    lines = list(islice(Layout(agent, width, look).walk(None, -1), most + 1))
    return [line.row.guided(line.guide, look.inks) for line in reversed(lines[:most])], len(lines) > most


def _tile(agent: Entry, rows: list[Row], has_more: bool, height: int, width: int, look: Look) -> list[Spans]:
    assert isinstance(agent, Foldable)
    inks = look.inks

    def edge(left: str, label: Spans, note: str, right: str) -> Spans:
        note = f" {note} " if note else ""
        rule = "─" * (width - len(left + note + right) - width_of(label))
        ruled = (Segment(left, inks.line), *label, Segment(rule, inks.line))
        return Row(ruled, right=(Segment(note, inks.muted), Segment(right, inks.line))).spans(width)

    more = "↑ more" if has_more and width >= _NARROWEST_TILE else ""
    number, room = agent.number and f"{agent.number} ", width - len(more) - 10
    words = (Segment(number, inks.muted), *agent.summary(room - len(number), look))
    name = (agent.sign(look), *shorten(words, room), blank(1))
    padded = [*rows, *[Row()] * (height - len(rows))]
    return [
        edge("╭ ", name, more, "─╮"),
        *(
            (Segment("│ ", inks.line), *row.spans(width - _FRAME_WIDTH), Segment(" │", inks.line))
            for row in padded
        ),
        edge("╰", (), " · ".join(agent.figures()[: 2 if width < 44 else 3]), "─╯"),
    ]
