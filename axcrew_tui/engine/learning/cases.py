"""An agent's rated cases: its examples, and the ratings that left none."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.traces import AgentCall, Trace
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.learning.past import MOST_READ, Past
from axcrew_tui.engine.learning.prompts import answer_text
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.nearest import ExampleIndex
from axcrew_tui.engine.playbook.playbook import EMPTY, Bullet, Playbook
from axcrew_tui.engine.run.agent import Agent


def calls_of(agent: str, trace: Trace, answer: AgentCall) -> list[AgentCall]:
    """That agent's part in the rated answer. The last of them is its case."""
    if agent == answer.agent and not answer.is_top:
        return [answer]
    own = (call for call in trace.behind(answer) if call.agent == agent)
    return sorted(own, key=lambda call: call.step == answer.step)


def example_of(call: AgentCall, trace: Trace, rating: Rating, redactor: Redactor) -> Example:
    """The right answer is the rated agent's alone. For one who helped, it is a remark."""
    is_rated = call.step == rating.step
    right = rating.answer or (call.outputs if rating.is_good else None)
    is_rejected = rating.is_good is False or (rating.answer and not rating.is_good)
    remark = "" if is_rated else answer_text(rating.answer, "The final answer should be")
    return Example.of(
        call.inputs,
        right if is_rated else None,
        f"{rating.comment} {remark}",
        calls=call.calls if rating.is_good else (),
        wrong=call.outputs if is_rejected else None,
        earlier=call.earlier,
        is_good=rating.is_good,
        used_tools=bool(call.calls),
        task=rating.task,
        step=call.step,
        task_inputs=trace.calls[0].inputs | trace.started.inputs,
        redact=redactor.data,
    )


def teaches(case: Example) -> bool:
    """A bare thumbs-down says nothing of what is right."""
    return bool(case.outputs or case.comment or case.calls)


class Cases:
    """The cases that a lesson must not break. A later one for the same question replaces the earlier."""

    def __init__(self, index: ExampleIndex, examples: Iterable[Bullet] = ()) -> None:
        self._index, self._bullets = index, {bullet.id: bullet for bullet in examples}
        self._by_task: dict[str, str] = {}  # release 0.1 named only the task behind a bullet

    @classmethod
    def of(
        cls, agent: Agent, playbook: Playbook, past: Past, redactor: Redactor, most: int | None = MOST_READ
    ) -> Self:
        """It reads the history, so it blocks."""
        cases = cls(agent.playbook_store.index, playbook.examples_in_force.values())
        shown = {each.example.task for each in playbook.examples.values() if each.example}
        behind = {bullet.noted("task") for bullet in playbook.rules}
        loose = [rating for rating in past.ratings() if rating.task not in shown]
        skipped = _taken_back(agent) if loose else set()
        first = len(loose) - most if most else 0
        for place, rating in enumerate(loose):
            if rating.task in skipped or (place < first and rating.task not in behind):
                continue
            recording = past.recording(rating.task)
            trace = recording.trace() if recording else None
            answer = trace.at(rating.step) if trace else None
            if not (trace and answer) or (answer.agent != agent.name and rating.task not in behind):
                continue
            for call in calls_of(agent.name, trace, answer)[-1:]:
                case = example_of(call, trace, rating, redactor)
                cases._by_task[rating.task] = case.id
                if case.id in playbook.examples:
                    continue
                if teaches(case):
                    cases.add(case)
                else:
                    cases._bullets.pop(case.id, None)
        return cases

    def add(self, case: Example) -> None:
        self._bullets.pop(case.id, None)  # so that it counts as the latest
        self._bullets[case.id] = Bullet(id=case.id, content=case.text, metadata={"example": case.to_data()})

    def all(self) -> list[Example]:
        return [bullet.example for bullet in self._bullets.values() if bullet.example]

    def nearest(self, case: Example, most: int) -> list[Example]:
        pool = EMPTY.with_sections({"": list(self._bullets.values())})
        found = self._index.nearest(pool, case.inputs, most + 1)
        return [each.example for each in found if each.example and each.id != case.id][:most]

    def behind(self, rule: Bullet, rated: Example) -> list[Example]:
        """Those that the rule was learnt from. One that is being rated anew counts as it is rated now."""
        task = str(rule.noted("task") or "")
        of_task = rated.id if task and task == rated.task else self._by_task.get(task)
        ids = dict.fromkeys([*rule.cases, of_task or ""])
        found = (self._bullets[key].example for key in ids if key in self._bullets and key != rated.id)
        return [*([rated] if rated.id in ids else []), *filter(None, found)]


def as_told(case: Example, known: Bullet | None) -> Example:
    """A comment on a question whose right answer is known already keeps that answer, unless it rejects it."""
    old = known.example if known else None
    if not old or case.outputs or (old.task, old.step) == (case.task, case.step) or is_rejected_by(old, case):
        return case
    return replace(case, outputs=old.outputs, comment=case.comment or old.comment)


def is_rejected_by(old: Example, case: Example) -> bool:
    return bool(old.outputs) and all(case.wrong.get(name) == value for name, value in old.outputs.items())


def _taken_back(agent: Agent) -> set[str]:
    """The rated tasks whose lesson the user has undone, or whose example they have removed."""
    changes = agent.playbook_store.history()
    undone = {change.undoes for change in changes}
    tasks = {change.source.task for change in changes if change.id in undone}
    removed = (edit.before for change in changes for edit in change.edits if not edit.after)
    return tasks | {bullet.example.task for bullet in removed if bullet and bullet.example}
