"""One column of the tries' screen: the original, or one prompt on one model."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text
from textual import events
from textual.containers import Vertical
from textual.content import Content

from axcrew_tui.engine.debug.tries import Tries, Variant
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.ui.dialogs.tries.lines import figures, reply_lines, verdict
from axcrew_tui.ui.state.eval_results import letter_of
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.lines import Lines, MakeLine
from axcrew_tui.ui.widgets.textual_private import set_caption
from axcrew_tui.ui.widgets.theme import Palette, palette_of

FRAME = 5  # cells of a column's width: its border, padding and scroll bar
_LEAST_ROWS = 3  # of a reply's text


class _Text(Lines, can_focus=False):
    pass


class Column(Vertical, CachedWidget):
    DEFAULT_CSS = """
    Column {
        width: 1fr; border: round $border-blurred; border-subtitle-color: $text-muted;
        &.chosen { border: round $accent; }
        #replies { height: 1fr; scrollbar-gutter: stable; padding: 0 1 0 0; }
    }
    """

    def __init__(self, tries: Tries, pick: Callable[[Variant | None, Try], None]) -> None:
        self._head, self.replies = _Text(), _Text(id="replies")
        super().__init__(self._head, self.replies)
        self._tries, self._pick = tries, pick
        self._variant: Variant | None = None
        self._starts: list[tuple[int, Try]] = []  # of each group that is shown

    @property
    def _palette(self) -> Palette:
        return palette_of(self.app.current_theme)

    def show_head(self, variant: Variant | None, change: Sequence[Text], rows: int, width: int) -> None:
        """Without a `variant`, the original's."""
        self._variant, tries, palette = variant, self._tries, self._palette
        name = letter_of(tries.variants.index(variant)) if variant else "Original"
        label = one_line(variant.endpoint.label if variant else tries.step.name)
        if len(label) + len(name) + 4 > width:
            label = label.rpartition("/")[2]
        badge = (f" {name} ", f"bold {palette.background} on {self._colour}")
        set_caption(self, "title", Content.assemble(badge, " ", (label, f"bold {self._colour}")))
        own = variant.tries if variant else [tries.original]
        same = sum(each.key == tries.original.key for each in own)
        likeness = f"{same} of {len(own)} as before" if variant and any(each.reply for each in own) else ""
        was_reused = not variant and tries.step.finished and tries.step.finished.source != "ran"
        left = Text("No call was made", palette.muted) if was_reused else Text(figures(own))
        facts = spread(left, Text(likeness, palette.muted), width)
        lines = [*change, *[Text()] * (rows - len(change)), facts, Text("─" * width, palette.line)]
        self._head.styles.height = len(lines)
        self._head.show([partial(Text.assemble, line) for line in lines])

    def show_replies(
        self, groups: Sequence[list[Try]], chosen: Try | None, width: int, height: int, *, is_whole: bool
    ) -> None:
        """The groups share the height, unless they are shown whole."""
        first = groups[0][0]
        place = f"task {first.task[:8]} · step {first.step}" if first.task and len(groups) == 1 else ""
        totals = _totals(self._variant) if self._variant else ""
        set_caption(self, "subtitle", Content(place if is_whole and place else totals))
        rows = 0 if is_whole else max((height + 1) // len(groups) - 2, _LEAST_ROWS)
        lines: list[MakeLine] = []
        self._starts = []
        for group in groups:
            text = reply_lines(group[0], self._tries.original, width, rows, self._palette)
            self._starts.append((len(lines), group[0]))
            is_chosen = chosen in group
            lines.append(partial(self._headline, group, width, is_chosen))
            lines += (partial(self._barred, line, is_chosen) for line in text)
            lines.append(Text)
        self.replies.show(lines[:-1])

    def bring_into_view(self, chosen: Try) -> None:
        starts = [start for start, _ in self._starts] + [self.replies.virtual_size.height + 1]
        for at, (start, first) in enumerate(self._starts):
            if first is chosen:
                least = starts[at + 1] - 1 - self.replies.size.height
                top = min(start, max(self.replies.scroll_offset.y, least))
                self.replies.scroll_to(y=top, animate=False, immediate=True)

    def on_click(self, event: events.Click) -> None:
        y = event.screen_y - self.replies.region.y + self.replies.scroll_offset.y
        if self._starts:
            above = [first for start, first in self._starts if start <= max(y, 0)]
            self._pick(self._variant, above[-1])

    @property
    def _colour(self) -> str:
        palette, variant = self._palette, self._variant
        if variant is None:
            return palette.muted
        return palette.agents[self._tries.variants.index(variant) % len(palette.agents)]

    def _headline(self, group: list[Try], width: int, is_chosen: bool) -> Text:
        palette, first = self._palette, group[0]
        is_counted = self._variant and (first.has_ended or not first.has_started)
        left = Text.assemble((f"{len(group)}× " if is_counted else "", f"bold {self._colour}"))
        is_same = self._variant and first.reply and first.key == self._tries.original.key
        right = Text("= original" if is_same else "", palette.muted)
        line = spread(left.append(verdict(first, palette)), right, width)
        if is_chosen:
            line.stylize(f"on {palette.selection}")
        return self._barred(line, is_chosen)

    def _barred(self, line: Text, is_chosen: bool) -> Text:
        return Text.assemble(("▌" if is_chosen else " ", self._palette.accent), line)


def _totals(variant: Variant) -> str:
    count = len(variant.tries)
    return f"{count} {'try' if count == 1 else 'tries'} · {cost_label(variant.cost)}"
