"""CPU, peak memory and disk of each feature, at its usual size and at ten times that.

Run from the top of the checkout, on Linux or macOS: uv run python -m benchmarks.scale [JOB…]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.scale.jobs import JOBS
from benchmarks.scale.model import provider_process
from benchmarks.scale.rig import Figures, Rig


def print_row(label: str, usual: Figures, large: Figures) -> None:
    cpu = f"{usual.seconds:.2f} → {large.seconds:.2f} | {large.seconds / usual.seconds:.1f}×"
    memory = f"{usual.memory / 1e6:.0f} → {large.memory / 1e6:.0f} | {large.memory / usual.memory:.1f}×"
    disk = f"{usual.disk / 1e6:.1f} → {large.disk / 1e6:.1f}" if large.disk > 1e5 else ""
    print(f"| {label} | {cpu} | {memory} | {disk} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)}; by default all")
    parser.add_argument("--seed", type=int, default=1, help="another one gives other inputs")
    parser.add_argument("--times", type=float, default=1, help="multiplies every size")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the files there, to profile with")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"There is no job {unknown.pop()}. Choose from {', '.join(JOBS)}.")

    print("| Job | CPU, s | Growth | Peak memory, MB | Growth | Written, MB |\n|---|---|---|---|---|---|")
    with provider_process() as url, tempfile.TemporaryDirectory() as scratch:
        for name in options.jobs or JOBS:
            job, rigs = JOBS[name], []
            sizes = [max(round(job.usual * options.times), 1) * factor for factor in (1, 10)]
            for size in sizes:
                rigs.append(Rig((options.keep or Path(scratch)) / f"{name}-{size}", url, options.seed))
                job.run(rigs[-1], size)
            print(f"| **{sizes[0]:,} → {sizes[1]:,} {job.unit}** | | | | | |")
            for label, usual in rigs[0].figures.items():
                print_row(label, usual, rigs[1].figures[label])


if __name__ == "__main__":
    main()
