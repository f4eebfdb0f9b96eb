"""Single calls on the embedded model, scored on rows of the Berkeley Function Calling Leaderboard.

    python -m benchmarks.bfcl FOLDER [--seed 1] [--rows 10]

FOLDER holds KIND.jsonl and KIND-answers.jsonl for each kind below. A row is right when the calls that really
ran are those of its answer, in any order and in any number of replies.
"""

import argparse
import asyncio
import json
import random
import re
import time
from contextlib import suppress
from itertools import permutations
from pathlib import Path

from axcrew_tui import Crew, CrewError

KINDS = ("simple_python", "multiple", "parallel", "irrelevance")
TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def as_json_schema(value):
    """The leaderboard writes Python's names for types."""
    if not isinstance(value, dict):
        return value
    return {
        key: TYPES.get(inner, inner) if key == "type" and isinstance(inner, str) else as_json_schema(inner)
        for key, inner in value.items()
    }


def is_same(given, wanted):
    if isinstance(wanted, dict):
        return isinstance(given, dict) and fits(given, wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(is_same, given, wanted))
    if isinstance(wanted, str) and isinstance(given, str):  # as the leaderboard's own checker compares them
        given, wanted = (re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (given, wanted))
    return given == wanted


def fits(arguments, choices):
    """`choices` lists the right values of each parameter, with "" where it may be left out."""
    return arguments.keys() <= choices.keys() and all(
        any(is_same(arguments.get(name, ""), value) for value in values) for name, values in choices.items()
    )


def is_right(calls, truth):
    return len(calls) == len(truth) and any(
        all(
            name in one and fits(arguments, one[name])
            for (name, arguments), one in zip(calls, order, strict=True)
        )
        for order in permutations(truth)
    )


async def calls_made(row, enough):
    calls = []

    def function(spec):
        async def func(**arguments):
            calls.append((spec["name"], arguments))
            return "Done."

        return as_json_schema(spec) | {"func": func}

    def stop_early(event):  # the answer in words is not scored, and takes long
        if type(event).__name__ == "StepStarted" and event.kind == "model" and len(calls) >= enough:
            task.cancel()

    functions = {f"f{index}": function(spec) for index, spec in enumerate(row["function"])}
    agent = {
        "name": "Assistant",
        "definition": "You are a helpful assistant. Answer briefly.",
        "functions": list(functions),
        "ai": {"temperature": 0, "maxTokens": 300},
    }
    async with Crew({"crew": [agent]}, functions=functions, model="local") as crew:
        crew.subscribe(stop_early)
        task = asyncio.create_task(crew.send(row["question"][0][-1]["content"]))
        with suppress(CrewError, asyncio.CancelledError):
            await task
    return calls


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rows", type=int, default=10, help="of each kind")
    options = parser.parse_args()
    for kind in KINDS:
        answers = [] if kind == "irrelevance" else read(options.folder / f"{kind}-answers.jsonl")
        truths = {answer["id"]: answer["ground_truth"] for answer in answers}
        right = 0
        for row in random.Random(options.seed).sample(read(options.folder / f"{kind}.jsonl"), options.rows):
            truth, started = truths.get(row["id"], []), time.monotonic()
            calls = await calls_made(row, max(len(truth), 1))
            right += is_right(calls, truth)
            print(
                f"  {row['id']} {is_right(calls, truth)} {time.monotonic() - started:.0f} s {calls}",
                flush=True,
            )
        print(f"{kind}: {right} of {options.rows}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
