"""The agents that we bring ourselves, such as the judge and the teacher, and the model that they run on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.config.schema import AgentConfig, ModelConfig, Options
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.history.data_secrets import DataSecrets
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice
from axcrew_tui.engine.models.fallback import beside
from axcrew_tui.engine.playbook.playbook import EMPTY
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner

_LOCAL_REPLY_TOKENS = 800  # a small model that rambles would go on for a quarter of an hour


@dataclass(frozen=True, slots=True)
class Role:
    """The name, prompt and signature of such an agent."""

    name: str
    instructions: str
    signature: str


def teacher_model(student: AgentConfig) -> ModelConfig:
    """`ace.teacher`, else the student's own model without the settings that suit only its job."""
    given = student.options
    own: dict[str, Any] = {key: getattr(student, key) for key in ModelConfig.model_fields} | {
        "ai": student.ai.model_copy(update={"max_tokens": None, "stop_sequences": None}),
        "options": Options.model_construct(
            timeout=given.timeout, max_retries=given.max_retries, stream=given.stream
        ),
    }
    model = ModelConfig.model_construct(**own)
    return beside(model, student.ace.teacher) if student.ace.teacher else model


def agent_for(role: Role, runner: Runner, student: Agent, model: str = "") -> Agent:
    """The role on the student's teacher, or on `model` by the rules of `--model`."""

    def resolve(config: ModelConfig, other: ModelChoice | None = None) -> Endpoint:
        return runner.resolve(config, other or (ModelChoice(model) if model else None))

    config = teacher_model(student.config)
    if resolve(config).provider.is_local:
        ai = config.ai
        tamed = {"max_tokens": ai.max_tokens or _LOCAL_REPLY_TOKENS, "temperature": ai.temperature or 0}
        config = config.model_copy(update={"ai": ai.model_copy(update=tamed)})
    name = f"{role.name} (teacher)" if role.name in runner.agents else role.name
    own: dict[str, Any] = {"name": name, "definition": role.instructions, "signature": role.signature}
    return Agent(AgentConfig.model_construct(**dict(config), **own), runner.crew, resolve)


async def ask(agent: Agent, loop: AgentLoop, parent: Step, inputs: dict[str, Any]) -> dict[str, Any]:
    """One call of a role, as a step under `parent`, so that its task traces, prices and limits it."""
    turn = await replace(loop, playbooks={agent.name: EMPTY}).call(agent, parent, inputs, [], lambda _: None)
    return turn.outputs


def redactor_for(agent: Agent, secrets: Iterable[str], shown: Any) -> Redactor:
    """For the crew's `secrets`, the role's own key, and those that `shown` holds under a secret's name."""
    in_data = DataSecrets()
    in_data.in_messages([Message("tool", [shown])])
    return Redactor([*secrets, agent.endpoint.key, *in_data.found])
