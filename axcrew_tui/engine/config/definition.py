"""A crew that has passed every check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.base.folders import bundled_folder, data_folder
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.problems import Problem
from axcrew_tui.engine.config.schema import AgentConfig, CrewConfig
from axcrew_tui.engine.config.stages import Stage, all_stages, keyed


def project_folder(path: Path | None) -> Path:
    if path is None:
        return Path.cwd()
    return path.parent.parent if path.parent.name == "crews" else path.parent


def module_path(folder: Path, module: str) -> Path:
    return folder / user_path(module)


def is_bundled(path: Path | None) -> bool:
    return path is not None and path.resolve().parent == bundled_folder() / "crews"


@dataclass(frozen=True)
class CrewDefinition:
    config: CrewConfig
    path: Path | None  # None for a dict
    folder: Path  # relative paths resolve against it
    functions: Mapping[str, Any]
    warnings: tuple[Problem, ...]
    playbook_stores: dict[str, Any] = field(default_factory=dict, compare=False)  # of playbooks, by agent

    @property
    def stem(self) -> str:
        return self.path.stem if self.path else self.config.name or "crew"

    @property
    def name(self) -> str:
        return self.config.name or self.stem

    @property
    def writable_folder(self) -> Path:
        return data_folder() if is_bundled(self.path) else self.folder

    @cached_property
    def agents(self) -> dict[str, AgentConfig]:
        return {agent.name: agent for agent in self.config.crew}

    @cached_property
    def entry(self) -> str:
        listed = {n for a in self.config.crew for n in (*a.agents, *a.handoffs) if n != a.name}
        unlisted = (name for name in self.agents if name not in listed)
        return self.config.entry or next(unlisted, self.config.crew[0].name)

    @cached_property
    def all_stages(self) -> dict[str, Stage]:
        """At any depth, by their keys."""
        return dict(all_stages(keyed(self.config.stages)))

    @cached_property
    def staged_agents(self) -> list[str]:
        """Those that are stages, from top to bottom."""
        return list(dict.fromkeys(stage.agent for stage in self.all_stages.values() if stage.agent))

    @cached_property
    def written_stages(self) -> list[dict[str, Any]]:
        return [
            each.model_dump(mode="json", by_alias=True, exclude_unset=True) for each in self.config.stages
        ]

    def called_by(self, agents: Iterable[str], *, handoffs: bool = False) -> list[str]:
        """These agents, and all that they may call or, with `handoffs`, hand off to."""
        found = dict.fromkeys(agents)
        pending = list(found)
        while pending:
            agent = self.agent(pending.pop())
            for name in (*agent.agents, *(agent.handoffs if handoffs else ())):
                if name not in found:
                    found[name] = None
                    pending.append(name)
        return list(found)

    def agent(self, name: str) -> AgentConfig:
        if name not in self.agents:
            raise CrewError("input", f"{self.name} has no agent '{name}'.", suggest(name, self.agents))
        return self.agents[name]
