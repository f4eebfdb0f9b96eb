"""A paused step, above the message box, with all that can be done about it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from axcrew_tui.display import one_line, without_media
from axcrew_tui.engine.debug.debugger import Pause
from axcrew_tui.engine.models.messages import Message as ModelMessage
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.pause import Pending
from axcrew_tui.ui.theme import agent_colour, palette_of

_KEYS = {
    "continue": "c",
    "into": "i",
    "over": "o",
    "out": "u",
    "edit": "e",
    "answer": "a",
    "model": "m",
    "state": "s",
    "refuse": "x",
}


def actions_for(pending: Pending) -> dict[str, str]:
    """Those that make sense here, with their labels."""
    is_before, kind = pending.moment == "before", pending.kind
    is_handoff = bool(pending.tool and pending.tool.handoff)
    request = {"tool": "arguments", "model": "prompt", "agent": "inputs"}[kind]
    labels = {
        "continue": "continue",
        "into": "into" * (is_before and kind == "agent"),
        "over": "over",
        "out": "out",
        "edit": "" if is_handoff else request if is_before else f"redo {request}" * (kind != "agent"),
        "answer": "" if is_handoff else "answer" if is_before else "result",
        "model": "model" * (kind == "model"),
        "state": "state",
        "refuse": "refuse" * (is_before or not is_handoff),
    }
    return {action: label for action, label in labels.items() if label}


class PauseBar(Widget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    PauseBar {
        display: none; height: auto; padding: 0 1;
        border: round $warning 50%; border-title-color: $warning; border-subtitle-color: $text-muted;
        &:focus { border: round $warning; border-title-style: bold; }
        &:focus:nocolor { border: heavy $warning; }
    }
    """
    HELP = """\
## Paused

The step waits, and its clock stands still. Other branches go on, and may pause too. Each change is checked,
and marked in the record.

| Key | Action |
|---|---|
| `c` | Continue |
| `i` `o` `u` | Step into this agent, over this step, or out to the end of its caller |
| `e` | Edit its arguments, inputs or prompt. After the step, that runs it again |
| `a` | Answer in its place, or change its result |
| `m` | Try this model call on another model |
| `s` | Go to the state, to edit it |
| `x` | Refuse the step |
| `←` `→` | Another paused branch |
| `Esc` | Stop the task |
"""
    BINDINGS = [
        *(Binding(key, f"choose('{action}')", show=False) for action, key in _KEYS.items()),
        Binding("left", "switch(-1)", show=False),
        Binding("right", "switch(1)", show=False),
    ]

    @dataclass
    class Chosen(Message):
        pause: Pause
        action: str

    def __init__(self, type_on: Callable[[str], None]) -> None:
        super().__init__()
        self._type_on = type_on
        self.auto_links = False
        self.pause: Pause | None = None
        self._pauses: Sequence[Pause] = ()
        self._agents: Sequence[str] = ()

    def show(self, pauses: Sequence[Pause], agents: Sequence[str]) -> None:
        self._pauses, self._agents = list(pauses), agents
        self.pause = self.pause if self.pause in pauses else next(iter(pauses), None)
        self.display = self.pause is not None
        if self.pause:
            self.border_title = Content(one_line(f"Paused · {self.pause.reason}"))
            place = f"← {self._pauses.index(self.pause) + 1} of {len(pauses)} →"
            self.border_subtitle = place if len(pauses) > 1 else "F1 explains the keys"
        self.refresh(layout=True)

    def on_key(self, event: events.Key) -> None:
        """Any other character starts a message or a command, whose letters must not act on the step."""
        is_action = event.character in _KEYS.values() and self.screen.focused is self
        if event.character and event.is_printable and not is_action:
            event.stop()
            self._type_on(event.character)

    def action_switch(self, by: int) -> None:
        if self.pause:
            self.pause = self._pauses[(self._pauses.index(self.pause) + by) % len(self._pauses)]
            self.show(self._pauses, self._agents)

    def action_choose(self, action: str) -> None:
        if self.pause and action in actions_for(self.pause.pending):
            self.post_message(self.Chosen(self.pause, action))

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
        head.append("" if pending.kind == "agent" else f" · {one_line(pending.name)}", palette.text)
        lines = [head, Text(one_line(_request(pending), 400), palette.muted)]
        if pending.moment == "after":
            outcome = pending.error.message if pending.error else _result(pending)
            lines.append(
                Text(f"→ {one_line(outcome, 400)}", palette.error if pending.error else palette.success)
            )
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        lines.append(Text())
        for action, label in actions_for(pending).items():
            choice = Text.assemble((_KEYS[action], f"bold {palette.warning}"), (f" {label}", palette.text))
            choice.stylize(Style(meta={"@click": f"choose('{action}')"}))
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
    return request


def _result(pending: Pending) -> object:
    result = pending.result
    if isinstance(result, ModelMessage):
        return (
            ", ".join(f"{call.name} {one_line(call.arguments)}" for call in result.tool_calls)
            or result.content
        )
    return without_media(result)
