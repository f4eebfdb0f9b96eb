"""A paused step, above the message box, with all that can be done about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.messages import Message as ModelMessage
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.debug.debugger import Pause
from axcrew_tui.text.display import one_line, without_media
from axcrew_tui.text.stages import step_label
from axcrew_tui.ui.widgets.theme import agent_colour, palette_of

# No letters, and no Alt, which is how terminals send an Esc with a letter soon after it.
KEYS = {
    "continue": ("ctrl+right_square_bracket", "^]"),
    "over": ("ctrl+s", "^s"),
    "into": ("ctrl+down", "^↓"),
    "out": ("ctrl+up", "^↑"),
    "edit": ("ctrl+e", "^e"),
}
_REPEATED = ("over", "into", "out")


def actions_for(pending: Pending) -> dict[str, str]:
    """Those that make sense here, with their labels."""
    is_before, kind = pending.moment == "before", pending.kind
    is_handoff = bool(pending.tool and pending.tool.handoff)
    request = {"tool": "arguments", "model": "prompt", "agent": "inputs", "group": ""}[kind]
    request = request or ("inputs" if pending.request else "")  # only an item and a forEach have any
    redo = "" if kind in ("agent", "group") else f"redo {request}"
    labels = {
        "continue": "continue",
        "over": "over",
        "into": "into" if is_before and kind in ("agent", "group") else "",
        "out": "out",
        "edit": "" if is_handoff else request if is_before else redo,
        "answer": "" if is_handoff else "answer" if is_before else "result",
        "model": "model" if kind == "model" else "",
        "state": "state",
        "refuse": "refuse" if is_before or not is_handoff else "",
    }
    return {action: label for action, label in labels.items() if label}


class PauseBar(Widget):
    """The paused step and its actions. It never has the focus: the message box
    passes on ← → and Enter while it is empty."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    PauseBar {
        display: none; height: auto; padding: 0 1;
        border: round $warning; border-title-color: $warning; border-title-style: bold;
        border-subtitle-color: $text-muted;
    }
    """
    HELP = """\
## Paused

The step waits, and its clock stands still. Other branches go on, and may pause too. Each change is checked,
and marked in the record.

| Key | Action |
|---|---|
| `Ctrl+]` `F8` | Continue |
| `Ctrl+S` | Step over: run this step and stop at its result, or stop before the next |
| `Ctrl+↓` `Ctrl+↑` | Step into this agent, or out to the end of its caller |
| `Ctrl+E` | Edit its arguments, inputs or prompt. After the step, that runs it again |
| `←` `→` `Enter` | In the empty message box: choose any action, and do it. Enter steps again |
| `F12` | Go to the trace, to look at other steps. `Esc` comes back |
| `Esc` | Stop the task |

`answer` and `result` put your own in the step's place, `model` tries another model, `state` goes to the
State pane, and `refuse` gives the step's caller your reason.
"""

    @dataclass
    class Reached(Message):
        """It shows another pause."""

        pause: Pause

    def __init__(self, act: Callable[[Pause, str], None]) -> None:
        super().__init__()
        self._act = act
        self.auto_links = False
        self.pause: Pause | None = None
        self.has_state = True
        self._pauses: Sequence[Pause] = ()
        self._agents: Sequence[str] = ()
        self._chosen = ""  # the action that Enter does

    @property
    def actions(self) -> dict[str, str]:
        if self.pause is None:
            return {}
        actions = actions_for(self.pause.pending)
        if not self.has_state:
            del actions["state"]
        return actions | ({"branch": "next branch"} if len(self._pauses) > 1 else {})

    @property
    def takes_enter(self) -> bool:
        """At a pause, and on the way to the next one while Enter steps."""
        return bool(self.pause or self._chosen)

    def show(self, pauses: Sequence[Pause], agents: Sequence[str]) -> None:
        self._pauses, self._agents = list(pauses), agents
        if self.pause not in pauses:
            self.pause = next(iter(pauses), None)
            if self.pause and not (self.pause.reason == "stepped" and self._chosen in _REPEATED):
                self._chosen = ""
            if self.pause:
                self.post_message(self.Reached(self.pause))
        self.display = self.pause is not None
        if self.pause:
            place = f" · {self._pauses.index(self.pause) + 1} of {len(pauses)}" if len(pauses) > 1 else ""
            self.border_title = Content(one_line(f"Paused · {self.pause.reason}") + place)
            self.border_subtitle = "← → choose · Enter does it · F12 looks around · Esc stops"
        self.refresh(layout=True)

    def move(self, by: int) -> None:
        if names := list(self.actions):
            start = names.index(self._chosen) if self._chosen in names else -1 if by > 0 else 0
            self._chosen = names[(start + by) % len(names)]
            self.refresh()

    def unchoose(self) -> None:
        if self._chosen:
            self._chosen = ""
            self.refresh()

    def do_chosen(self) -> None:
        self.action_do(self._chosen)

    def action_do(self, action: str) -> None:
        if self.pause is None or action not in self.actions:
            return
        if action != self._chosen or action not in (*_REPEATED, "branch"):
            self.unchoose()
        if action == "branch":
            self.pause = self._pauses[(self._pauses.index(self.pause) + 1) % len(self._pauses)]
            self.show(self._pauses, self._agents)
            self.post_message(self.Reached(self.pause))
        else:
            self._act(self.pause, action)

    def render(self) -> Text:
        if self.pause is None:
            return Text()
        pending, palette, width = (
            self.pause.pending,
            palette_of(self.app.current_theme),
            self.size.width or 76,
        )
        colour = agent_colour(palette, pending.agent, self._agents)
        head = Text.assemble(
            (f"{pending.moment} {pending.step}  ", palette.muted), (one_line(pending.agent), f"bold {colour}")
        )
        name = step_label(pending) if pending.kind == "group" else one_line(pending.name)
        head.append("" if pending.kind == "agent" else f" · {name}", palette.text)
        if pending.moment == "after":
            outcome = pending.error.message if pending.error else _result(pending)
            head.append(f" → {one_line(outcome, 400)}", palette.error if pending.error else palette.success)
        else:
            head.append(f"  {one_line(_request(pending), 400)}", palette.muted)
        head.truncate(width, overflow="ellipsis")
        lines = [head, Text()]
        for action, label in self.actions.items():
            key = f"{KEYS[action][1]} " if action in KEYS else ""
            choice = Text.assemble((key, f"bold {palette.warning}"), (label, palette.text))
            if action == self._chosen:
                choice.stylize(f"bold reverse {palette.warning}")
            choice.stylize(Style(meta={"@click": f"do('{action}')"}))
            if lines[-1].cell_len + choice.cell_len > width:
                lines.append(Text())
            lines[-1].append(choice).append("  ")
        for line in lines:
            line.rstrip()
        return Text("\n").join(lines)


def _request(pending: Pending) -> object:
    request = pending.request
    if isinstance(request, ModelRequest):
        last = request.messages[-1]
        return f"{last.role}: {last.content if isinstance(last.content, str) else '(with attachments)'}"
    if pending.kind == "group" and pending.stage and not request:
        return pending.stage.reason or pending.stage.key
    return request


def _result(pending: Pending) -> object:
    result = pending.result
    if isinstance(result, ModelMessage):
        return (
            ", ".join(f"{call.name} {one_line(call.arguments)}" for call in result.tool_calls)
            or result.content
        )
    return without_media(result)
