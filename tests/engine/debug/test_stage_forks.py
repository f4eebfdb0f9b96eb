"""Breakpoints, forks, resumes and replays inside groups of stages."""

import asyncio
from collections import Counter, defaultdict

import pytest

from axcrew_tui.engine.core.events import StepFinished
from axcrew_tui.engine.debug.breakpoints import Breakpoint
from axcrew_tui.engine.debug.debugger import Debugger
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.debug.unanswered import answering
from axcrew_tui.engine.history.exports import read_export, write_export
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.recovery import recover
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import Reply
from tests.support.recorded import difference_from
from tests.support.staging import CRITIC, LEAD, REVIEWER, ROUTED, ROUTES, answer, each_file, files, speaker
from tests.support.waiting import until

SUMMARY = {"name": "Summary", "definition": "Summary.", "signature": "finding:string[] -> text"}
LOOP = [{"repeat": ["Lead", "Critic"], "until": "verdict == 'pass'", "max": 3}]


@pytest.fixture
def staged(crew, direct, provider):
    """staged(stages, …) opens a recorded session, with `first(message)` and `fork(recording, at, …)`."""
    store = Store()
    provider.respond = answer

    def open_session(stages, *agents, functions=None, **keys):
        agents = agents or (REVIEWER, SUMMARY, LEAD, CRITIC, *ROUTED)
        session = crew(
            direct, *agents, functions={"files": files, **(functions or {})}, stages=stages, **keys
        )
        recorder = Recorder(store, session.runner)
        recorder.watch(session.conversation)

        async def first(message, **inputs):
            return store.recording((await session.send(message, **inputs)).task)

        async def run(fork):
            provider.requests.clear()
            recorder.watch(fork.conversation)
            return store.recording((await fork.run(store)).task)

        session.first, session.run = first, run
        session.fork = lambda recording, at="", **change: run(Fork(session.runner, recording, at, Alteration(**change)))  # fmt: skip
        return session

    yield open_session
    store.close()


def heard(provider):
    return [
        request.last if speaker(request) == "Reviewer" else speaker(request) for request in provider.requests
    ]


@pytest.mark.parametrize(
    ("at", "change", "asked", "findings"),
    [
        ("2.2", {}, ["f1"], ["f0", "f1", "f2"]),
        ("2.1.1.1", {}, ["f0"], ["f0", "f1", "f2"]),
        ("2.2", {"arguments": {"file": "new"}}, ["new"], ["f0", "new", "f2"]),
        ("2.2", {"result": '{"finding": "Reviewer on mine"}'}, [], ["f0", "mine", "f2"]),
        ("2", {"arguments": {"items": ["one"]}}, ["one"], ["one"]),
        ("2", {"result": '{"finding": ["Reviewer on all"]}'}, [], ["all"]),
        ("1", {"result": '{"files": ["one"]}'}, ["one"], ["one"]),
    ],
)
async def test_a_fork_reuses_the_other_items_and_runs_what_follows(staged, provider, at, change, asked, findings):  # fmt: skip
    session = staged([*each_file(), "Summary"])
    forked = await session.fork(await session.first("3"), at, **change)
    assert heard(provider) == [*asked, "Summary"]
    assert forked.state_after()["finding"] == [f"Reviewer on {each}" for each in findings]
    assert await difference_from(session.runner.crew, forked) is None
    assert (await session.fork(forked, "3")).state_after() == forked.state_after()


async def test_a_fork_of_a_round_or_a_branch_reuses_what_owes_it_nothing(staged, provider):
    session = staged([{"parallel": [*LOOP, "Tech"]}])
    original = await session.first("Write")
    for at, asked in (("1.1.2", ["Lead", "Critic"] * 2), ("1.2", ["Tech"])):
        assert (await session.fork(original, at)).finished.outputs == original.finished.outputs
        assert heard(provider) == asked


async def test_another_label_takes_another_branch(staged, provider):
    session = staged(ROUTES)
    forked = await session.fork(await session.first("tech: x"), "1", result='{"kind": "billing"}')
    assert forked.finished.outputs == {"reply": "Billing on tech: x"}


@pytest.mark.parametrize("fault", [Reply("no", status=400), Reply("")])
async def test_a_failed_item_is_named_and_a_resume_runs_only_what_is_missing(staged, provider, fault):
    session = staged(each_file(concurrency=1))
    provider.respond = lambda request: fault if request.messages[0]["text"] == "f2" else answer(request)
    failed = await session.first("4")
    assert failed.finished.error.message.startswith('Item 3 of 4 (file = "f2"): ')
    assert (failed.trace().answer.step, await difference_from(session.runner.crew, failed)) == ("2.3.1", None)
    provider.respond = answer
    assert len((await session.fork(failed)).finished.outputs["finding"]) == 4
    assert heard(provider) == ["f2", "f3"]


async def test_only_a_function_that_had_started_is_asked_about_again(staged):
    posted, asked = Counter(), []

    def post(file: str, state):
        posted[file] += 1
        if posted == {"f0": 1, "f1": 1}:
            raise OSError("not confirmed")
        state["last"] = file

    async def ask(request):
        asked.append(request.arguments["file"])
        return True

    stages = each_file(function="post", concurrency=1)
    session = staged(stages, functions={"post": post}, options=RunOptions(ask_approval=ask))
    failed = await session.first("4")
    assert "post failed: OSError: not confirmed" in failed.finished.error.message
    done = await session.fork(failed)
    assert (done.status, asked, posted) == ("done", ["f1"], {"f0": 1, "f1": 2, "f2": 1, "f3": 1})
    asked.clear()
    await session.fork(done, "1")
    assert asked == ["f0", "f1", "f2", "f3"]


async def test_a_live_item_waits_for_the_reused_writes_of_items_that_have_no_slot_yet(staged):
    def keep(file: str, state):
        state[file] = True

    session = staged(each_file(function="keep", readOnly=True, concurrency=1), functions={"keep": keep})
    original = await session.first("3")
    assert (await session.fork(original, "2.1")).state_after() == original.state_after()


async def test_a_question_in_an_item_is_answered_later(staged):
    session = staged([{"function": "AskUser", "forEach": "['Who?', 'When?']", "as": "question"}])
    latest = await session.first("Go")
    for _ in range(2):
        assert latest.finished.error.kind == "question"
        text = "me" if "Who?" in latest.finished.error.message else "now"
        latest = await session.run(answering(session.runner, latest, text))
    assert latest.finished.outputs == {"answer": ["me", "now"]}


async def test_changed_stages_differ_in_a_replay_and_stop_a_fork_past_them(staged):
    routed = await staged(ROUTES).first("tech: x")
    changed = staged([ROUTES[0], "Billing", ROUTES[2]])
    assert "it was skipped Billing, and is now agent Billing" in str(
        await difference_from(changed.runner.crew, routed)
    )
    assert (await changed.fork(routed, "3")).finished.error.kind == "crew_changed"
    assert (await changed.fork(routed, "2")).status == "done"
    listed = await staged([*each_file(), "Summary"]).first("2")
    turned = staged([*each_file(forEach="files[::-1]"), "Summary"])
    assert (await turned.fork(listed, "3")).finished.error.kind == "crew_changed"


async def test_an_export_replays_without_the_functions_and_holds_no_part_of_a_secret(
    staged, write, monkeypatch
):
    secret = "sk-" + "q7Zx" * 60
    monkeypatch.setenv("SHOP_API_KEY", secret)

    def start(code: str):
        return {"files": [], "note": secret} if code else {"files": [], "extra": 1}

    def shout(file: str):
        return {"finding": file.upper()}

    stages = [
        {"function": "start"},
        {"function": "shout", "forEach": "files", "as": "file"},
        {"agent": "Tech", "when": "extra or not note"},
        "Summary",
    ]
    session = staged(stages, functions={"start": start, "shout": shout})
    path = write("task.json", "")
    write_export(await session.first("Go", code="123"), path)
    assert "does not hold" in path.read_text() and "q7Zx" not in path.read_text()
    assert await difference_from(session.runner.crew, read_export(path)) is None


async def test_breakpoints_stop_at_groups_and_functions_and_stepping_leaves_a_group(staged):
    stops = []

    def go_on():
        for pause in debugger.pauses:
            stops.append((pause.pending.step, pause.pending.moment))
            pause.resume(stepping="out" if stops[-1] == ("2.2", "before") else "continue")

    debugger = Debugger(go_on)
    debugger.breakpoints = [
        Breakpoint("tool", "files"),
        Breakpoint("group", "item", condition="file == 'f1'").checked(),
        Breakpoint("state", "text"),
        Breakpoint("error"),
    ]
    await staged([*each_file(), "Summary"], options=RunOptions(hooks=[debugger])).first("3")
    assert stops == [("1", "before"), ("2.2", "before"), ("2", "after"), ("3", "after")]


async def test_an_error_in_an_item_stops_once_on_its_way_up(staged, provider):
    stops = []

    def go_on():
        for pause in debugger.pauses:
            stops.append(pause.pending.step)
            pause.resume()

    debugger, provider.respond = Debugger(go_on), lambda _: Reply("no", status=400)
    debugger.breakpoints = [Breakpoint("error")]
    await staged(each_file(), options=RunOptions(hooks=[debugger])).first("1")
    assert stops == ["2.1.1.1"]


async def test_after_a_crash_agents_in_groups_keep_their_histories_and_items_leave_none(staged):
    recording = await staged([*each_file(), *LOOP]).first("2")
    last = max(at for at, event in enumerate(recording.events) if type(event) is StepFinished and event.kind == "model")  # fmt: skip
    saved = recover(recording.before, recording.events[: last + 1], recording.load_request, staged=True)
    assert {name: len(history) for name, history in saved.histories.items()} == {"Lead": 6, "Critic": 6}


async def test_a_condition_sees_its_own_branchs_writes_and_none_beside_it(staged):
    flags, seen = defaultdict(asyncio.Event), []

    async def put(value: str, state):
        state["who"] = value
        state.setdefault("all", []).append(value)
        flags[value].set()

    async def wait(name: str):
        await flags[name].wait()

    def step(function, **args):
        return {"function": function, "args": args, "readOnly": True}

    def saw(value):
        return step("note", value=value) | {"when": f"state.who == '{value}'"}

    first = [
        *[step("note", value="")] * 3,
        step("put", value="a"),
        step("wait", name="b"),
        saw("a"),
        saw("b"),
    ]
    second = [step("wait", name="a"), saw("a"), step("put", value="b")]
    functions = {"put": put, "wait": wait, "note": lambda value: seen.append(value)}
    session = staged([{"parallel": [first, second]}, saw("b")], functions=functions)
    original = await session.first("Go")
    assert list(filter(None, seen)) == ["a", "b"]
    skipped = [step.id for step in original.steps.in_order() if step.started.stage.form == "skipped"]
    assert skipped == ["1.1.7", "1.2.2"]
    assert await difference_from(session.runner.crew, original) is None
    assert (await session.fork(original, "2")).status == "done"


async def test_items_that_run_one_by_one_see_the_writes_of_those_before(staged):
    def find(file: str, state):
        state["found"] = file == "f1" and file

    stages = each_file(stages=[{"function": "find", "when": "not state.found"}], concurrency=1)
    assert (await staged(stages, functions={"find": find}).first("4")).state_after()["found"] == "f1"


def asks(question):
    return {"function": "AskUser", "args": {"question": question}, "output": question[0].lower()}


async def test_an_answer_is_kept_though_a_resume_gets_to_another_question_sooner(staged, provider):
    is_first_run = True

    async def slow():
        await until(lambda: not is_first_run)

    session = staged([{"parallel": [[{"agent": "Reviewer", "forEach": list("abcdefghij"), "as": "file", "concurrency": 1}, asks("A?")], [{"function": "slow", "readOnly": True}, asks("B?")]]}], functions={"slow": slow})  # fmt: skip
    latest, is_first_run = await session.first("Go"), False
    for text in ("one", "two"):
        latest = await session.run(answering(session.runner, latest, text))
    assert (latest.finished.outputs["a"], latest.finished.outputs["b"]) == ("one", "two")


@pytest.mark.parametrize("changed", [{}, {"concurrency": 1}, {"forEach": "files[:2]"}])
async def test_a_resume_that_fails_at_once_loses_no_finished_item(staged, changed):
    posted, failures = Counter(), [OSError(), OSError()]

    async def check(file: str):
        if file == "f0" and failures:
            await until(lambda: len(posted) == 19)
            raise failures.pop()

    async def post(file: str):
        posted[file] += 1

    def session(**keys):
        stages = each_file(
            stages=[{"function": "check", "readOnly": True}, {"function": "post"}], concurrency=2
        )
        return staged([stages[0], stages[1] | keys], functions={"check": check, "post": post})

    latest, resuming = await session().first("20"), session(**changed)
    for status in ("failed", "done"):
        latest = await resuming.fork(latest)
        assert latest.status == status
    assert posted == {f"f{number}": 1 for number in range(20)}


async def test_a_denied_function_is_no_repeat_when_the_task_is_resumed(staged):
    repeats = []

    async def ask(request):
        repeats.append(request.repeat)
        return len(repeats) > 1

    session = staged([{"function": "files", "approve": True}], options=RunOptions(ask_approval=ask))
    assert (await session.fork(await session.first("1"))).status == "done"
    assert repeats == [None, None]
