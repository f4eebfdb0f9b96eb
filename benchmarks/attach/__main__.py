"""What `attach` adds to a call beside other proxies, and how it bears load. See benchmarks/README.md."""

import argparse
import platform
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles

from benchmarks.attach import jobs
from benchmarks.attach.proxies import CLIENTS
from benchmarks.engine.environments import Environment, install
from benchmarks.engine.peers import OURS
from benchmarks.engine.script import ClientFailedError
from benchmarks.engine.table import hardware

JOBS = ("delay", "at-once", "long-reply", "conversation")
MOST_MS, SHARE = 2, 0.2  # the goals for the added delay
AT_ONCE, USUAL_CALLS = 200, 20
# A chunk of a word takes about 170 bytes with its JSON.
REPLIES = {
    "1 MB, a word in each chunk": (6_000, 6),
    "10 MB, a word in each chunk": (60_000, 6),
    "10 MB of text, in chunks of 1 kB": (10_000, 1000),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks attach", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--rounds", type=int, default=8, help="of 50 calls for each proxy (default 8)")
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--envs", type=Path, metavar="FOLDER", help="keep and reuse the environments here")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.envs or Path(scratch)).absolute()
        names = dict.fromkeys([OURS.name, *(options.clients if "delay" in options.jobs else ())])
        environments = [install(CLIENTS[name], folder / name) for name in names]
        try:
            _measure(environments, options.jobs, options.rounds)
        except (ClientFailedError, OSError) as error:
            sys.exit(f"Failed: {error}")
    versions = ", ".join(f"{each.client.name} {each.version}" for each in environments)
    print(f"{hardware()}, Python {platform.python_version()}. {versions}.")


def _measure(environments: list[Environment], chosen: list[str], rounds: int) -> None:
    ours = environments[0]
    if "delay" in chosen:
        for streams, figures in jobs.delay(environments, rounds).items():
            _print_delay("Streamed" if streams else "Not streamed", figures)
    if "at-once" in chosen:
        seconds = jobs.at_once(ours, AT_ONCE)
        print(f"{AT_ONCE} conversations at once: all answered and recorded rightly, in {seconds:.2f} s.\n")
    if "long-reply" in chosen:
        print(
            "| A streamed reply of | Adds to our memory as it passes | Once it is recorded |\n|---|---|---|"
        )
        for title, shape in REPLIES.items():
            passing, recorded = jobs.long_reply(ours, *shape)
            print(f"| {title} | {passing / 1e6:.1f} MB | {recorded / 1e6:.1f} MB |")
        print()
    if "conversation" in chosen:
        print("| A conversation | Elapsed | CPU | Peak memory | Wait for a call |\n|---|---|---|---|---|")
        for calls in (USUAL_CALLS, 10 * USUAL_CALLS):
            for name, each in jobs.conversation(ours, calls).items():
                print(
                    f"| {calls} calls, {name} | {each['elapsed']:.2f} s | {each['cpu']:.2f} s "
                    f"| {each['memory'] / 1e6:.0f} MB | {each['call'] * 1000:.1f} ms |"
                )
        print()


def _print_delay(title: str, figures: dict[str, jobs.Timed]) -> None:
    direct, added = figures.pop(jobs.DIRECT).seconds, {}
    print(f"| {title} | Added delay, median | 95th percentile | CPU for a call |\n|---|---|---|---|")
    for name, (seconds, cpu) in figures.items():
        added[name] = (median(seconds) - median(direct)) * 1000
        slow = (quantiles(seconds, n=20)[-1] - quantiles(direct, n=20)[-1]) * 1000
        print(f"| {CLIENTS[name].title} | {added[name]:.2f} ms | {slow:.2f} ms | {cpu * 1000:.1f} ms |")
    ours = added.pop(OURS.name)
    print(f"\nWith no proxy, a call takes {median(direct) * 1000:.2f} ms.")
    print(f"Goal {MOST_MS} ms: {'met' if ours <= MOST_MS else 'missed'}.")
    if len(added) == len(CLIENTS) - 1:
        share = ours / min(added.values())
        print(f"Goal {SHARE}× of the faster peer: {share:.2f}×, {'met' if share <= SHARE else 'missed'}.")
    print()


if __name__ == "__main__":
    main()
