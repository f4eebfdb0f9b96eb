"""What a `forEach` costs: as it grows, beside LangGraph, and in the app. It needs Linux."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.app import print_head, print_row
from benchmarks.app.goals import COLUMNS
from benchmarks.engine.table import hardware
from benchmarks.stages.jobs import JOBS, Setting


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks stages", description=__doc__)
    parser.add_argument(
        "--jobs", nargs="+", choices=JOBS, default=list(JOBS), metavar="NAME", help=", ".join(JOBS)
    )
    parser.add_argument("--rounds", type=int, default=5, help="the most samples of a figure (default 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of items")
    parser.add_argument("--envs", type=Path, metavar="FOLDER", help="keep and reuse the environments here")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    with tempfile.TemporaryDirectory() as scratch:
        setting = Setting((options.envs or Path(scratch)).absolute(), options.rounds, options.scale)
        results = [result for job in options.jobs for result in JOBS[job](setting)]
    print_head(COLUMNS)
    for result in results:
        print_row(result.cells())
    print(f"\n{hardware()}.")


if __name__ == "__main__":
    main()
