"""The tries at one step, side by side with the original."""

from collections.abc import Awaitable, Callable
from typing import Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.debug.edits import result_text
from axcrew_tui.engine.debug.tries import Tries, Variant
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.ui.dialogs.help import Help
from axcrew_tui.ui.dialogs.tries.column import FRAME, Column
from axcrew_tui.ui.dialogs.tries.lines import change_lines
from axcrew_tui.ui.state.eval_results import letter_of
from axcrew_tui.ui.widgets.asking import Modal
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.drawing import PromptScreen
from axcrew_tui.ui.widgets.footer import Footer
from axcrew_tui.ui.widgets.frames import NAME, Bar, Holder, spread
from axcrew_tui.ui.widgets.theme import palette_of

Wish = Literal["go_on", "edit", "more", "write", "stop"]
_POLL_SECONDS = 0.1
_LEAST_WIDTH, _MOST_COLUMNS, _TALL = 38, 6, 32


class _Line(Bar):
    _sides = Text(), Text()

    def show(self, left: Text, right: Text) -> None:
        if (left, right) != self._sides:
            self._sides = left, right
            self.refresh()

    def render(self) -> Text:
        return spread(*self._sides, self.size.width)


class TriesScreen(Modal[None], PromptScreen):
    """It only shows. `grant` does what the user wishes, with the `variant` and the try that are `chosen`."""

    AUTO_FOCUS = ""
    HELP = """\
## Tries

The original is on the left. Each other column is one prompt on one model, under the words that it changes.
Its figures are one call's median time and mean cost. Equal replies are counted together, as `2×`, and an
argument or output that differs from the original's is underlined.

| Key | Action |
|---|---|
| `←` `→` `↑` `↓`, or a click | Choose a column, and a reply |
| `Space` | Show that reply whole, beside the original. `↑` `↓` `PgUp` `PgDn` then scroll. |
| `Enter` | Go on from that reply, in a fork |
| `t` `e` | Try another change, starting from this column's |
| `r` | Run this column again |
| `w` | Write its definition and model to the crew file, after a diff |
| `c` `p` | Copy the reply; copy the column's prompt |
| `Esc` | Stop the tries, or close. `t` on the step comes back. |
"""
    DEFAULT_CSS = """
    TriesScreen {
        background: $background;
        #columns { layout: horizontal; height: 1fr; }
        &.tall { #asked { margin: 1 0; } }
    }
    """
    BINDINGS = [
        Binding("enter", "wish('go_on')", "Go on"),
        Binding("t,e", "wish('edit')", "Try another"),
        Binding("r", "wish('more')", "Rerun"),
        Binding("w", "wish('write')", "Write"),
        Binding("p", "copy_prompt", "Copy prompt"),
        Binding("space,z,f3", "whole", "Whole"),
        Binding("c,y", "copy", "Copy"),
        Binding("f1,question_mark", "help", "Help"),
        Binding("escape", "wish('stop')", "Stop"),
        Binding("escape", "close", "Close"),
        Binding("ctrl+c", "wish('stop')", show=False),
        Binding("ctrl+t", "app.toggle_dark", show=False),
        Binding("left,h", "turn(-1)", show=False),
        Binding("right,l", "turn(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
    ]

    def __init__(
        self, tries: Tries, variant: Variant, grant: Callable[["TriesScreen", Wish], Awaitable[None]]
    ) -> None:
        super().__init__()
        self.tries, self._grant = tries, grant
        self.variant: Variant | None = variant  # None is the original
        self._anchor: Try | None = None  # the cursor stays with it as the groups change places
        self._header, self._asked = _Line(), _Line(id="asked")
        self._columns = [Column(tries, self.choose) for _ in range(_MOST_COLUMNS)]
        self._first, self._drawn_changes = 0, -1  # the first variant in view
        self._is_whole = self._is_granting = False
        self._offered: object = None

    @property
    def chosen(self) -> Try:
        return self._group[0]

    @property
    def _group(self) -> list[Try]:
        groups = self._groups_of(self.variant)
        return next((group for group in groups if self._anchor in group), groups[0])

    def _groups_of(self, variant: Variant | None) -> list[list[Try]]:
        return variant.groups if variant else [[self.tries.original]]

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._asked
        yield Holder(*self._columns, id="columns")
        yield Footer("ctrl+q", "c", *([] if self.tries.is_of_program else ["p"]), "f1", "r", "space")

    def on_mount(self) -> None:
        self._draw()
        self.set_interval(_POLL_SECONDS, self._poll)
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    def on_resize(self) -> None:
        self._draw()

    def choose(self, variant: Variant | None, one: Try | None = None) -> None:
        self.variant, self._anchor = variant, one
        self._draw()
        for column in self._columns:
            if self._is_whole:
                column.replies.scroll_to(y=0, animate=False, immediate=True)
            else:
                column.bring_into_view(self.chosen)

    def _poll(self) -> None:
        if self.tries.changes != self._drawn_changes:
            self._draw()

    def _in_view(self) -> list[Variant]:
        variants, room = self.tries.variants, self.app.size.width // _LEAST_WIDTH - 1
        count = 1 if self._is_whole else max(min(room, _MOST_COLUMNS - 1, len(variants)), 1)
        at = variants.index(self.variant) if self.variant else self._first
        self._first = min(max(self._first, at - count + 1), at, len(variants) - count)
        return variants[self._first : self._first + count]

    def _draw(self) -> None:
        tries, palette, size = self.tries, palette_of(self.app.current_theme), self.app.size
        self._drawn_changes, variants = tries.changes, self._in_view()
        self._draw_header(variants)
        shown: list[Variant | None] = [None, *variants]
        width = max(size.width // len(shown) - FRAME, 8)
        is_tall = size.height >= _TALL
        self.set_class(is_tall, "tall")
        most = 4 if is_tall else 2
        changes = [change_lines(tries, each, width, most, palette) for each in shown]
        rows, chosen = max(map(len, changes)), self.chosen
        height = size.height - rows - (9 if is_tall else 7)  # less the bars, the border and the figures
        for at, column in enumerate(self._columns):
            column.display = at < len(shown)
            if column.display:
                variant = shown[at]
                is_chosen = variant is self.variant
                groups = [self._group] if self._is_whole and is_chosen else self._groups_of(variant)
                column.set_class(is_chosen, "chosen")
                column.show_head(variant, changes[at], rows, width)
                column.show_replies(groups, chosen, width, height, is_whole=self._is_whole)
        offered = tries.is_running, self._is_whole, bool(self.variant), bool(chosen.reply)
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def _draw_header(self, in_view: list[Variant]) -> None:
        tries, palette = self.tries, palette_of(self.app.current_theme)
        title = f"Tries at {tries.step.id} · {one_line(tries.agent)}"
        ended = [each.has_ended for variant in tries.variants for each in variant.tries]
        progress = f"{sum(ended)} of {len(ended)} done · " if tries.is_running else ""
        self._header.show(
            Text.assemble((NAME, f"bold {palette.accent}"), "  ", (title, "bold")),
            Text.assemble((progress, palette.warning), cost_label(tries.cost)),
        )
        letters = Text()
        for at, variant in enumerate(tries.variants if len(in_view) < len(tries.variants) else ()):
            letters.append(f" {letter_of(at)}", "bold" if variant in in_view else palette.muted)
        asked = one_line(tries.recorded.message or "with attachments", 400)
        self._asked.show(
            Text.assemble((f"{tries.message_title}  ", palette.muted), asked),
            Text.assemble(("←", palette.accent), letters, (" →", palette.accent)) if letters else letters,
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if parameters == ("stop",):
            return self.tries.is_running and not self._is_whole
        if parameters == ("go_on",):
            return bool(self.variant and self.chosen.reply)
        if parameters == ("write",):
            return self.variant is not None and not self.tries.is_of_program
        return action != "copy" or self.chosen.reply is not None

    def action_wish(self, wish: Wish) -> None:
        async def grant() -> None:
            try:
                await self._grant(self, wish)
            except CrewError as error:
                self.notify(str(error), severity="warning")
            finally:
                self._is_granting = False

        if not (self._is_granting or self.is_answered):
            self._is_granting = True
            self.app.run_worker(grant())  # it may outlast this screen

    def action_turn(self, by: int) -> None:
        order = [None, *self.tries.variants]
        self.choose(order[min(max(order.index(self.variant) + by, 0), len(order) - 1)])

    def action_move(self, by: int) -> None:
        groups = self._groups_of(self.variant)
        if self._is_whole:
            for column in self._columns:
                column.replies.scroll_relative(y=by, animate=False, immediate=True)
        else:
            self.choose(self.variant, groups[min(max(groups.index(self._group) + by, 0), len(groups) - 1)][0])

    def action_whole(self) -> None:
        self._is_whole = not self._is_whole
        self.choose(self.variant, self.chosen)

    def action_copy(self) -> None:
        copy_text(self.app, result_text("model", "", self.chosen.reply))

    def action_copy_prompt(self) -> None:
        copy_text(self.app, (self.variant.prompt if self.variant else self.tries.recorded).definition)

    def action_close(self) -> None:
        if self._is_whole:
            self.action_whole()
        else:
            self.dismiss()

    def action_help(self) -> None:
        self.app.push_screen(Help(self))
