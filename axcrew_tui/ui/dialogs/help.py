"""Help for the focused pane, and the keys that work everywhere."""

from collections.abc import Iterable, Sequence

from textual.widget import Widget
from textual.widgets import Markdown

from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.state.command_table import CREW_COMMANDS, Command, key_label


class Help(Dialog[None]):
    BINDINGS = [("f1,q", "dismiss", "Close")]
    DEFAULT_CSS = """
    Help #foot { display: none; }
    Help #frame { width: 100; }
    Help Markdown { padding: 0; }
    Help MarkdownBlock:dark > .code_inline, Help MarkdownBlock:light > .code_inline {
        color: $accent; background: transparent; text-style: bold;
    }
    Help MarkdownH2 { margin: 0 0 1 0; text-style: bold; }
    Help MarkdownTableContent { keyline: none; grid-gutter: 0 1; }
    Help #everywhere MarkdownTableContent { grid-columns: 8 15 1fr; grid-gutter: 0; }
    """

    def __init__(self, focused: Widget | None, commands: Sequence[Command] = CREW_COMMANDS) -> None:
        super().__init__("Help")
        self._commands = commands
        around = focused.ancestors_with_self if focused else ()
        self._own = next((node.HELP for node in around if isinstance(node, Widget) and node.HELP), "")

    def body(self) -> Iterable[Widget]:
        rows = [
            f"| {f'`{key_label(command.key)}`' if command.key else ''} "
            f"| /{command.slash} {command.argument} | {command.summary} |"
            for command in self._commands
        ]
        head = ["## Everywhere", "| Key | Command | Action |", "|---|---|---|"]
        others = ["| `Ctrl+P` | | Open the command palette |", "| `Tab` | | Move the focus |"]
        yield Markdown(self._own, open_links=False)
        yield Markdown("\n".join([*head, *others, *rows]), open_links=False, id="everywhere")
