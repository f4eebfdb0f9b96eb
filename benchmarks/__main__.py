"""Run every part of the benchmarks, or one with its options."""

import argparse
import subprocess
import sys

PARTS = ("engine", "app", "scale", "evals", "stages", "attach")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="all of them, if left out")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see PART --help")
    arguments = parser.parse_args()
    # A process each, so that no part inherits another's imports and memory.
    exit_codes = [
        subprocess.call([sys.executable, "-m", f"benchmarks.{part}", *arguments.options])
        for part in ([arguments.part] if arguments.part else PARTS)
    ]
    sys.exit(1 if any(exit_codes) else 0)


if __name__ == "__main__":
    main()
