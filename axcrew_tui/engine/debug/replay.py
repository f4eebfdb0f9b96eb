"""The crew as it is now, run against a recording: a regression test with no model, tool or key."""

import json
from dataclasses import dataclass, replace
from difflib import unified_diff
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.conversation import new_id
from axcrew_tui.engine.core.hooks import Decision, Pending
from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.playback import Playback, title_of, with_recorded_models
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.playbook.playbook import EMPTY
from axcrew_tui.engine.run.playback_plan import PlaybackPlan
from axcrew_tui.engine.run.repairs import MAY_DECLINE
from axcrew_tui.engine.run.runner import Runner, RunOptions


@dataclass(frozen=True, slots=True)
class Difference:
    """The place where two runs part ways."""

    step: str  # empty: the task's end
    summary: str
    diff: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([f"Step {self.step}: {self.summary}" if self.step else self.summary, *self.diff])


async def replay(crew: CrewDefinition, recording: Recording) -> Difference | None:
    """The first place where the crew now differs from the recording, or None."""
    recording.started.require_repeatable()
    if recording.status not in ("done", "failed"):
        raise CrewError(
            "input", f"Task {recording.id} is {recording.status}, so it cannot be replayed to an end."
        )
    options = with_recorded_models(RunOptions(allow_paths=False), recording.started)
    async with Runner(crew, options) as runner:
        difference = await _first_difference(runner, recording.with_secrets(runner))
    if difference is None:
        return None
    hidden = Scrubber(runner.secrets()).text  # a diff ends up in the log of a build
    return Difference(difference.step, hidden(difference.summary), tuple(map(hidden, difference.diff)))


async def _first_difference(runner: Runner, recording: Recording) -> Difference | None:
    watcher, started = _Watcher(recording), recording.started
    if started.withheld:
        runner = runner.without_examples(started.withheld)
    try:
        end = await runner.run(
            recording.before.conversation(runner, new_id()),
            started.message_to_repeat,
            started.inputs,
            playbooks=dict.fromkeys(runner.agents, EMPTY),  # what was learnt since is no change to the crew
            playback=PlaybackPlan(
                started.task, "", watcher.hook, watcher.tools, recorded_shapes=started.shapes
            ),
        )
    except CrewError as error:
        return Difference("", f"The recorded message no longer fits the crew: {error.failure.message}")
    if watcher.difference:
        return watcher.difference
    was = recording.finished
    assert was
    if was.error:  # the same steps led up to it; what stopped it, such as a cost, need not recur
        return None if end.error else Difference("", "The task failed when it was recorded, and now ends.")
    if end.error:
        return Difference("", f"The task now fails: {end.error}")
    for step in recording.steps.in_order():
        if step.finished and step.id not in watcher.seen:
            return Difference(step.id, f"{_title(step)} is no longer reached.")
    return compare("", "The answer differs.", _json_lines(was.outputs), _json_lines(end.outputs))


class _Watcher:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._playback = recording, Playback(recording)
        self.seen: set[str] = set()
        self.difference: Difference | None = None

    def tools(self, agent_step: Step) -> tuple[ToolSpec, ...]:
        own = self._recording.steps.by_id.get(agent_step.id)
        if own and own.kind == "tool":  # a function that is a stage
            return (ToolSpec(own.name, "", {}),)
        step = self._recording.steps.by_id.get(agent_step.next_child_id)
        return self._recording.request_of(step).tools if step and step.kind == "model" else ()

    async def hook(self, pending: Pending) -> Decision:
        step, ending = self._recording.steps.by_id.get(pending.step), self._recording.finished
        end = step.finished if step else None
        if not (step and end) or (end.error and end.error.kind == "cancelled"):
            if ending and ending.error:  # the recorded task ended hereabouts
                raise CrewError.of(ending.error)
            difference: Difference | None = Difference(pending.step, f"{title_of(pending)} is new.")
        elif pending.moment == "after" or not (difference := self._compare(pending, step)):
            self.seen.add(step.id)
            return self._playback.serve(pending, step)
        self.difference = self.difference or difference
        raise CrewError("config", "The crew differs from the recording.")

    def _compare(self, pending: Pending, step: StepNode) -> Difference | None:
        was = step.started
        if (pending.kind, pending.agent) != (was.kind, was.agent) or (
            title_of(pending) != title_of(was) and not was.is_edited
        ):
            return Difference(step.id, f"it was {_title(step)}, and is now {title_of(pending)}.")
        if was.is_edited:  # the user's edit is replayed in its place
            return None
        then, now = self._recording.request_of(step), pending.request
        if was.signature == pending.signature and _is_plainly_same(then, now):
            return None
        return compare(
            step.id,
            f"the request to {_title(step)} differs.",
            [was.signature, *request_lines(then)],
            [pending.signature, *request_lines(now)],
        )


def _is_plainly_same(then: Any, now: Any) -> bool:
    """Without writing out a long history and all tools at every step."""
    if not (isinstance(then, ModelRequest) and (then.messages, then.tools) == (now.messages, now.tools)):
        return False
    was, is_now = (request_lines(replace(request, messages=(), tools=())) for request in (then, now))
    return was == is_now


def _title(step: StepNode) -> str:
    started = step.started
    return title_of(started) + (
        f" of {started.agent}" if started.kind != "agent" and not started.stage else ""
    )


def compare(step: str, summary: str, then: list[str], now: list[str]) -> Difference | None:
    if then == now:
        return None
    return Difference(step, summary, tuple(unified_diff(then, now, "recorded", "now", lineterm="", n=2)))


def request_lines(request: Any) -> list[str]:
    """A request as lines that diff well, without its playbook and its address."""
    if not isinstance(request, ModelRequest):
        return _json_lines(request)
    sections = {
        name: text for name, text in request.instructions.items() if text and name not in PLAYBOOK_PARTS
    }
    lines = [line for name, text in sections.items() for line in (f"[{name}]", *text.splitlines())]
    for tool in request.tools:
        lines += [
            f"[tool {tool.name}]",
            *tool.description.splitlines(),
            json.dumps(tool.parameters, ensure_ascii=False),
        ]
    settings = {name: value for name, value in request.settings.items() if name != "response_format"}
    lines += ["[settings]", *_json_lines(settings)]
    return lines + [line for message in request.messages for line in _message_lines(message)]


def _message_lines(message: Message) -> list[str]:
    text = message.content
    if isinstance(text, str) and text.endswith(MAY_DECLINE):  # our own offer is no part of the crew
        text = text[: -len(MAY_DECLINE) - 1]
    content = text.splitlines() if isinstance(text, str) else _json_lines(text)
    calls = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in message.tool_calls]
    return [f"[{message.role}]", *content, *calls]


def _json_lines(value: Any) -> list[str]:
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True, default=str).splitlines()
