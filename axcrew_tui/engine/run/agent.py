"""An agent as its crew file describes it: its model and its prompt."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool, ToolSpec, handoff_name, tool_name
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice
from axcrew_tui.engine.models.fallback import beside
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.playbook.showing import Shown, examples_fit, shown_for
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.signature import Signature, parse_signature
from axcrew_tui.engine.tools.builtin import is_builtin


class Agent:
    """A member of a crew. It `is_read_only` if no tool that it can reach may have effects."""

    def __init__(
        self,
        config: AgentConfig,
        crew: CrewDefinition,
        resolve: Callable[..., Endpoint],
        *,
        falls_back: bool = False,
        is_read_only: bool = False,
    ) -> None:
        self.config, self.name = config, config.name
        self.signature = parse_signature(config.signature)
        self.max_steps = config.options.max_steps or crew.config.limits.max_steps
        self.crew, self._resolve, self.is_read_only = crew, resolve, is_read_only
        self._fallback = config.fallback if falls_back else []
        self._shown: tuple[Playbook, Shown] | None = None

    def with_examples(self, examples: list[dict[str, Any]]) -> "Agent":
        config = self.config.model_copy(update={"examples": examples})
        falls_back = bool(self._fallback)
        return Agent(config, self.crew, self._resolve, falls_back=falls_back, is_read_only=self.is_read_only)

    @cached_property
    def endpoint(self) -> Endpoint:
        return self._resolve(self.config)

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        """Its own model, and then those that it falls back to."""
        return [self.endpoint, *(self._resolve(beside(self.config, entry)) for entry in self._fallback)]

    def endpoint_for(self, model: str) -> Endpoint:
        """Another model for one call, by the rules of `--model`."""
        return self._resolve(self.config, ModelChoice(model))

    @cached_property
    def playbook_store(self) -> PlaybookStore:
        """It belongs to the crew, so that a playbook held in memory outlives this runner."""
        playbook_store: PlaybookStore = self.crew.playbook_stores.setdefault(
            self.name, PlaybookStore(self.crew, self.config)
        )
        playbook_store.functions = self.crew.functions  # the modules may have been imported since
        return playbook_store

    @cached_property
    def as_tool(self) -> Tool:
        schema = self.signature.input_schema()
        spec = ToolSpec(tool_name(self.name), self._purpose, schema, "", self.is_read_only)
        return Tool(spec, agent=self.name)

    @cached_property
    def as_handoff(self) -> Tool:
        description = f"Hand the conversation to {self.name}. {self._purpose}".rstrip()
        spec = ToolSpec(handoff_name(self.name), description, {"type": "object", "properties": {}})
        return Tool(spec, handoff=self.name)

    @property
    def _purpose(self) -> str:
        return self.config.description or self.signature.description

    def request(
        self, shown: Shown, messages: Iterable[Message], tools: Iterable[Tool], **flags: Any
    ) -> ModelRequest:
        """The playbook ends the system prompt, so that a lesson leaves the cached prefix whole."""
        instructions, specs = (
            self._fixed_instructions | shown.instructions,
            tuple(each.spec for each in tools),
        )
        flags |= {"playbook": shown.rules, "examples": shown.examples, "comments": shown.comments}
        return ModelRequest(instructions, tuple(messages), specs, self.config.signature, **flags)

    def as_in(self, request: ModelRequest) -> "Agent":
        """For running a recorded call again. A crew's agent does so on today's prompt and tools."""
        return self

    def show(
        self, playbook: Playbook, inputs: Mapping[str, Any] | None = None, recorded: Sequence[str] = ()
    ) -> Shown:
        """What its requests for these inputs hold of the playbook."""
        options, index = self.config.ace.options, self.playbook_store.index
        if (latest := self._shown) and latest[0] is playbook:
            return latest[1]
        config = self.config
        has_tools = bool(config.functions or config.agents or config.handoffs or config.mcp_servers)
        shown = shown_for(playbook, self.signature, options, index, inputs, recorded, has_tools=has_tools)
        if examples_fit(playbook, options):  # then it is the same for every input
            self._shown = playbook, shown
        return shown

    @property
    def definition(self) -> str:
        """As the crew file has it, or else made from the description."""
        config = self.config
        role = config.description and f"You are {self.name}. Your job: {config.description}"
        return (config.definition or config.prompt or role).strip()

    @cached_property
    def _fixed_instructions(self) -> dict[str, str]:
        config, signature = self.config, self.signature
        examples = [f"Example:\n{signature.render_example(example)}" for example in config.examples]
        return {
            "definition": definition_part(self.definition, signature),
            "signature": signature.instructions(),
            "examples": "\n\n".join(examples),
        }


def definition_part(definition: str, signature: Signature) -> str:
    """The first part of the system prompt."""
    return "\n".join(part.strip() for part in (definition, signature.description) if part)


@dataclass(slots=True)
class AgentTurn:
    """One agent's part in a call. However it ends, it leaves a history that every provider accepts."""

    agent: Agent
    step: Step
    history: list[Message]
    outputs: dict[str, Any] = field(default_factory=dict)
    successor: Agent | None = None  # whom it handed off to


def agents_with_effects(crew: CrewDefinition) -> set[str]:
    """Those with a tool that may have effects, and all that may call or hand off to one of them."""
    callers = defaultdict(list)
    pending = []
    for agent in crew.agents.values():
        for name in (*agent.agents, *agent.handoffs):
            callers[name].append(agent.name)
        unmarked = (crew.functions.get(name) for name in agent.functions if name not in agent.read_only)
        if agent.mcp_servers or not all(map(is_builtin, unmarked)):
            pending.append(agent.name)
    found = set()
    while pending:
        found.add(name := pending.pop())
        pending += callers.pop(name, ())
    return found
