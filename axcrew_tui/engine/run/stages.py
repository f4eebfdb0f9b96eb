"""Passing a message through a crew's stages, or to one agent. Each group of stages is a step."""

import asyncio
from collections.abc import Awaitable, Callable, ItemsView, KeysView, Mapping, Sequence, ValuesView
from functools import partial
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.expressions import names_in, parse
from axcrew_tui.engine.config.stages import MAX_ITEMS, Stage
from axcrew_tui.engine.core.events import CREW, StageForm, StageMark, Warned
from axcrew_tui.engine.core.slots import slot_of
from axcrew_tui.engine.core.snapshots import copy_of, snapshot
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.run.stage_calls import Outcome, Scope, StageCalls, with_lead
from axcrew_tui.engine.run.stage_values import Values, brief, value_of, why_not
from axcrew_tui.engine.run.tool_calls import run_together

Keyed = Sequence[tuple[str, Stage]]
Job = Callable[[], Awaitable[Outcome]]
Body = Callable[[Step, Values], Awaitable[Outcome]]  # of a group, given its step and its request


class StageRun:
    """One task's way through the stages."""

    def __init__(self, calls: StageCalls) -> None:
        self._calls, self._wiring, self._gate = calls, calls.wiring, calls.loop.gate
        self._message = {each.name: calls.message for each in calls.plan.message_fields}
        self._items = 0
        self._skipped: list[str] = []  # the conditions that have not held since a stage last ran

    async def run(self, given: Values) -> Values:
        """The outputs of the last stage that ran."""
        root, histories = self._calls.root, self._calls.conversation.histories
        lengths = {name: len(history) for name, history in histories.items()}
        try:
            outcome = await self._in_order(self._wiring.top, root, Scope(given, histories))
        except CrewError:
            for name, history in histories.items() if self._calls.is_staged else ():
                if not any(each.role == "tool" for each in history[lengths.get(name, 0) :]):
                    del history[lengths.get(name, 0) :]  # it only spoke, so a retry starts clean
            raise
        root.agent = outcome.agent or root.agent
        self._warn_if_unanswered(outcome)
        return outcome.answer or {}

    def _warn_if_unanswered(self, outcome: Outcome) -> None:
        if not self._skipped:
            return
        routed_by = {name for text in self._skipped for name in names_in(parse(text))}
        if outcome.answer is None:
            self._calls.root.emit(Warned, "There is no answer, as every stage that gives one was skipped.")
        elif all(name in routed_by and isinstance(each, str | bool) for name, each in outcome.answer.items()):
            chosen = ", ".join(f"{name} is {brief(value)}" for name, value in outcome.answer.items())
            message = f"No stage runs when {chosen}, so that is all the answer. Add a stage for this case."
            self._calls.root.emit(Warned, message)

    async def _in_order(
        self, stages: Keyed, parent: Step, scope: Scope, *, is_round: bool = False
    ) -> Outcome:
        whole, scope = Outcome(), scope.plus({})
        for key, stage in stages:
            outcome = await self._prepare(key, stage, parent, scope)()
            whole.follow_with(outcome, keeps_answer=is_round)
            scope.values.update(outcome.values)
        return whole

    def _prepare(self, key: str, stage: Stage, parent: Step, scope: Scope, *, is_branch: bool = False) -> Job:
        """Decides and numbers the stage now, so that neither depends on which parallel stage is faster."""
        if stage.when and not self._value(f"{key}.when", scope):
            self._skipped.append(stage.when)
            mark = StageMark(key, "skipped", reason=why_not(stage.when, self._message | scope.values))
            return partial(self._group, parent.child(CREW, mark), stage.title, {}, _nothing)
        if stage.for_each:
            items = self._items_of(key, stage, scope)
            step = parent.child(CREW, StageMark(key, "forEach", count=len(items)))
            body = partial(self._for_each, key, stage, scope)
            return partial(self._group, step, stage.title, {"items": items}, body)
        if is_branch and stage.agent and self._calls.loop.agents[stage.agent].config.handoffs:
            step = parent.child(CREW, StageMark(key, "stages"))  # to hold the agents that take over
            return partial(
                self._group, step, "stages", {}, lambda own, _: self._form(key, stage, own, scope)()
            )
        return self._form(key, stage, parent, scope)

    def _form(self, key: str, stage: Stage, parent: Step, scope: Scope) -> Job:
        if stage.agent or stage.function:
            self._skipped.clear()
            mark = StageMark(key, "call") if self._calls.is_staged else None
            step = parent.child(stage.agent or CREW, mark)
            if stage.agent:
                return partial(self._calls.agent, key, stage, step, parent, scope)
            return partial(self._calls.function, key, stage, step, scope)
        form: StageForm = "parallel" if stage.parallel else "repeat" if stage.repeat else "stages"
        run = {"parallel": self._parallel, "repeat": self._repeat, "stages": self._sequence}[form]
        step = parent.child(
            CREW, StageMark(key, form, count=stage.max if stage.repeat else len(stage.inner(key)))
        )
        return partial(self._group, step, form, {}, lambda own, _: run(key, stage, own, scope))

    async def _group(self, step: Step, name: str, request: Values, body: Body) -> Outcome:
        own: Outcome | None = None

        async def perform(final: Values) -> Values:
            nonlocal own
            own = await body(step, final)
            return own.values

        values = await self._gate.run(step, "group", name, request, perform)
        if own is None or values is not own.values:  # the user's result stands in
            self._calls.publish(step, values)
            return Outcome(values, values)
        if step.stage and step.stage.form == "forEach":
            self._calls.publish(step, values)
        return own

    async def _sequence(self, key: str, stage: Stage, step: Step, scope: Scope) -> Outcome:
        return await self._in_order(stage.inner(key), step, scope)

    async def _parallel(self, key: str, stage: Stage, step: Step, scope: Scope) -> Outcome:
        branches = stage.inner(key)
        jobs = [self._prepare(*each, step, scope, is_branch=True) for each in branches]
        outcomes = await self._apart(key, jobs)
        whole, givers = Outcome(), dict[str, str]()
        for (_, branch), outcome in zip(branches, outcomes, strict=True):
            for name in outcome.values.keys() & givers:  # of functions that `check` could not read
                message = (
                    f"{key}: {givers[name]} and {branch.title} run side by side, and both gave '{name}'."
                )
                raise CrewError("config", message, "Rename one.")
            givers |= dict.fromkeys(outcome.values, branch.title)
            whole.follow_with(outcome, keeps_answer=True)
        return whole

    async def _repeat(self, key: str, stage: Stage, step: Step, scope: Scope) -> Outcome:
        whole, stages = Outcome(), stage.inner(key)

        async def one_round(own: Step, _: Values) -> Outcome:
            return await self._in_order(stages, own, scope.plus(whole.values), is_round=True)

        for number in range(1, stage.max + 1):
            own = step.child(CREW, StageMark(key, "round", number, stage.max))
            whole.follow_with(await self._group(own, "round", {}, one_round), keeps_answer=True)
            if stage.until and self._value(f"{key}.until", scope.plus(whole.values)):
                return whole
        if stage.until and stage.on_max == "fail":
            reason = why_not(stage.until, self._message | scope.values | whole.values)
            message = f"Stopped after round {stage.max} of {stage.max} ({key}.max): {reason}"
            raise CrewError("limit", message, "Raise `max`, or go on regardless with `onMax: continue`.")
        return whole

    async def _for_each(self, key: str, stage: Stage, scope: Scope, step: Step, request: Values) -> Outcome:
        items, slots = request["items"], asyncio.Semaphore(stage.concurrency)
        heard: list[set[str]] = []
        self._items += len(items)
        if self._items > MAX_ITEMS:
            message = f"{key}.forEach takes the task past the limit of {MAX_ITEMS:,} items."
            raise CrewError("limit", message, "Split the work into several tasks.")

        async def body(own: Step, item: Values) -> Outcome:
            inner = scope.of_item(item)
            heard.append(inner.heard)
            if stage.stages:
                return await self._sequence(key, stage, own, inner)
            return await self._form(key, stage, own, inner)()

        async def run_item(own: Step, item: Any) -> Outcome:
            async with slot_of(slots):
                try:
                    return await self._group(own, "item", {stage.item_name: item}, body)
                except CrewError as error:
                    which = f"Item {own.id.number} of {len(items)} ({stage.item_name} = {brief(item)})"
                    raise with_lead(which, error) from error

        marks = (StageMark(key, "item", number, len(items)) for number in range(1, len(items) + 1))
        jobs: list[Job] = [
            partial(run_item, step.child(CREW, mark), item) for mark, item in zip(marks, items, strict=True)
        ]
        outcomes = await (self._apart(key, jobs) if stage.concurrency > 1 else _together(jobs))
        scope.heard.update(*heard)
        return self._as_lists(key, outcomes, scope)

    def _as_lists(self, key: str, outcomes: list[Outcome], scope: Scope) -> Outcome:
        """An item that lacks an output leaves a None, so that the lists stay in line with the items."""
        declared = [source.field.name for source in self._wiring.gives[key]]
        if not outcomes and self._wiring.unknown_in(key):
            declared += (name for name in self._wiring.unknown_lists if name not in scope.values)
        names = dict.fromkeys([*declared, *(name for each in outcomes for name in each.values)])
        lists = {name: [each.values.get(name) for each in outcomes] for name in names}
        answered = {name for each in outcomes for name in each.answer or ()} or lists
        answer = {name: values for name, values in lists.items() if name in answered}
        agent = next((each.agent for each in reversed(outcomes) if each.agent), "")
        self._skipped.clear()
        emptied: Values = {name: [] for name in scope.renewed(key, lists)}  # of the round before
        return Outcome(emptied | lists, answer or None, agent)

    def _items_of(self, key: str, stage: Stage, scope: Scope) -> list[Any]:
        items = self._value(f"{key}.forEach", scope)
        if not (items is None or isinstance(items, list | tuple | KeysView | ValuesView | ItemsView)):
            message = f"{key}.forEach: `{stage.for_each}` should be a list, and is {brief(items)}."
            raise CrewError("config", message)
        return [snapshot(item) for item in items or ()]

    def _value(self, place: str, scope: Scope) -> Any:
        return value_of(self._wiring, place, self._message | scope.values, self._state_here(), scope.heard)

    def _state_here(self) -> Mapping[str, Any]:
        state = self._calls.conversation.state
        return branches[-1].values if (branches := state.branches.around()) else state.view

    async def _apart(self, key: str, jobs: list[Job]) -> list[Outcome]:
        """Side by side. The conditions of each see no change to the state that another makes."""
        if not self._wiring.reads_state_in(key):
            return await _together(jobs)
        branches = self._calls.conversation.state.branches

        async def run(job: Job) -> Outcome:
            with branches.enter(start):
                return await job()

        with branches.opened(copy_of(dict(self._state_here()))) as start:
            return await _together([partial(run, job) for job in jobs])


async def _nothing(step: Step, request: Values) -> Outcome:
    return Outcome()


async def _together(jobs: Sequence[Job]) -> list[Outcome]:
    outcomes = [Outcome()] * len(jobs)

    async def run(index: int) -> None:
        outcomes[index] = await jobs[index]()

    await run_together([run(index) for index in range(len(jobs))])
    return outcomes
