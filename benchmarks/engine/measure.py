"""One job for all clients, which take turns so that a busy moment falls on all of them alike."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.engine.environments import Environment
from benchmarks.engine.jobs import Job
from benchmarks.engine.peers import Client
from benchmarks.engine.processes import ClientProcess
from benchmarks.engine.script import ClientFailedError, respond, verify
from tests.support.provider import Reply, Request, ScriptedProvider

CPU_PER_ROUND = 1.0  # seconds; a slower client sits some rounds out, which keeps the whole run short


class Script(NamedTuple):
    """How the provider answers, how a sample is proved, and what our crew file gains."""

    respond: Callable[[Client, Request], Reply]
    verify: Callable[[Job, ScriptedProvider, dict[str, Any], Path], None]
    crew_keys: dict[str, Any]


_ENGINE = Script(respond, verify, {})


@dataclass
class Cell:
    job: Job
    client: Client
    samples: list[dict[str, Any]] = field(default_factory=list)
    failure: str = ""

    def figure(self, name: str) -> float:
        return median(sample[name] for sample in self.samples)


def measure(job: Job, environments: list[Environment], rounds: int, script: Script = _ENGINE) -> list[Cell]:
    started = time.monotonic()
    with ExitStack() as stack:
        provider = stack.enter_context(closing(ScriptedProvider()))
        turns = []
        for environment in environments:
            if environment.client.takes_part(job):
                home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                process = ClientProcess(environment, job, provider.url, home, script.crew_keys)
                stack.enter_context(closing(process))
                turns.append((Cell(job, environment.client), process))
        for round_number in range(rounds + 1):
            for cell, process in turns:
                spent = sum(sample["cpu"] for sample in cell.samples)
                if not cell.failure and spent <= CPU_PER_ROUND * round_number:
                    _take_turn(cell, process, provider, script, is_warm_up=round_number == 0)
    print(f"Measured {job.name} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return [cell for cell, _ in turns]


def _take_turn(
    cell: Cell, process: ClientProcess, provider: ScriptedProvider, script: Script, *, is_warm_up: bool
) -> None:
    provider.requests.clear()
    provider.busiest = 0
    provider.respond = partial(script.respond, cell.client)
    try:
        outcome = process.sample(cell.job.warm_up_size if is_warm_up else cell.job.size)
        if not is_warm_up:
            script.verify(cell.job, provider, outcome, process.home)
            cell.samples.append(outcome)
    except ClientFailedError as error:
        cell.failure = str(error).partition("\n")[0]
        print(f"{cell.client.name} failed at {cell.job.name}: {error}", file=sys.stderr)
