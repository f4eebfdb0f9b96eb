"""What a replay does at each tool call: take the recorded result, or run the tool and compare."""

from collections import defaultdict
from collections.abc import Iterator

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.core.events import ResultReused, StateChanged, StateRead
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.tool import function_origin
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.code_versions import TYPED, CodeVersions
from axcrew_tui.engine.debug.differences import Difference, compare, json_lines
from axcrew_tui.engine.debug.playback import Playback
from axcrew_tui.engine.debug.real_calls import RealCall, RealCalls
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.redactions import without_names
from axcrew_tui.engine.run.crew_code import code_key, data_key
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.tools.builtin import BUILTIN_FUNCTIONS

_BY_THE_CLOCK = ("CurrentDateTime", "DaysBetweenDates")
_OURS = (ASK_USER, *BUILTIN_FUNCTIONS)
_MOST_NAMED = 5
_TYPED_IN = "the result was typed in, or the call was denied"
_OLDER = "the result is from an older version of the code"
_NOW_OTHER = f"{_OLDER}, and today's gives another; --accept takes that"
_OTHER_DATA = "a file that it names has changed; --run-tools checks it"
_UNKNOWN = "the recording has no fingerprint of the code; --run-tools checks it"


class CannotCheck(Exception):
    """A call that would have to run, and may not."""

    def __init__(self, step: str, reason: str) -> None:
        self.difference = Difference(step, reason)


class Unchecked:
    """The steps that a replay passes over, by tool and reason."""

    def __init__(self) -> None:
        self._steps: defaultdict[tuple[str, str], list[StepNode]] = defaultdict(list)

    def add(self, step: StepNode, reason: str) -> None:
        self._steps[step.name, reason].append(step)

    def __iter__(self) -> Iterator[str]:
        for (name, reason), steps in self._steps.items():
            ids = sorted((step.id for step in steps), key=lambda each: each.path)
            more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
            yield f"Not checked: {name} at {', '.join(ids[:_MOST_NAMED])}{more}: {reason}."


class ToolChecks:
    """The tool calls of one replay, and what came of them."""

    def __init__(self, runner: Runner, playback: Playback, *, run_tools: bool, accept: bool) -> None:
        self._runner, self._playback, self._run_tools, self._accept = runner, playback, run_tools, accept
        self._versions, self._calls = playback.versions, RealCalls(runner, playback.recording)
        self._hidden = Scrubber(runner.secrets()).text
        self.unchecked = Unchecked()
        self.recorded = self.ran = 0
        self.changed: dict[str, RealCall] = {}  # by step, the accepted calls that ended another way
        self.made_by: dict[str, ResultReused] = {}  # by step, the code that is known to give its result
        self.has_strayed = False  # an accepted change may have reached the state

    async def check(self, pending: Pending, step: StepNode, *, has_new_request: bool) -> Difference | None:
        """Raises CannotCheck."""
        tool = pending.tool
        arguments = step.started.request if step.started.is_edited else pending.request
        if not tool or tool.handoff or not isinstance(arguments, dict):
            return None
        key = code_key(pending.agent, tool)
        now, made_by = self._runner.code.fingerprints.get(key, ""), self._versions.of_result(step, key)
        is_by_clock = tool.function in _BY_THE_CLOCK and not has_new_request
        if made_by == TYPED or (not now and (is_by_clock or tool.function == ASK_USER)):
            return self._take_recorded(step, _TYPED_IN if now else "")
        if now:
            self.made_by[step.id] = ResultReused(step.started.task, step.id, step.started.agent, key, made_by)
        at_task = self._versions.of_task(key)
        is_older = bool(made_by) and made_by != now
        is_changed = now != made_by and at_task not in ("", now)  # since the task ran
        is_stale = has_new_request or (self.has_strayed and _used_state(step))
        may_run = bool(tool.call) and tool.spec.is_read_only and not tool.needs_approval
        # Such a file may be live data, so its change alone fails no replay.
        data = self._runner.code.fingerprints.get(data_key(key), "")
        has_other_data = may_run and self._versions.of_task(data_key(key)) not in ("", data)
        if not (self._run_tools or is_older or is_changed or is_stale or (has_other_data and self._accept)):
            unknown = _UNKNOWN if now and not made_by else ""
            return self._take_recorded(step, _OTHER_DATA if has_other_data else unknown)
        if self._run_tools or may_run:
            difference = await self._run(pending, step, arguments)
            if now:
                self.made_by[step.id] = ResultReused(step.started.task, step.id, step.started.agent, key, now)
            if difference and not (is_changed or self._run_tools or self._accept):
                self.ran -= 1
                return self._take_recorded(step, _NOW_OTHER)  # the fork knew of this code, and went on
            return difference
        if is_stale or (is_changed and not self._accept):
            cause = f"{step.name} now gets other values" if is_stale else f"the {key} has changed"
            mark = " If it changes nothing, mark it readOnly." if tool.function else ""
            way_out = f"Pass --run-tools to run all tools for real.{mark}"
            raise CannotCheck(step.id, f"{cause}, and was not run, as it may have effects.\n{way_out}")
        return self._take_recorded(step, _OLDER if made_by else _UNKNOWN)

    def _take_recorded(self, step: StepNode, unchecked: str) -> Difference | None:
        self.recorded += 1
        if unchecked:
            self.unchecked.add(step, unchecked)
        return None

    async def _run(self, pending: Pending, step: StepNode, arguments: object) -> Difference | None:
        try:
            call = await self._calls.run(pending, arguments, on_live_state=self.has_strayed)
        except CrewError as error:
            raise CannotCheck(step.id, f"{step.name} could not be run. {error}") from error
        self.ran += 1
        assert step.finished
        recorded = [change for change in self._playback.changes_of(step.id) if change.step]
        keys = sorted({change.key for change in (*recorded, *call.writes)})
        then = RealCall(step.finished.result, step.finished.error, call.before, recorded, [])
        was, now = (self._result_lines(each) for each in (then, call))
        what = "result" if was != now else "change to the state"
        was, now = was + self._state_lines(then, keys), now + self._state_lines(call, keys)
        difference = compare(step.id, f"{step.name} ran for real, and its {what} differs.", was, now)
        if difference and self._accept:
            self.changed[step.id], self.has_strayed = call, True
        return difference

    def _result_lines(self, call: RealCall) -> list[str]:
        if call.error:
            return self._without_secrets(f"error: {call.error.message}".splitlines())
        lines = json_lines(call.result)
        return self._without_secrets(lines[0].split("\\n") if isinstance(call.result, str) else lines)

    def _state_lines(self, call: RealCall, keys: list[str]) -> list[str]:
        state = dict(call.before)
        for change in call.writes:
            change.apply_to(state)
        kept = (key for key in keys if key in state)
        return self._without_secrets(
            [line for key in kept for line in (f"[state {key}]", *json_lines(state[key]))]
        )

    def _without_secrets(self, lines: list[str]) -> list[str]:
        """Another machine has other keys."""
        return without_names(self._hidden("\n".join(lines))).split("\n") if lines else []


def _used_state(step: StepNode) -> bool:
    """A stage's outputs are among its notes, but are no use of the state by its function."""
    kinds = (StateRead,) if step.started.stage else (StateRead, StateChanged)
    return any(isinstance(note, kinds) for note in step.run_notes)


def unguarded(recording: Recording) -> Unchecked:
    """The tool steps that no change to the code can fail."""
    found, versions = Unchecked(), CodeVersions(recording)
    for step in recording.steps.in_order():
        is_ours = step.name in _OURS and not versions.of_task(function_origin(step.name))
        if step.kind == "tool" and not is_ours and versions.of_result(step, "") == TYPED:
            found.add(step, f"{_TYPED_IN}. To guard the tool, fork there and let it run")
    return found
