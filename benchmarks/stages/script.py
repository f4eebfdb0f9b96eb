"""Our crew, what the provider answers, and the proof that a client did the whole fan-out."""

import re
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.engine.jobs import Job
from benchmarks.engine.measure import Script
from benchmarks.engine.peers import Client
from benchmarks.engine.script import as_asked, expect
from benchmarks.stages.clients import fan_out
from tests.support.provider import Reply, Request, ScriptedProvider

_ITEM = re.compile(r"Item (\d+) of (\d+)")
_ANSWER = re.compile(r"A(\d+)x[0-9a-f]{8}")
_WAIT = 0.02  # seconds, so that the calls really overlap
WORKER = {
    "name": "Worker",
    "definition": "Answer the question, with the tools if there are any.",
    "signature": "item -> answer",
}
STAGES = {
    "modules": [fan_out.__file__],
    "stages": [
        {"function": "split"},
        {"agent": "Worker", "forEach": "items", "as": "item", "concurrency": fan_out.CONCURRENCY},
        {"function": "join"},
    ],
    "limits": {"maxCalls": 1_000_000},
}


def answer(request: Request) -> Reply:
    """No answer comes twice, so what an earlier sample stored proves nothing."""
    number, _ = _item_of(request)
    return as_asked(request, Reply([f"A{number}x{uuid.uuid4().hex[:8]}"], delay=_WAIT))


def _respond(client: Client, request: Request) -> Reply:
    return answer(request)


def _verify(job: Job, provider: ScriptedProvider, outcome: dict[str, Any], home: Path) -> None:
    numbers = list(range(job.size))
    asked = sorted(map(_item_of, provider.requests))
    expect(asked == [(number, job.size) for number in numbers], "not each item had exactly one call")
    at_once = min(fan_out.CONCURRENCY, job.size)
    expect(provider.busiest <= at_once, f"{provider.busiest} calls ran at once, and not {at_once}")
    answers = list(_ANSWER.finditer(str(outcome["answers"])))
    expect([int(each[1]) for each in answers] == numbers, "the answers were not all there, in order")
    kept = {each[0] for each in _ANSWER.finditer(_stored_text(home))}
    expect(kept >= {each[0] for each in answers}, "not every answer was stored")


def _item_of(request: Request) -> tuple[int, int]:
    number, size = _ITEM.findall(request.last)[0]
    return int(number), int(size)


def _stored_text(home: Path) -> str:
    """Every row of the client's database."""
    (path,) = home.glob("*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return str([database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables])


SCRIPT = Script(_respond, _verify, STAGES | {"crew": [WORKER]})
