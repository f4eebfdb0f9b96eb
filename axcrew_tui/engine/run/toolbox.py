"""Each agent's tools, for one conversation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import SEARCH_ORIGIN, Tool, ToolSpec, server_origin
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.tools.builtin import is_builtin
from axcrew_tui.engine.tools.functions import function_tool
from axcrew_tui.engine.tools.mcp.servers import McpServers
from axcrew_tui.engine.tools.read_only import load_marks, mark_of

RecordedTools = Callable[[Step], tuple[ToolSpec, ...]]  # of an agent step's next model call


@dataclass(frozen=True)
class Toolbox:
    agents: Mapping[str, Agent]
    functions: Mapping[str, Any]
    servers: McpServers
    conversation: Conversation
    variables: Mapping[str, str]
    recorded: RecordedTools | None = None  # in a replay, in place of the servers

    def function(self, name: str) -> Tool:
        bound = self.conversation.functions
        if name not in bound:
            bound[name] = function_tool(name, self.functions[name], self.conversation.state, self.variables)
        return bound[name]

    def stage_function(self, stage: Stage, step: Step) -> Tool:
        tool = self.function(stage.function)
        spec = replace(tool.spec, is_read_only=tool.spec.is_read_only or stage.read_only)
        marked = replace(tool, spec=spec, needs_approval=tool.needs_approval or stage.approve)
        return self._as_user_marked(step.agent, marked)

    def own_tools(self, agent: Agent, function: Callable[[str], Tool] | None = None) -> dict[str, Tool]:
        """Always in the crew file's order, so that the provider's cache of the prompt holds."""
        config, tools = agent.config, {}
        for tool in (
            *(
                _marked((function or self.function)(name), name, config)
                for name in dict.fromkeys(config.functions)
            ),
            *(self.agents[name].as_tool for name in dict.fromkeys(config.agents)),
            *(self.agents[name].as_handoff for name in dict.fromkeys(config.handoffs)),
        ):
            if tool.spec.name in tools:
                raise CrewError(
                    "config", f"{agent.name} has two tools called '{tool.spec.name}'.", "Rename one."
                )
            tools[tool.spec.name] = tool
        return tools

    async def tools_of(self, agent: Agent, step: Step) -> dict[str, Tool]:
        if self.recorded:
            tools = self._as_recorded(agent, self.recorded(step))
        else:
            tools = self.own_tools(agent)
            if agent.config.mcp_servers:
                tools |= {
                    tool.spec.name: tool for tool in await self.servers.tools_of(agent.name, tools, step)
                }
        return {name: self._as_user_marked(agent.name, tool) for name, tool in tools.items()}

    def _as_user_marked(self, agent: str, tool: Tool) -> Tool:
        is_asked_about = tool.call and (tool.needs_approval or not tool.spec.is_read_only)
        if is_asked_about and mark_of(agent, tool.spec, is_function=bool(tool.function)) in self._marks:
            return replace(tool, spec=replace(tool.spec, is_read_only=True), needs_approval=False)
        return tool

    @cached_property
    def _marks(self) -> list[str]:
        """Read once for each task."""
        return load_marks(next(iter(self.agents.values())).crew)

    def known_tools(self, agent: Agent) -> list[Tool] | None:
        """All of them, starting nothing. None while a server's are not known."""
        own = self.own_tools(agent)
        served = self.servers.known_tools(agent.name, own)
        if len(served) < len(self.servers.connections_of(agent.name)):
            return None
        return [*own.values(), *(tool for tools in served.values() for tool in tools)]

    def _as_recorded(self, agent: Agent, specs: tuple[ToolSpec, ...]) -> dict[str, Tool]:
        """What the crew lists now. A server's tools and a built-in one's words are as recorded."""
        by_origin = {spec.origin: spec for spec in specs}

        def function(name: str) -> Tool:
            tool = self.function(name)
            if is_builtin(self.functions[name]) and (spec := by_origin.get(tool.spec.origin)):
                return replace(tool, spec=replace(spec, is_read_only=True))
            return tool

        servers = {
            server_origin(name, server.tools): name
            for name, server in agent.config.mcp_servers.items()
            if not server.disabled
        }
        if agent.config.deferred_tools:
            servers[SEARCH_ORIGIN] = ""
        served = (Tool(spec, server=servers[spec.origin]) for spec in specs if spec.origin in servers)
        return self.own_tools(agent, function) | {tool.spec.name: tool for tool in served}


def _marked(tool: Tool, name: str, agent: AgentConfig) -> Tool:
    """A function as this agent lists it."""
    if name in agent.read_only:
        tool = replace(tool, spec=replace(tool.spec, is_read_only=True))
    return replace(tool, needs_approval=True) if name in agent.approve else tool
