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
    Command("good", "Rate the last answer as good", "good", argument="COMMENT"),
    Command("bad", "Rate the last answer as bad, and teach the crew", "bad", argument="COMMENT"),
    Command("again", "Try the last lesson's message again", "again"),
    Command("undo", "Undo the last lesson", "undo"),
    Command("eval", "Score the crew on rows of data", "eval", argument="FILE"),
    Command("train", "Train the crew on rows of data", "train", argument="FILE"),
    Command("ablate", "Find which bullets earn their place", "ablate", argument="FILE"),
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
