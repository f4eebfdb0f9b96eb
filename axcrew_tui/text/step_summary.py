"""One step on one line: what it was given, and what came of it."""

from collections import Counter
from itertools import islice
from typing import Any, Literal, NamedTuple

from axcrew_tui.engine.core.events import HandedOff, ModelRetried, ReplyRejected
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tool import handoff_name
from axcrew_tui.engine.core.traces import shortened
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.turns import handoff_of
from axcrew_tui.text.display import as_text, one_line, without_media
from axcrew_tui.text.stages import item_count, items_done, step_kind, step_label

_HANDOFF = handoff_name("")
_LONGEST = 120
_MOST_FIELDS = 8

Status = Literal["done", "failed", "stopped", "rejected", "skipped", "unfinished"]


class StepSummary(NamedTuple):
    """A step in brief. Each text is one printable line."""

    id: StepId
    kind: str  # "agent", "model", "tool", "function", or a group's form
    name: str
    given: str  # its arguments or inputs
    outcome: str  # its result or error; of a model step, what it decided
    status: Status
    marks: tuple[str, ...]  # such as "edited", "recorded" and "retried"

    @property
    def line(self) -> str:
        call = f"{self.name}({self.given})" if self.given else self.name
        marks = "".join(f" [{mark}]" for mark in self.marks)
        return f"{self.id} {call}{marks}" + (f" → {self.outcome}" if self.outcome else "")


def summary_of(step: StepNode, steps: StepTree) -> StepSummary:
    started = step.started
    name = one_line(step.name.rpartition("/")[2]) if step.kind == "model" else step_label(started)
    given = _gist(started.request) if step.kind in ("agent", "tool") else ""
    status, outcome = _outcome(step, steps)
    return StepSummary(step.id, step_kind(started), name, given, outcome, status, _marks(step))


def decision(step: StepNode, steps: StepTree) -> str:
    """What a model step decided: "calls lookup, refund", "hands off to Billing" or "answers"."""
    reply = step.finished.result if step.finished else None
    if not isinstance(reply, Message):
        return ""
    names: Counter[str] = Counter()
    target = ""
    for number, call in enumerate(reply.tool_calls, step.id.number + 1):
        made = steps.by_id.get(step.id.parent.child(number))
        handoff = made.last_note(HandedOff) if made else None
        if handoff or (not (made and made.finished) and call.name.startswith(_HANDOFF)):
            target = target or (handoff.target if handoff else call.name.removeprefix(_HANDOFF))
        else:
            names[call.name] += 1
    calls = ", ".join(name if times == 1 else f"{name} ×{times}" for name, times in names.items())
    deeds = filter(None, [calls and f"calls {calls}", target and f"hands off to {target}"])
    return one_line(" and ".join(deeds) or "answers", _LONGEST)


def _outcome(step: StepNode, steps: StepTree) -> tuple[Status, str]:
    end, stage = step.finished, step.started.stage
    if stage and stage.form == "skipped":
        return "skipped", one_line(f"skipped: {stage.reason}", _LONGEST)
    if end and end.error:
        status: Status = "stopped" if end.error.kind == "cancelled" else "failed"
        return status, one_line(f"{status}: {end.error.message}", _LONGEST)
    if stage and stage.form == "forEach":
        done = sum(bool(each.finished and not each.finished.error) for each in step.run_children)
        return "done" if end else "unfinished", items_done(done, item_count(step.started))
    if end is None:
        return "unfinished", ""
    if rejection := step.last_note(ReplyRejected):
        return "rejected", one_line(f"rejected: {rejection.reason}", _LONGEST)
    if step.kind == "model":
        return "done", decision(step, steps)
    if step.kind == "agent" and not end.result and (target := handoff_of(step)):
        return "done", one_line(f"hands off to {target}")
    return "done", _gist(without_media(end.result))


def _gist(value: Any) -> str:
    """It reads only the start of a large value."""
    if not isinstance(value, dict):
        return one_line(value if isinstance(value, str) else shortened(value, 2), _LONGEST)
    fields = islice(value.items(), _MOST_FIELDS)
    texts = (f"{name}: {as_text(shortened(each, 2))[: _LONGEST + 1]}" for name, each in fields)
    return one_line(", ".join(texts) + (", …" if len(value) > _MOST_FIELDS else ""), _LONGEST)


def _marks(step: StepNode) -> tuple[str, ...]:
    marks = ["edited"] if step.started.is_edited else []
    if step.finished and step.finished.source != "ran":
        marks.append(step.finished.source)
    if step.earlier or step.last_note(ModelRetried):
        marks.append("retried")
    return tuple(dict.fromkeys(marks))
