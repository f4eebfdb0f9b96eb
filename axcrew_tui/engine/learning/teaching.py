"""The stages of one rating's lessons: the example, the teacher and the check, and then the rules."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.traces import AgentCall, Trace
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.grading.roles import redactor_for
from axcrew_tui.engine.learning.cases import Cases, as_told, calls_of, example_of, teaches
from axcrew_tui.engine.learning.checking import Checker, Choice
from axcrew_tui.engine.learning.lesson import Lesson
from axcrew_tui.engine.learning.past import Past
from axcrew_tui.engine.learning.prompts import answer_text
from axcrew_tui.engine.learning.reruns import Reruns, on_its_model
from axcrew_tui.engine.learning.teacher import Proposal, Share, Teacher
from axcrew_tui.engine.learning.trials import Trials
from axcrew_tui.engine.playbook.changes import Source
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.merge import Draft
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import Task


@dataclass(frozen=True, slots=True)
class Studied:
    """What is to be kept of the teacher's proposal for one agent."""

    case: Example
    seen: Playbook
    proposal: Proposal
    choice: Choice

    def revise(self, draft: Draft) -> None:
        draft.seen, draft.case = self.seen, self.case.id
        replace(self.proposal, operations=self.choice.operations).apply_to(draft)


@dataclass
class Teaching:
    """One rating's lessons. At any moment, `lessons` says what has been kept so far."""

    runner: Runner
    task: Task
    reruns: Reruns
    past: Past
    trace: Trace
    rating: Rating  # with its step
    says_more: bool  # its comment does, than what the right answer is
    on_example: Callable[[Lesson], object]
    lessons: dict[str, Lesson] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    lacks_key: bool = False
    _cases: dict[str, Example] = field(default_factory=dict)  # by agent
    _studied: dict[str, Studied] = field(default_factory=dict)

    async def keep_first_example(self) -> None:
        """Before any model call. Only a comment whose target has yet to be found must wait."""
        for name in self._teachable:  # read first, so that a corrupt one costs no model call
            await self.runner.agents[name].playbook_store.fetch()
        is_own = self.rating.answer or self.rating.is_good or not self._is_shared_out
        if self._answer.agent in self._teachable and is_own:
            await self._keep_example(Share(self._answer.agent))

    async def study_if_allowed(self) -> None:
        """A program's key may be in the program alone. Then its lesson is the example, unchecked."""
        try:
            await self._study_all()
        except CrewError as error:
            if not (error.kind == "auth" and self.trace.started.is_attached):
                raise
            self._studied, self.lacks_key = {}, True
            await self._keep_example(Share(self._answer.agent))
            self.notes.append(
                f"It was not checked, and no teacher was asked. {error.failure.message} "
                f"With a key or a --model, finish it: axcrew-tui feedback {self.rating.task} --retry"
            )

    async def _study_all(self) -> None:
        shares = [Share(name) for name in self._names]
        if self._is_shared_out:
            name = self._answer.agent if self._answer.agent in self._teachable else self._teachable[0]
            calls = self.trace.behind(self._answer)
            shares = await self._teacher.share_out(
                self.runner.agents[name], calls, self.rating.is_good, self._feedback
            )
            if not shares:
                self.notes.append("The judge found no agent responsible.")
        self.notes += filter(None, (self._obstacle(share.agent) for share in shares))
        shares = [share for share in shares if share.agent in self._teachable]
        for share in shares:
            await self._keep_example(share)
        responsible = {share.agent: self.lessons[share.agent] for share in shares}
        self.lessons = responsible | self.lessons
        for name, lesson in self.lessons.items():
            self._studied[name] = await self._study(self.runner.agents[name], lesson, name in responsible)

    async def keep_rules(self) -> None:
        """All or nothing, so that a retry counts no lesson twice."""
        changes = {}
        try:
            for name, studied in self._studied.items():
                store = self.runner.agents[name].playbook_store
                changes[name] = await store.change(studied.revise, self._source)
        except BaseException:
            for name, change in changes.items():
                with suppress(CrewError):  # it changed nothing
                    await self.runner.agents[name].playbook_store.undo(change.id)
            raise
        for name, change in changes.items():
            lesson, studied = self.lessons[name], self._studied[name]
            self.lessons[name] = replace(
                lesson,
                diagnosis=studied.proposal.diagnosis,
                changes=(*lesson.changes, change),
                check=studied.choice.check,
                notes=studied.choice.notes,
            )

    async def _keep_example(self, share: Share) -> None:
        name, store = share.agent, self.runner.agents[share.agent].playbook_store
        if name in self.lessons:
            self.lessons[name] = replace(self.lessons[name], share=share.share, reason=share.reason)
            return
        call = calls_of(name, self.trace, self._answer)[-1]
        told = example_of(call, self.trace, self.rating, self._redactor)

        def put(draft: Draft) -> None:
            self._cases[name] = case = as_told(told, draft.playbook.examples.get(told.id))
            if not teaches(case):  # what an earlier rating of this answer left is withdrawn
                draft.playbook = draft.playbook.without([case.id])
            elif teaches(told):
                draft.put_example(case)

        change = await store.change(put, self._source)
        has_example = teaches(told) and told.id in store.load().examples
        self.lessons[name] = Lesson(name, share.share, share.reason, "", (change,), has_example=has_example)
        if has_example:
            self.on_example(self.lessons[name])

    async def _study(self, agent: Agent, lesson: Lesson, is_responsible: bool) -> Studied:
        case, playbook = self._cases[agent.name], await agent.playbook_store.fetch()
        cases = await in_thread(partial(Cases.of, agent, playbook, self.past, self._redactor))
        trials = Trials(
            self.runner, self._teacher.loop, self.task.root, self.reruns, agent, self.past, rated=case.id
        )
        calls = calls_of(agent.name, self.trace, self._answer)
        trials.agent = on_its_model(self.runner, agent, await trials.original_of(case, calls[-1].inputs))
        checker = Checker(trials.agent, playbook, case, cases, trials.passes, trials.gist)
        self.reruns.allow(agent.config.ace.options.max_check_calls)
        needs_teacher = is_responsible and not self._is_bare_praise
        if needs_teacher and not self.says_more and lesson.has_example and case.outputs:
            with self.reruns.counting():
                needs_teacher = (await checker.example_alone()).fixes is False
        proposal = Proposal()
        if needs_teacher:
            calls = [call.with_context() for call in calls]
            proposal = await self._teacher.propose(
                agent, playbook, calls, self.rating.is_good, self._feedback
            )
        is_instruction = needs_teacher and self.says_more and not self.rating.is_good
        words = self._redactor.text(self.rating.comment.strip()) if is_instruction else ""
        with self.reruns.counting():
            choice = await checker.choose(proposal.operations, words)
        if trials.judge_failure:
            self.notes.append(f"The judge failed: {trials.judge_failure}")
        return Studied(case, playbook, proposal, choice)

    def _obstacle(self, name: str) -> str:
        if name not in self.runner.agents:
            return f"{name} is no longer in the crew."
        is_enabled = self.runner.agents[name].config.ace.enabled
        return "" if is_enabled else f"{name} has learning turned off (ace.enabled)."

    @cached_property
    def _answer(self) -> AgentCall:
        answer = self.trace.at(self.rating.step)
        assert answer
        return answer

    @cached_property
    def _names(self) -> list[str]:
        if self.rating.strategy == "primary" or self._is_bare_praise:
            return [self._answer.agent]
        return list(dict.fromkeys(call.agent for call in self.trace.behind(self._answer)))

    @cached_property
    def _teachable(self) -> list[str]:
        return [name for name in self._names if not self._obstacle(name)]

    @property
    def _is_bare_praise(self) -> bool:
        return bool(self.rating.is_good) and not self.says_more

    @property
    def _is_shared_out(self) -> bool:
        return bool(self._teachable) and self.rating.strategy == "weighted" and len(self._names) > 1

    @property
    def _feedback(self) -> str:
        said = f"{self.rating.comment.strip()} {answer_text(self.rating.answer)}".strip()
        return self._redactor.text(said)

    @property
    def _source(self) -> Source:
        return Source(by="feedback", task=self.rating.task, lesson=self.task.root.task)

    @cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self.runner, self.runner.loop_of(self.task), self.task.root)

    @cached_property
    def _redactor(self) -> Redactor:
        shown = [[call.inputs, *call.calls, call.outputs or {}] for call in self.trace.calls]
        agent = self.runner.agents[self._teachable[0]]
        return redactor_for(agent, self.runner.secrets(), [*shown, self.rating.answer or {}])
