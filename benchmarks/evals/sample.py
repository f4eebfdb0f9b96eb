"""One client on the rows from start to exit, and the proof that it did the whole job."""

import json
import re
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.engine.environments import Environment
from benchmarks.engine.jobs import MODELS
from benchmarks.engine.processes import KEY, Process, crew_for
from benchmarks.engine.script import ClientFailedError, whole
from tests.support.provider import Reply, Request, ScriptedProvider

CONCURRENCY = 4  # our default, and promptfoo's
_QUEUES = ("billing", "delivery", "technical")
_WRONG_EVERY = 10


def sample(environment: Environment, count: int) -> dict[str, Any]:
    """Raises ClientFailedError unless each row was asked once and the score is the scripted one."""
    with closing(ScriptedProvider()) as provider, tempfile.TemporaryDirectory() as folder:
        home, provider.respond = Path(folder), _respond
        with closing(Process(home)) as process:
            outcome = process.run_to_exit(_prepare(environment, count, provider.url, home))
            if environment.client.checkout and (recorded := process.recorded()) != count:
                raise ClientFailedError(f"{recorded} of {count} rows were recorded")
    if sorted(map(_row_of, provider.requests)) != list(range(count)):
        raise ClientFailedError(f"{len(provider.requests)} model calls, and not one for each of {count} rows")
    if provider.busiest > CONCURRENCY:
        raise ClientFailedError(f"{provider.busiest} calls at once")
    printed = "\n".join(outcome["answers"])
    score = json.loads(printed[printed.index("{") :])["score"]
    expected = sum(_answer(row) == _expected(row) for row in range(count)) / count
    if abs(score - expected) > 0.5 / count:
        raise ClientFailedError(f"a score of {score} in place of {expected}")
    return outcome


def _prepare(environment: Environment, count: int, url: str, home: Path) -> list[str]:
    """Writes its files, and returns its command."""
    settings = {
        "kind": "rows",
        "protocol": "openai",
        "model": MODELS["openai"],
        "url": f"{url}/v1",
        "key": KEY,
        "instructions": f"Name the ticket's queue: {', '.join(_QUEUES)}.",
        "file": "rows.jsonl",
    }
    rows = (
        {"question": f"Ticket {row}: my order is not as I expected. Who can help?", "answer": _expected(row)}
        for row in range(count)
    )
    (home / settings["file"]).write_text("".join(json.dumps(row) + "\n" for row in rows))
    if not environment.client.checkout:
        return [*environment.command, json.dumps(settings | {"concurrency": CONCURRENCY})]
    (home / "crew.json").write_text(json.dumps(crew_for(settings)))
    arguments = ["eval", "crew.json", settings["file"], "--json", f"--concurrency={CONCURRENCY}"]
    return [f"{environment.folder}/bin/axcrew-tui", *arguments]


def _respond(request: Request) -> Reply:
    reply = Reply([_answer(_row_of(request))])
    return reply if request.is_streamed else whole(request, reply)


def _row_of(request: Request) -> int:
    return int(re.findall(r"Ticket (\d+)", request.last)[0])


def _expected(row: int) -> str:
    return _QUEUES[row % len(_QUEUES)]


def _answer(row: int) -> str:
    return _expected(row if row % _WRONG_EVERY else row + 1)
