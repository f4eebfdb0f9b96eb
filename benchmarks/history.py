"""How fast a long task opens, and a long history lists and searches. Times are CPU, the median of five.

Run from the top of the checkout: uv run python -m benchmarks.history
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import accumulate
from pathlib import Path

from axcrew_tui.engine import events
from axcrew_tui.engine.config.loader import load_crew
from axcrew_tui.engine.conversation import new_id
from axcrew_tui.engine.models.messages import Message, ModelRequest, ToolCall, tool_message
from axcrew_tui.engine.record import Recorder, Store
from axcrew_tui.engine.runner import Runner
from axcrew_tui.engine.usage import Cost, Usage
from axcrew_tui.ui.recorded_session import RecordedSession

STEPS, TASKS = 10_000, 100_000
CHANCE = random.Random(1)
WORDS = ["".join(CHANCE.choices("etaoinshrdlucmfw", k=CHANCE.randint(3, 9))) for _ in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
CHARGE = ("openai", "model", Usage(1200, 40), Cost(Decimal("0.0012"), Decimal("0.0004")), True, 0.4, 0.9)


def text(words: int) -> str:
    return " ".join(CHANCE.choices(WORDS, cum_weights=ZIPF, k=words))


def record_task(runner: Runner, recorder: Recorder, tool_calls: int) -> None:
    """The events of an agent that calls a tool so many times, and then answers."""
    task, conversation, message, answer = new_id(), runner.new_conversation(), text(12), text(30)
    history = [Message("user", message)]

    def emit(kind: Callable[..., events.Event], step: str, *fields: object) -> None:
        runner.events.emit(kind(task, step, "Helper", *fields))

    def ask(step: str, reply: Message) -> None:
        request = ModelRequest({"definition": "Be brief. " * 100}, tuple(history))
        emit(events.StepStarted, step, "model", "openai/model", request, time.time())
        emit(events.ModelCharged, step, *CHARGE)
        emit(events.StepFinished, step, "model", "openai/model", reply, None, 0.9)
        history.append(reply)

    recorder.watch(conversation)
    emit(events.TaskStarted, "", conversation.id, message, {}, time.time())
    emit(events.StepStarted, "1", "agent", "Helper", {"message": message}, time.time())
    for turn in range(tool_calls):
        call, result, step = ToolCall(new_id(), "Lookup", {"query": text(3)}), text(15), f"1.{2 * turn + 2}"
        ask(f"1.{2 * turn + 1}", Message("assistant", "", "Helper", (call,)))
        emit(events.StepStarted, step, "tool", call.name, call.arguments, time.time())
        emit(events.StepFinished, step, "tool", call.name, result, None, 0.1)
        history.append(tool_message("Helper", call.id, result))
    ask(f"1.{2 * tool_calls + 1}", Message("assistant", answer, "Helper"))
    emit(events.StepFinished, "1", "agent", "Helper", {"reply": answer}, None, 1.0)
    emit(events.TaskFinished, "", "done", {"reply": answer}, None, 1.0)


def measure(label: str, work: Callable[[], object], rounds: int = 5) -> None:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    print(f"{label:<44}{statistics.median(times) * 1000:>9.1f} ms", flush=True)


def multiply(store: Store, copies: int) -> None:
    """Copies of the recorded tasks' summaries and words, which are all that a list or a search reads."""

    def copy() -> None:
        execute = store.writer.execute
        execute("CREATE TEMP TABLE model AS SELECT * FROM tasks")
        (count,) = execute("SELECT count(*) FROM model").fetchone()
        for _ in range(copies):
            execute("UPDATE model SET number = number + ?, id = lower(hex(randomblob(6)))", count)
            execute("INSERT INTO tasks SELECT * FROM model")
        for number in range(count + 1, count * (copies + 1) + 1):
            execute("INSERT INTO search (rowid, words) VALUES (?, ?)", number, text(42))

    store.writer.submit(copy)
    store.close()


async def main(folder: Path) -> None:
    runner = Runner(load_crew({"crew": [{"name": "Helper"}]}))
    store = Store(folder / "long.sqlite")
    recorder = Recorder(store, runner)
    measure(f"Record {STEPS:,} steps", partial(record_task, runner, recorder, STEPS // 2 - 1), 1)
    recorder.close()
    store.close()
    measure(f"Open them ({store.path.stat().st_size / 1e6:.1f} MB)", lambda: store.recording("last").steps)
    measure("Open them for the panes", lambda: RecordedSession(store.recording("last"), store))
    long = store.recording("last")
    measure("Load every request", lambda: sum(bool(long.request_of(s)) for s in long.steps.in_order()), 1)

    store = Store(folder / "many.sqlite")
    recorder = Recorder(store, runner)
    for _ in range(1000):
        record_task(runner, recorder, 0)
    multiply(store, TASKS // 1000 - 1)
    measure(f"List the newest of {TASKS:,} tasks", store.tasks)
    measure("Filter by a status that none has", partial(store.tasks, status="failed"))
    searches = {"a rare word": WORDS[9000], "the commonest word": WORDS[0], "one letter": "e"}
    for label, words in (searches | {"the three commonest words": " ".join(WORDS[:3])}).items():
        measure(f"Search for {label}", partial(store.tasks, text=words))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
