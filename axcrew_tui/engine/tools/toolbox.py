"""Each agent's tools, for one conversation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.agent import Agent
from axcrew_tui.engine.conversation import Conversation
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.step import Step
from axcrew_tui.engine.tools.functions import function_tool
from axcrew_tui.engine.tools.mcp import McpServers
from axcrew_tui.engine.tools.tool import Tool


@dataclass(frozen=True, slots=True)
class Toolbox:
    agents: Mapping[str, Agent]
    functions: Mapping[str, Any]
    servers: McpServers
    conversation: Conversation
    variables: Mapping[str, str]

    def function(self, name: str) -> Tool:
        bound = self.conversation.functions
        if name not in bound:
            bound[name] = function_tool(name, self.functions[name], self.conversation.state, self.variables)
        return bound[name]

    def own_tools(self, agent: Agent) -> dict[str, Tool]:
        """Always in the crew file's order, so that the provider's cache of the prompt holds."""
        config, tools = agent.config, {}
        for tool in (
            *(self.function(name) for name in dict.fromkeys(config.functions)),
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
        own = self.own_tools(agent)
        if not agent.config.mcp_servers:
            return own
        return own | {tool.spec.name: tool for tool in await self.servers.tools_of(agent.name, own, step)}
