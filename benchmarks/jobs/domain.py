"""A domain: its crew file, and its functions over a fresh copy of their data."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

FOLDER = Path(__file__).parent / "domains"


@dataclass(frozen=True)
class Domain:
    config: dict  # the crew file, without its `modules`
    functions: dict[str, Callable]
    effects: list[list]  # so far; each is a function's name and its arguments

    def take_effects(self) -> list[list]:
        """Those since the last time."""
        taken, self.effects[:] = list(self.effects), []
        return taken


def load_domain(name: str) -> Domain:
    config = yaml.safe_load((FOLDER / f"{name}.yaml").read_text(encoding="utf-8"))
    [file] = config.pop("modules")
    module = runpy.run_path(str(FOLDER / file))
    functions = {each: module[each] for agent in config["crew"] for each in agent.get("functions", [])}
    return Domain(config, functions, module["EFFECTS"])
