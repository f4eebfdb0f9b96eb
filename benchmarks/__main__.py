"""Run every part of the benchmarks, or one: uv run python -m benchmarks [PART [its options]]"""

import argparse
import subprocess
import sys
from importlib import import_module

PARTS = ("engine",)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="all of them, if left out")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see PART --help")
    arguments = parser.parse_args()
    if arguments.part:
        sys.argv = [f"{parser.prog} {arguments.part}", *arguments.options]
        import_module(f"benchmarks.{arguments.part}").main()
    else:  # a process each, so that no part inherits another's imports and memory
        sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", part]) for part in PARTS))


if __name__ == "__main__":
    main()
