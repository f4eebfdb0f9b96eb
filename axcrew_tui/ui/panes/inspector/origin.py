"""Where a value came from: the values to pick from, and the picked one's way through the task."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.binding import Binding
from textual.geometry import clamp
from textual.widget import Widget

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.debug.origins import Origin, Place
from axcrew_tui.text.display import one_line
from axcrew_tui.text.origins import hop_line, verdict
from axcrew_tui.ui.widgets.step_keys import STEP_HELP
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_LONGEST_VALUE = 24
_ONE_LINE_WIDTH = 72  # from here on, a hop's place and its words fit one line


class Pick(NamedTuple):
    """A value that can be traced. Without a place, it is sought in the whole task."""

    text: str
    place: Place | None
    group: str = ""  # such as "result"


class OriginView(Widget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = "OriginView { padding: 0 1; link-style: none; link-style-hover: none; }"
    HELP = f"""\
## Origin

The way that a value took, from where you picked it back to the step that first had it. It is read from the
record, with no model. The cursor goes along, and the trace marks the steps on the way.
For any other text, select it and press `o`, or type `/origin TEXT`.

| Key | Action |
|---|---|
| `←` `→` | Pick another value |
| `↑` `↓` | Walk along its way |
| `Enter` | Stay at this step, and inspect it |
| `Esc` | Go back to the step where you began |
{STEP_HELP}"""
    BINDINGS = [
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", show=False),
        Binding("up,k", "walk(-1)", show=False),
        Binding("down,j", "walk(1)", show=False),
        Binding("pageup", "walk(-10)", show=False),
        Binding("pagedown", "walk(10)", show=False),
        Binding("home", "walk(-100000000)", show=False),
        Binding("end", "walk(100000000)", show=False),
    ]

    def __init__(self, walk: Callable[[StepId, frozenset[str]], None]) -> None:
        """`walk` gets the step that the user has come to, and all the steps on the way."""
        super().__init__()
        self._walk = walk
        self.auto_links = False
        self._picks: Sequence[Pick] = ()
        self._steps, self._pick, self._hop = StepTree(), 0, 0
        self._origin: Origin | None = None
        self._way, self._note = frozenset[str](), ""

    async def show(
        self, picks: Sequence[Pick], steps: StepTree, trace: Callable[[Pick], Awaitable[Origin]]
    ) -> None:
        self._picks, self._steps, self._trace, self._origin = picks, steps, trace, None
        await self.action_pick(0)

    async def action_turn(self, by: int) -> None:
        await self.action_pick((self._pick + by) % len(self._picks))

    async def action_pick(self, index: int) -> None:
        self._pick = index
        try:
            self._origin = origin = await self._trace(self._picks[index])
        except CrewError as error:
            self._origin, self._note = None, str(error)
            self.refresh()
        else:
            self._way, self._note = frozenset(hop.step for hop in origin.hops), verdict(origin, self._steps)
            self.action_go(len(origin.hops) - 1)

    def action_walk(self, by: int) -> None:
        self.action_go(self._hop + by)

    def action_go(self, index: int) -> None:
        if self._origin:
            hops = self._origin.hops
            self._hop = clamp(index, 0, len(hops) - 1)
            self.refresh()
            # The message, an input and the answer are no steps. The nearest one stands for them.
            nearest = (hop.step for hop in (*hops[self._hop : self._hop + 2], *hops[self._hop :: -1]))
            self._walk(next(filter(None, nearest), hops[0].step), self._way)

    def render(self) -> Text:
        palette, (width, height) = palette_of(self.app.current_theme), self.size
        if not (self._picks and width):
            return Text()
        gap = [Text()] if height > 12 else []
        is_made_up = self._origin is None or self._origin.source in ("model", "unknown")
        note = Text(one_line(self._note, 400), f"bold {palette.warning if is_made_up else palette.text}")
        lines = [*self._values(palette, width, 3 if height > 16 else 1), *gap]
        lines += [*note.wrap(self.app.console, width), *gap]
        lines += self._hops(palette, width, height - len(lines))
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Text("\n", no_wrap=True).join(lines)

    def _values(self, palette: Palette, width: int, most: int) -> list[Text]:
        """The rows around the picked one."""
        rows, group, picked_row = [Text()], "", 0
        for index, pick in enumerate(self._picks):
            words = f" {one_line(pick.text, _LONGEST_VALUE)} "
            label = "" if pick.group in (group, "") else f"{' ' * bool(index)}{pick.group} "
            if rows[-1] and rows[-1].cell_len + cell_len(label + words) > width - 2:
                rows.append(Text())
                label = label.lstrip()
            look = Style(color=palette.text, bgcolor=palette.surface)
            if index == self._pick:
                look, picked_row = Style(color=palette.accent, bold=True, reverse=True), len(rows) - 1
            rows[-1].append(label, palette.muted)
            rows[-1].append(words, look + Style(meta={"@click": f"pick({index})"})).append(" ")
            group = pick.group
        first = picked_row - picked_row % most
        if first + most < len(rows):
            rows[first + most - 1].append("…", palette.muted)
        return rows[first : first + most]

    def _hops(self, palette: Palette, width: int, height: int) -> list[Text]:
        if not self._origin:
            return []
        hops, is_one_line = self._origin.hops, width >= _ONE_LINE_WIDTH
        most = max(height if is_one_line else height // 2, 1)
        first = clamp(self._hop - most // 2, 0, max(len(hops) - most, 0))
        shown = {at: hop_line(hops[at], self._steps) for at in range(first, min(first + most, len(hops)))}
        id_width = max(len(hop.step) for hop in shown.values())
        where_width = min(max(cell_len(hop.where) for hop in shown.values()), width // 2 - id_width)
        lines = []
        for index, (step, where, (before, value, after)) in shown.items():
            is_last = index == len(hops) - 1
            sign = "◆" if is_last else "⋮" if index and index == first else "○"
            head = Text.assemble((f"{sign} ", palette.accent), (f"{step:{id_width}}  ", palette.muted))
            head.append(where, f"bold {palette.text}" if is_last else palette.text)
            words = Text.assemble(before, (value, f"bold {palette.accent}"), after, style=palette.muted)
            if is_one_line:
                head.truncate(id_width + where_width + 4, overflow="ellipsis", pad=True)
                rows = [Text.assemble(head, "  ", words)]
            else:
                rows = [
                    head,
                    Text.assemble((" " if is_last else "│", palette.line), " " * (id_width + 3), words),
                ]
            for row in rows:
                row.truncate(width, overflow="ellipsis", pad=True)
                fill = palette.selection if index == self._hop else None
                row.stylize(Style(bgcolor=fill, meta={"@click": f"go({index})"}))
            lines += rows
        return lines
