"""The rows of the crews tree: crews, their agents, and each agent's functions and MCP servers."""

from dataclasses import dataclass, replace

from rich.text import Text

from axcrew_tui.engine.core.events import StageMark
from axcrew_tui.engine.tools.mcp.listing import Resource
from axcrew_tui.engine.tools.mcp.prompts import command_name
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.theme import Palette, agent_colour

_MOST_FAULTS = 3


@dataclass(frozen=True, slots=True)
class CrewRow:
    session: Session
    agent: str = ""
    server: str = ""
    tool: str = ""
    fault: str = ""
    resource: Resource | None = None
    prompt: str = ""  # its command

    def children(self) -> list["CrewRow"]:
        session = self.session
        if self.tool or self.fault or self.resource or self.prompt:
            return []
        if session.error:
            lines = session.error.splitlines()[:_MOST_FAULTS]
            return [CrewRow(session, fault=line.removeprefix(f"{session.path}: ")) for line in lines]
        if not self.agent:
            functions = (CrewRow(session, tool=name) for name in session.staged_functions)
            return [*(CrewRow(session, agent) for agent in session.agents), *functions]
        if self.server:
            tools = session.server_tools(self.agent).get(self.server, [])
            server = session.servers_of(self.agent)[self.server]
            return [
                *(replace(self, tool=tool.spec.name) for tool in tools),
                *(replace(self, prompt=command_name(self.server, each.name)) for each in server.prompts),
                *(replace(self, resource=each) for each in server.resources),
            ]
        return [
            *(replace(self, tool=name) for name in session.functions_of(self.agent)),
            *(replace(self, server=server) for server in session.servers_of(self.agent)),
        ]

    def draw(self, width: int, palette: Palette, open_session: Session) -> Text:
        session, is_open = self.session, self.session is open_session
        if self.fault:
            return spread(Text(one_line(self.fault), palette.error), Text(), width)
        if self.tool:
            return spread(self._mark(palette) + Text(one_line(self.tool), palette.muted), Text(), width)
        if self.resource or self.prompt:
            label = f"≡ {self.resource.name}" if self.resource else f"/ {self.prompt.partition(':')[2]}"
            return spread(Text(one_line(label), palette.muted), Text(), width)
        if self.server:
            server = session.servers_of(self.agent)[self.server]
            status = "sign in" if server.needs_sign_in else server.status
            colours = {"ready": palette.success, "failed": palette.error}
            colours |= dict.fromkeys(("starting", "sign in"), palette.warning)
            return spread(
                Text(one_line(self.server)), Text(status, colours.get(status, palette.muted)), width
            )
        if not self.agent:
            name = Text(one_line(session.name), f"bold {palette.text}" if is_open else palette.muted)
            note = Text("broken", palette.error) if session.error else Text(session.badge, palette.warning)
            if session.is_busy and not is_open:
                doing = "asks" if session.question else "paused" if session.debugger.pauses else "working"
                note = Text(doing, palette.accent)
            return spread(name, note, width)
        colour = agent_colour(palette, self.agent, session.agents)
        working = session.activity.working[self.agent]
        name, note = Text(one_line(self.agent), f"bold {colour}" if working else colour), Text()
        if working:
            note = Text("●" if working == 1 else f"×{working} ●", colour)
        elif is_open and self.agent in session.recipients:
            note = Text(self._role(), palette.muted)
        return spread(self._mark(palette) + name, note, width)

    def _role(self) -> str:
        """Of an agent that gets the next message. An inner stage has the number of the outermost."""
        crew = self.session.crew
        if not crew or not crew.config.stages or self.session.active_agent:
            return "active"
        keys = (key for key, stage in crew.all_stages.items() if stage.agent == self.agent)
        return next((f"stage {StageMark(key, 'call').path[0] + 1}" for key in keys), "")

    def _mark(self, palette: Palette) -> Text:
        kinds = ("tool",) if self.tool else ("agent", "model", "handoff")
        is_set = any(
            each.is_enabled and each.on in kinds and each.name == (self.tool or self.agent)
            for each in self.session.debugger.breakpoints
        )
        return Text().append("◆ " if is_set else "", palette.error)
