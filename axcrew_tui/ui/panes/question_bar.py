"""An agent's question, above the message box, which takes the answer."""

from collections.abc import Sequence

from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.widget import Widget

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.open_question import OpenQuestion
from axcrew_tui.ui.widgets.theme import palette_of

_LONGEST_SHOWN = 5_000


class QuestionBar(Widget):
    """It never has the focus: the message box passes on the arrows and Enter while it is empty."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    QuestionBar {
        display: none; height: auto; padding: 0 1;
        border: round $warning; border-title-color: $warning; border-title-style: bold;
        border-subtitle-color: $text-muted;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False
        self.open: OpenQuestion | None = None
        self._chosen: int | None = None  # none at first, as an Enter may have been meant for something else

    @property
    def choices(self) -> Sequence[str]:
        return self.open.question.choices if self.open else ()

    def show(self, question: OpenQuestion | None) -> None:
        if question is self.open:
            return
        self.open, self._chosen, self.display = question, None, question is not None
        if question:
            self.border_title = Content(f"{one_line(question.question.asker, 40)} asks")
            how = "↑ ↓ choose · Enter answers" if self.choices else "type the answer below"
            self.border_subtitle = f"{how} · Esc {'leaves it' if question.is_from_earlier else 'stops'}"
        self.refresh(layout=True)

    def move(self, by: int) -> None:
        start = self._chosen if self._chosen is not None else -1 if by > 0 else 0
        self._chosen = (start + by) % len(self.choices)
        self.refresh()

    def do_chosen(self) -> None:
        if self._chosen is not None:
            self.action_choose(self._chosen)

    def action_choose(self, index: int) -> None:
        if self.open and index < len(self.choices):
            self.open.answer(self.choices[index])

    def render(self) -> Text:
        if self.open is None:
            return Text()
        palette, width = palette_of(self.app.current_theme), self.size.width or 76
        most = max(self.app.size.height // 6, 3)  # lines of the question, and as many of its choices
        message = Text(printable(self.open.question.message[:_LONGEST_SHOWN]), palette.text)
        lines = list(message.wrap(self.app.console, width))
        if len(lines) > most:
            lines[most - 1 :] = [Text("… Unfold AskUser in the chat for the rest.", palette.muted)]
        first = max(0, (self._chosen or 0) - most + 1)
        for index, choice in list(enumerate(self.choices))[first : first + most]:
            mark = f"{index + 1}" if self.open.question.is_numbered else "•"
            line = Text.assemble(
                (f" {mark} ", f"bold {palette.warning}"), (f" {one_line(choice)} ", palette.text)
            )
            line.truncate(width, overflow="ellipsis")
            if index == self._chosen:
                line.stylize(f"bold reverse {palette.warning}")
            line.stylize(Style(meta={"@click": f"choose({index})"}))
            lines.append(line)
        if len(self.choices) > most:
            lines.append(
                Text(f" {first + 1} to {first + most} of {len(self.choices)} choices", palette.muted)
            )
        return Text("\n").join(lines)
