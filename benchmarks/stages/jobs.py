"""Each job measures one goal of the stages."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median

from benchmarks.app.goals import Result, p95
from benchmarks.app.stage import CREW, send, staged
from benchmarks.engine.environments import Environment, install
from benchmarks.engine.jobs import GOAL, Job
from benchmarks.engine.measure import measure
from benchmarks.engine.peers import OURS, Client
from benchmarks.stages.script import SCRIPT, STAGES, WORKER, answer

_CLIENTS = Path(__file__).with_name("clients")
_OURS = replace(OURS, file=_CLIENTS / "with_axcrew_tui.py")
_LANGGRAPH = Client(
    "langgraph",
    "LangGraph",
    _CLIENTS / "with_langgraph.py",
    "langgraph",
    ">=1.2,<1.3",
    companions=("langgraph-checkpoint-sqlite>=3.1,<4", "langchain-openai>=1.7,<2"),
)
_MOST_GROWTH = 1.2
_FRAME = 1000 / 60  # ms


@dataclass
class Setting:
    """The options of a run, and its environments, which are installed when first wanted."""

    folder: Path
    rounds: int
    scale: float

    @cached_property
    def ours(self) -> Environment:
        return install(_OURS, self.folder / _OURS.name)

    @cached_property
    def rival(self) -> Environment:
        return install(_LANGGRAPH, self.folder / _LANGGRAPH.name)

    def size(self, usual: int) -> int:
        return max(round(usual * self.scale), 1)

    def milliseconds(self, kind: str, size: int, *environments: Environment) -> list[float]:
        """The CPU time of each."""
        job = Job(f"{kind} of {size}", "", kind, size, rival=_LANGGRAPH.name)
        cells = measure(job, list(environments), self.rounds, SCRIPT)
        if any(cell.failure for cell in cells):
            sys.exit(1)
        return [cell.figure("cpu") * 1000 for cell in cells]


def growth(setting: Setting) -> Iterator[Result]:
    few, many = setting.size(100), setting.size(1000)
    small, large = (setting.milliseconds("each", size, setting.ours)[0] / size for size in (few, many))
    title = f"CPU for each of {many:,} items, against each of {few:,}"
    yield Result(title, "µs", large * 1000, small * 1000, share=_MOST_GROWTH)


def langgraph(setting: Setting) -> Iterator[Result]:
    size = setting.size(200)
    for kind, how in (("each", "without"), ("start", "with")):
        ours, theirs = setting.milliseconds(kind, size, setting.ours, setting.rival)
        title = f"CPU for a fan-out of {size:,} {how} start-up, against LangGraph {setting.rival.version}"
        yield Result(title, "ms", ours, theirs, share=GOAL)


def keys(setting: Setting) -> Iterator[Result]:
    size = setting.size(1000)
    with staged() as stage:
        provider = stage.provider
        provider.respond = answer
        stage.write_crew(None, WORKER, **STAGES)
        with stage.app(CREW) as terminal:
            terminal.settled(terminal.shown("Worker") - 0.001)
            terminal.settled(terminal.shown("1 of 1 done", send(terminal, "Job warm of 1")) - 0.001)
            provider.requests.clear()
            sent = send(terminal, f"Job keys of {size}")
            with terminal.typing() as waits:
                terminal.shown(f"A{size - 1}x", sent)  # the full count may scroll away before it is drawn
                time.sleep(0.2)  # the end of the task counts too
        if len(provider.requests) != size:
            sys.exit(f"The app made {len(provider.requests)} calls in place of {size}.")
    during = f"Key to screen during {size:,} items"
    yield Result(f"{during}, median of {len(waits)}", "ms", median(waits) * 1000, limit=_FRAME)
    yield Result(f"{during}, p95", "ms", p95(waits), limit=_FRAME)
    yield Result(f"{during}, the slowest", "ms", max(waits) * 1000)


JOBS: dict[str, Callable[[Setting], Iterator[Result]]] = {
    "growth": growth,
    "langgraph": langgraph,
    "keys": keys,
}
