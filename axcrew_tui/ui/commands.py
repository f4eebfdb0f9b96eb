"""The app's commands. Keys, slash commands, the palette and the help all come from this table."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Command:
    slash: str
    summary: str
    action: str  # of the main screen
    key: str = ""
    footer: str = ""  # its label in the footer, if it is shown there
    argument: str = ""  # what may follow the slash command


COMMANDS = (
    Command("new", "Start a new conversation", "new_conversation", "ctrl+n", "New"),
    Command("resume", "Resume an earlier conversation", "resume", "ctrl+o", "Resume"),
    Command("stop", "Stop the running task", "stop", "escape"),
    Command("retry", "Send the last message again", "retry", "ctrl+r"),
    Command("find", "Search the chat", "find", "ctrl+f", argument="TEXT"),
    Command("copy", "Copy the last answer", "copy_answer"),
    Command("inputs", "Fill in the agent's inputs in a form", "inputs"),
    Command("agent", "Talk to one agent, or with no name to the crew", "address", argument="NAME"),
    Command("crew", "Open another crew", "open_crew", argument="NAME"),
    Command("model", "Choose the model", "pick_model", "f2", "Model"),
    Command("zoom", "Zoom the focused pane in or out", "zoom", "f3", "Zoom"),
    Command("pane", "Go to the next pane, or to a named one", "pane", "f4", "Pane", "NAME"),
    Command("theme", "Switch between dark and light", "switch_theme", "ctrl+t"),
    Command("help", "Help for the focused pane", "help", "f1", "Help"),
    Command("quit", "Quit", "leave", "ctrl+q", "Quit"),
)


def key_label(key: str) -> str:
    return key.replace("escape", "esc").title()
