"""A recording updated to a replay that differed on purpose. Its replies, times and costs stay."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import cast

from axcrew_tui.engine.core.events import (
    CodeLoaded,
    Event,
    ResultReused,
    StateChanged,
    StateRead,
    StepFinished,
    StepStarted,
    TaskFinished,
    TaskStarted,
)
from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, ModelRequest
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.debug.tool_checks import ToolChecks
from axcrew_tui.engine.history.recording import Recording


class Update:
    """The recorded events, with what the replay's own events have in their place."""

    def __init__(
        self,
        old: Recording,
        events: Sequence[Event],
        checks: ToolChecks,
        asked_anew: Collection[str],
        gone: Collection[str],
    ) -> None:
        """`asked_anew` are the steps that have another request now, and `gone` those that are not reached."""
        self._old, self._events, self._checks = old, events, checks
        self._asked_anew, self._gone, self._steps = asked_anew, gone, StepTree(events)
        self._outputs: defaultdict[str, list[Event]] = defaultdict(list)  # what each stage put in the state
        ended = set()
        for event in events:
            if type(event) is StepFinished:
                ended.add(event.step)
            elif type(event) is StateChanged and event.step in ended:
                self._outputs[event.step].append(event)

    def recording(self) -> Recording:
        events = [replace(event, task=self._old.id) for event in self._merged()]
        end = cast(TaskFinished, self._events[-1])
        return replace(self._old, events=events, status=end.status, load_request=self._request)

    def _merged(self) -> Iterator[Event]:
        started, end = cast(TaskStarted, self._events[0]), cast(TaskFinished, self._events[-1])
        yield replace(self._old.started, stages=started.stages, shapes=started.shapes)
        yield from (event for event in self._events if type(event) is CodeLoaded)
        runs_left: defaultdict[str, int] = defaultdict(int)  # the user may have run a step several times
        for run in self._old.steps.runs:
            runs_left[run.id] += 1
        for event in self._old.events[1:]:
            step = event.step
            if type(event) is TaskFinished:
                error = event.error if end.error else None
                yield replace(event, status=end.status, outputs=end.outputs, error=error)
            elif type(event) is CodeLoaded or step in self._gone:
                continue
            elif runs_left[step] > 1 or step not in self._steps.by_id:
                runs_left[step] -= type(event) is StepFinished
                yield event
            elif type(event) is StepFinished:
                runs_left[step] = 0
                yield from self._end_of(event)
            elif type(event) is StepStarted and step in self._asked_anew:
                now = self._steps.by_id[step].started
                request = None if event.kind == "model" else now.request
                yield replace(event, name=now.name, request=request, signature=now.signature, stage=now.stage)
            elif not self._is_replaced(event, has_ended=not runs_left[step]):
                yield event

    def _is_replaced(self, event: Event, *, has_ended: bool) -> bool:
        if type(event) is ResultReused:
            return event.step in self._checks.made_by
        if type(event) is StateChanged and has_ended:
            return True
        return type(event) in (StateChanged, StateRead) and event.step in self._checks.changed

    def _end_of(self, end: StepFinished) -> Iterator[Event]:
        if call := self._checks.changed.get(end.step):
            yield from (*call.writes, *call.read)
        if made_by := self._checks.made_by.get(end.step):
            yield made_by
        now = self._steps.by_id[end.step].finished
        is_new = (
            now and (call or end.kind in ("agent", "group")) and not (end.error and now.error and not call)
        )
        yield replace(end, result=now.result, error=now.error) if now and is_new else end
        yield from self._outputs[end.step]

    def _request(self, step: str) -> ModelRequest:
        """With the playbook that the model saw, as a replay has none."""
        then = self._old.request_of(self._old.steps.by_id[step])
        if step not in self._asked_anew:
            return cast(ModelRequest, then)
        now: ModelRequest = self._steps.by_id[step].started.request
        learnt = {name: text for name, text in then.instructions.items() if name in PLAYBOOK_PARTS}
        now = replace(now, instructions=now.instructions | learnt)
        return replace(now, playbook=then.playbook, examples=then.examples, comments=then.comments)
