"""The history and an export grow with what was added, and a deletion costs other runs nothing."""

import asyncio
import json
import os
import shutil
import threading
import tracemalloc
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.core.events import StateChanged, Warned
from axcrew_tui.engine.history import database, exports, forgetting, writer
from axcrew_tui.engine.history.codec import Encoder
from axcrew_tui.engine.history.decoder import Decoder
from axcrew_tui.engine.history.exports import read_export, write_export
from axcrew_tui.engine.history.store import Store
from tests.engine.history import test_store
from tests.engine.history.test_store import resume, sql
from tests.engine.history.test_store_tasks import saved, titles
from tests.support.provider import Reply, call
from tests.support.waiting import until

store, recorded = test_store.store, test_store.recorded


def text(seed, size):
    return Random(seed).randbytes(size // 2).hex()


def rows(count):
    return [{"id": number, "note": text(number, 80)} for number in range(count)]


CHANGES = {
    "text, at the end": (lambda: text(0, 10**6), lambda old, new: old + new),
    "text, at the start": (lambda: text(0, 10**6), lambda old, new: new + old),
    "text, sliding": (lambda: text(0, 10**6).replace("a", "語"), lambda old, new: old[50:] + new),
    "text of one letter": (lambda: "x" * 10**6, lambda old, new: old + new),
    "text, deep": (
        lambda: {"a": [{"b": text(0, 10**6)}]},
        lambda old, new: {"a": [{"b": old["a"][0]["b"] + new}]},
    ),
    "list, at the end": (lambda: rows(10_000), lambda old, new: [*old, new]),
    "list, sliding": (lambda: rows(10_000), lambda old, new: [*old[1:], new]),
    "list of a few large items": (lambda: [text(n, 12_000) for n in range(80)], lambda old, new: [*old, new]),
    "dict, sliding": (
        lambda: {str(row["id"]): row for row in rows(10_000)},
        lambda old, new: dict(list(old.items())[1:]) | {new: 1},
    ),
    "dict of a few large items": (
        lambda: {str(n): [text(n, 12_000)] for n in range(80)},
        lambda old, new: old | {new: 1},
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_a_change_to_a_large_value_stores_little(case):
    first, change = CHANGES[case]
    shared, value, written, sizes = {}, first(), [], []
    for turn in range(11):
        value = change(value, text(turn + 1, 100))
        encoder = Encoder(Scrubber([]), shared.setdefault)  # as each `run --continue` has its own
        written.append(encoder.state({"key": value}))
        sizes.append(sum(map(len, [*shared.values(), *written])))
    assert (sizes[-1] - sizes[0]) / 10 < 50_000
    decoded = Decoder(lambda key: json.loads(shared[key])).value(json.loads(written[-1]))
    assert json.dumps(decoded) == json.dumps({"key": value})


@pytest.fixture
async def appended(provider, recorded):
    def Append(state) -> str:
        """Appends."""
        state["log"] += text(len(state["log"]), 100)
        return "ok"

    provider.script(*[call("Append")] * 20, "Done.")
    agent = {"name": "A", "functions": ["Append"]}
    session = recorded(
        agent, functions={"Append": Append}, state={"log": text(0, 10**6)}, limits={"maxSteps": 50}
    )
    assert (await session.send()).status == "done"
    return session


async def test_appends_take_little_room_in_the_history_the_export_and_its_memory(appended, store, tmp_path):
    assert sql(store, "SELECT sum(length(data)) FROM shared")[0][0] < 1_500_000
    tracemalloc.start()
    write_export(store.recording("last"), "task.json")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert ((tmp_path / "task.json").stat().st_size < 1_700_000, peak < 16_000_000) == (True, True)
    exported = read_export(tmp_path / "task.json")
    assert [event for event in exported.events if type(event) is StateChanged] == appended.of(StateChanged)
    assert (store.delete(["last"]), sql(store, "SELECT count(*) FROM shared")) == (1, [(0,)])


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "LARGEST_UNFOLDED"])
async def test_no_export_is_written_that_would_be_refused(
    provider, recorded, store, monkeypatch, tmp_path, limit
):
    provider.script("Hi")
    await recorded(state={"log": text(0, 50_000)}).send()
    monkeypatch.setattr(exports, limit, 40_000)
    with pytest.raises(CrewError, match="was not written"):
        write_export(store.recording("last"), "task.json")
    assert not (tmp_path / "task.json").exists()


@pytest.mark.parametrize("phase", ["__init__", "finish"], ids=["as it reads", "as it holds the lock"])
async def test_a_task_that_runs_beside_a_deletion_is_recorded_whole(
    provider, recorded, store, monkeypatch, phase
):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    monkeypatch.setattr(writer, "PATIENCE_SECONDS", 0.05)
    provider.respond = lambda request: Reply("Yes.")
    state = {"log": text(0, 50_000)}  # the new task needs the rows that only the doomed one had
    doomed = await recorded(state=state).send("aardvark")
    store.writer.flush()
    reached, go_on, original = threading.Event(), threading.Event(), getattr(forgetting._Sweep, phase)

    def slowly(*arguments):
        original(*arguments)
        reached.set()
        go_on.wait(60)

    monkeypatch.setattr(forgetting._Sweep, phase, slowly)
    deleting = asyncio.create_task(asyncio.to_thread(Store().delete, [doomed.task]))
    await until(reached.is_set)
    session = recorded(state=state)
    await session.send("buffalo")
    go_on.set()
    store.close()
    assert (await deleting, session.of(Warned), titles(store)) == (1, [], ["buffalo"])
    assert resume(store, session).state.get_all() == state


async def test_a_history_too_large_to_rewrite_still_loses_every_word(provider, recorded, store, monkeypatch):
    monkeypatch.setattr(forgetting, "LARGEST_REWRITTEN", 0)
    provider.respond = lambda request: request.last
    ends = [await recorded().send(f"{word}{n} " * 300) for n in range(8) for word in ("aardvark", "buffalo")]
    store.delete([end.task for end in ends[::2]])
    assert (b"aardvark" in saved(store), len(titles(store, text="buffalo"))) == (False, 8)


@pytest.mark.parametrize("is_writable", [True, False])
def test_format_1_is_migrated_or_else_read_as_it_is(tmp_path, store, monkeypatch, is_writable):
    shutil.copytree(Path(__file__).parents[2] / "released/format1", tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(os, "access", lambda *_: is_writable)  # root may write anywhere
    assert store.recording("last").state_after()["order"] == {"number": 7, "items": ["teapot"]}
    assert sql(store, "PRAGMA user_version") == [(3 if is_writable else 1,)]
    with closing(database.connect(store.path)) as opened:
        assert opened.execute(
            "SELECT count(*) FROM tasks WHERE conversation IN old_conversations"
        ).fetchone() == (2,)
