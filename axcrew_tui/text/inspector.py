"""What an inspector shows of a step, as plain data for the app and the exported page."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.curl import request_as_seen
from axcrew_tui.engine.debug.state_writes import StateWrites
from axcrew_tui.engine.debug.turns import Turns
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.blocks import (
    ABSENT,
    Block,
    Form,
    Section,
    block,
    change_blocks,
    message_blocks,
    value_blocks,
)
from axcrew_tui.text.display import as_text, duration
from axcrew_tui.text.step_summary import StepSummary, summary_of

_TITLES = {"tool": ("Arguments", "Result")}


@dataclass(frozen=True, slots=True)
class Prompt:
    """A model step's request as the model saw it. `message_blocks` draws a message, when it is needed."""

    head: tuple[Section, ...]  # "system", "tools" and "settings"
    messages: tuple[Message, ...]
    kept: int  # how many of the messages its last call had too; the rest are new
    since: StepId  # the agent's last call with this history; ROOT if the task has none
    changes: tuple[Block, ...]  # what else differs from that call

    @property
    def new_messages(self) -> tuple[Message, ...]:
        return self.messages[self.kept :]

    @property
    def title_of_new(self) -> str:
        if self.since:
            return f"New since step {self.since}"
        return "New in this task" if self.kept else "New: this is its first call"


@dataclass(frozen=True, slots=True)
class Inspection:
    """All that is known of one step.

    The sections are "notes", "request", "error", "traceback", "thinking", "result", "state", "log" and
    "earlier", where they have content. A model step has a prompt in place of a request.
    """

    summary: StepSummary
    sections: tuple[Section, ...]
    prompt: Prompt | None


class Inspector:
    """The steps of one task, as far as it has run. `steps` is its tree, if that is at hand."""

    def __init__(self, recording: Recording, steps: StepTree | None = None) -> None:
        self._recording, self._steps = recording, steps or recording.steps
        self._turns = Turns(self._steps)
        self._head: tuple[tuple[object, ...], tuple[Section, ...]] = (
            (),
            (),
        )  # the latest, as most are the same

    def inspect(self, step: StepNode) -> Inspection:
        sections = tuple(each for each in self._sections(step) if each.blocks)
        prompt = self._prompt(step) if step.kind == "model" else None
        return Inspection(summary_of(step, self._steps), sections, prompt)

    def state_change(self, step: StepId) -> tuple[Block, ...]:
        """Of the step's own writes; with ROOT, of the user's."""
        blocks: list[Block] = []
        for key, moment in self._state.by_step.get(step, ()):
            values = [
                ABSENT if each.is_deleted else each.value for each in self._state.before(key, moment + 1)[-2:]
            ]
            old, new = [ABSENT, *values][-2:]
            blocks += change_blocks((key,), old, new)
        return tuple(blocks)

    @cached_property
    def _state(self) -> StateWrites:
        return StateWrites(self._recording)

    def _sections(self, step: StepNode) -> Iterator[Section]:
        started, end = step.started, step.finished
        asked, answered = _TITLES.get(step.kind, ("Inputs", "Outputs"))
        yield Section("notes", "Notes", tuple(block("", text, "warning") for text in _notes(step)))
        if step.kind != "model":
            yield Section("request", asked, value_blocks(started.request))
        if end and end.error:
            yield Section("error", "Error", (block("", str(end.error), "error"),))
            if end.error.traceback:
                yield Section("traceback", "Traceback", (block("", end.error.traceback),), is_folded=True)
        elif end and isinstance(end.result, Message):
            if end.result.thinking:
                yield Section("thinking", "Thinking", (block("", end.result.thinking),), is_folded=True)
            yield Section("result", "Reply", message_blocks(end.result))
        elif end:
            yield Section("result", answered, value_blocks(end.result))
        if step.last_note(events.StateChanged) or step.earlier:
            yield Section("state", "Change of the state", self.state_change(step.id))
        if log := step.log:
            yield Section("log", "Log", (block("", log),))
        yield Section("earlier", "Earlier runs", tuple(_earlier_runs(step)), is_folded=True)

    def _prompt(self, step: StepNode) -> Prompt:
        request, last = request_as_seen(self._recording, step), self._last_call(step)
        messages, head = request.messages, self._head_of(request)
        if last is None:  # any reply of its own is from an earlier task
            own = (at for at in reversed(range(len(messages))) if _is_reply_of(messages[at], step))
            return Prompt(head, messages, next(own, 0), ROOT, ())
        before = request_as_seen(self._recording, last)
        kept = shared_start(before.messages, messages)
        changes = [*_changes(before, request)]
        if gone := len(before.messages) - kept:
            changes.append(
                block(
                    "", f"Of the messages that it saw then, the last {gone:,} are gone or changed.", "warning"
                )
            )
        return Prompt(head, messages, kept, last.id, tuple(changes))

    def _last_call(self, step: StepNode) -> StepNode | None:
        if model := self._turns.model_before(step):
            return model
        agent = self._steps.by_id.get(step.id.parent)
        turns = (each for each in self._turns.earlier(agent) if each.name == agent.name) if agent else ()
        return next(
            (each for turn in turns for each in reversed(turn.run_children) if each.kind == "model"), None
        )

    def _head_of(self, request: ModelRequest) -> tuple[Section, ...]:
        known = request.instructions, request.tools, request.address, request.settings
        if self._head[0] != known:
            system = tuple(block(name, text) for name, text in request.instructions.items() if text)
            tools = (
                block(tool.name, f"{tool.description}\n{as_text(tool.parameters)}".strip())
                for tool in request.tools
            )
            sections = (
                Section("system", "System prompt", system, is_folded=True),
                Section("tools", "Tools", tuple(tools), is_folded=True),
                Section(
                    "settings", "Settings", value_blocks(request.address | request.settings), is_folded=True
                ),
            )
            self._head = known, tuple(each for each in sections if each.blocks)
        return self._head[1]


def shared_start(old: tuple[Message, ...], new: tuple[Message, ...]) -> int:
    """How many messages two histories begin with alike."""
    if new[: len(old)] == old:
        return len(old)
    return next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))


def _is_reply_of(message: Message, step: StepNode) -> bool:
    return message.role == "assistant" and message.agent == step.started.agent


def _changes(old: ModelRequest, new: ModelRequest) -> Iterator[Block]:
    for name in old.instructions | new.instructions:
        was, now = old.instructions.get(name, ""), new.instructions.get(name, "")
        if was != now:
            yield from _lines_only_in(was, now, name, "removed")
            yield from _lines_only_in(now, was, name, "added")
    if old.tools != new.tools:
        if withdrawn := [tool.name for tool in old.tools if tool not in new.tools]:
            yield block("tools", ", ".join(withdrawn), "removed")
        if offered := [tool.name for tool in new.tools if tool not in old.tools]:
            yield block("tools", ", ".join(offered), "added")
    yield from change_blocks((), old.address | old.settings, new.address | new.settings)


def _lines_only_in(text: str, other: str, label: str, form: Form) -> Iterator[Block]:
    known = set(other.splitlines())
    if lines := [line for line in text.splitlines() if line not in known]:
        yield block(label, "\n".join(lines), form)


def _notes(step: StepNode) -> Iterator[str]:
    if step.started.stage and step.started.stage.reason:
        yield f"Skipped: {step.started.stage.reason}"
    for note in step.notes:
        match note:
            case events.ModelRetried():
                wait = duration(note.wait_seconds)
                yield f"Attempt {note.attempt} failed, and was repeated after {wait}: {note.error.message}"
            case events.ReplyRejected():
                yield f"The reply was rejected: {note.reason}"
            case events.RequestShortened():
                yield "The history was shortened to fit the model's context."
            case events.Warned():
                yield note.message
    reply = step.finished.result if step.finished else None
    for call in reply.held_calls if isinstance(reply, Message) else ():
        yield f"Held back, as it guessed a result: {call.name} {as_text(call.arguments)}"


def _earlier_runs(step: StepNode) -> Iterator[Block]:
    for end in step.notes:
        if isinstance(end, events.StepFinished):
            if end.error:
                yield block("", end.error.message, "error")
            else:
                yield from (
                    message_blocks(end.result)
                    if isinstance(end.result, Message)
                    else value_blocks(end.result)
                )
