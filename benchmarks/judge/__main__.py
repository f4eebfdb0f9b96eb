"""How often the judge agrees with model-labelled answers, half of them right and half wrong."""

import argparse
import asyncio
import json
import time
from pathlib import Path
from typing import Any

from axcrew_tui.engine.grading.judge import Case, Judge
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.task import TaskRequest

CREW = {"crew": [{"name": "Answerer", "signature": "question -> answer"}]}


async def measure(rows: list[dict[str, Any]], model: ModelChoice) -> None:
    agreed, started = {"right": 0, "wrong": 0}, time.monotonic()
    async with Runner(load_crew(CREW), RunOptions(model)) as runner:
        judge = Judge(runner, runner.agents["Answerer"])
        for row in rows:
            for label in agreed:
                task = runner.open_task(TaskRequest("Judge", ""), runner.new_conversation())
                case = Case(
                    {"question": row["question"]}, {"answer": row[label]}, {"answer": row["expected"]}
                )
                grade = await judge.grade(runner.loop_of(task), task.root, case)
                agrees = grade.is_pass == (label == "right")
                agreed[label] += agrees
                print("agrees " if agrees else "DIFFERS", label, row[label], "|", grade.reason, flush=True)
    print(f"Of {len(rows)} each, it passed {agreed['right']} right and failed {agreed['wrong']} wrong.")
    print(f"{(time.monotonic() - started) / len(rows) / 2:.1f} s an answer")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cases", type=Path, default=Path(__file__).with_name("cases.jsonl"))
parser.add_argument("--model", default="local")
options = parser.parse_args()
lines = options.cases.read_text(encoding="utf-8").splitlines()
asyncio.run(measure([json.loads(line) for line in lines], ModelChoice(options.model)))
