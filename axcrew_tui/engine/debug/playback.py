"""Serving a task's steps from its record, with their state writes. A fork and a replay share this."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from axcrew_tui.engine.core.events import (
    ResultReused,
    ResultSource,
    StateChanged,
    StepFinished,
    StepPaused,
    StepStarted,
    TaskStarted,
)
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, UseResult
from axcrew_tui.engine.core.messages import NEAREST
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import Step, current_step
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.code_versions import CodeVersions
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.crew_code import code_key
from axcrew_tui.engine.run.runner import RunOptions


def with_recorded_models(options: RunOptions, started: TaskStarted) -> RunOptions:
    """The model options of the recorded task, unless others are given."""
    recorded = {role: ModelChoice(**choice) for role, choice in started.models.items()}
    if options.model != ModelChoice():
        return options
    return replace(
        options, model=recorded.get("override", options.model), default_model=recorded.get("default")
    )


def form_of(step: StepStarted | Pending) -> str:
    return step.stage.form if step.stage else ""


def title_of(step: StepStarted | Pending) -> str:
    """Such as `agent Writer`, `skipped Poster` or `round`."""
    if step.kind != "group":
        return f"{step.kind} {step.name}"
    return step.name if step.name == form_of(step) else f"{form_of(step)} {step.name}"


class Playback:
    """A recording as a source of results and of writes to the state."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.versions = recording, CodeVersions(recording)
        self._writes: defaultdict[str, list[tuple[int, StateChanged]]] = defaultdict(list)
        self._latest: dict[str, int] = {}
        self._edits_before: dict[str, list[tuple[int, StateChanged]]] = {}
        at = "1"  # the user's own writes go with the step that was paused, or that ran
        ended: set[str] = set()
        values = dict(recording.before.state)
        self._overwritten: dict[int, Any] = {}  # by the number of the event that wrote
        for number, event in enumerate(recording.events):
            if type(event) is StepFinished:
                ended.add(event.step)
            elif isinstance(event, StepPaused | StepStarted):
                at = event.step
                ended.discard(at)
                if isinstance(event, StepStarted):
                    self._edits_before.setdefault(at, list(self._writes[at]))
            elif isinstance(event, StateChanged):
                self._overwritten[number] = values.get(event.key)
                event.apply_to(values)
                step = recording.steps.by_id.get(event.step)
                is_output = step and (step.kind != "tool" or (step.started.stage and step.id in ended))
                if not is_output:  # a stage writes those itself
                    self._writes[event.step or at].append((number, event))

    def nearest_examples(self, agent_step: Step, inputs: dict[str, Any]) -> list[str]:
        """The ids of those that were chosen there, unless the step has other inputs now."""
        step = self.recording.steps.by_id.get(agent_step.id)
        call = self.recording.steps.by_id.get(agent_step.id.child(1))
        if not (step and call and call.kind == "model" and step.started.agent == agent_step.agent):
            return []
        is_same = not step.started.request or step.started.request == inputs  # a handoff has none
        return self.recording.request_of(call).examples.get(NEAREST, []) if is_same else []

    def serve(self, pending: Pending, step: StepNode) -> Decision:
        """Model and tool calls come from the record. All else runs, to rebuild the history."""
        end = step.finished
        assert end
        edited = self.recording.request_of(step) if step.started.is_edited else None
        is_call = pending.kind in ("model", "tool") and not (pending.tool and pending.tool.handoff)
        if pending.moment == "after":
            self._write(pending.state, self._writes[step.id])
            return UseResult(copy_of(end.result), "edited", end.error) if end.source == "edited" else None
        if not is_call and end.source != "answered":
            return None if edited is None else GoOnWith(edited)
        source: ResultSource = "recorded" if is_call else "answered"
        writes = self.marking(pending, step, self.writer(pending.state, step.id))
        return UseResult(copy_of(end.result), source, end.error, edited, writes)

    def marking(self, pending: Pending, step: StepNode, write: Callable[[], None]) -> Callable[[], None]:
        """`write`, and a note in the new task of the code that the reused result came from."""

        def write_and_mark() -> None:
            write()
            key, running = code_key(pending.agent, pending.tool), current_step.get()
            if key and running and (fingerprint := self.versions.of_result(step, key)):
                running.emit(ResultReused, key, fingerprint)

        return write_and_mark

    def changes_of(self, step: str) -> list[StateChanged]:
        return [change for _, change in self._writes.get(step, ())]

    def writer(self, state: State, step: str, edited: Mapping[str, Any] | None = None) -> Callable[[], None]:
        """What makes a step's recorded changes, or in their place the `edited` values."""
        writes = self._writes[step]
        if edited is not None:
            number = writes[-1][0] if writes else len(self.recording.events)
            writes = [
                (number, change) for number, change in writes if change.deleted and change.key not in edited
            ]
            was = {change.key: change for change in self.changes_of(step) if not change.deleted}
            for key, value in edited.items():
                is_same = key in was and was[key].value == value  # so it keeps its type
                writes.append((number, was[key] if is_same else StateChanged("", ROOT, "", key, value)))
        return partial(self._write, state, writes)

    def writer_of(self, state: State, step: str, changes: list[StateChanged]) -> Callable[[], None]:
        """What makes these changes in place of the step's own, after the user's edits at a pause there."""
        edits = [each for each in self._writes[step] if not each[1].step]

        def write() -> None:
            self._write(state, edits)
            for change in changes:
                if change.deleted:
                    state.pop(change.key, None)
                else:
                    state.restore(change.key, change.value, change.exact)

        return write

    def merge_writes(self, state: State, step: str) -> None:
        """Makes a step's changes to a state that has since gone another way, and keeps what is new there."""
        for number, change in self._writes.get(step, ()):
            if change.deleted:
                state.pop(change.key, None)
            elif change.exact is not None:
                state.restore(change.key, change.value, change.exact)
            else:
                base = self._overwritten[number]
                state.restore(change.key, _merged(base, change.value, state.view.get(change.key)))

    def prepare(self, state: State, step: str) -> None:
        """For a step that runs again: the user's edits at the pause before it, which stay the user's."""
        token = current_step.set(None)
        self._write(state, self._edits_before.get(step, self._writes[step]))
        current_step.reset(token)

    def _write(self, state: State, writes: list[tuple[int, StateChanged]]) -> None:
        """Parallel steps may be served in another order than they ran in, so the later write wins."""
        for number, change in writes:
            for branch in state.branches.around():  # it sees its own, also after a later one beside it
                if number > branch.latest.get(change.key, -1):
                    branch.latest[change.key] = number
                    branch.write(change.key, change.value, deleted=change.deleted)
            if number > self._latest.get(change.key, -1):
                self._latest[change.key] = number
                if change.deleted:
                    state.pop(change.key, None)
                else:
                    state.restore(change.key, change.value, change.exact)


def _merged(base: Any, changed: Any, now: Any) -> Any:
    """`now`, with the change that led from `base` to `changed`: items added to a list, or keys of a dict."""
    if type(changed) is type(now) is list and type(base := base or []) is list:
        return now + changed[len(base) :] if changed[: len(base)] == base else changed
    if type(changed) is type(now) is dict and type(base := base or {}) is dict:
        kept = {key: value for key, value in now.items() if key in changed or key not in base}
        return kept | {
            key: _merged(base.get(key), value, now.get(key))
            for key, value in changed.items()
            if key not in base or value != base[key]
        }
    return changed
