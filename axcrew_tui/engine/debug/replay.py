"""The crew as it is now, run against a recording: a regression test with no model or key."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.conversation import new_id
from axcrew_tui.engine.core.events import Event, TaskFinished
from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import ToolSpec, server_origin
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.accepting import Update
from axcrew_tui.engine.debug.differences import Difference, compare, json_lines, request_lines
from axcrew_tui.engine.debug.playback import Playback, title_of, with_recorded_models
from axcrew_tui.engine.debug.saved_tests import require_replayable
from axcrew_tui.engine.debug.tool_checks import CannotCheck, ToolChecks
from axcrew_tui.engine.history.recorder import detached
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.playbook.playbook import EMPTY
from axcrew_tui.engine.run.crew_code import STATE
from axcrew_tui.engine.run.playback_plan import PlaybackPlan
from axcrew_tui.engine.run.runner import Runner, RunOptions

__all__ = ["Difference", "ReplayReport", "replay"]


@dataclass(frozen=True, slots=True)
class ReplayReport:
    """How a replay ended."""

    difference: Difference | None = None  # the first; with `accept`, the first that cannot be accepted
    recorded: int = 0  # tool results that came from the recording
    ran: int = 0  # tool calls that ran for real
    unchecked: tuple[str, ...] = ()
    accepted: tuple[Difference, ...] = ()
    update: Recording | None = None  # with `accept`: the recording as it should be now, if that is another


async def replay(
    crew: CrewDefinition, recording: Recording, *, run_tools: bool = False, accept: bool = False
) -> ReplayReport:
    """`run_tools` runs every tool for real. `accept` goes on past a difference, with the recorded replies."""
    require_replayable(recording)
    options = with_recorded_models(RunOptions(allow_paths=False), recording.started)
    async with Runner(crew, options) as runner:
        report = await _Replay(runner, recording.with_secrets(runner), run_tools, accept).run()
    hidden = Scrubber(runner.secrets()).text  # a diff ends up in the log of a build

    def scrubbed(found: Difference) -> Difference:
        return Difference(found.step, hidden(found.summary), tuple(map(hidden, found.diff)))

    difference = scrubbed(report.difference) if report.difference else None
    return replace(report, difference=difference, accepted=tuple(map(scrubbed, report.accepted)))


class _Replay:
    def __init__(self, runner: Runner, recording: Recording, run_tools: bool, accept: bool) -> None:
        withheld = recording.started.withheld
        self._runner = runner = runner.without_examples(withheld) if withheld else runner
        self._recording, self._playback = recording, Playback(recording)
        self._run_tools, self._accept, self._versions = run_tools, accept, self._playback.versions
        self._checks = ToolChecks(runner, self._playback, run_tools=run_tools, accept=accept)
        self._seen: set[str] = set()
        self._asked_anew: set[str] = set()
        self._events: list[Event] = []
        self._difference: Difference | None = None
        self._accepted: list[Difference] = []

    async def run(self) -> ReplayReport:
        runner, started, checks = self._runner, self._recording.started, self._checks
        tools = None if self._run_tools else self._tools
        conversation = self._recording.before.conversation(runner, new_id())
        self._found(_compare_shapes(started.shapes, runner.wiring(conversation).function_shapes))
        if self._difference:
            return ReplayReport(self._difference)
        try:
            end = await runner.run(
                conversation,
                started.message_to_repeat,
                started.inputs,
                listeners=[lambda event: self._events.append(detached(event))] if self._accept else (),
                playbooks=dict.fromkeys(
                    runner.agents, EMPTY
                ),  # what was learnt since is no change to the crew
                playback=PlaybackPlan(started.task, "", self._hook, tools),
            )
        except CrewError as error:
            message = f"The recorded message no longer fits the crew: {error.failure.message}"
            return ReplayReport(Difference("", message))
        gone = self._check_end(end) if not self._difference else []
        report = ReplayReport(self._difference, checks.recorded, checks.ran, tuple(self._unchecked()))
        if self._difference or not self._accept:
            return report
        loaded = self._versions.loaded
        is_same_code = runner.code.fingerprints == (loaded.fingerprints if loaded else {})
        if is_same_code and not (self._accepted or checks.ran):
            return report
        update = Update(self._recording, self._events, checks, self._asked_anew, set(gone))
        return replace(report, accepted=tuple(self._accepted), update=update.recording())

    def _found(self, difference: Difference | None) -> None:
        """One that can be accepted."""
        if difference and self._accept:
            self._accepted.append(difference)
        else:
            self._difference = self._difference or difference

    def _check_end(self, end: TaskFinished) -> list[str]:
        """Returns the steps that are no longer reached."""
        was, steps = self._recording.finished, self._recording.steps.in_order()
        assert was
        gone = [] if was.error else [step for step in steps if step.finished and step.id not in self._seen]
        # Where both fail, the same steps led up to it; what stopped it, such as a cost, need not recur.
        if end.error and not (was.error and (self._seen or not steps)):
            self._difference = Difference("", f"The task now fails: {end.error}")
            return []
        if was.error and not end.error:
            self._found(Difference("", "The task failed when it was recorded, and now ends."))
        for step in gone:
            self._found(Difference(step.id, f"{_title(step)} is no longer reached."))
        self._found(compare("", "The answer differs.", json_lines(was.outputs), json_lines(end.outputs)))
        self._found(compare("", "The list of MCP servers differs.", *self._server_lists()))
        return [step.id for step in gone]

    def _server_lists(self) -> tuple[list[str], list[str]]:
        """A record with no fingerprints shows only those whose tools a model was offered."""
        now = self._runner.code.servers
        if loaded := self._versions.loaded:
            return _server_lines(loaded.servers), _server_lines(now)
        offered: dict[str, set[str]] = {}
        for step in self._recording.steps.by_id.values() if now else ():
            if step.kind == "model":
                origins = (tool.origin for tool in self._recording.head_of(step).tools)
                offered.setdefault(step.started.agent, set()).update(origins)
        now = {agent: names for agent, names in now.items() if agent in offered}

        def was_offered(agent: str, name: str) -> bool:
            return (
                server_origin(name, self._runner.crew.agents[agent].mcp_servers[name].tools) in offered[agent]
            )

        then = {agent: [name for name in names if was_offered(agent, name)] for agent, names in now.items()}
        return _server_lines(then), _server_lines(now)

    def _unchecked(self) -> Iterator[str]:
        yield from self._checks.unchecked
        is_other = self._versions.of_task(STATE) != self._runner.code.fingerprints.get(STATE, "")
        if is_other and self._versions.loaded and not self._accept:
            yield "Not checked: the crew file's `state` has changed, and a replay starts from the record's."

    def _tools(self, agent_step: Step) -> tuple[ToolSpec, ...]:
        step = self._recording.steps.by_id.get(agent_step.next_child_id)
        return self._recording.head_of(step).tools if step and step.kind == "model" else ()

    async def _hook(self, pending: Pending) -> Decision:
        step, ending = self._recording.steps.by_id.get(pending.step), self._recording.finished
        end = step.finished if step else None
        if not (step and end) or (end.error and end.error.kind == "cancelled"):
            if ending and ending.error and not self._checks.has_strayed:  # the recorded task ended hereabouts
                raise CrewError.of(ending.error)
            self._difference = self._difference or Difference(pending.step, f"{title_of(pending)} is new.")
        elif pending.moment == "before" and not self._difference:
            await self._check(pending, step)
        if self._difference or not step:
            raise CrewError("config", "The crew differs from the recording.")
        self._seen.add(step.id)
        served = self._playback.serve(pending, step)
        if (call := self._checks.changed.get(step.id)) and isinstance(served, UseResult):
            writes = self._playback.writer_of(pending.state, step.id, call.writes)
            return replace(served, result=copy_of(call.result), error=call.error, writes=writes)
        return served

    async def _check(self, pending: Pending, step: StepNode) -> None:
        was = step.started
        is_renamed = title_of(pending) != title_of(was) and not was.is_edited
        other = Difference(step.id, f"it was {_title(step)}, and is now {title_of(pending)}.")
        if (pending.kind, pending.agent) != (was.kind, was.agent) or (is_renamed and was.kind != "model"):
            self._difference = other
            return
        if difference := other if is_renamed else self._compare_requests(pending, step):
            self._found(difference)
            self._asked_anew.add(step.id)
            self._checks.has_strayed |= was.kind != "model"
        if was.kind == "tool" and not self._difference:
            try:
                self._found(await self._checks.check(pending, step, has_new_request=bool(difference)))
            except CannotCheck as stop:
                self._difference = self._difference or stop.difference

    def _compare_requests(self, pending: Pending, step: StepNode) -> Difference | None:
        was = step.started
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


def _compare_shapes(then: dict[str, Any], now: dict[str, Any]) -> Difference | None:
    """No model is told the schema of a function that is a stage, so no request would show a change."""
    inputs = ({key: each[key].get("inputs") for key in then.keys() & now} for each in (then, now))
    return compare("", "The parameters of a stage's function differ.", *map(json_lines, inputs))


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


def _server_lines(servers: dict[str, list[str]]) -> list[str]:
    return sorted(f"{name} of {agent}" for agent, names in servers.items() for name in names)
