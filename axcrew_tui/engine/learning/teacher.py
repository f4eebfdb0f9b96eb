"""The reflector, the curator and the judge: ordinary agents on the teacher's model. They only propose."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.traces import AgentCall
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.grading.roles import Role, agent_for, ask, redactor_for, teacher_model
from axcrew_tui.engine.learning import prompts
from axcrew_tui.engine.playbook.merge import Draft, Operation, Tag
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner

MOST_OPERATIONS = 10


@dataclass(frozen=True, slots=True)
class Share:
    agent: str
    share: float | None = None  # of the blame or credit, where a judge shared it out
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Proposal:
    diagnosis: str = ""
    tags: dict[str, Tag] = field(default_factory=dict)
    operations: tuple[Operation, ...] = ()
    may_credit: bool = True

    def apply_to(self, draft: Draft) -> None:
        draft.may_credit = self.may_credit
        draft.tag(self.tags)
        draft.apply(self.operations)


@dataclass(frozen=True, slots=True)
class Teacher:
    """The three roles, run as steps of one task so that its limits bind them."""

    runner: Runner
    loop: AgentLoop
    root: Step

    async def propose(
        self,
        student: Agent,
        playbook: Playbook,
        calls: Sequence[AgentCall],
        is_good: bool | None,
        comment: str,
    ) -> Proposal:
        options, job = student.config.ace.options, prompts.job_text(student)
        rules = [rule for rule in playbook.rules if not rule.is_muted]
        if self.runner.resolve(teacher_model(student.config)).provider.is_local:
            rules = prompts.nearest_rules(rules, calls, comment)
        shown = {
            "playbook": prompts.rules_text(rules),
            "feedback": prompts.feedback_text(is_good, comment),
        }
        case = shown | {"job": job, "run": prompts.run_text(calls)}
        redactor = self._redactor_for(student, calls)
        reflection = await self._ask(
            student, prompts.REFLECTOR, options.reflector_prompt, redactor.data(case)
        )
        tags = {item["id"].strip("[] "): item["tag"] for item in reflection.get("bulletTags") or ()}
        case = shown | {"insight": reflection["insight"]}
        curated = await self._ask(student, prompts.CURATOR, options.curator_prompt, redactor.data(case))
        if len(curated["operations"]) > MOST_OPERATIONS:
            message = (
                f"The curator proposed more than the {MOST_OPERATIONS} operations that a lesson may have."
            )
            raise CrewError("invalid_reply", message, "Retry, or choose a stronger ace.teacher.")
        operations = tuple(
            Operation(
                item["type"],
                item.get("content") or "",
                item.get("section") or "",
                (item.get("bulletId") or "").strip("[] "),
            )
            for item in redactor.data(curated["operations"])
        )
        return Proposal(reflection["diagnosis"], tags, operations, may_credit=is_good is not False)

    async def share_out(
        self, answerer: Agent, calls: Sequence[AgentCall], is_good: bool | None, comment: str
    ) -> list[Share]:
        """Those who earned some of the blame or credit, most first."""
        labels = {call.agent.replace(",", " ").replace("|", " ").strip(): call.agent for call in calls}
        signature = prompts.JUDGE.signature.format(agents=json.dumps(", ".join(labels), ensure_ascii=False))
        case = {"run": prompts.tree_text(calls), "feedback": prompts.feedback_text(is_good, comment)}
        case = self._redactor_for(answerer, calls).data(case)
        verdict = await self._ask(answerer, replace(prompts.JUDGE, signature=signature), None, case)
        earned = {labels[item["agent"]]: item for item in verdict["shares"] if item["share"] > 0}
        total = sum(item["share"] for item in earned.values())
        ranked = sorted(earned, key=lambda agent: -earned[agent]["share"])
        return [Share(agent, earned[agent]["share"] / total, earned[agent]["reason"]) for agent in ranked]

    async def _ask(
        self, student: Agent, role: Role, instructions: str | None, inputs: dict[str, str]
    ) -> dict[str, Any]:
        guard = f"\n{prompts.QUOTED}" if "run" in inputs else ""
        role = replace(role, instructions=(instructions or role.instructions) + guard)
        return await ask(agent_for(role, self.runner, student), self.loop, self.root, inputs)

    def _redactor_for(self, student: Agent, calls: Sequence[AgentCall]) -> Redactor:
        shown = [[call.inputs, *call.calls, call.outputs or {}] for call in calls]
        return redactor_for(agent_for(prompts.REFLECTOR, self.runner, student), self.runner.secrets(), shown)
