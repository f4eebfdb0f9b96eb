"""Faults of later stages and sub-agents, found before the first is paid for."""

from collections.abc import Sequence

from axcrew_tui.engine.config.wiring import Wiring
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.models.client import require_key
from axcrew_tui.engine.run.loop import AgentLoop


async def check_ahead(
    wiring: Wiring, loop: AgentLoop, root: Step, involved: Sequence[str], *, needs_keys: bool
) -> None:
    """Raises for a missing key, a function that is no tool, or a server of `involved` that does not start."""
    _, first = wiring.top[0]
    is_next = "" if first.when or first.for_each else first.agent  # its own step reports its faults
    if needs_keys:
        for agent in (loop.agents[name] for name in wiring.agents if name != is_next):
            require_key(next((each for each in agent.endpoints if not each.missing), agent.endpoint))
            loop.toolbox.own_tools(agent)
        for stage in wiring.stages.values():
            if stage.function:
                loop.toolbox.function(stage.function)
    for agent in (loop.agents[name] for name in involved if name != is_next):
        if not all(server.optional for server in agent.config.mcp_servers.values()):
            await loop.toolbox.tools_of(agent, root)
