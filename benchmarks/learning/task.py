"""A task: a crew of one agent with one input and one output, and rows to train and to test on.

A row has an `input` and an `answer`, and a training row has a user's `comment`. Where the agent has
functions, the answer is the one call that it must make, as `name` and `arguments`.
"""

import csv
import json
import random
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import yaml

from axcrew_tui.engine.signature import Signature, parse_signature

FOLDER = Path(__file__).parent / "tasks"
NAMES = ("intents", "format", "policy", "tools")
SEED, TRAINING_ROWS_AN_INTENT, TEST_ROWS_AN_INTENT = 0, 3, 4


@dataclass(frozen=True)
class Task:
    name: str
    agent: dict  # as in the crew file
    module: Path | None  # that holds its functions
    train: list[dict]
    test: list[dict]

    @property
    def signature(self) -> Signature:
        return parse_signature(self.agent["signature"])

    def functions(self) -> dict[str, Callable]:
        module = runpy.run_path(str(self.module)) if self.module else {}
        return {name: module[name] for name in self.agent.get("functions", [])}

    def right_output(self, row: dict) -> str:
        """What the agent should have said. For a call, that is the sentence that the function returns."""
        answer = row["answer"]
        return self.functions()[answer["name"]](**answer["arguments"]) if self.module else answer


def load_task(name: str, banking77: Path | None) -> Task:
    """One of NAMES, or the path of a crew file that has STEM-train.jsonl and STEM-test.jsonl beside it."""
    file = FOLDER / f"{name}.yaml" if name in NAMES else Path(name).absolute()
    if not file.is_file():
        sys.exit(f"There is no task {name}. Give one of {', '.join(NAMES)}, or a crew file.")
    config = yaml.safe_load(file.read_text(encoding="utf-8"))
    [agent] = config["crew"]
    module = file.parent / config["modules"][0] if "modules" in config else None
    if name != "intents":
        train, test = (_read(file.with_name(f"{file.stem}-{part}.jsonl")) for part in ("train", "test"))
    elif banking77:
        intents = parse_signature(agent["signature"]).outputs[0].options
        train = _draw(banking77 / "train.csv", intents, TRAINING_ROWS_AN_INTENT)
        test = _draw(banking77 / "test.csv", intents, TEST_ROWS_AN_INTENT)
        train = [row | {"comment": f"This one is {row['answer']}."} for row in train]
    else:
        sys.exit("The task intents needs --banking77 FOLDER. Or leave it out with --tasks.")
    return Task(file.stem, agent, module, train, test)


def _read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _draw(path: Path, intents: tuple[str, ...], count: int) -> list[dict]:
    with path.open(encoding="utf-8", newline="") as lines:
        rows = [  # one of the labels ends in a question mark
            {"input": row["text"].strip(), "answer": row["category"].removesuffix("?")}
            for row in csv.DictReader(lines)
        ]
    chance, drawn = random.Random(SEED), []
    for intent in intents:
        drawn += chance.sample([row for row in rows if row["answer"] == intent], count)
    chance.shuffle(drawn)
    return drawn
