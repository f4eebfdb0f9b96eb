"""The figures as Markdown."""

import os
import platform
import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from benchmarks.engine.environments import Environment
from benchmarks.engine.jobs import GOAL, SUB_AGENT_WAIT, Job
from benchmarks.engine.measure import Cell
from benchmarks.engine.peers import FLOOR, OURS, Client


def report(cells: list[Cell], environments: list[Environment]) -> str:
    clients = [environment.client for environment in environments]
    head = ["Job", *(client.title for client in clients), "Ratio", f"Goal: {GOAL}×"]
    rows = [head, ["---"] * len(head)]
    for job, of_job in groupby(cells, lambda cell: cell.job):
        rows += _rows(job, {cell.client.name: cell for cell in of_job}, clients)
    versions = ", ".join(f"{each.client.package} {each.version}" for each in environments)
    return "\n".join(
        [
            *(f"| {' | '.join(row)} |" for row in rows),
            f"\n{hardware()}, Python {platform.python_version()}. {versions}.",
            *(f"\n{c.client.title} failed at {c.job.name}: {c.failure}." for c in cells if c.failure),
        ]
    )


def _rows(job: Job, cells: dict[str, Cell], clients: list[Client]) -> Iterable[list[str]]:
    good = {name: cell for name, cell in cells.items() if not cell.failure}

    def row(title: str, figure: str, unit: str, scale: float, rival: Cell | None) -> list[str]:
        shown = dict.fromkeys(cells, "failed")
        shown |= {name: f"{_rounded(cell.figure(figure) * scale)} {unit}" for name, cell in good.items()}
        verdict = ["", ""]
        if rival and OURS.name in good:
            ratio = good[OURS.name].figure(figure) / rival.figure(figure)
            verdict = [f"{ratio:.2f}× {rival.client.title}", "Met" if ratio <= GOAL else "Missed"]
        return [title, *(shown.get(client.name, "") for client in clients), *verdict]

    if job.kind == "fan":
        yield row(f"{job.title}, with a wait of {SUB_AGENT_WAIT} s: elapsed", "elapsed", "ms", 1e3, None)
        return
    unit, scale = (
        ("µs", 1e6 / job.size)
        if job.streams
        else ("ms", 1e3 / (job.model_calls if job.kind == "call" else 1))
    )
    yield row(job.title, "cpu", unit, scale, good.get(job.rival))
    if job.name == "start":
        peers = [
            c for c in cells.values() if not (c.client.checkout or c.client is FLOOR or c.client.on_node)
        ]
        is_known = peers and not any(cell.failure for cell in peers)
        leanest = min(peers, key=lambda cell: cell.figure("memory")) if is_known else None
        yield row("Memory of a `run`", "memory", "MB", 1e-6, leanest)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = named[1] if named else platform.machine()
    return f"{platform.system()}, {os.cpu_count()} cores of {processor}, {memory:.0f} GiB"
