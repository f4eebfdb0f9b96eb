"""The app's commands. Keys, slash commands, the palette and the help all come from this table."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Command:
    slash: str  # a `do_<slash>` in `commands/` serves it
    summary: str
    key: str = ""
    footer: str = ""  # its label in the footer, if it is shown there
    argument: str = ""  # what may follow the slash command


CREW_COMMANDS = (
    Command("debug", "Open or leave the debug layout: the trace and the inspector", "f12", "Debug"),
    Command("break", "Stop before an agent or tool, or list the breakpoints", "ctrl+b", "Break", "NAME"),
    Command("step", "Stop at the next step, and then go step by step", "ctrl+s", "Step"),
    Command("fork", "Fork the shown task at the cursor, or at a step", "f7", "Fork", "STEP"),
    Command("try", "Try another prompt or model at the cursor, or at a step", argument="STEP"),
    Command("origin", "Find where a value came from", argument="TEXT"),
    Command("new", "Start a new conversation", "ctrl+n", "New"),
    Command("resume", "Resume an earlier conversation", "ctrl+o"),
    Command("history", "Browse and search all recorded tasks", "ctrl+g", "History", "TEXT"),
    Command("compare", "Compare the shown task with its original, or the one before", argument="TASK"),
    Command("test", "Save the shown task as a test, which replays it", argument="NAME"),
    Command("export", "Export the shown task to a file"),
    Command("stop", "Stop the running task", "escape"),
    Command("retry", "Send the last message again", "ctrl+r"),
    Command("pause", "Pause at the next step, or continue", "f8"),
    Command("continue", "Continue a paused or unfinished task"),
    Command("readonly", "List the tools that you marked read-only, to unmark one"),
    Command("edit", "Open the crew's file in your editor", "f9"),
    Command("good", "Rate the last answer as good", argument="COMMENT"),
    Command("bad", "Rate the last answer as bad, and teach the crew", argument="COMMENT"),
    Command("again", "Try the last lesson's message again"),
    Command("undo", "Undo the last lesson"),
    Command("eval", "Score crews and models on rows of data", argument="FILE"),
    Command("results", "Go back to the last eval's results", "f5", argument="RUN"),
    Command("runs", "Open the results of an earlier eval"),
    Command("row", "Add the last answer to a file, as a row for eval", "f6", argument="FILE"),
    Command("train", "Train the crew on rows of data", argument="FILE"),
    Command("ablate", "Find which bullets earn their place", argument="FILE"),
    Command("find", "Search the chat, or the trace", "ctrl+f", argument="TEXT"),
    Command("copy", "Copy the last answer"),
    Command("inputs", "Fill in the agent's inputs in a form"),
    Command("agent", "Talk to one agent, or with no name to the crew", argument="NAME"),
    Command("crew", "Open another crew", argument="NAME"),
    Command("model", "Choose the model", "f2", "Model"),
    Command("doctor", "Try the crew's models and servers for real"),
    Command("zoom", "Zoom the focused pane in or out", "f3", "Zoom"),
    Command("pane", "Go to the next pane, or to a named one", "f4", "Pane", "NAME"),
    Command("theme", "Switch between dark and light", "ctrl+t"),
    Command("help", "Help for the focused pane", "f1", "Help"),
    Command("quit", "Quit", "ctrl+q", "Quit"),
)
REPLAY = Command("replay", "Run the program again on the shown run's recorded replies")
_ONLY_FOR_PROGRAMS = (
    REPLAY,
    Command("rename", "Rename the program's agents", argument="OLD=NEW"),
    Command("eof", "End the program's input; also Ctrl+D"),
)
_ONLY_FOR_CREWS = "resume readonly eval results runs row train ablate inputs agent doctor"
_OF_A_PROGRAM = {
    "retry": "Run the program again",
    "stop": "Stop the program",
    "new": "Stop the program, and clear the screen",
    "continue": "Continue a paused program",
    "edit": "Open the program's file in your editor",
}
PROGRAM_COMMANDS = (
    *(
        replace(each, summary=_OF_A_PROGRAM.get(each.slash, each.summary))
        for each in CREW_COMMANDS
        if each.slash not in _ONLY_FOR_CREWS.split()
    ),
    *_ONLY_FOR_PROGRAMS,
)
COMMANDS = (*CREW_COMMANDS, *_ONLY_FOR_PROGRAMS)


def key_label(key: str) -> str:
    return key.replace("escape", "esc").title()
