"""All that is known of one step, as entries that fold."""

import json
from collections.abc import Iterator
from typing import Any

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.curl import request_as_seen
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.playbook.playbook import estimate_tokens
from axcrew_tui.text.display import as_text, count, duration, without_media
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.messages import Notice, Passage
from axcrew_tui.ui.transcript.rows import Spans, span
from axcrew_tui.ui.transcript.steps import LARGEST_INDENTED, Foldable, traceback_of

_LONGEST_UNFOLDED = 2000
_TITLES = {
    "agent": ("Inputs", "Outputs"),
    "tool": ("Arguments", "Result"),
    "model": ("", "Reply"),
    "group": ("Inputs", "Outputs"),
}


class Section(Foldable):
    is_branch = is_compact = False

    def __init__(self, title: str, *parts: Passage, figure: str = "", is_folded: bool = False) -> None:
        super().__init__()
        self.title, self._figure, self.is_folded = title, figure, is_folded
        for part in parts:
            self.add(part)

    def summary(self, width: int, look: Look) -> Spans:
        return (span(self.title, look.inks.heading),)

    def figures(self) -> list[str]:
        return [self._figure] if self._figure else []

    def source(self) -> str:
        return "\n".join(child.source() for child in self.children)


def sections_of(recording: Recording, step: StepNode) -> list[Entry]:
    started, end = step.started, step.finished
    asked, answered = _TITLES[step.kind]
    entries = list(_troubles(step))
    if started.stage and started.stage.form == "skipped":
        entries.append(Section("Why it was skipped", _text(started.stage.reason)))
    elif step.kind == "group":
        entries += [Section(asked, _value(started.request))] if started.request else []
    elif asked:
        entries += [Section("Signature", _text(started.signature))] if started.signature else []
        entries.append(Section(asked, _value(started.request)))
    else:
        entries += _prompt(recording, step)
    if end and end.error:
        entries += _failure(end.error)
    elif end and isinstance(end.result, Message):
        if end.result.thinking:
            entries.append(Section("Thinking", _text(end.result.thinking), is_folded=True))
        entries.append(Section(answered, _text(_said(end.result))))
        entries += [
            Notice(f"Held back, as it guessed a result: {call.name} {as_text(call.arguments)}", "warning")
            for call in end.result.held_calls
        ]
    elif end and (end.result or step.kind != "group"):
        entries.append(Section(answered, _value(without_media(end.result))))
    if log := step.log:
        entries.append(Section("Log", _text(log)))
    if state := recording.state_after(recording.events_through(step.id)):
        entries.append(Section("State after this step", _value(state), is_folded=True))
    return entries


def _troubles(step: StepNode) -> Iterator[Entry]:
    for note in step.notes:
        if isinstance(note, events.ModelRetried):
            wait = duration(note.wait_seconds)
            yield Notice(
                f"Attempt {note.attempt} failed, and was repeated after {wait}: {note.error.message}",
                "warning",
            )
        elif isinstance(note, events.ReplyRejected):
            yield Notice(f"The reply was rejected: {note.reason}", "warning")
        elif isinstance(note, events.Warned):
            yield Notice(note.message, "warning")
        elif isinstance(note, events.StepFinished):
            earlier = note.error.message if note.error else note.result
            shown = _text(_said(earlier)) if isinstance(earlier, Message) else _value(without_media(earlier))
            yield Section("An earlier run", shown, is_folded=True)


def _prompt(recording: Recording, step: StepNode) -> Iterator[Entry]:
    request = request_as_seen(recording, step)
    if request.repair:
        yield Notice("This call asks the model to repair its last reply.")
    parts = {name.title(): [_text(text)] for name, text in request.instructions.items() if text}
    parts["Tools"] = [
        _text(f"{tool.name}: {tool.description}\n{as_text(tool.parameters)}") for tool in request.tools
    ]
    parts["History"] = [
        Passage(Document(_said(message), "plain"), message.role, len("assistant"))
        for message in request.messages
    ]
    sizes = {
        name: sum(estimate_tokens(each.source()) for each in passages) for name, passages in parts.items()
    }
    whole = max(sum(sizes.values()), 1)
    for name, passages in parts.items():
        if passages:
            filled = round(12 * sizes[name] / whole)
            figure = f"~{count(sizes[name])} tokens {'━' * filled}{'┄' * (12 - filled)}"
            is_long = name == "Tools" or sizes[name] * 4 > _LONGEST_UNFOLDED
            yield Section(name, *passages, figure=figure, is_folded=is_long)
    usages = [note.usage for note in step.notes if isinstance(note, events.ModelCharged) and note.usage]
    reported = f"{usages[-1].prompt:,} in and {usages[-1].completion:,} out" if usages else "no count"
    yield Notice(f"~{whole:,} tokens by estimate. The provider reported {reported}.")
    yield Section("Settings", _value(request.address | request.settings), is_folded=True)


def _failure(failure: Failure) -> Iterator[Entry]:
    yield Section("Error", Passage(Document(str(failure), "error")))
    if failure.traceback:
        traceback = traceback_of(failure)
        traceback.is_folded = False
        yield traceback


def _said(message: Message) -> str:
    content = message.content
    texts = (
        [content] if isinstance(content, str) else [p.get("text") or f"[{p.get('type')}]" for p in content]
    )
    calls = [f"→ {call.name}({as_text(call.arguments)})" for call in message.tool_calls]
    return "\n".join(filter(None, [*texts, *calls, *["[image]"] * len(message.images)]))


def _text(text: str) -> Passage:
    return Passage(Document(text, "plain"))


def _value(value: Any) -> Passage:
    text = as_text(value)
    if isinstance(value, str) or len(text) > LARGEST_INDENTED:
        return _text(text)
    return Passage(Document(json.dumps(value, ensure_ascii=False, default=str, indent=2), "code", "json"))
