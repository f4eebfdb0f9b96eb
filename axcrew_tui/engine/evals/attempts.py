"""One row as a task of one variant, and the task in which the judge grades its answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.base.secrets import to_text
from axcrew_tui.engine.core.events import Event, Listener, ModelCharged, StepFinished
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.traces import AgentCall, Traces, shortened
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.columns import Columns, DataRow
from axcrew_tui.engine.evals.faults import PROVIDERS_DOING, Outages
from axcrew_tui.engine.evals.results import Detail, Result
from axcrew_tui.engine.evals.scoring import Marks
from axcrew_tui.engine.evals.variants import Variant
from axcrew_tui.engine.grading.calls import Call, CallLog
from axcrew_tui.engine.grading.judge import Case, Grade, Judge
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.approval import FindRepeat
from axcrew_tui.engine.run.held_out import held_out
from axcrew_tui.engine.run.task import TaskRequest

_LONGEST_TITLE = 120


@dataclass(slots=True)
class Paid:
    """A task, with what it cost and how it failed."""

    task: str = ""
    cost: Cost = field(default_factory=Cost)
    failure: Failure | None = None

    def observe(self, event: Event) -> None:
        if type(event) is ModelCharged:
            self.cost += event.cost


@dataclass(slots=True)
class Answer(Paid):
    outputs: dict[str, Any] = field(default_factory=dict)  # of every stage
    calls: list[Call] = field(default_factory=list)
    seconds: float = 0.0
    outage: str = ""  # the MCP server that was down meanwhile
    agent_calls: list[AgentCall] = field(default_factory=list)  # for a teacher


@dataclass(slots=True)
class Grading(Paid):
    grade: Grade | None = None


async def run_row(
    variant: Variant,
    row: DataRow,
    playbooks: Mapping[str, Playbook],
    charge: Listener,
    find_repeat: FindRepeat | None,
    *,
    is_traced: bool,
) -> Answer:
    """In a fresh conversation. A failure is in the answer."""
    runner, target, log, traces = variant.runner, variant.target, CallLog(), Traces(("row",))
    answer, outages = Answer(calls=log.calls), Outages(runner, target.agents)
    conversation = target.conversation(row.history)
    if variant.recorder:
        variant.recorder.watch(conversation, aside=True)

    def note_stage(event: Event) -> None:
        if type(event) is StepFinished and event.kind != "tool" and not event.step.depth:
            answer.outputs |= event.result or {}

    listeners = [log.observe, answer.observe, charge]
    listeners += [note_stage] if target.is_staged else []
    listeners += [traces.observe] if is_traced else []
    try:
        end = await runner.run(
            conversation,
            "",
            row.inputs,
            listeners=listeners,
            purpose="row",
            playbooks=held_out(playbooks, row.inputs),
            find_repeat=find_repeat,
        )
        answer.task, answer.failure, answer.seconds = end.task, end.error, end.seconds
        # Only the state has a function's result under the names of its outputs.
        state = conversation.state.snapshots() if target.is_staged else {}
        answer.outputs = (
            {name: state[name] for name in target.wiring.outputs if name in state}
            | answer.outputs
            | end.outputs
        )
        answer.agent_calls = traces.by_task[end.task].calls if is_traced else []
    except CrewError as error:
        answer.failure = error.failure
    finally:
        answer.outage = outages.end()
    return answer


async def run_judge(
    variant: Variant, judge: Judge, case: Case, graded_task: str, charge: Listener
) -> Grading:
    """As a task of its own, so that the row's task forks, replays and is rated like any other."""
    runner, grading = variant.runner, Grading()
    conversation = runner.new_conversation()
    if variant.recorder:
        variant.recorder.watch(conversation, aside=True, rated_task=graded_task)
    request = TaskRequest(judge.agent.name, f"Grade the answer of task {graded_task}.", purpose="judge")
    task = runner.open_task(request, conversation, [grading.observe, charge])

    async def work(root: Step) -> dict[str, Any]:
        grade = grading.grade = await judge.grade(runner.loop_of(task), root, case)
        return {"reason": grade.reason, "pass": grade.is_pass}

    end = await task.complete(work(task.root))
    grading.task, grading.failure = end.task, end.error
    return grading


def result_of(
    place: tuple[int, int, int, int],
    row: DataRow,
    answer: Answer,
    marks: Marks,
    grading: Grading,
    columns: Columns,
) -> tuple[Result, Detail]:
    """`place` is the variant, the row, the repeat and the row's key."""
    if answer.failure:
        error = answer.failure.message
    elif grading.failure:
        error = f"The judge failed: {grading.failure.message}"
    else:
        error = "" if marks.score == 1 else answer.outage
    outputs = columns.with_sorted_labels(answer.outputs)
    inputs = {
        name: shortened(value) if columns.inputs[name].is_media else value
        for name, value in row.inputs.items()
    }
    labels = {
        name: (str(row.expected[name]), str(outputs.get(name, "")))
        for name in columns.classes
        if name in row.expected
    }
    tasks, costs = (answer.task, grading.task), (answer.cost, grading.cost)
    figures = answer.seconds, len(answer.calls)
    is_outage = answer.failure.kind in PROVIDERS_DOING if answer.failure else bool(error and answer.outage)
    head = *place, row.line, _title(inputs), *tasks, marks.score, *costs, *figures
    result = Result(*head, marks.failed, error, is_outage, labels)
    judged = columns.rubric_of(row), marks.judge_reason
    return result, Detail(inputs, row.expected, row.rejected, outputs, *judged, answer.calls, row.history)


def _title(inputs: dict[str, Any]) -> str:
    """It is cut between words, where it leaves no part of a secret."""
    text = ", ".join(value if isinstance(value, str) else to_text(value) for value in inputs.values())
    if len(text) > _LONGEST_TITLE:
        text = re.sub(r"[!-~]+$", "", text[:_LONGEST_TITLE]) + "…"
    return " ".join(text.split())
