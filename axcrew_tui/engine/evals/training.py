"""`train`: lessons from the rows that miss, kept only if the held-out rows then score better."""

from array import array
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from typing import Any

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.traces import AgentCall
from axcrew_tui.engine.evals.columns import Columns, DataRow
from axcrew_tui.engine.evals.effects import RecordedEffects
from axcrew_tui.engine.evals.eval_run import EvalOptions, EvalRun, prompts_digest
from axcrew_tui.engine.evals.report import Epoch, Report, RowLesson
from axcrew_tui.engine.evals.result_cache import digest
from axcrew_tui.engine.evals.row_cache import RowResult
from axcrew_tui.engine.evals.rows import Rows
from axcrew_tui.engine.evals.scores import MOST_LISTED, Scores
from axcrew_tui.engine.grading.matching import canonical, mismatches
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.grading.roles import redactor_for
from axcrew_tui.engine.learning.cases import Cases, teaches
from axcrew_tui.engine.learning.checking import Checker, Gist, Trial
from axcrew_tui.engine.learning.prompts import answer_text
from axcrew_tui.engine.learning.reruns import OutOfCalls, Rerun
from axcrew_tui.engine.learning.teacher import Proposal, Teacher
from axcrew_tui.engine.learning.trials import gist_of
from axcrew_tui.engine.playbook.changes import Change, Source, change_between
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.merge import Draft, Operation
from axcrew_tui.engine.playbook.nearest import ExampleIndex
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.playbook.rebase import rebase
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import TaskRequest

DEFAULT_VALIDATION = 0.2


async def train(
    runner: Runner, options: EvalOptions, epochs: int | None = None, validation: float = DEFAULT_VALIDATION
) -> Report:
    if not 0 <= validation < 1 or (epochs is not None and epochs < 1):
        raise CrewError("input", "Training takes at least 1 epoch, and a validation share from 0 to under 1.")
    effects, runner = RecordedEffects(), copy(runner)
    runner.options = replace(runner.options, hooks=[*runner.options.hooks, effects])
    eval_run = EvalRun(runner, options)
    candidates = (
        [options.agent] if options.agent else [*eval_run.target.answerers, *runner.crew.staged_agents]
    )
    students = [name for name in dict.fromkeys(candidates) if runner.agents[name].config.ace.enabled]
    if not students:
        raise CrewError("input", f"{candidates[0]} has learning turned off (ace.enabled).")
    for name in students:
        if not runner.agents[name].playbook_store.is_saved:
            eval_run.warn(f"{name} has autoPersist off, so what it learns is not saved.")
    # An agent's own `examples` are in its prompt already.
    keeps_examples = all(options.data is not agent.config.examples for agent in runner.agents.values())
    async with eval_run.opened("train", validation):
        await eval_run.target.approve_reruns()
        epochs = epochs or runner.agents[students[0]].config.ace.options.max_epochs
        await _Training(eval_run, students, validation, effects, keeps_examples=keeps_examples).run(epochs)
    return eval_run.report


def split(rows: Rows, share: float) -> tuple[Sequence[int], Sequence[int]]:
    """The training rows and the held-out ones. It goes by their inputs, so repeats stay on one side."""
    marks = array("Q", (int(digest(canonical(row.inputs))[:16], 16) for row in rows))
    distinct = sorted({marks[index] for index in rows.scorable})
    wanted = max(round(len(distinct) * share), 1) if share else 0
    held = set(distinct[: min(wanted, len(set(marks)) - 1)])
    return (
        array("L", (index for index, mark in enumerate(marks) if mark not in held)),
        array("L", (index for index in rows.scorable if marks[index] in held)),
    )


class _Training:
    def __init__(
        self,
        eval_run: EvalRun,
        students: list[str],
        validation: float,
        effects: RecordedEffects,
        *,
        keeps_examples: bool,
    ) -> None:
        self._eval_run, self._report, self._students = eval_run, eval_run.report, students
        self._playbooks: dict[str, Playbook] = eval_run.playbooks
        self._secrets = list(eval_run.runner.secrets())
        self._cases, self._row_of = Cases(ExampleIndex()), dict[str, int]()  # the training rows so far
        self._effects, self._keeps_examples = effects, keeps_examples
        self._taught, self._held_out = split(eval_run.rows, validation)
        if not self._held_out:
            eval_run.warn("No row is held out, so the playbook is judged on the rows that it learns from.")
            self._held_out = eval_run.rows.scorable

    async def run(self, epochs: int) -> None:
        report = self._report
        await self._validate(0, None, report.scores)
        if report.scores.errors:  # a transient fault here would let a worse playbook look no worse
            report.scores, report.curve = Scores(), []
            await self._validate(0, None, report.scores)
        best_epoch, best = 0, self._playbooks
        for epoch in range(1, epochs + 1):
            before = self._playbooks
            self._eval_run.begin(f"Learning, epoch {epoch} of {epochs}", len(self._taught))
            scores = await self._validate(epoch, await self._learn(epoch), Scores())
            if self._playbooks is not before and scores.score > report.score:
                best_epoch, best, report.scores = epoch, self._playbooks, scores
            if prompts_digest(self._playbooks) == prompts_digest(before):
                break  # another epoch would be the same
        await self._keep(best)
        report.best_epoch = best_epoch

    async def _validate(self, epoch: int, training: float | None, scores: Scores) -> Scores:
        self._eval_run.begin("Scoring the held-out rows", len(self._held_out))
        await self._eval_run.score(self._held_out, self._playbooks, scores)
        bullets = sum(1 for name in self._students for _ in self._playbooks[name].bullets())
        self._report.curve.append(Epoch(epoch, training, scores.score, bullets))
        return scores

    async def _learn(self, epoch: int) -> float | None:
        """Rows run side by side and lessons one by one. Returns their score before their lessons."""
        eval_run, scores, attempts = self._eval_run, Scores(), dict[int, RowResult]()

        async def attempt(index: int) -> None:
            attempts[index] = await eval_run.attempt(index, self._playbooks)

        for start in range(0, len(self._taught), eval_run.concurrency):
            batch, tried_with = self._taught[start : start + eval_run.concurrency], self._playbooks
            await eval_run.each(batch, attempt)
            for index in batch:
                if attempts[index].calls and self._playbooks is not tried_with:
                    await attempt(index)  # a lesson since may have mended it
                result, row = attempts.pop(index), eval_run.rows[index]
                if eval_run.columns.can_score(row):
                    scores.add(result.miss, result.cost)
                if result.miss and result.miss.error and not result.calls:
                    self._skip(row, result.miss.error)
                if result.miss:
                    await self._teach(epoch, row, result.calls, index)
                else:
                    self._note_passed(row, index)
                await eval_run.advance()
        return scores.score if scores.rows else None

    def _note_passed(self, row: DataRow, index: int) -> None:
        redact = Redactor(self._secrets).data
        case = Example.of(row.inputs, row.expected, redact=redact)
        self._row_of[case.id] = index
        self._cases.add(case)

    async def _teach(self, epoch: int, row: DataRow, calls: list[AgentCall], index: int) -> None:
        eval_run, report = self._eval_run, self._report
        name = eval_run.options.agent or _at_fault(row, calls, eval_run.columns)
        own = [call for call in calls if call.agent == name]
        if not own or name not in self._students:
            return
        student, key = eval_run.runner.agents[name], f"{prompts_digest(self._playbooks)}:{index}:{epoch}"
        case = self._case_of(student, row, own[-1])
        self._row_of[case.id] = index
        lesson = eval_run.result_cache.get(key) or await self._study(student, row, own, case, key)
        if eval_run.columns.can_score(row):
            self._cases.add(case)
        change = Change.model_validate(lesson["change"])
        if change.edits:
            draft = Draft(self._playbooks[name], student.playbook_store.options, change.source)
            rebase(change.edits, draft)
            self._playbooks = self._playbooks | {name: draft.playbook}
        if "error" in lesson:
            self._skip(row, lesson["error"])
            return
        report.lesson_count += 1
        told = RowLesson(row.line, name, lesson["diagnosis"], change.lines(), change.notes)
        report.lessons = [*report.lessons, told][-MOST_LISTED:]

    def _case_of(self, student: Agent, row: DataRow, call: AgentCall) -> Example:
        """Its answer has only those of the row's outputs that are this agent's."""
        names = {field.name for field in student.signature.outputs}
        return Example.of(
            {name: row.inputs.get(name, value) for name, value in call.inputs.items()},
            {name: value for name, value in row.expected.items() if name in names},
            row.comment,
            earlier=call.earlier,
            is_good=False,
            used_tools=bool(call.calls),
            task_inputs=row.inputs,
            redact=redactor_for(student, self._secrets, [row.inputs, row.expected]).data,
        )

    def _skip(self, row: DataRow, cause: str) -> None:
        self._report.skipped_lessons += 1
        self._eval_run.warn(f"The lesson of {self._report.unit} {row.line} was skipped: {cause}")

    async def _study(
        self, student: Agent, row: DataRow, calls: list[AgentCall], case: Example, key: str
    ) -> dict[str, Any]:
        """A row's example, and the rules that pass their check. The example stays if the teacher fails."""
        eval_run, lesson = self._eval_run, dict[str, Any]()
        source = Source(by="training", rows=f"{eval_run.rows.name}, {eval_run.rows.unit} {row.line}")
        draft = Draft(self._playbooks[student.name], student.playbook_store.options, source, case=case.id)
        if self._keeps_examples and teaches(case):
            draft.put_example(case)
        proposal = await self._proposal(student, row, calls, key)
        if isinstance(proposal, Failure):
            lesson["error"] = proposal.message
        else:
            checker = Checker(student, draft.playbook, case, self._cases, *self._trials_for(student))
            choice = await checker.choose(proposal.operations, case.comment)
            replace(proposal, operations=choice.operations).apply_to(draft)
            draft.notes += choice.notes
            lesson["diagnosis"] = proposal.diagnosis
        lesson["change"] = draft.finish().model_dump(mode="json", by_alias=True)
        if not eval_run.breaker.weigh(proposal if isinstance(proposal, Failure) else None, "teacher"):
            eval_run.result_cache.put(key, lesson)
        return lesson

    async def _proposal(
        self, student: Agent, row: DataRow, calls: list[AgentCall], key: str
    ) -> Proposal | Failure:
        """It is saved at once, so that a run which stops in the check does not pay for it twice."""
        eval_run, feedback, key = self._eval_run, _feedback(row), f"{key}:proposal"

        async def work(loop: AgentLoop, root: Step) -> dict[str, Any]:
            teacher = Teacher(eval_run.runner, loop, root)
            return asdict(
                await teacher.propose(student, self._playbooks[student.name], calls, False, feedback)
            )

        if not (saved := eval_run.result_cache.get(key)):
            request = TaskRequest(student.name, feedback, purpose="lesson")
            task = eval_run.runner.open_task(request, eval_run.runner.new_conversation(), [eval_run.charge])
            end = await task.complete(work(eval_run.runner.loop_of(task), task.root))
            if end.error:
                return end.error
            eval_run.result_cache.put(key, saved := end.outputs)
        return Proposal(**saved | {"operations": tuple(Operation(**each) for each in saved["operations"])})

    def _trials_for(self, student: Agent) -> tuple[Trial, Gist]:
        """A row is tried as it is scored: whole, by the metric, and never with its own example."""
        most, runs = student.config.ace.options.max_check_calls, count(1)
        gists: dict[tuple[str, str], object] = {}  # of the misses

        async def trial(case: Example, playbook: Playbook) -> bool | None:
            index = self._row_of[case.id]
            if case.id in playbook.examples or not self._eval_run.columns.can_score(
                self._eval_run.rows[index]
            ):
                return None
            if next(runs) > most:
                raise OutOfCalls(most)
            with self._effects.replaying():
                result = await self._eval_run.attempt(index, self._playbooks | {student.name: playbook})
            if result.miss is None:
                return True
            outputs = {
                k: v
                for call in result.calls
                if call.agent == student.name
                for k, v in (call.outputs or {}).items()
            }
            gists[case.id, playbook.digest] = gist_of(student, case, Rerun(outputs))
            # It has no calls to learn from after a fault that is not the agent's.
            return False if result.calls and not self._effects.has_withheld else None

        return trial, lambda case, playbook: gists.get((case.id, playbook.digest))

    async def _keep(self, playbooks: dict[str, Playbook]) -> None:
        eval_run = self._eval_run
        source = Source(by="training", rows=eval_run.rows.name)
        for name in self._students:
            if edits := change_between(eval_run.playbooks[name], playbooks[name], source).edits:
                store = eval_run.runner.agents[name].playbook_store
                self._report.changes[name] = await store.change(partial(rebase, edits), source)


def _at_fault(row: DataRow, calls: list[AgentCall], columns: Columns) -> str:
    """The first stage with a wrong output, else the agent that answered."""
    top = [call for call in calls if call.is_top]
    for call in top:
        outputs = call.outputs or {}
        expected = {name: value for name, value in row.expected.items() if name in outputs}
        if mismatches(expected, columns.with_sorted_labels(outputs)):
            return call.agent
    return top[-1].agent if top else ""


def _feedback(row: DataRow) -> str:
    return f"{row.comment} {answer_text(row.expected)}".strip() or "The answer was not good enough."
