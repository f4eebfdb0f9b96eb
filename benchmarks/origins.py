"""The CPU time that a first origin and a first inspection take in a long task, and the size of its page.

Run from the top of the checkout: uv run python -m benchmarks.origins [STEPS]
It exits 1 if an origin takes over 100 ms. Each figure is from a task that was just read from the history.
"""

import argparse
import asyncio
import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.debug.origins import Origins
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.text.inspector import Inspector
from axcrew_tui.text.page import export_task

MOST_MS = 100
CALLS_IN_A_REPLY = 9
ANSWER = "Order OR-77 comes to $1,234,567.50, within 12 days of May 9, 2027."
SOUGHT = {"$1,234,567.50": "tool", "12": "model", "OR-77": "message", "May 9, 2027": "model"}


def lookup(item: int) -> dict[str, Any]:
    total = 1234567.5 if item < 0 else item * 7 + 1000.25
    return {"total": total, "note": f"Parcel P{item} left the depot on 2027-03-12, and 2012 boxes with it."}


def items(count: int) -> dict[str, Any]:
    return {"items": [*range(1000, 1000 + count), -1]}


def carry(total: float) -> dict[str, Any]:
    return {"total": total}


def shapes(steps: int) -> dict[str, dict[str, Any]]:
    clerk = {"name": "Clerk", "functions": ["lookup"], "options": {"maxSteps": steps}}
    writer = {"name": "Writer", "signature": "message:string, total:number[] -> reply:string"}
    fan = [{"function": "items", "args": {"count": steps // 2}}, {"function": "lookup", "forEach": "items"}]
    rounds = {"repeat": [{"function": "carry"}] * 9, "max": steps // 10}
    relay = [{"function": "lookup", "args": {"item": -1}}, rounds]  # each of its steps is a hop or two
    return {
        "One agent": {"crew": [clerk]},
        "A forEach": {"crew": [writer], "stages": [*fan, "Writer"]},
        "A repeat": {
            "crew": [writer | {"signature": "message:string, total:number -> reply:string"}],
            "stages": [*relay, "Writer"],
        },
    }


async def record(config: dict[str, Any], steps: int) -> str:
    async def reply(pending: Pending) -> Decision:
        if pending.kind != "model" or pending.moment != "before":
            return None
        done = pending.step.number
        if pending.agent == "Writer" or done > steps:
            return UseResult(Message("assistant", ANSWER, pending.agent), "ran")
        numbers = [*range(done + 1000, done + 1000 + CALLS_IN_A_REPLY)]
        if done + CALLS_IN_A_REPLY >= steps:
            numbers[-1] = -1
        calls = tuple(ToolCall(f"c{each}", "lookup", {"item": each}) for each in numbers)
        return UseResult(Message("assistant", "", pending.agent, calls), "ran")

    model = {"provider": "openai", "apiURL": "http://127.0.0.1:9/v1", "ai": {"model": "unused"}}
    crew, store = (
        load_crew({"defaults": model, **config}, {"lookup": lookup, "items": items, "carry": carry}),
        Store(),
    )
    async with Runner(crew, RunOptions()) as runner:
        conversation = runner.new_conversation()
        conversation.hooks.append(reply)
        Recorder(store, runner).watch(conversation)
        end = await runner.run(conversation, "What does OR-77 come to?")
    store.close()
    assert end.status == "done", end.error
    return end.task


def cpu_ms(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    gc.collect()
    start = time.process_time()
    result = work(*arguments)
    return (time.process_time() - start) * 1000, result


def measure(name: str, task: str, folder: Path) -> float:
    slowest = 0.0
    for text, source in SOUGHT.items():
        recording = Store().recording(task)
        steps = recording.steps  # which whoever shows a task has built
        ms, origin = cpu_ms(Origins(recording).trace, text)
        assert origin.source == source, origin
        slowest = max(slowest, ms)
        print(f"| {name}, {len(steps.by_id):,} steps | Origin of {text}: {source} | {ms:.0f} ms |")
    last, inspector = [each for each in steps.runs if each.kind == "model"][-1], Inspector(recording)
    for label in ("First", "Next"):
        print(
            f"| | {label} inspection of the last model step | {cpu_ms(inspector.inspect, last)[0]:.0f} ms |"
        )
    for file in (folder / "task.json", folder / "task.html"):
        ms, _ = cpu_ms(export_task, recording, file)
        print(f"| | Export as {file.suffix} | {ms:,.0f} ms, {file.stat().st_size / 1e6:.1f} MB |")
    return slowest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="?", type=int, default=10_000)
    steps = parser.parse_args().steps
    print("| Task | What | CPU |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AXCREW_HOME"] = folder
        tasks = {name: asyncio.run(record(config, steps)) for name, config in shapes(steps).items()}
        slowest = max(measure(name, task, Path(folder)) for name, task in tasks.items())
    sys.exit(slowest > MOST_MS)


if __name__ == "__main__":
    main()
