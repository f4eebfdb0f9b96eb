"""Listing, searching, deleting and exporting tasks."""

import asyncio
import json
import time
from dataclasses import replace

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.discovery import is_export
from axcrew_tui.engine.core.events import HandedOff, StepFinished, StepStarted, TaskStarted
from axcrew_tui.engine.core.hooks import GoOnWith
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.history.exports import read_export, write_export
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.learning.feedback import learn
from axcrew_tui.engine.run.runner import RunOptions
from tests.engine.history import test_store
from tests.engine.history.test_store import CALCULATOR, MANAGER, resume, sql
from tests.support.provider import Reply, as_json, call
from tests.support.recorded import difference_from
from tests.support.waiting import until

store, recorded = test_store.store, test_store.recorded


def saved(store):
    store.writer.flush()
    return b"".join(path.read_bytes() for path in store.path.parent.glob("history.*"))


def titles(store, **wanted):
    return [task.title for task in store.tasks(**wanted)]


def whole(recording):
    requests = [recording.request_of(step) for step in recording.steps.in_order()]
    return recording.status, recording.crew_name, recording.before, recording.events, requests


async def test_tasks_are_listed_filtered_and_searched(provider, classroom, recorded, store):
    provider.script(
        call("SetState", key="city", value="Tromsø"), "Café 東京都", Reply("Overdrawn", status=400)
    )
    session, other = recorded(MANAGER, CALCULATOR), recorded(name="other")
    first = await session.send("one")
    await session.send("two")
    await other.send("three")
    await learn(session.runner, store.trace(first.task), Rating(first.task, False, "No"), session.recorder)
    assert titles(store) == ["three", "two", "one"]
    assert titles(store, lessons=True, limit=2) == ["No", "three"]
    assert store.recording("last").started.message == "three"
    assert titles(store, crew=other.runner.crew) == ["three"]
    assert titles(store, status="failed") == titles(store, text="overdr") == ["two"]
    assert titles(store, since=time.time()) == titles(store, rating=True) == []
    (summary,) = store.tasks(offset=2)
    assert (summary.rating, summary.tokens, str(summary.cost.total)[:6]) == (False, 220, "0.0004")
    for text in ("TROMSØ", "cafe setst", '"one*', "東京", "(one) -city:"):
        assert titles(store, text=text) == ["one"]
    for text in ("one OR two", "*", '"', "\ud83d\0", "NEAR(", "romsø"):
        assert titles(store, text=text) == []


async def test_every_word_of_a_long_text_is_found(provider, recorded, store):
    provider.script("Read")
    await recorded().send(f"{'ab ' * 33_332}straddles {'cd,ef ' * 40_000}Überall")
    found = {text: bool(titles(store, text=text)) for text in ("straddles", "ef uberall", "ddles")}
    assert found == {"straddles": True, "ef uberall": True, "ddles": False}


async def test_a_small_change_to_a_long_dict_stores_little(provider, recorded, store):
    session, sizes = recorded(), []
    orders = {f"order{number}": {"note": f"{number} " * 20} for number in range(3000)}
    for turn in range(2):
        provider.script("Done")
        orders["order7"] = turn
        session.conversation.state["shop"] = {"orders": orders}
        await session.send("Go on")
        sizes += sql(store, "SELECT sum(length(data)) FROM shared")[0]
    assert sizes[1] < sizes[0] * 1.1
    assert json.dumps(store.restore(session.runner, "last").state["shop"]) == json.dumps({"orders": orders})


async def test_many_keys_set_between_tasks_store_little(provider, recorded, store):
    provider.script("Done")
    session, notes = recorded(), {f"note{number}": f"{number} " * 20 for number in range(400)}
    await session.send("Hello")
    session.conversation.state.update(notes)
    assert list(store.restore(session.runner, "last").state.items()) == list(notes.items())
    assert sql(store, "SELECT sum(length(data)) FROM shared")[0][0] < 20 * len(json.dumps(notes))


async def test_a_running_task_is_found_and_cannot_be_deleted(provider, recorded, store):
    provider.script(Reply("Hm", cut="stall"))
    task = asyncio.create_task(recorded().send("slow work"))
    await until(lambda: provider.requests)
    store.writer.flush()
    assert titles(Store(), text="wor slo", status="running") == ["slow work"]
    with pytest.raises(CrewError, match="still running"):
        store.delete(["last"])
    assert store.prune(0) == 0
    task.cancel()
    await asyncio.wait([task])
    assert (store.prune(3600), store.prune(0), sql(store, "SELECT * FROM shared")) == (0, 1, [])


@pytest.mark.parametrize("doomed", [0, 1, 2])
async def test_a_deleted_task_leaves_no_word_and_the_others_replay(classroom, recorded, store, doomed):
    classroom.agent = lambda request: f"re{request.last} " * 50
    session, words = recorded(), ["aardvark", "buffalo", "capybara"]
    tasks = [(await session.send(word)).task for word in words]
    task, word = tasks.pop(doomed), words.pop(doomed)
    await learn(session.runner, store.trace(task), Rating(task, False, f"Bad {word}"), session.recorder)
    assert store.delete([task[:8]]) == 1
    assert word.encode() not in saved(store)
    assert titles(store, lessons=True) == words[::-1]
    assert [message.content for message in resume(store, session).histories[""][::2]] == words
    tasks.append((await session.send("dingo")).task)
    for task in tasks:
        assert await difference_from(session.runner.crew, store.recording(task)) is None


async def test_a_recorder_outlives_the_deletion_of_its_rows(provider, recorded, store):
    provider.respond = lambda request: "Yes. " * 100
    session = recorded(state={"big": "x" * 500})
    await session.send("One")
    store.writer.flush()
    assert Store().delete(["last"]) == 1
    await session.send("Two")
    assert store.recording("last").load_request("1.1") == session.of(StepStarted)[-1].request
    assert store.restore(session.runner, "last") == session.conversation


async def test_a_step_that_ran_twice_and_a_fork_come_back(provider, recorded, store, tmp_path):
    async def once_more(pending):
        if pending.moment == "after" and len(provider.requests) == 1:
            return GoOnWith(replace(pending.request, instructions={"definition": "Shout."}))
        return None

    provider.script("hi", "HI")
    session = recorded(options=RunOptions(hooks=[once_more]))
    await session.send()
    original = store.recording("last")
    assert original.load_request("1.1") == session.of(StepStarted)[-1].request
    assert original.steps.by_id["1.1"].started.is_edited
    write_export(original, tmp_path / "task.json")
    assert whole(read_export(tmp_path / "task.json")) == whole(original)
    fork = Fork(session.runner, original, "1.1", Alteration("Ho"))
    session.recorder.watch(fork.conversation)
    await fork.run()
    forked = store.recording("last")
    assert forked.started == session.of(TaskStarted)[-1]
    assert (forked.steps.by_id["1.1"].finished.source, store.tasks()[0].forked_from) == (
        "answered",
        original.id,
    )


@pytest.mark.parametrize("stages", [{}, {"stages": ["A"]}])
async def test_a_task_cut_off_around_a_handoff_goes_on_with_the_right_agent(
    provider, recorded, store, stages
):
    provider.script(call("transferToB"), "B here.")
    provider.respond = lambda request: "Fine."
    session = recorded({"name": "A", "handoffs": ["B"]}, {"name": "B"}, **stages)
    end = await session.send()
    session.recorder.close()
    sql(
        store,
        "UPDATE conversations SET unfinished_task = ?, checkpoint = (SELECT before FROM tasks)",
        end.task,
    )
    assert store.restore(session.runner, "last") == session.conversation
    for (number,) in sql(store, "SELECT number FROM events ORDER BY number DESC"):
        sql(store, "DELETE FROM events WHERE number > ?", number)
        has_moved = not stages and HandedOff in map(type, store.recording("last").events)
        restored = store.restore(session.runner, "last")
        assert restored.active_agent == "B" * has_moved
        assert (await session.runner.run(restored, "Next")).status == "done"


async def test_a_header_that_an_error_echoes_is_not_saved(provider, recorded, store, tmp_path):
    def Fetch() -> str:
        """Fails."""
        raise ValueError(f"401 for { ({'Authorization': 'Bearer ' + 'unlisted9' * 2}) }")

    provider.script(call("Fetch"), "It failed.")
    await recorded({"name": "A", "functions": ["Fetch"]}, functions={"Fetch": Fetch}).send()
    ends = [event for event in store.recording("last").events if type(event) is StepFinished]
    assert "Bearer [redacted:AUTH#" in ends[1].error.message
    assert b"unlisted9unlisted9" not in saved(store)
    write_export(store.recording("last"), tmp_path / "task.json")
    assert __file__ not in (tmp_path / "task.json").read_text()


@pytest.fixture
async def exported(provider, recorded, store, tmp_path):
    provider.script("Hi", call("Calculator", equation="1+1"), as_json(result=2), "Two \ud83d.")
    session = recorded(MANAGER, CALCULATOR)
    await session.send("long " * 100)
    await session.send("Add")
    write_export(store.recording("last"), tmp_path / "task.json")
    return tmp_path / "task.json"


async def test_an_export_is_whole_and_replaces_only_exports(exported, store, write):
    recording, text = read_export(exported), exported.read_text()
    assert whole(recording) == whole(store.recording("last"))
    assert text.count("long " * 100) == 1
    write_export(recording, exported)
    assert exported.read_text() == text
    crew = write("crew.json", {"crew": []})
    with pytest.raises(CrewError, match="not an exported task"):
        write_export(recording, crew)
    assert [is_export(path) for path in (exported, crew, crew.parent, crew / "no")] == [
        True,
        False,
        False,
        False,
    ]


async def test_a_bad_export_is_refused(exported):
    text, key = exported.read_text(), "0" * 32
    doubling = [[f"{n + 1:032}", ["tuple", [["shared", f"{n:032}"]] * 2]] for n in range(60)]
    message = ["Message", {"role": "user", "content": "Hi"}]
    changes = [
        ({"version": 3}, "newer"),
        ({"format": "other"}, "not an exported"),
        ({"events": []}, "no start"),
        ({"shared": []}, "damaged"),
        ({"crew": "file://host/share"}, "not relative"),
        ({"shared": [[key, [key, message]]], "before": ["", ["chain", key], ""]}, "holds itself"),
        ({"shared": [[key, ["shared", key]]], "before": [["shared", key]]}, "damaged"),
        ({"shared": [[key, "x" * 10**6], *doubling], "before": [["shared", f"{60:032}"]]}, "too much"),
    ]
    texts = [(json.dumps(json.loads(text) | change), words) for change, words in changes]
    texts += [(text[:-50], "damaged"), (text.replace('["1.1"', '["1.x"'), "step")]
    for damaged, words in [*texts, (text.replace('"status":"done"', '"status":5'), "status")]:
        exported.write_text(damaged)
        with pytest.raises(CrewError, match=words):
            read_export(exported)
