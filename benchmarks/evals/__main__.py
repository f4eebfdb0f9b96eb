"""The CPU of `eval` beside its peers', and its memory at ten times the rows. See benchmarks/README.md."""

import argparse
import platform
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.engine.environments import Environment, install
from benchmarks.engine.jobs import GOAL
from benchmarks.engine.peers import OURS, Client
from benchmarks.engine.script import ClientFailedError
from benchmarks.engine.table import hardware
from benchmarks.evals.sample import CONCURRENCY, sample

_FILES = Path(__file__).parent / "clients"
_PEERS = (
    Client("promptfoo", "promptfoo", str(_FILES / "with_promptfoo.mjs"), "promptfoo", "@~0.126.0"),
    Client(
        "pydantic-evals",
        "pydantic-evals",
        str(_FILES / "with_pydantic_evals.py"),
        "pydantic-ai-slim",  # which brings the pydantic-evals of the same version
        "[openai,evals]>=2.85,<3",
    ),
)
CLIENTS = {client.name: client for client in (OURS, *_PEERS)}
FLAT = 1.2  # the most that memory may grow


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks evals", description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="default 2000")
    parser.add_argument("--rounds", type=int, default=3, help="the samples of a figure (default 3)")
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--envs", type=Path, metavar="FOLDER", help="keep and reuse the environments here")
    options = parser.parse_args()
    if min(options.rows, options.rounds) < 1:
        parser.error("--rows and --rounds must be 1 or more")

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.envs or Path(scratch)).absolute()
        environments = {name: install(CLIENTS[name], folder / name) for name in options.clients}
        samples: dict[str, list[dict[str, Any]]] = {name: [] for name in environments}
        for rows in (1, *[options.rows] * options.rounds):
            for name, environment in environments.items():
                samples[name].append(_proven(environment, rows))
        figures = {  # the first sample only warms up
            name: {figure: median(each[figure] for each in taken[1:]) for figure in ("cpu", "memory")}
            for name, taken in samples.items()
        }
        _print_table(figures, options.rows)
        if OURS.name in environments:
            large = _proven(environments[OURS.name], 10 * options.rows)["memory"]
            growth = large / figures[OURS.name]["memory"]
            print(
                f"\nOur memory at {10 * options.rows:,} rows: {large / 1e6:.0f} MB, {growth:.2f}×. "
                f"Goal {FLAT}×: {'met' if growth <= FLAT else 'missed'}."
            )
    versions = ", ".join(f"{name} {each.version}" for name, each in environments.items())
    print(f"\n{hardware()}, Python {platform.python_version()}. {versions}.")


def _proven(environment: Environment, rows: int) -> dict[str, Any]:
    try:
        return sample(environment, rows)
    except ClientFailedError as error:
        sys.exit(f"{environment.client.title} failed at {rows:,} rows: {error}")


def _print_table(figures: dict[str, dict[str, float]], rows: int) -> None:
    ours = figures.get(OURS.name)
    ratios = {name: ours["cpu"] / each["cpu"] for name, each in figures.items() if ours and each is not ours}
    print(f"| {rows:,} rows, {CONCURRENCY} at once | CPU | Peak memory | Our CPU as a share |")
    print("|---|---|---|---|")
    for name, each in figures.items():
        share = f"{ratios[name]:.2f}×" if name in ratios else ""
        print(f"| {name} | {each['cpu']:.2f} s | {each['memory'] / 1e6:.0f} MB | {share} |")
    if len(ratios) == len(_PEERS):
        print(f"\nGoal {GOAL}× of the faster peer: {'met' if max(ratios.values()) <= GOAL else 'missed'}.")


if __name__ == "__main__":
    main()
