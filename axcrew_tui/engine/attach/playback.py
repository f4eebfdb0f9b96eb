"""Replay and fork: the program runs again, and a hook serves it the recorded replies, found by content."""

import asyncio
import json
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

from axcrew_tui.engine.attach.matching import Run, changed_ids, steady, utc_offset
from axcrew_tui.engine.attach.wire import with_usage
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.core.events import HandedOff, ModelCharged, OutputDelta, Warned
from axcrew_tui.engine.core.hooks import Decision, GoOnWith, Pending, UseResult
from axcrew_tui.engine.core.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.differences import Difference, compare, message_lines, request_lines
from axcrew_tui.engine.debug.edits import edited_request, edited_result
from axcrew_tui.engine.debug.fork import Alteration, find_step
from axcrew_tui.engine.debug.sent_files import options_for_file
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.source import TaskSource
from axcrew_tui.engine.run.runner import RunOptions

BeginReply = Callable[[StepId, str], Awaitable[None]]  # sends a call the start of its reply
_LEAVING_SECONDS = 10  # for the program to give up a call again, as it did when it was recorded
_MOST_COMPARED = 200  # of the next recorded requests, with one that matches none


def command_of(recording: Recording) -> list[str]:
    """Empty where the program was started elsewhere. It may run only once the user has seen it and agreed."""
    command = recording.started.inputs.get("command") if recording.started.is_attached else None
    if not (isinstance(command, list) and all(isinstance(word, str) for word in command)):
        hint = "For a crew's task, use `axcrew-tui replay` or `axcrew-tui fork`."
        raise CrewError("input", f"Task {recording.id} is no run of an attached program.", hint)
    return command


class Playback:
    """A replay, or with `at` a fork. A bad step or alteration raises here, before anything runs."""

    def __init__(self, recording: Recording, at: str = "", alteration: Alteration | None = None) -> None:
        command_of(recording)
        self.recording, self.at = recording, StepId(at)
        self._alteration = alteration or Alteration()
        self.difference: Difference | None = None  # of a replay
        self.is_forked = False  # it has come to its step
        runs = recording.steps.runs
        if not any(step.kind == "model" for step in runs):
            raise CrewError("input", f"Task {recording.id} has no model call.", "Name another task.")
        self._fork_step = self._step_to_alter(find_step(recording, at)) if at else None
        earlier = runs[: runs.index(self._fork_step)] if self._fork_step else runs
        self._earlier = [step for step in earlier if recording.steps.by_id[step.id] is step]
        if step := self._fork_step:
            self._alter(step, recording.request_of(step))

    @property
    def tools_run_again(self) -> list[str]:
        """The program's own tools that the recorded replies ask for. It really runs them."""
        steps = [
            *self._earlier,
            *filter(None, [self._fork_step if self._alteration.result is None else None]),
        ]
        tools = (each for each in steps if each.kind == "tool" and not _was_answered(each))
        if self._fork_step and self._fork_step.kind == "tool":  # and the later calls of the same reply
            tools = (each for each in [*tools, *self._beside(self._fork_step)] if not _was_answered(each))
        return list(dict.fromkeys(each.name for each in tools if not _has_handed_off(each)))

    @property
    def providers(self) -> set[str]:
        """Those that the program called."""
        models = (step for step in self.recording.steps.runs if step.kind == "model")
        return {self.recording.head_of(step).address.get("asked", "").partition("/")[0] for step in models}

    def with_recorded_model(self, options: RunOptions) -> RunOptions:
        """A fork goes on with the recorded model options, unless others are given."""
        return options_for_file(options, self.recording) if self.at else options

    def start(self, source: TaskSource, root: Step, stop: Callable[[], None], begin: BeginReply) -> None:
        """`stop` ends the program, at a replay's first difference."""
        self._record, self._root, self._stop = self.recording.with_secrets(source), root, stop
        self._begin = begin
        self._hidden = Scrubber(source.secrets())
        self._started_at, self._changed_ids = time.time(), dict[tuple[str, str], None]()
        self._lines_of_text = lru_cache(4096)(self._text_keys)
        steps = self._record.steps.by_id
        models = [
            steps[each.id]
            for each in (*self._earlier, *filter(None, [self._fork_step]))
            if each.kind == "model"
        ]
        self._unused = {each.id: each for each in models if each.id == self._fork_id or self._counts(each)}
        self._by_content: defaultdict[tuple[int, int], list[StepNode]] = defaultdict(list)
        self._failed = {each.id for each in models if _has_failed(each)}  # served as often as they are tried
        self._texts_cut_off = defaultdict[str, str](str)
        for event in self._record.events:
            if type(event) is OutputDelta and event.step in self._failed:
                self._texts_cut_off[event.step] += event.text
        self._lengths: dict[str, int] = {}
        for step in models:
            request = self._record.request_of(step)
            self._lengths[step.id] = len(request.messages)
            for key in enumerate(self._keys(request)):
                self._by_content[key].append(step)
        self._served: dict[
            str, tuple[StepId, StepNode]
        ] = {}  # by agent's step: its latest model call's, twice

    def finish(self) -> None:
        """The program has ended."""
        if ids := self._changed_ids:
            count, (then, now) = (
                f"{len(ids):,} {'id differs' if len(ids) == 1 else 'ids differ'}",
                next(iter(ids)),
            )
            self._root.emit(Warned, f"{count} from the recording, unchecked. The first: {then} is now {now}.")
        if self.at and not self.is_forked:
            message = f"The program ended without coming to step {self.at}, so nothing was changed there."
            self.difference = Difference("", message)
        elif not self.at and not self.difference and (step := next(iter(self._unused.values()), None)):
            self.difference = Difference(
                step.id, f"the model call of {step.started.agent} is no longer made."
            )

    async def __call__(self, pending: Pending) -> Decision:
        if pending.kind == "model" and pending.moment == "before":
            decision = self._reply_to(pending)
            if isinstance(decision, UseResult) and decision.error and decision.error.kind == "cancelled":
                if text := self._texts_cut_off.get(self._served[pending.step.parent][1].id):
                    await self._begin(pending.step, text)  # a program may leave once it has read enough
                await asyncio.sleep(_LEAVING_SECONDS)
            return decision
        if pending.kind != "tool" or pending.step.parent not in self._served:
            return None
        own, recorded = self._served[pending.step.parent]
        step = self._record.steps.by_id.get(
            recorded.id.parent.child(recorded.id.number + pending.step.number - own.number)
        )
        if not step or step.kind != "tool":
            return None
        if step.id == self._fork_id:
            if pending.moment == "after":
                return None
            self.is_forked = True
            return self._alter(step, step.started.request)
        end, edited = step.finished, step.started.request if step.started.is_edited else None
        if self._fork_step and self._fork_step.id.is_under(step.id):  # its old result would hide the fork's
            end = None
        if end and (end.source == "answered" or (end.source == "edited" and pending.moment == "after")):
            return UseResult(end.result, end.source, end.error)
        return GoOnWith(edited) if edited is not None and pending.moment == "before" else None

    @property
    def _fork_id(self) -> str:
        return self._fork_step.id if self._fork_step else ""

    def _reply_to(self, pending: Pending) -> Decision:
        request = pending.request
        self._served.pop(pending.step.parent, None)
        step = self._same_as(request) or self._in_place_of(pending)
        if not step:
            if self.at:
                return self._on_chosen_model(request)
            self.difference = self.difference or self._difference_at(pending)
            self._stop()
            raise CrewError("config", "This request differs from the recording.")
        self._unused.pop(step.id, None)
        edited = self._record.request_of(step) if self._was_edited(step) else None
        if step.id == self._fork_id:
            self.is_forked = True
            decision = self._alter(step, edited or request)
            return (
                decision
                if isinstance(decision, UseResult)
                else self._on_chosen_model(decision.request if isinstance(decision, GoOnWith) else request)
                or decision
            )
        self._served[pending.step.parent] = pending.step, step
        assert step.finished
        result, charge = self._answer_of(step), step.last_note(ModelCharged)
        if result and charge and charge.usage:
            result = with_usage(result, charge.usage)
        return UseResult(result, "recorded", step.finished.error, edited)

    def _answer_of(self, step: StepNode) -> Message | None:
        """Where the user changed the agent's answer, the program got that."""
        agent, reply = self._record.steps.by_id[step.id.parent], step.finished and step.finished.result
        end = agent.finished
        if reply and end and end.source == "edited" and end.result and agent.children[-1] is step:
            return Message("assistant", str(next(iter(end.result.values()))), step.started.agent)
        return reply if isinstance(reply, Message) else None

    def _on_chosen_model(self, request: ModelRequest) -> Decision:
        model = self._alteration.model
        return GoOnWith(edited_request("model", request, "", None, {"model": model})) if model else None

    def _same_as(self, request: ModelRequest) -> StepNode | None:
        """To the letter if there is one, as requests may differ in nothing but a date."""
        keys = self._keys(request)
        for usable in (self._unused, () if self.is_forked else self._failed):
            for is_loose, key in enumerate(keys):
                for step in self._by_content.get((is_loose, key), ()):
                    if step.id in usable and (not is_loose or self._has_only_aged(step, request)):
                        return step
        return None

    def _has_only_aged(self, step: StepNode, request: ModelRequest) -> bool:
        runs, ids = self._runs_at(step), []
        for parts in zip(_parts(self._record.request_of(step)), _parts(request), strict=True):
            if parts[0] != parts[1]:
                then, now = (self._hidden.text("\n".join(part)) for part in parts)
                if (changed := changed_ids(then, now, *runs)) is None:
                    return False
                ids += changed
        self._changed_ids |= dict.fromkeys(ids)
        return True

    def _runs_at(self, step: StepNode) -> tuple[Run, Run]:
        then = int(self._record.head_of(step).address.get("utcOffset", 0))
        recorded = Run(self._record.started.at, step.started.at, then)
        return recorded, Run(self._started_at, time.time(), utc_offset())

    def _in_place_of(self, pending: Pending) -> StepNode | None:
        """What was edited cannot match. Nor can what comes before a fork, if the program has changed."""
        step = self._nearest(pending)
        if not step or self._lengths[step.id] != len(pending.request.messages):
            return None
        if self._was_edited(step):
            return step
        if not self.at or self.is_forked or step.started.agent != pending.agent:
            return None
        if step.id != self._fork_id:
            self._root.emit(
                Warned, f"The request of step {step.id} has changed, and its recorded reply was reused."
            )
        return step

    def _nearest(self, pending: Pending) -> StepNode | None:
        now, count = set(self._lines(pending.request)), len(pending.request.messages)

        def fit(step: StepNode) -> tuple[bool, bool]:
            return self._lengths[step.id] == count, step.started.agent == pending.agent

        def distance(step: StepNode) -> int:
            return len(now.symmetric_difference(self._lines(self._record.request_of(step))))

        best = max(map(fit, self._unused.values()), default=None)
        fitting = (step for step in self._unused.values() if fit(step) == best)
        return min(islice(fitting, _MOST_COMPARED), key=distance, default=None)

    def _difference_at(self, pending: Pending) -> Difference:
        step, now = self._nearest(pending), self._lines(pending.request)
        then = self._lines(self._record.request_of(step)) if step else []
        summary = f"the request of {pending.agent} {'differs' if step else 'is new'}."
        alike, exact = {steady(line): line for line in then}, set(then)

        def as_then(line: str) -> str:  # so that no timestamp clutters the diff
            old = line if line in exact else alike.get(steady(line), line)
            return old if step and changed_ids(old, line, *self._runs_at(step)) is not None else line

        now_as_then = list(map(as_then, now))
        place = step.id if step else pending.step
        found = compare(place, summary, then, now_as_then) or compare(place, summary, then, now)
        return found or Difference(place, summary)

    def _keys(self, request: ModelRequest) -> tuple[int, int]:
        """Of its content to the letter, and without what changes from run to run."""
        exact, loose = zip(*(self._lines_of_text("\n".join(part)) for part in _parts(request)), strict=True)
        return hash(exact), hash(loose)

    def _text_keys(self, text: str) -> tuple[int, int]:
        return hash(text), hash(steady(self._hidden.text(text)))

    def _lines(self, request: ModelRequest) -> list[str]:
        return [self._hidden.text(line) for part in _parts(request) for line in part]

    def _was_edited(self, step: StepNode) -> bool:
        """An edit of a turn's message shows in its first request."""
        turn = self.recording.steps.by_id[step.id.parent]
        return step.started.is_edited or (turn.started.is_edited and turn.children[0].id == step.id)

    def _counts(self, step: StepNode) -> bool:
        """A call that failed and was tried again does not, nor one that never ended."""
        if not (step.finished and step.finished.error):
            return bool(step.finished)
        is_last = self._record.steps.by_id[step.id.parent].children[-1] is step
        return is_last and not self.at and step.finished.error.kind != "cancelled"

    def _beside(self, tool: StepNode) -> Iterator[StepNode]:
        steps, number = self.recording.steps.by_id, tool.id.number
        while (step := steps.get(tool.id.parent.child(number := number + 1))) and step.kind == "tool":
            yield step

    def _step_to_alter(self, step: StepNode) -> StepNode:
        """An agent's turn is forked at its first model call."""
        if step.kind == "agent" and not step.children:
            raise CrewError("input", f"Step {step.id} made no model call to fork at.")
        return step.children[0] if step.kind == "agent" else step

    def _alter(self, step: StepNode, request: Any) -> Decision:
        change = self._alteration
        if change.result is not None:
            return UseResult(edited_result(step.kind, step.started.agent, request, "", change.result))
        if change.arguments is None:
            return GoOnWith(request) if self._was_edited(step) else None
        asked = self.recording.steps.by_id[step.id.parent].children[0]
        spec = next((each for each in self.recording.head_of(asked).tools if each.name == step.name), None)
        return GoOnWith(edited_request(step.kind, request, "", spec, change.arguments))


def _has_failed(step: StepNode) -> bool:
    return bool(step.finished and step.finished.error)


def _has_handed_off(step: StepNode) -> bool:
    """Its name does not tell: `transfer_to_savings` may move money."""
    return any(type(note) is HandedOff for note in step.notes)


def _was_answered(step: StepNode) -> bool:
    return bool(step.finished and step.finished.source == "answered")


def _parts(request: ModelRequest) -> Iterator[list[str]]:
    """Its head and each message, as lines. The results of parallel calls may come in any order."""
    tools = tuple(sorted(request.tools, key=lambda tool: tool.name))
    head = request_lines(replace(request, messages=(), tools=tools))
    form = request.settings.get("response_format")
    yield [f"[model {request.address.get('asked', '')}]", *head, *([json.dumps(form)] if form else [])]
    calls: dict[str, ToolCall] = {}
    results: list[tuple[int, list[str]]] = []
    for message in request.messages:
        lines = message_lines(message)
        if message.role == "tool" and message.call_id in calls:
            results.append((list(calls).index(message.call_id), lines))
            continue
        yield from (lines for _, lines in sorted(results))
        yield lines
        calls, results = {call.id: call for call in message.tool_calls}, []
    yield from (lines for _, lines in sorted(results))
