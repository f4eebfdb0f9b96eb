"""The message box, with its history and the completion of slash commands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, TextArea

from axcrew_tui.text.display import one_line
from axcrew_tui.ui.panes.pause_bar import PauseBar
from axcrew_tui.ui.panes.question_bar import QuestionBar
from axcrew_tui.ui.state.open_question import OpenQuestion
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.long_texts import LongTexts
from axcrew_tui.ui.widgets.text_box import TextBox


class MessageBox(TextBox):
    HELP = """\
## Message

| Key | Action |
|---|---|
| `Enter` | Send |
| `Shift+Enter` `Ctrl+J` | New line |
| `↑` `↓` | Earlier messages |
| `/` | Commands; `Tab` completes, and `//` sends a plain slash |
| `PgUp` `PgDn` | Scroll the chat |
| `Shift+Tab` | Go into the chat, to pick a step |
"""
    BINDINGS = [
        Binding("tab", "complete", priority=True, show=False),
        Binding("shift+tab", "screen.go_up", show=False),
        Binding("ctrl+d", "end_input", priority=True, show=False),
        Binding("pageup", "screen.page(-1)", show=False),
        Binding("pagedown", "screen.page(1)", show=False),
    ]

    def __init__(self, composer: "Composer", bar: PauseBar, question: QuestionBar) -> None:
        super().__init__(lambda _: self._enter())
        self._composer, self._bar, self._question, self._long_texts = composer, bar, question, LongTexts()

    @property
    def _chooser(self) -> PauseBar | QuestionBar:
        """What takes the arrows and Enter while the box is empty."""
        return self._question if self._question.choices else self._bar

    def _enter(self) -> None:
        """A program may wait for an empty line. An Enter that is meant for a pause is not one."""
        if self.text or (self._composer.is_for_program and not self._bar.takes_enter):
            self._composer.submit()
        else:
            self._chooser.do_chosen()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "end_input":
            return self._composer.is_for_program and not self.text
        return super().check_action(action, parameters)

    def action_end_input(self) -> None:
        self.post_message(Composer.Sent("/eof"))

    @property
    def message(self) -> str:
        return self._long_texts.whole(self.text)

    def shown(self, text: str) -> str:
        return self._long_texts.shown(super().shown(text))

    def on_key(self) -> None:
        self._bar.unchoose()

    def on_blur(self) -> None:
        self._bar.unchoose()

    def on_paste(self, event: events.Paste) -> None:
        self._bar.unchoose()

    def action_cursor_left(self, select: bool = False) -> None:
        if self.text:
            super().action_cursor_left(select)
        else:
            self._chooser.move(-1)

    def action_cursor_right(self, select: bool = False) -> None:
        if self.text:
            super().action_cursor_right(select)
        else:
            self._chooser.move(1)

    def action_delete_left(self) -> None:
        super().action_delete_left()
        if not (self.text or self._question.open):
            self._composer.take_draft_back()

    def action_complete(self) -> None:
        if not self._composer.complete():
            self.screen.focus_next()

    def action_cursor_up(self, select: bool = False) -> None:
        if self._question.choices and not self.text:
            self._question.move(-1)
        elif select or not self._composer.step(
            -1, self.navigator.is_first_wrapped_line(self.cursor_location)
        ):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if self._question.choices and not self.text:
            self._question.move(1)
        elif select or not self._composer.step(1, self.navigator.is_last_wrapped_line(self.cursor_location)):
            super().action_cursor_down(select)


class Composer(Vertical, CachedWidget):
    DEFAULT_CSS = """
    Composer {
        height: auto;
        border: round $border-blurred;
        border-title-color: $text-muted;
        border-subtitle-color: $text-muted;
        &:focus-within { border: round $accent; border-title-color: $accent; }
        &:focus-within:nocolor { border: heavy $accent; }
        MessageBox, MessageBox:focus { background: $background; }
        OptionList {
            display: none; height: auto; max-height: 8; padding: 0 1; background: $background;
            border: none; border-bottom: solid $border-blurred;
            text-wrap: nowrap; text-overflow: ellipsis;
            & > .option-list--option-highlighted { background: $block-cursor-background; }
        }
    }
    """

    @dataclass
    class Sent(Message):
        text: str

    class Typed(Message):
        pass

    def __init__(
        self,
        arguments_of: Callable[[str], Sequence[str]],
        session: Callable[[], Session],
        bar: PauseBar,
        question: QuestionBar,
    ) -> None:
        super().__init__()
        self._arguments_of, self._session, self._bar = arguments_of, session, bar
        self.box, self._menu = MessageBox(self, bar, question), OptionList()
        self._question = question
        self._menu.can_focus = False
        self._completions: list[str] = []
        self._history: list[str] = []
        self._recalled = 0  # how far back
        self._draft = ""
        self._aside = ""  # a message that has made room for a command or an answer

    @property
    def is_for_program(self) -> bool:
        return isinstance(self._session(), ProgramSession)

    def compose(self) -> ComposeResult:
        yield self._menu
        yield self.box

    def label(self, session: Session, *, is_quitting: bool, can_go_back: bool) -> None:
        self.border_title, self.box.placeholder = Content(one_line(session.addressee)), session.invitation
        status = "Esc goes back" if can_go_back else ""
        if tools := session.unfinished_tools if is_quitting else list(session.awaited.values()):
            way = "Ctrl+Q again quits" if is_quitting else "Esc again leaves it"
            status = f"waiting for {one_line(', '.join(tools), 40)} · {way}"
        elif session.status:
            status = session.status
        elif session.question:
            self.border_title = Content(f"Answer to {one_line(session.question.question.asker, 40)}")
            self.box.placeholder = (
                "Choose above, or type a choice" if self._question.choices else "Your answer"
            )
        elif session.activity.is_running:
            status = "paused · typing runs nothing" if session.debugger.pauses else "working · Esc stops"
        elif session.is_resuming:
            status = "reading · Esc goes back"
        elif not status and (task := session.timeline.latest) and task.started.forked_at:
            status = "/compare shows what the fork changed · /test saves it as a test"
        self.border_subtitle = Content(status)

    def show_question(self, question: OpenQuestion | None) -> None:
        """A message that was being typed makes room, so that it is not taken for the answer."""
        if question is self._question.open:
            return
        if question and not (self._question.open or self.box.text.startswith("/")):
            self.set_draft_aside()
        elif not (question or self.box.text):
            self.take_draft_back()
        self._question.show(question)

    def restore(self, text: str) -> None:
        """Put back a message that could not be sent, beside anything typed since."""
        self.box.put("\n".join(part for part in (text, self.box.message) if part))

    def set_draft_aside(self) -> None:
        """It comes back once the command is sent or erased."""
        if not self.box.text.startswith("/"):
            self._aside = self.box.message or self._aside
        self.box.put("")

    def take_draft_back(self) -> None:
        if self._aside:
            self.box.put(self._aside)
            self._aside = ""

    def close_menu(self) -> bool:
        was_open, self._menu.display, self._completions = self._menu.display, False, []
        return was_open

    def complete(self) -> bool:
        self._offer_completions()  # keys can come faster than the box reports its changes
        if self._completions:
            self.box.put(self._completions[self._menu.highlighted or 0])
        return bool(self._completions)

    def step(self, direction: int, at_edge: bool) -> bool:
        """Move in the menu, or at the text's edge in the history. False leaves the key to the cursor."""
        if self._completions:
            self._menu.highlighted = ((self._menu.highlighted or 0) + direction) % len(self._completions)
            return True
        back = self._recalled - direction
        if not (at_edge and 0 <= back <= len(self._history)):
            return False
        if not self._recalled:
            self._draft = self.box.message
        self._recalled = back
        self.box.put(self._history[-back] if back else self._draft)
        return True

    def submit(self) -> None:
        self._bar.unchoose()
        if self.box.text.strip() == "/" and not self._menu.highlighted:
            return  # nothing has been chosen yet
        self.complete()
        text, draft = self.box.message, self._draft if self._recalled else self._aside
        text = text if self.is_for_program and not text.startswith("/") else text.strip()
        self._recalled, self._aside = 0, self._aside if self._question.open else ""
        self.box.put("" if self._question.open else draft)
        if text and self._history[-1:] != [text]:
            self._history.append(text)
        if text or self.is_for_program:
            self.post_message(self.Sent(text))

    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.box.put(self._completions[event.option_index])
        self.submit()

    @on(TextArea.Changed)
    def _changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._offer_completions()
        if len(self.box.document.get_line(0)) > 2 and not self.box.document.get_line(0).startswith("/"):
            self.post_message(self.Typed())

    def _offer_completions(self) -> None:
        typed = self.box.document.get_line(0).lower()
        offers: dict[str, str] = {}
        if typed.startswith("/") and self.box.document.line_count == 1 and not self._recalled:
            name, space, _ = typed[1:].partition(" ")
            if space:
                offers = {f"/{name} {argument}": "" for argument in self._arguments_of(name)}
            else:
                offers = {f"/{command.slash}": command.summary for command in self._session().commands}
                offers |= {f"/{name}": summary for name, summary in self._session().prompt_commands().items()}
        matching = [text for text in offers if text.lower().startswith(typed)]
        matching.sort(key=lambda text: text.lower() != typed)
        if matching != self._completions:
            self._completions = matching
            self._menu.set_options(
                Content.assemble((one_line(text).ljust(10), "$accent"), " ", (offers[text], "$text-muted"))
                for text in matching
            )
            self._menu.highlighted = 0 if matching else None
            self._menu.display = bool(matching)
