"""Running one recorded tool call again for real, on a state of its own."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import Event, StateChanged, StateRead, StepStarted
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.snapshots import copy_of, snapshot
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import Step, current_step
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.redactions import Restorer
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.stage_calls import with_lead
from axcrew_tui.engine.run.tool_calls import run_to_end

Values = dict[str, tuple[Any, Any]]  # a state's values, each with its exact form


@dataclass(frozen=True, slots=True)
class RealCall:
    result: Any
    error: Failure | None
    before: dict[str, Any]  # the state that it got
    writes: list[StateChanged]
    read: list[StateRead]


class RealCalls:
    """One at a time, each on the state that its step had. So the order of parallel steps cannot matter."""

    def __init__(self, runner: Runner, recording: Recording) -> None:
        self._recording, self._seconds = recording, runner.crew.config.limits.max_function_seconds
        self._state = State({}, lambda _: None)
        self._toolbox = runner.toolbox(Conversation(self._state, ""))
        self._restorer = Restorer(recording.before.redactions, runner)
        self._asker, self._turn = runner.asker, asyncio.Lock()
        self._root = cast(asyncio.Task[Any], asyncio.current_task())
        self._starts: dict[str, int] = {}  # the events' numbers
        self._changes: defaultdict[str, list[int]] = defaultdict(list)
        for number, event in enumerate(recording.events):
            if type(event) is StepStarted:
                self._starts[event.step] = number
            elif type(event) is StateChanged:
                self._changes[event.key].append(number)

    async def run(self, pending: Pending, arguments: Any, *, on_live_state: bool = False) -> RealCall:
        """Raises CrewError where it would get a stand-in for a secret."""
        assert pending.tool
        async with self._turn:
            values = _values_of(pending.state.snapshots(), pending.state.exact) if on_live_state else None
            if pending.tool.takes_state:
                self._set_state(self._state_at(pending.step) if values is None else values)
            tool = self._toolbox.function(pending.tool.function) if pending.tool.function else pending.tool
            arguments = self._restorer.live(arguments, f"The call to {pending.name}", "record the task again")
            heard: list[Event] = []
            step = Step(pending.task, pending.step, pending.agent, heard.append, asker=self._asker)
            before, result, error, token = self._state.snapshots(), None, None, current_step.set(step)
            try:
                assert tool.call
                call = tool.call(copy_of(arguments))
                result = snapshot(await run_to_end(call, pending.tool, step, self._seconds, self._root))
            except CrewError as failed:
                has_lead = pending.stage and failed.kind == "tool"
                error = (with_lead(f"{tool.function} failed", failed) if has_lead else failed).failure
            finally:
                self._state.announce_changes(step)
                current_step.reset(token)
        writes = [each for each in heard if type(each) is StateChanged]
        return RealCall(result, error, before, writes, [each for each in heard if type(each) is StateRead])

    def _state_at(self, step: str) -> Values:
        values = _values_of(self._recording.before.state, self._recording.before.exact)
        for key, numbers in self._changes.items():
            if count := bisect_left(numbers, self._starts[step]):
                change = cast(StateChanged, self._recording.events[numbers[count - 1]])
                values[key] = change.value, change.exact
                if change.deleted:
                    del values[key]
        return values

    def _set_state(self, values: Values) -> None:
        token = current_step.set(None)
        for key in self._state.view.keys() - values.keys():
            del self._state[key]
        for key, (value, exact) in values.items():
            value = self._restorer.live(value, f"The state's {key}", "record the task again")
            self._state.restore(key, value, exact)
        current_step.reset(token)


def _values_of(state: Mapping[str, Any], exact: Mapping[str, Any]) -> Values:
    return {key: (value, exact.get(key)) for key, value in state.items()}
