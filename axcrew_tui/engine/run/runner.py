"""Runs the tasks of one crew. The app and the commands both drive this."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Secret, secrets_in, secrets_in_data
from axcrew_tui.engine.base.variables import load_variables
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.problems import ConfigError, Problem
from axcrew_tui.engine.config.providers import LOCAL, split_model
from axcrew_tui.engine.config.schema import Limits, ModelConfig
from axcrew_tui.engine.config.wiring import Wiring
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.conversation import MAIN, Conversation
from axcrew_tui.engine.core.events import CREW, CodeLoaded, EventBus, Listener, Purpose, TaskFinished
from axcrew_tui.engine.core.hooks import Hook
from axcrew_tui.engine.core.questions import AskUser
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.models.client import ModelClient
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice, default_choice, resolve_endpoint
from axcrew_tui.engine.models.limits import Budget, TaskLimits
from axcrew_tui.engine.models.local import ConfirmDownload, LocalModels
from axcrew_tui.engine.models.parameters import idle_settings
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.run.agent import Agent, agents_with_effects
from axcrew_tui.engine.run.approval import AskApproval, FindRepeat
from axcrew_tui.engine.run.crew_code import CrewCode, code_of
from axcrew_tui.engine.run.held_out import example_id
from axcrew_tui.engine.run.inputs import InputPlan, check_inputs, plan_inputs
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.playback_plan import PlaybackPlan
from axcrew_tui.engine.run.readiness import check_ahead
from axcrew_tui.engine.run.route import wiring_of
from axcrew_tui.engine.run.stage_calls import StageCalls, history_name
from axcrew_tui.engine.run.stages import StageRun
from axcrew_tui.engine.run.task import Task, TaskRequest
from axcrew_tui.engine.run.toolbox import Toolbox
from axcrew_tui.engine.tools.mcp.params import ServerParams
from axcrew_tui.engine.tools.mcp.servers import McpServers


@dataclass(frozen=True)
class RunOptions:
    model: ModelChoice = field(default_factory=ModelChoice)  # overrides every agent's
    budget: Budget = field(default_factory=Budget)
    confirm_download: ConfirmDownload | None = None
    ask_approval: AskApproval | None = None  # None: the caller has approved its own tools
    allow_paths: bool = True  # whether a media input may name a local file
    hooks: Sequence[Hook] = ()
    default_model: ModelChoice | None = None  # just picked in the app
    ask_user: AskUser | None = None  # None: nobody can be asked


class Runner:
    """A crew that is ready for tasks, with its models and servers."""

    def __init__(
        self, crew: CrewDefinition, options: RunOptions | None = None, events: EventBus | None = None
    ) -> None:
        self.crew, self.options = crew, options or RunOptions()
        self.events = events or EventBus()
        self.variables = load_variables(crew.folder)
        falls_back = self.options.model == ModelChoice()  # one that the user names is the one to answer
        effectful = agents_with_effects(crew)
        self.agents = {
            name: Agent(config, crew, self.resolve, falls_back=falls_back, is_read_only=name not in effectful)
            for name, config in crew.agents.items()
        }
        local = LocalModels(crew.folder, self.options.confirm_download)
        self.models = ModelClient(self.variables, local, crew.functions)
        self.asker = Asker(self.options.ask_user, self.options.ask_approval)
        self.servers = McpServers(crew, self.variables, self.events.emit, self.asker)
        self._wirings: dict[str, Wiring] = {}
        self._withheld: list[str] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.gather(self.models.transports.close(), self.servers.close())

    def beside(self, crew: CrewDefinition) -> "Runner":
        """Another crew with the same options and events, whose questions take turns with this one's."""
        other = Runner(crew, self.options, self.events)
        other.asker, other.servers = (
            self.asker,
            McpServers(crew, other.variables, self.events.emit, self.asker),
        )
        return other

    def on_model(self, model: ModelChoice) -> "Runner":
        """The same crew on another model. It shares this one's connections, so it needs no closing."""
        other = Runner(self.crew, replace(self.options, model=model), self.events)
        other.models, other.servers, other.asker = self.models, self.servers, self.asker
        return other

    def without_examples(self, withheld: list[str]) -> "Runner":
        """For rows of data: without these examples of the crew file. It shares all else with this one."""
        other, ids = copy(self), set(withheld)
        other.agents, other._withheld = dict(self.agents), withheld
        for name, agent in self.agents.items():
            kept = [each for each in agent.config.examples if example_id(agent, each) not in ids]
            if len(kept) < len(agent.config.examples):
                other.agents[name] = agent.with_examples(kept)
        return other

    @cached_property
    def default_model(self) -> ModelChoice | None:
        return self.options.default_model or default_choice(self.variables)

    def resolve(self, config: ModelConfig, other: ModelChoice | None = None) -> Endpoint:
        override = self.options.model
        if other:  # it keeps the address in force where the provider is the same
            now = self.resolve(config)
            is_near = split_model(other.model)[0].route == now.provider.route and now.url
            override = replace(other, api_url=now.url, api_key_name=now.key_name) if is_near else other
        return resolve_endpoint(config, override, self.variables, self.default_model)

    @cached_property
    def _models_in_force(self) -> dict[str, dict[str, str]]:
        choices = {"override": self.options.model, "default": None}
        with suppress(CrewError):  # the task reports broken settings
            choices["default"] = self.default_model or ModelChoice(LOCAL.name)
        return {
            role: asdict(choice) for role, choice in choices.items() if choice and choice != ModelChoice()
        }

    @cached_property
    def code(self) -> CrewCode:
        return code_of(self.crew)

    def verify(self, label: str, *, models: bool = True) -> None:
        """Raise for the faults that show only once models and functions are looked up."""
        toolbox = self.toolbox(self.new_conversation())
        problems = []
        for agent in self.agents.values():
            try:
                _ = models and agent.endpoints, toolbox.own_tools(agent)
            except CrewError as error:
                problems.append(Problem(str(error), agent=agent.name))
        for key, stage in self.crew.all_stages.items():
            try:
                _ = stage.function and toolbox.function(stage.function)
            except CrewError as error:
                problems.append(Problem(str(error), key))
        if problems:
            raise ConfigError(label, problems)

    def warnings(self, *, keys: bool) -> list[Problem]:
        """Settings without effect; with `keys`, also the keys and playbooks that a task would miss."""
        found = list(self.crew.warnings)
        for agent in self.agents.values():
            with suppress(CrewError):  # a task or `verify` reports that the model cannot be found
                found += [Problem(message, key, agent.name) for key, message in idle_settings(agent.endpoint)]
                for endpoint in agent.endpoints if keys else ():
                    found += [Problem(f"{name} is not set.") for name in endpoint.missing]
            try:
                if keys:
                    unset = self.servers.unset_variables(agent.name)
                    found += [
                        Problem(f"{name} is not set.", f"mcpServers.{server}", agent.name)
                        for server, name in unset
                    ]
                    agent.playbook_store.load()
            except CrewError as error:
                found.append(Problem(str(error), agent=agent.name))
        return list(dict.fromkeys(found))

    def secrets(self) -> Iterator[str]:
        """The values that no record, log or teacher may get."""
        variables = self.variables
        yield from secrets_in(variables)
        for agent in self.agents.values():
            with suppress(CrewError):  # its task reports that the model cannot be found
                for endpoint in agent.endpoints:
                    yield Secret.named(endpoint.key_name, endpoint.key)
                    yield from secrets_in({"apiURL": endpoint.url, **endpoint.headers})
                    yield from secrets_in_data(endpoint.extra_body)
            for server in agent.config.mcp_servers.values():
                for name, value in ServerParams(server, variables, self.crew.writable_folder).settings():
                    yield from secrets_in({name: value})

    def new_conversation(self, agent: str = "", state: Mapping[str, Any] | None = None) -> Conversation:
        """With `agent`, that agent is addressed directly in place of the stages or the entry."""
        initial = copy_of(self.crew.config.state) | dict(state or {})
        return Conversation(State(initial, self.events.emit), agent and self.crew.agent(agent).name)

    def toolbox(self, conversation: Conversation) -> Toolbox:
        return Toolbox(self.agents, self.crew.functions, self.servers, conversation, self.variables)

    def wiring(self, conversation: Conversation) -> Wiring:
        """Of the stages, or the one agent, that the next message goes through."""
        agent = conversation.active_agent
        if agent not in self._wirings:
            self._wirings[agent] = wiring_of(self.crew, agent)
        return self._wirings[agent]

    def recipients(self, conversation: Conversation) -> list[Agent]:
        """Who may get the next message, in order. For stages that are all functions, the entry stands in."""
        return [self.agents[name] for name in self.wiring(conversation).agents or [self.crew.entry]]

    def input_plan(self, conversation: Conversation) -> InputPlan:
        return plan_inputs(self.wiring(conversation), [], has_message=True)

    async def read_ahead(
        self, conversation: Conversation, functions: Mapping[str, Any], listener: Listener
    ) -> None:
        """Has the embedded model read what the next message's recipients will be sent before it."""
        from axcrew_tui.engine.models import embedded

        toolbox = replace(self.toolbox(self.new_conversation()), functions=functions)
        is_staged = self._is_staged(conversation)
        for agent in self.recipients(conversation):
            if agent.endpoint.provider is not LOCAL or not embedded.is_ready(agent.endpoint.model):
                continue
            if (tools := toolbox.known_tools(agent)) is not None:
                history = conversation.histories.get(history_name(agent, is_staged), ())
                request = agent.request(agent.show(await agent.playbook_store.fetch()), history, tools)
                await self.models.read_ahead(agent.endpoint, request, Step("", ROOT, agent.name, listener))

    async def run(
        self,
        conversation: Conversation,
        message: str | None = "",
        inputs: Mapping[str, Any] | None = None,
        *,
        listeners: Sequence[Listener] = (),
        limits: Limits | None = None,
        purpose: Purpose = "message",
        playbooks: Mapping[str, Playbook] | None = None,
        playback: PlaybackPlan | None = None,
        find_repeat: FindRepeat | None = None,
        again_of: str = "",
        within: Task | None = None,
    ) -> TaskFinished:
        """One task. Bad inputs raise before it starts; after that a failure is in the result.

        With a `message` of None, the history ends with the user's already. `listeners` hear this task alone,
        and `limits` and `playbooks` stand in for the crew's. `again_of` is the task that this one repeats.
        `within` is a program's open task, of which this becomes a part.
        """
        wiring, is_staged = self.wiring(conversation), self._is_staged(conversation)
        given = (
            {}
            if message is None
            else check_inputs(wiring, message, inputs or {}, allow_paths=self.options.allow_paths)
        )
        is_offline = bool(playback and playback.recorded_tools)
        involved = [] if is_offline else self.crew.called_by(wiring.agents, handoffs=True)
        self.servers.start(involved)

        asked = _last_text(conversation) if message is None else message
        origin = (playback.task, playback.step) if playback else (again_of, "")
        first = next(iter(wiring.agents), CREW)
        request = TaskRequest(first, asked, given, purpose, *origin, message is None)
        if is_staged:
            request = replace(request, stages=self.crew.written_stages, shapes=wiring.function_shapes)
        if within:
            task = within.part(first, conversation, listeners, limits or self.crew.config.limits)
        else:
            task = self.open_task(request, conversation, listeners, limits, playback, find_repeat)
            if self.code.fingerprints:
                task.root.emit(CodeLoaded, *self.code)
        loop = replace(self.loop_of(task), playbooks=dict(playbooks or {}))
        if playback:
            loop = replace(loop, recorded_examples=playback.recorded_examples)
        if playback and playback.recorded_tools:
            loop = replace(loop, toolbox=replace(loop.toolbox, recorded=playback.recorded_tools))

        async def answer() -> dict[str, Any]:
            await check_ahead(wiring, loop, task.root, involved, needs_keys=not playback)
            plan = plan_inputs(wiring, given, has_message=bool(message))
            calls = StageCalls(loop, task.root, conversation, wiring, plan, message, is_staged)
            return await StageRun(calls).run(given)

        return await task.complete(answer())

    def open_task(
        self,
        request: TaskRequest,
        conversation: Conversation,
        listeners: Sequence[Listener] = (),
        limits: Limits | None = None,
        playback: PlaybackPlan | None = None,
        find_repeat: FindRepeat | None = None,
    ) -> Task:
        """A task under this crew's limits, approvals and hooks."""
        hooks = [*self.options.hooks, *conversation.hooks]
        return Task(
            replace(request, models=self._models_in_force, withheld=self._withheld),
            conversation,
            self.events,
            TaskLimits(limits or self.crew.config.limits, self.options.budget),
            self.asker,
            playback.before(hooks) if playback else hooks,
            listeners,
            find_repeat,
        )

    def loop_of(self, task: Task) -> AgentLoop:
        return AgentLoop(self.agents, task.gate, self.models, self.toolbox(task.conversation), {})

    def _is_staged(self, conversation: Conversation) -> bool:
        return bool(self.crew.config.stages) and not conversation.active_agent


def _last_text(conversation: Conversation) -> str:
    history = conversation.histories[MAIN]
    return history[-1].text if history else ""
