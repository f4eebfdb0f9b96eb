"""The app in a pseudo-terminal, beside a stock Textual app. It needs Linux.

Run from the top of the checkout: uv run python -m benchmarks.app [JOB]...
"""

import argparse
from collections.abc import Sequence

from benchmarks.app import goals, sizes
from benchmarks.app.stage import staged


def main(arguments: Sequence[str] | None = None) -> None:
    known = [*goals.JOBS, *sizes.JOBS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.app", description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(known)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large inputs")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.jobs if name not in known]:
        parser.error(f"there is no job '{unknown[0]}'")
    wanted = options.jobs or known

    if names := [name for name in goals.JOBS if name in wanted]:
        print_head(goals.COLUMNS)
        for name in names:
            with staged() as stage:
                for result in goals.JOBS[name](stage):
                    print_row(result.cells())
        print()
    if names := [name for name in sizes.JOBS if name in wanted]:
        print_head(sizes.COLUMNS)
        for name in names:
            for cells in sizes.compare(sizes.JOBS[name], options.scale):
                print_row(cells)


def print_head(columns: Sequence[str]) -> None:
    print_row(columns)
    print("|---" * len(columns) + "|")


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
