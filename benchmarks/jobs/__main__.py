"""The command that runs a file of jobs, and appends a line of results for each.

To measure another checkout's axcrew_tui, put that checkout first:
    PYTHONPATH=OTHER:THIS python -P -m benchmarks.jobs ...
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import axcrew_tui
from benchmarks.jobs import with_axcrew_tui
from benchmarks.jobs.peer import Peer
from benchmarks.jobs.scoring import score

# These say nothing of the model's skill, so the run stops and the job is left for the next run.
SET_UP_FAULTS = ("config", "setup", "auth", "model_not_found", "connection")


def main() -> None:
    options = _parse_options()
    jobs = _read(options.file)
    if options.only:
        if unknown := set(options.only) - {job["id"] for job in jobs}:
            sys.exit(f"{options.file} has no job {', '.join(sorted(unknown))}.")
        jobs = [job for job in jobs if job["id"] in options.only]
    results = {result["id"]: result for result in _read(options.out)} if options.out.exists() else {}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    run_job = _choose_runner(options)
    for job in [job for job in jobs if job["id"] not in results]:
        turns = run_job(job)
        if (error := turns[-1].get("error")) and error["kind"] in SET_UP_FAULTS:
            sys.exit(error["message"])
        result = results[job["id"]] = score(job, turns)
        with options.out.open("a", encoding="utf-8") as out:
            print(json.dumps(result, ensure_ascii=False, default=str), file=out)
        if not options.quiet:
            print(_line(result), flush=True)
    print(_total([results[job["id"]] for job in jobs]))


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description="Run and score jobs.")
    parser.add_argument("file", type=Path, metavar="FILE.jsonl")
    parser.add_argument("--out", type=Path, required=True, help="results; jobs already in it are skipped")
    parser.add_argument("--only", type=lambda ids: ids.split(","), metavar="ID,ID")
    parser.add_argument("--model", default="local")
    parser.add_argument("--api-url", default="")
    parser.add_argument("--quiet", action="store_true", help="print only the total")
    parser.add_argument("--peer", action="store_true", help="use the OpenAI Agents SDK")
    parser.add_argument("--envs", type=Path, metavar="FOLDER", help="where --peer keeps its environment")
    options = parser.parse_args()
    if options.peer and not options.envs:
        parser.error("--peer needs --envs")
    return options


def _choose_runner(options: argparse.Namespace) -> Callable[[dict], list[dict]]:
    if options.peer:
        return Peer(options.envs, options.model, options.api_url).run_job
    if not options.quiet:
        print(f"With {Path(axcrew_tui.__file__).parent}", file=sys.stderr)
    return partial(with_axcrew_tui.run_job, {"model": options.model, "api_url": options.api_url})


def _read(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def _line(result: dict) -> str:
    verdict = "right" if result["right"] else "WRONG"
    effort = f"{result['seconds']:6.1f} s {result['model_calls']:2} calls"
    return f"{result['id']:11} {result['kind']:11} {verdict} {effort}  {'; '.join(result['why'])}".rstrip()


def _total(results: list[dict]) -> str:
    right, seconds, calls = (
        sum(each[key] for each in results) for key in ("right", "seconds", "model_calls")
    )
    return f"{right} of {len(results)} right, in {seconds:.0f} s and {calls} model calls"


if __name__ == "__main__":
    main()
