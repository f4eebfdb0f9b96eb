"""What the chat shows before the first message."""

from dataclasses import dataclass

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widgets import OptionList, Static

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.theme import Palette

_LETTERS = (
    ("▄▀▄ ", "█▀█ "),
    ("▀▄▀ ", "█ █ "),
    ("▄▀▀ ", "▀▄▄ "),
    ("█▀▄ ", "█▀▄ "),
    ("█▀▀ ", "██▄ "),
    ("█   █", "▀▄▀▄▀"),
)
_WAYS = {
    "Ctrl+B": "break before a call",
    "Ctrl+S": "step through a task",
    "F12": "inspect any step",
    "F7": "fork from it",
}


class Welcome(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Welcome {
        height: 1fr; align: center middle; padding: 0 2;
        & > Static { width: 100%; max-width: 78; text-align: center; }
        & > #ways { margin-top: 1; }
        & > Static.broken { text-align: left; }
        #questions, #questions:focus {
            width: 100%; max-width: 78; height: auto; margin-top: 1; padding: 0 1;
            text-wrap: nowrap; text-overflow: ellipsis;
            border: round $border-blurred; border-title-color: $text-muted;
        }
    }
    """

    @dataclass
    class Asked(Message):
        question: str

    def __init__(self) -> None:
        super().__init__()
        self._text, self._ways, self._list = Static(), Static(id="ways"), OptionList(id="questions")
        self._list.border_title = "Try"
        self._questions: list[str] = []

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._list
        yield self._ways

    def show(self, session: Session, palette: Palette) -> None:
        self._text.update(_greeting(session, palette) if session.key else _faults(session, palette))
        self._text.set_class(not session.key, "broken")
        self._ways.update(_debugging(palette) if session.key else "")
        self._questions = session.crew.config.questions if session.crew else []
        self._list.set_options(
            Text.assemble(("❯ ", palette.accent), one_line(text)) for text in self._questions
        )
        self._list.highlighted = 0 if self._questions else None
        self._list.display = bool(self._questions)

    @on(OptionList.OptionSelected)
    def _ask(self, event: OptionList.OptionSelected) -> None:
        self.post_message(self.Asked(self._questions[event.option_index]))


def _greeting(session: Session, palette: Palette) -> Text:
    text = Text()
    for row in range(2):
        for letter, colour in zip(_LETTERS, (palette.accent, *palette.agents), strict=False):
            text.append(letter[row], colour)
        text.append("\n")
    direct = session.active_agent
    about = session.about if isinstance(session, ProgramSession) else ""
    if crew := session.crew:
        about = crew.agents[direct].description if direct else crew.config.description
    text.append(f"\n{one_line(direct or session.name)}\n", f"bold {palette.text}")
    return text.append(one_line(about, 400) or "Type a message below to begin.", palette.muted)


def _debugging(palette: Palette) -> Text:
    ways = [
        Text.assemble((key, f"bold {palette.accent}"), (f" {deed}", palette.muted))
        for key, deed in _WAYS.items()
    ]
    return Text("   ").join(ways[:2]) + Text("\n") + Text("   ").join(ways[2:])


def _faults(session: Session, palette: Palette) -> Text:
    text = Text(f"{one_line(session.path.name)} cannot be opened\n", palette.text)
    text.stylize(f"bold {palette.error}")
    text.append(f"{one_line(str(session.path))}\n\n", palette.muted)
    for line in session.error.splitlines()[:100]:
        text.append("× ", palette.error).append(printable(line.removeprefix(f"{session.path}: ")) + "\n")
    return text.append("\nMend the file, then pick the crew again.", palette.muted)
