"""Runs the tasks of one crew. The app and the commands both drive this."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from axcrew_tui.engine.agent import Agent
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.problems import ConfigError, Problem
from axcrew_tui.engine.config.schema import ModelConfig
from axcrew_tui.engine.conversation import MAIN, Conversation, new_id
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, EventBus, TaskFinished, TaskStarted, TaskStatus
from axcrew_tui.engine.gate import Checkpoint, Gate, failure_of
from axcrew_tui.engine.inputs import InputPlan, check_inputs, plan_inputs
from axcrew_tui.engine.limits import Budget, TaskLimits
from axcrew_tui.engine.loop import AgentLoop
from axcrew_tui.engine.metrics import Metrics
from axcrew_tui.engine.models.client import ModelClient
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice, default_choice, resolve_endpoint
from axcrew_tui.engine.models.local import ConfirmDownload, LocalModels
from axcrew_tui.engine.models.parameters import idle_settings
from axcrew_tui.engine.state import State
from axcrew_tui.engine.step import Step, current_step
from axcrew_tui.engine.tools.toolbox import Toolbox
from axcrew_tui.engine.variables import load_variables


@dataclass(frozen=True)
class RunOptions:
    model: ModelChoice = field(default_factory=ModelChoice)  # overrides every agent's
    budget: Budget = field(default_factory=Budget)
    confirm_download: ConfirmDownload | None = None
    checkpoints: Sequence[Checkpoint] = ()
    default_model: ModelChoice | None = None  # just picked in the app


class Runner:
    def __init__(
        self, crew: CrewDefinition, options: RunOptions | None = None, events: EventBus | None = None
    ) -> None:
        self.crew, self.options = crew, options or RunOptions()
        self.events = events or EventBus()
        self.metrics = Metrics()
        self._unsubscribe = self.events.subscribe(self.metrics.observe)
        self.variables = load_variables(crew.folder)
        self.agents = {name: Agent(config, crew, self.resolve) for name, config in crew.agents.items()}
        self.models = ModelClient(self.variables, LocalModels(crew.folder, self.options.confirm_download))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._unsubscribe()
        await self.models.transports.close()

    @cached_property
    def default_model(self) -> ModelChoice | None:
        return self.options.default_model or default_choice(self.variables)

    def resolve(self, config: ModelConfig) -> Endpoint:
        return resolve_endpoint(config, self.options.model, self.variables, self.default_model)

    def verify(self, label: str) -> None:
        """Raise for the faults that show only once models and functions are looked up."""
        toolbox = Toolbox(self.agents, self.crew.functions, self.new_conversation().state)
        problems = []
        for agent in self.agents.values():
            try:
                _ = agent.endpoint, toolbox.tools_of(agent)
            except CrewError as error:
                problems.append(Problem(str(error), agent=agent.name))
        if problems:
            raise ConfigError(label, problems)

    def warnings(self, *, keys: bool) -> list[Problem]:
        """Settings without effect; with `keys`, also the keys and playbooks that a task would miss."""
        found = list(self.crew.warnings)
        for agent in self.agents.values():
            with suppress(CrewError):  # a task or `verify` reports that the model cannot be found
                found += [Problem(message, key, agent.name) for key, message in idle_settings(agent.endpoint)]
                if keys and agent.endpoint.lacks_key:
                    found.append(Problem(f"{agent.endpoint.key_name} is not set."))
            try:
                if keys:
                    agent.playbook.load()
            except CrewError as error:
                found.append(Problem(str(error), agent=agent.name))
        return list(dict.fromkeys(found))

    def new_conversation(self, agent: str = "", state: Mapping[str, Any] | None = None) -> Conversation:
        """With `agent`, that agent is addressed directly in place of the stages or the entry."""
        initial = deepcopy(self.crew.config.state) | dict(state or {})
        return Conversation(State(initial, self.events.emit), agent and self.crew.agent(agent).name)

    def recipients(self, conversation: Conversation) -> list[Agent]:
        """Who gets the next message, in order."""
        if conversation.active_agent:
            return [self.agents[conversation.active_agent]]
        return [self.agents[name] for name in self.crew.config.stages or [self.crew.entry]]

    def input_plan(self, conversation: Conversation) -> InputPlan:
        return plan_inputs([agent.signature for agent in self.recipients(conversation)], [], has_message=True)

    async def run(
        self, conversation: Conversation, message: str = "", inputs: Mapping[str, Any] | None = None
    ) -> TaskFinished:
        """One task. Bad inputs raise before it starts; after that a failure is in the result."""
        recipients = self.recipients(conversation)
        given = check_inputs([agent.signature for agent in recipients], message, inputs or {})
        limits = TaskLimits(self.crew.config.limits, self.options.budget)

        def publish(event: Event) -> None:
            limits.observe(event)
            self.events.emit(event)

        toolbox = Toolbox(self.agents, self.crew.functions, conversation.state)
        loop = AgentLoop(self.agents, Gate(limits, self.options.checkpoints), self.models, toolbox)
        root = Step(new_id(), "", recipients[0].name, publish)
        root.emit(TaskStarted, conversation.id, message, given, time.time())
        started = time.monotonic()

        def finish(status: TaskStatus, outputs: dict[str, Any], error: BaseException | None) -> TaskFinished:
            failure = failure_of(error) if error else None
            event = TaskFinished(
                root.task, "", root.agent, status, outputs, failure, time.monotonic() - started
            )
            publish(event)
            return event

        try:
            outputs = await self._answer(loop, root, conversation, message, given)
        except Exception as error:
            return finish("failed", {}, error)
        except BaseException as error:
            finish("cancelled", {}, error)
            raise
        return finish("done", outputs, None)

    async def _answer(
        self, loop: AgentLoop, root: Step, conversation: Conversation, message: str, given: dict[str, Any]
    ) -> dict[str, Any]:
        recipients = self.recipients(conversation)
        staged = bool(self.crew.config.stages) and not conversation.active_agent
        plan = plan_inputs([agent.signature for agent in recipients], list(given), has_message=bool(message))
        known, outputs = dict(given), {}
        for agent, message_field in zip(recipients, plan.message_fields, strict=True):
            root.agent = agent.name
            if message_field:
                known[message_field] = message
            inputs = {item.name: known[item.name] for item in agent.signature.inputs if item.name in known}
            step = root.child()
            outputs = await loop.call(
                agent, step, inputs, conversation.histories[agent.name if staged else MAIN]
            )
            known |= outputs
            if staged:
                token = current_step.set(step)
                conversation.state.update(outputs)
                current_step.reset(token)
        return outputs
