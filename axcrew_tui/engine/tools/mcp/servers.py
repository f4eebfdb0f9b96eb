"""The MCP servers of one running crew."""

import asyncio
import json
import shlex
from collections.abc import Collection, Iterable, Mapping

from axcrew_tui.engine.base.errors import CrewError, ErrorKind
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.events import Listener, Warned
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.tools.mcp.connection import McpConnection
from axcrew_tui.engine.tools.mcp.params import ServerParams
from axcrew_tui.engine.tools.mcp.toolset import Toolset

_MOST_REMEMBERED = 10_000


class McpServers:
    def __init__(
        self,
        crew: CrewDefinition,
        variables: Mapping[str, str],
        publish: Listener,
        asker: Asker | None = None,
    ) -> None:
        self._crew, asker = crew, asker or Asker()
        self._shared: dict[str, McpConnection] = {}
        self._by_agent: dict[str, dict[str, McpConnection]] = {name: {} for name in crew.agents}
        self._toolsets: dict[str, Toolset] = {}
        self._seen: dict[tuple[str, object], None] = {}
        for agent in crew.agents.values():
            for name, config in agent.mcp_servers.items():
                if config.disabled:
                    continue
                shared = config.model_dump(exclude={"tools", "disabled_tools", "auto_approve", "optional"})
                key = json.dumps(shared, sort_keys=True, default=str)
                if key not in self._shared:
                    login = shlex.join(["axcrew-tui", "login", str(crew.path or "CREW"), name])
                    params = ServerParams(config, variables, crew.writable_folder)
                    self._shared[key] = McpConnection(name, params, publish, asker, login)
                self._by_agent[agent.name][name] = self._shared[key]

    def connections_of(self, agent: str) -> dict[str, McpConnection]:
        """By the agent's own name for each. Agents with the same configuration share one."""
        return dict(self._by_agent[agent])

    def start(self, agents: Iterable[str]) -> None:
        """Begin starting these agents' servers, without waiting."""
        for agent in agents:
            for connection in self._by_agent[agent].values():
                connection.start()

    async def tools_of(self, agent: str, taken: Collection[str], step: Step) -> list[Tool]:
        """Waits for the agent's servers. One that fails is tried once in each task."""
        connections = self._by_agent[agent]
        await asyncio.gather(
            *(each.prepare(retry=self._is_new(step.task, each)) for each in connections.values())
        )
        toolset = self._toolset(agent, taken)
        for name, connection in connections.items():
            warnings = toolset.warnings[name] if connection.status == "ready" else []
            if connection.error and not self._crew.agents[agent].mcp_servers[name].optional:
                message = f"The MCP server '{name}' of {agent} failed. {connection.error}"
                kind: ErrorKind = "auth" if connection.needs_sign_in else "setup"
                raise CrewError(kind, message, "To go on without it, give it `optional: true`.")
            if connection.error:
                warnings = [f"The MCP server '{name}' failed, so its tools are left out. {connection.error}"]
            for warning in warnings:
                if self._is_new(step.task, warning):
                    step.emit(Warned, warning)
        return [tool for tools in self.known_tools(agent, taken).values() for tool in tools]

    def known_tools(self, agent: str, taken: Collection[str]) -> dict[str, list[Tool]]:
        """The tools of each server that is connected now. Starts nothing."""
        connections, by_server = self._by_agent[agent], self._toolset(agent, taken).tools
        return {name: list(tools) for name, tools in by_server.items() if connections[name].status == "ready"}

    def unset_variables(self, agent: str) -> list[tuple[str, str]]:
        """(server, variable) for each `${VAR}` that has no value."""
        connections = self._by_agent[agent].items()
        return [(name, variable) for name, each in connections for variable in each.unset_variables]

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._shared.values()))

    def _toolset(self, agent: str, taken: Collection[str]) -> Toolset:
        if agent not in self._toolsets or not self._toolsets[agent].is_current(taken):
            config = self._crew.agents[agent]
            self._toolsets[agent] = Toolset(
                config.mcp_servers, self._by_agent[agent], taken, config.read_only
            )
        return self._toolsets[agent]

    def _is_new(self, task: str, subject: object) -> bool:
        if (task, subject) in self._seen:
            return False
        self._seen[task, subject] = None
        if len(self._seen) > _MOST_REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return True
