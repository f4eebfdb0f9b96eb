"""The command that runs each task in each column, saves each result, and prints the tables."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.learning import with_axcrew_tui
from benchmarks.learning.nearest import nearest
from benchmarks.learning.peer import LEAST_METRIC_CALLS, with_dspy
from benchmarks.learning.scoring import log
from benchmarks.learning.table import TITLES, tables
from benchmarks.learning.task import NAMES, Task, load_task

OURS = {
    "bare": with_axcrew_tui.bare,
    "examples": with_axcrew_tui.plain_examples,
    "thumbs": with_axcrew_tui.thumbs,
}


def main() -> None:
    options = _parse_options()
    if not options.table:
        tasks = [load_task(name, options.banking77) for name in options.tasks]
        _claim(options.results, options.model)
        for column in options.columns:
            for task in tasks:
                _run_once(task, column, options)
    names = [Path(name).stem for name in options.tasks]
    print(tables({name: _saved(options.results / name) for name in names}))


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description="Does a thumb teach?")
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a folder; what it already holds is not run again")
    add("--banking77", type=Path, metavar="FOLDER", help="with Banking77's train.csv and test.csv")
    add("--tasks", nargs="+", default=NAMES, metavar="TASK", help=f"of {', '.join(NAMES)}, or a crew file")
    add("--columns", nargs="+", default=list(TITLES), choices=TITLES, help="in the order to run them")
    add("--table", action="store_true", help="run nothing, and print the results so far")
    budget = f"GEPA's metric calls for each training row, and {LEAST_METRIC_CALLS} in all at least; default 5"
    add("--gepa-budget", type=int, default=5, metavar="N", help=budget)
    add("--model", default="local")
    add("--api-url", default="", help="of a server that speaks OpenAI's chat protocol and needs no key")
    add("--envs", type=Path, metavar="FOLDER", help="where DSPy's environment is kept; default RESULTS/envs")
    return parser.parse_args()


def _claim(results: Path, model: str) -> None:
    """One table must not mix two models."""
    file = results / "model.txt"
    if not file.exists():
        results.mkdir(parents=True, exist_ok=True)
        file.write_text(model, encoding="utf-8")
    elif (other := file.read_text(encoding="utf-8")) != model:
        sys.exit(f"{results} holds the results of the model {other}. Give another folder.")


def _run_once(task: Task, column: str, options: argparse.Namespace) -> None:
    file = options.results / task.name / f"{column}.json"
    if file.exists():
        return
    log(f"{task.name}, {column}")
    if column == "nearest":
        result = nearest(task)
    elif column in OURS:
        result = OURS[column](task, {"model": options.model, "api_url": options.api_url})
    else:
        result = with_dspy(column, task, options)
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_text(json.dumps(result, indent=1, ensure_ascii=False), encoding="utf-8")
    draft.replace(file)
    log(f"{task.name}, {column}: {sum(row['right'] for row in result['test'])}/{len(task.test)}")


def _saved(folder: Path) -> dict[str, dict]:
    return {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in folder.glob("*.json")}


if __name__ == "__main__":
    main()
