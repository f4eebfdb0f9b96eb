"""What many examples in a playbook cost: a call, a first call, one more thumb, the app and its pane.

Run from the top of the checkout: uv run python -m benchmarks.examples [EXAMPLES] [--texts FILE.csv]
It exits 1 if they add more than 5 ms to a call.
"""

import argparse
import asyncio
import csv
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable
from pathlib import Path

from axcrew_tui import Crew
from axcrew_tui.engine.playbook.changes import Source
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.playbook import EMPTY, Bullet
from benchmarks.scale.model import provider_process
from tests.support.driving import User, app_on

MOST_ADDED_MS = 5
CALLS = 200


def made_up_texts(count: int) -> list[str]:
    """A few words are in most texts and most words in few, as in a language."""
    chance, words = random.Random(1), [f"word{number}" for number in range(5000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(chance.choices(words, weights, k=14)) for _ in range(count)]


def example_of(text: str) -> Example:
    return Example.of({"message": text}, {"reply": "The right answer."}, "Why that is right, in a sentence.")


async def cpu_ms(work: Awaitable[object]) -> float:
    start = time.process_time()
    await work
    return (time.process_time() - start) * 1000


async def measure(scratch: str, url: str, texts: list[str], asked: list[str]) -> dict[str, float]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    os.environ["AXCREW_HOME"] = str(folder / "home")
    model = {"apiURL": url, "ai": {"model": "scripted"}, "price": {"input": 0.01, "output": 0.04}}
    path = folder / "crew.json"
    path.write_text(json.dumps({"defaults": model, "crew": [{"name": "Helper"}]}))
    bullets = [
        Bullet(id=each.id, section="Examples", content=each.text, metadata={"example": each.to_data()})
        for each in map(example_of, texts)
    ]
    async with Crew(path) as crew:
        crew.playbook_store("Helper").hold(EMPTY.with_sections({"Examples": bullets}))
        await crew.playbook_store("Helper").save()
    figures = {}
    async with Crew(path, store=True) as crew:

        async def call(message: str) -> float:
            crew.new_conversation()
            return await cpu_ms(crew.send(message))

        figures["The first call of a process"] = await call(asked[0])
        figures["A call"] = statistics.median([await call(message) for message in asked])
        thumb = crew.playbook_store("Helper").change(lambda d: d.put_example(example_of("New")), Source())
        figures["Saving one more"] = await cpu_ms(thumb)
        figures["The call after that"] = await call(asked[0])
    start = time.process_time()
    async with app_on(path).run_test(size=(160, 45)) as pilot:
        user = User(pilot)
        await user.settles()
        figures["Opening the app"] = (time.process_time() - start) * 1000
        figures["Going to the pane"] = await cpu_ms(user.goes_to("playbook"))
        figures["Going to its end"] = await cpu_ms(user.press("end"))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="?", type=int, default=10_000)
    parser.add_argument("--texts", type=Path, help="take the inputs from the first column of this file")
    arguments = parser.parse_args()
    count, texts = arguments.examples, made_up_texts(arguments.examples + CALLS)
    if arguments.texts:
        with arguments.texts.open(encoding="utf-8", newline="") as file:
            texts = list({example_of(row[0]).id: row[0] for row in csv.reader(file)}.values())
        random.Random(1).shuffle(texts)
    asked, known = texts[:CALLS], texts[CALLS : CALLS + count]
    with provider_process() as url, tempfile.TemporaryDirectory() as scratch:
        _warm_up, none, many = (asyncio.run(measure(scratch, url, each, asked)) for each in ([], [], known))
    print(f"| CPU, ms | No examples | {len(known):,} examples |\n|---|---|---|")
    for label in none:
        print(f"| {label} | {none[label]:.1f} | {many[label]:.1f} |")
    sys.exit(many["A call"] - none["A call"] > MOST_ADDED_MS)


if __name__ == "__main__":
    main()
