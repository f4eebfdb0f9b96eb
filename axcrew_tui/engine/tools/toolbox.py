"""Each agent's tools, bound to one conversation's state."""

from collections.abc import Mapping
from typing import Any

from axcrew_tui.engine.agent import Agent
from axcrew_tui.engine.state import State
from axcrew_tui.engine.tools.functions import function_tool
from axcrew_tui.engine.tools.tool import Tool


class Toolbox:
    def __init__(self, agents: Mapping[str, Agent], functions: Mapping[str, Any], state: State) -> None:
        self._agents, self._sources, self._state = agents, functions, state
        self._functions: dict[str, Tool] = {}

    def function(self, name: str) -> Tool:
        if name not in self._functions:
            self._functions[name] = function_tool(name, self._sources[name], self._state)
        return self._functions[name]

    def tools_of(self, agent: Agent) -> dict[str, Tool]:
        """Always in the crew file's order, so that the provider's cache of the prompt holds."""
        tools = [self.function(name) for name in agent.config.functions]
        tools += [Tool(self._agents[name].as_tool, agent=name) for name in agent.config.agents]
        return {tool.spec.name: tool for tool in tools}
