"""What the MCP tests share. A test file imports the fixtures that it uses."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest

from axcrew_tui.engine.core.asker import Asker
from axcrew_tui.engine.core.events import Warned
from axcrew_tui.engine.core.step import Step, current_step
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.tools.mcp.servers import McpServers

EVERYTHING = "@modelcontextprotocol/server-everything@2026.8.31"
FILESYSTEM = "@modelcontextprotocol/server-filesystem@2026.8.31"
SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


def small(*quirks, **keys):
    return {"command": sys.executable, "args": [SCRIPT, *quirks], **keys}


def npx(package, *arguments):
    if not shutil.which("npx"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Node.js is not installed")
    return {"command": "npx", "args": ["-y", "--prefer-offline", package, *arguments]}


def received():
    """What the small servers have got so far."""
    path = Path("received.txt")
    return path.read_text().splitlines() if path.exists() else []


class Rig:
    """A crew whose first agent, A, has these servers. Each is optional, so that its failure is a warning."""

    def __init__(self, configs, variables, others, ask):
        agents = [
            {"name": name, "mcpServers": {key: config | {"optional": True} for key, config in each.items()}}
            for name, each in {"A": configs, **others}.items()
        ]
        self.events = []
        self.servers = McpServers(
            load_crew({"crew": agents}), {**os.environ, **variables}, self.events.append, Asker(ask)
        )
        self.connections = self.servers.connections_of("A")
        self.connection = next(iter(self.connections.values()), None)

    async def tools(self, agent="A", taken=(), task="task"):
        tools = await self.servers.tools_of(agent, taken, Step(task, StepId("1"), agent, self.events.append))
        by_name = {tool.spec.name: tool for tool in tools}
        assert len(by_name) == len(tools)
        return by_name

    async def call(self, name, /, **arguments):
        tools = await self.tools()
        assert name in tools, self.warnings
        token = current_step.set(Step("task", StepId("1.2"), "A", self.events.append))
        try:
            return await tools[name].call(arguments)
        finally:
            current_step.reset(token)

    def of(self, kind):
        return [event for event in self.events if type(event) is kind]

    @property
    def warnings(self):
        return [event.message for event in self.of(Warned)]


@pytest.fixture(name="rig")
async def rig_fixture():
    rigs = []

    def build(variables=None, others=None, ask=None, **configs):
        rigs.append(Rig(configs, variables or {}, others or {}, ask))
        return rigs[-1]

    yield build
    await asyncio.gather(*(each.servers.close() for each in rigs))
