"""Whether an agent gets a rated case right under a playbook."""

from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.grading.judge import Case, Judge
from axcrew_tui.engine.grading.matching import canonical
from axcrew_tui.engine.learning.json_replies import agree
from axcrew_tui.engine.learning.past import Past
from axcrew_tui.engine.learning.reruns import Original, Rerun, Reruns
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.signature.field import Field

_SAME_FORM = "The answer has the form, language and style of `expected`."


@dataclass
class Trials:
    """One agent's trials, as steps of one task."""

    runner: Runner
    loop: AgentLoop
    root: Step
    reruns: Reruns
    agent: Agent
    past: Past
    judge_failure: str = ""  # after one, the judge is not asked again
    rated: str = ""  # the id of the case that has just been rated
    _originals: dict[str, Original | None] = field(default_factory=dict)
    _reruns: dict[tuple[str, str], Rerun] = field(default_factory=dict)

    async def original_of(self, case: Example, given: dict[str, Any] | None = None) -> Original | None:
        def read() -> Original | None:
            recording = self.past.recording(case.task)
            recording = recording.with_secrets(self.runner) if recording else None
            return Original.of(self.agent.name, case, recording, given)

        if case.id not in self._originals:
            self._originals[case.id] = await in_thread(read)
        return self._originals[case.id]

    async def passes(self, case: Example, playbook: Playbook) -> bool | None:
        """None where that cannot be told."""
        if (original := await self.original_of(case)) is None:
            return None
        if self._is_as_rejected(case, original, playbook):
            self._reruns[case.id, playbook.digest] = Rerun(case.wrong, original.calls)
            return False
        rerun = await self.reruns.run(self.loop, self.root, self.agent, original, {self.agent.name: playbook})
        if rerun is None:
            return None
        self._reruns[case.id, playbook.digest] = rerun
        return await self._verdict(case, original, rerun)

    def gist(self, case: Example, playbook: Playbook) -> dict[str, object]:
        return gist_of(self.agent, case, self._reruns.get((case.id, playbook.digest), Rerun()))

    def _is_as_rejected(self, case: Example, original: Original, playbook: Playbook) -> bool:
        """The rated call had this very prompt and model, so its answer is known."""
        if case.id != self.rated or not case.is_rejected or original.model != self.agent.endpoint.label:
            return False
        shown = self.agent.show(playbook, case.inputs)
        return self.agent.request(shown, (), ()).instructions == original.instructions

    async def _verdict(self, case: Example, original: Original, rerun: Rerun) -> bool | None:
        if rerun.has_failed and not rerun.withheld:
            return False
        if case.is_rejected and (rerun.outputs, rerun.calls) == (case.wrong, original.calls):
            return False
        if case.is_good and _has_other_effects(original, rerun):
            return False
        expected = case.outputs
        if case.is_good and expected and not case.is_whole and original.node and original.node.finished:
            expected = original.node.finished.result or expected
        if not expected:
            if case.is_good and (rerun.calls or not case.comment):
                return _names(rerun.calls) == _names(original.calls)
            return await self._judged(case, original, rerun, {}) if case.comment else None
        outputs = {each.name: each for each in self.agent.signature.outputs}
        differing = [name for name, value in expected.items() if not _is_same(outputs, name, value, rerun)]
        if not differing:
            return True
        if rerun.withheld:  # its answer lacks a result, so only its calls say anything
            is_followed = await self._judged(case, original, rerun, {}) if case.comment else None
            return False if is_followed is False else None
        if original.is_attached and (agrees := agree(expected, rerun.outputs)) is not None:
            return agrees
        if all(name in rerun.outputs and outputs[name].is_free_text for name in differing):
            return await self._judged(case, original, rerun, {name: expected[name] for name in differing})
        return False

    async def _judged(
        self, case: Example, original: Original, rerun: Rerun, expected: dict[str, Any]
    ) -> bool | None:
        if self.judge_failure:
            return None
        answer = {name: rerun.outputs[name] for name in expected} or rerun.outputs
        if not expected and (rerun.calls or original.calls):
            answer = {"toolCalls": rerun.calls} | answer
        inputs = ({"earlierMessages": case.earlier} if case.earlier else {}) | case.inputs
        rubric = case.comment
        if expected:  # a correction often says what the rejected answer did, in another form
            rubric = "" if case.is_good else f"{rubric} {_SAME_FORM}".strip()
        try:
            judge = Judge(self.runner, self.runner.agents[self.agent.name])
            return (await judge.grade(self.loop, self.root, Case(inputs, answer, expected, rubric))).is_pass
        except CrewError as error:
            if error.kind == "limit":
                raise
            self.judge_failure = error.failure.message
            return None


def gist_of(agent: Agent, case: Example, rerun: Rerun) -> dict[str, object]:
    """What needs no judge in an answer: its exact outputs, and with no right one, its tools."""
    exact = {each.name for each in agent.signature.outputs if not each.is_free_text}
    names = exact.intersection(case.outputs or exact, rerun.outputs)
    gist: dict[str, object] = {name: canonical(rerun.outputs[name]) for name in names}
    return gist | ({"": _names(rerun.calls)} if rerun.calls and not case.outputs else {})


def _has_other_effects(original: Original, rerun: Rerun) -> bool:
    """Whether it leaves out an action of the praised answer, or takes one that this did not."""
    before, now = _names(original.calls), _names(rerun.calls)
    left_out = before - now - original.read_only if original.recording else set()
    return bool(left_out or (rerun.withheld & now) - before)


def _names(calls: list[dict[str, Any]]) -> set[str]:
    return {call["tool"] for call in calls}


def _is_same(outputs: dict[str, Field], name: str, value: Any, rerun: Rerun) -> bool:
    """In free text even the case of a letter may be the lesson. The order of labels never is."""
    if name not in outputs:  # the signature has changed since
        return True
    got = rerun.outputs.get(name)
    if outputs[name].options and isinstance(value, list) and isinstance(got, list):
        return sorted(map(canonical, value)) == sorted(map(canonical, got))
    return bool(value == got) if outputs[name].is_free_text else canonical(value) == canonical(got)
