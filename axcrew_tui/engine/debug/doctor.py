"""Real trials of a crew's models and servers, each with the cause and the cure of its failure."""

import asyncio
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.schema import AgentConfig, CrewConfig, ModelConfig
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import (
    Event,
    EventBus,
    Listener,
    ModelCharged,
    OutputDelta,
    Progress,
    Warned,
)
from axcrew_tui.engine.core.usage import Cost, Usage
from axcrew_tui.engine.grading.roles import teacher_model
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.fallback import beside
from axcrew_tui.engine.playbook.playbook import EMPTY
from axcrew_tui.engine.run.runner import Runner

Status = Literal["ok", "warning", "failed", "skipped"]
_CALLS = 5  # of each model, if all goes well
_USUAL_CALL = Usage(300, 200)
_STRONGER = "Choose a stronger model, or one that was trained for this."
_TRIALS: dict[str, dict[str, Any]] = {
    "Streamer": {"definition": "Answer in one short sentence."},
    "Caller": {
        "definition": "You give out door codes. Look a code up with your tool, and answer in one sentence.",
        "functions": ["door_code"],
        "read_only": ["door_code"],
    },
    "Extractor": {
        "definition": "Extract the facts.",
        "signature": "text:string -> city:string, nights:number",
    },
}


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str  # a model or a server
    check: str
    status: Status
    detail: str = ""  # what was seen, or the cause
    cure: str = ""


class Doctor:
    """The trials of one crew. They call none of its tools, and are not recorded."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.models: dict[str, tuple[ModelConfig, Endpoint]] = {}
        self._unresolved: list[Finding] = []
        for user, config in _model_configs(runner.crew):
            try:
                self._add(config, runner.resolve(config))
            except CrewError as error:
                self._unresolved.append(_failed(f"the model of {user}", "settings", error))

    @property
    def plan(self) -> str:
        """What will be tried, and what that costs."""
        costs = (endpoint.prices.cost(_USUAL_CALL) for _, endpoint in self.models.values())
        cost = sum(costs, Cost())
        price = f"about ${cost.total * _CALLS:.4f}" if cost.total else "nothing"
        if not cost.complete:
            unknown = f"about {_USUAL_CALL.total * _CALLS:,} tokens of each model whose price is not known"
            price = f"{price}, and {unknown}" if cost.total else unknown
        models = ", ".join(self.models) or "no model"
        return f"Trying {models} with {_CALLS} short calls each. This costs {price}."

    async def examine(self, listener: Listener = lambda event: None) -> list[Finding]:
        """`listener` hears of slow set-up, such as a download."""
        trials = (_ModelTrial(self._runner, name, *model, listener) for name, model in self.models.items())
        found = await asyncio.gather(*(trial.run() for trial in trials), self._try_servers())
        return [*self._unresolved, *(finding for findings in found for finding in findings)]

    def _add(self, config: ModelConfig, endpoint: Endpoint) -> None:
        """Agents share a trial where all that is sent with a request is the same."""
        if any(_identity(endpoint) == _identity(other) for _, other in self.models.values()):
            return
        name = endpoint.label
        if name in self.models:
            name += f" ({config.name if isinstance(config, AgentConfig) else len(self.models) + 1})"
        self.models[name] = config, endpoint

    async def _try_servers(self) -> list[Finding]:
        servers, agents = self._runner.servers, self._runner.crew.agents
        connections = dict.fromkeys(each for name in agents for each in servers.connections_of(name).values())
        await asyncio.gather(*(connection.prepare(retry=True) for connection in connections))
        findings = []
        for each in connections:
            subject = f"MCP server {each.name}"
            if each.status == "ready":
                counts = f"tools: {len(each.tools)}, resources: {len(each.resources)}"
                counts += f", prompts: {len(each.prompts)}"
                findings.append(Finding(subject, "start", "ok", counts))
            else:
                cure = f"Check its entry under mcpServers, and try it alone: {each.target}"
                findings.append(Finding(subject, "start", "failed", each.error, cure))
        return findings


class _ModelTrial:
    """A small crew on one model, and the tasks that it is given."""

    def __init__(
        self, runner: Runner, name: str, config: ModelConfig, endpoint: Endpoint, listener: Listener
    ) -> None:
        self._name, self._endpoint = name, endpoint
        self._code, self._was_asked = str(10_000 + secrets.randbelow(90_000)), False
        self._events: list[Event] = []

        def door_code(room: str) -> str:
            """The code that opens the door of a room."""
            self._was_asked = True
            return self._code

        def hear(event: Event) -> None:
            self._events.append(event)
            if type(event) is Progress:
                listener(event)

        bus = EventBus()
        bus.subscribe(hear)
        crew = _trial_crew(runner.crew, config, door_code)
        self._runner = Runner(crew, replace(runner.options, hooks=()), bus)

    async def run(self) -> list[Finding]:
        async with self._runner:
            stream = await self._try_stream()
            if stream.status == "failed":
                rest = ("tool call", "follow-up", "typed output", "usage", "price")
                return [stream, *(Finding(self._name, check, "skipped") for check in rest)]
            calls, typed = await asyncio.gather(self._try_tool(), self._try_typed())
        warnings = dict.fromkeys(event.message for event in self._events if type(event) is Warned)
        settings = [Finding(self._name, "settings", "warning", warning) for warning in warnings]
        return [stream, *calls, typed, *self._bill(), *settings]

    async def _ask(self, conversation: Conversation, message: str) -> dict[str, Any]:
        end = await self._runner.run(conversation, message, playbooks=dict.fromkeys(_TRIALS, EMPTY))
        if end.error:
            raise CrewError.of(end.error)
        return end.outputs

    async def _try_stream(self) -> Finding:
        try:
            await self._ask(self._runner.new_conversation("Streamer"), "Name three colours of the rainbow.")
        except CrewError as error:
            return _failed(self._name, "stream", error)
        chunks = sum(type(event) is OutputDelta for event in self._events)
        if not any(type(event) is ModelCharged and event.streamed for event in self._events):
            return Finding(self._name, "stream", "ok", "it answers; streaming is off")
        if chunks < 2:
            cure = "A proxy may hold the stream back. Answers still work."
            return Finding(self._name, "stream", "warning", "The reply came in one piece.", cure)
        return Finding(self._name, "stream", "ok", f"{chunks} chunks")

    async def _try_tool(self) -> list[Finding]:
        conversation = self._runner.new_conversation("Caller")
        skipped = Finding(self._name, "follow-up", "skipped")
        try:
            answer = await self._ask(conversation, "What is the door code of the library?")
        except CrewError as error:
            return [_failed(self._name, "tool call", error), skipped]
        if not self._was_asked:
            cause = f"It called no tool, and said: {_said(answer)}"
            cure = f"{_STRONGER} On your own server, turn tool calls on, with a chat template that has tools."
            return [Finding(self._name, "tool call", "failed", cause, cure), skipped]
        if self._code not in _said(answer):
            cause = f"It did not use the tool's result, {self._code}, and said: {_said(answer)}"
            cure = "Check that its chat template shows tool results."
            return [Finding(self._name, "tool call", "failed", cause, cure), skipped]
        called = Finding(self._name, "tool call", "ok", "called it, and used its result")
        try:
            answer = await self._ask(conversation, "Please tell me that code once more.")
        except CrewError as error:
            return [called, _failed(self._name, "follow-up", error)]
        if self._code not in _said(answer):
            cause = f"It lost the earlier turn, and said: {_said(answer)}"
            return [called, Finding(self._name, "follow-up", "failed", cause, _STRONGER)]
        return [called, Finding(self._name, "follow-up", "ok", "remembers the call")]

    async def _try_typed(self) -> Finding:
        try:
            outputs = await self._ask(self._runner.new_conversation("Extractor"), "We stay 4 nights in Oslo.")
        except CrewError as error:
            return _failed(self._name, "typed output", error)
        if "oslo" not in outputs["city"].lower() or outputs["nights"] != 4:
            cause = f"It gave {outputs} for 4 nights in Oslo."
            return Finding(self._name, "typed output", "failed", cause, _STRONGER)
        return Finding(self._name, "typed output", "ok", "fits the signature")

    def _bill(self) -> Iterator[Finding]:
        charges = [event for event in self._events if type(event) is ModelCharged]
        if tokens := sum(charge.usage.total for charge in charges if charge.usage):
            yield Finding(self._name, "usage", "ok", f"{tokens:,} tokens in {len(charges)} calls")
        else:
            cure = "Costs and caps rest on estimates. Try `stream: false`, which some servers need for it."
            yield Finding(self._name, "usage", "warning", "It reports no tokens.", cure)
        cost, endpoint = sum((charge.cost for charge in charges), Cost()), self._endpoint
        if endpoint.prices.known or cost.complete:
            yield Finding(self._name, "price", "ok", f"${cost.total:.5f} for these calls")
        elif not (endpoint.key or endpoint.is_own):
            yield Finding(self._name, "price", "ok", "none; the server takes no key")
        else:
            cure = "State it under the agent's `price`, or no cap on the cost can hold."
            yield Finding(self._name, "price", "warning", "Its price is not known.", cure)


def crew_of_default_model() -> CrewDefinition:
    from axcrew_tui.engine.run.loader import load_crew

    return load_crew({"crew": [{"name": "an agent that names none"}]})


def _model_configs(crew: CrewDefinition) -> Iterator[tuple[str, ModelConfig]]:
    for agent in crew.agents.values():
        for config in (agent, *(beside(agent, entry) for entry in agent.fallback)):
            yield agent.name, config
        if agent.ace.teacher:
            yield f"the teacher of {agent.name}", teacher_model(agent)


def _trial_crew(crew: CrewDefinition, model: ModelConfig, tool: Callable[..., str]) -> CrewDefinition:
    """It keeps the crew's folder and functions, where its keys come from."""
    keys = {key: getattr(model, key) for key in ModelConfig.model_fields}
    keys["options"] = model.options.model_copy(update={"max_retries": 1, "max_steps": 4, "debug": False})
    agents = [AgentConfig.model_construct(name=name, **keys, **own) for name, own in _TRIALS.items()]
    config = CrewConfig.model_construct(crew=agents)
    return replace(crew, config=config, functions={**crew.functions, "door_code": tool}, playbook_stores={})


def _identity(endpoint: Endpoint) -> object:
    config = endpoint.config
    return endpoint.label, endpoint.url, endpoint.key_name, config.ai, config.provider_args


def _said(outputs: dict[str, Any]) -> str:
    return " ".join(str(outputs["reply"]).split())[:300]


def _failed(subject: str, check: str, error: CrewError) -> Finding:
    return Finding(subject, check, "failed", error.failure.message, error.failure.hint)
