"""A function's end and its changes to the state belong to its step."""

import asyncio
import json
import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel

from axcrew_tui import Crew
from axcrew_tui.engine.core import state_lock
from axcrew_tui.engine.core.events import StateChanged, StepFinished, ToolAwaited, Warned
from axcrew_tui.engine.debug.breakpoints import Breakpoint
from axcrew_tui.engine.debug.debugger import Debugger
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from
from tests.support.waiting import until, wait_for

REWRITE = """
import pathlib, time

def rewrite():
    with open("notes.txt", "w") as file:
        try:
            pathlib.Path("called").touch()
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
            file.write("new")
        finally:
            pathlib.Path("tidied").touch()
    return "Rewritten."
"""
SYNC_PROGRAM = "from axcrew_tui import Crew\ncrew = Crew('crew.json')\ncrew.sync(crew.send('Go'))"


@pytest.fixture
def recorded(crew):
    """Like `crew`, with a store, and `fork(at, alteration)` of the first task."""
    store = Store()

    def open_session(*arguments, **keys):
        session = crew(*arguments, **keys)
        recorder = Recorder(store, session.runner)
        recorder.watch(session.conversation)
        session.recording = lambda: store.recording(session.events[0].task)

        async def fork(at="", alteration=None, runner=session.runner):
            forked = Fork(runner, session.recording(), at, alteration)
            (recorder if runner is session.runner else Recorder(store, runner)).watch(forked.conversation)
            end = await forked.run(store)
            assert end.error is None
            return store.recording(end.task)

        session.fork = fork
        return session

    yield open_session
    store.close()


class Payment:
    def __init__(self):
        self.started, self.may_end, self.paid = threading.Event(), threading.Event(), []

    def plain(self):
        self.started.set()
        self.may_end.wait(30)
        self.paid.append(1)
        return "Paid."

    async def awaited(self):
        self.started.set()
        await until(self.may_end.is_set)
        self.paid.append(1)
        return "Paid."


@pytest.mark.parametrize("form", ["plain", "awaited"])
@pytest.mark.parametrize("others", [[], [("Calculate", {"expression": "1"})]])
async def test_a_stop_waits_for_a_payment_and_its_result_is_used(provider, direct, recorded, form, others):
    payment = Payment()
    provider.script(Reply(calls=[("pay", {}), *others]), "Done.", "Yes.")
    agent = {"name": "A", "functions": ["pay", "Calculate"]}
    session = recorded(direct, agent, functions={"pay": getattr(payment, form)})
    task = asyncio.create_task(session.send())
    await until(payment.started.is_set)
    task.cancel()
    await until(lambda: session.of(ToolAwaited))
    payment.may_end.set()
    await asyncio.wait([task])
    assert task.cancelled() and session.recording().status == "cancelled"
    await session.fork()
    await session.send("Did you pay?")
    assert [request.results[0] for request in provider.requests[1:]] == ["Paid.", "Paid."]
    assert payment.paid == [1]


async def test_a_second_stop_leaves_also_in_a_sub_agent(provider, direct, crew):
    payment = Payment()
    provider.script(call("B", message="Pay."), call("pay"), "Perhaps.")
    agents = {"name": "A", "agents": ["B"]}, {"name": "B", "functions": ["pay"]}
    session = crew(direct, *agents, functions={"pay": payment.plain})
    task = asyncio.create_task(session.send())
    await until(payment.started.is_set)
    task.cancel()
    await until(lambda: session.of(ToolAwaited))
    task.cancel()
    await asyncio.wait([task])
    assert payment.paid == []
    payment.may_end.set()
    await session.send("Did you pay?")
    assert "It had already made these calls:\n- pay({})" in provider.requests[-1].results[0]


async def test_a_siblings_failure_waits_too(provider, direct, crew):
    payment = Payment()
    provider.script(Reply(calls=[("pay", {}), ("B", {"message": "x"})]), Reply("No.", status=401))
    agents = {"name": "A", "functions": ["pay"], "agents": ["B"]}, {"name": "B"}
    session = crew(direct, *agents, functions={"pay": payment.plain})
    task = asyncio.create_task(session.send())
    await until(lambda: session.of(ToolAwaited))
    payment.may_end.set()
    assert (await task).error.kind == "auth"
    assert [end.result for end in session.of(StepFinished) if end.name == "pay"] == ["Paid."]


async def test_a_stop_at_a_pause_after_a_call_keeps_its_result(provider, direct, recorded):
    paid, debugger = [], Debugger()
    debugger.breakpoints = [Breakpoint("tool", "pay", "after")]
    provider.script(call("pay"), "Done.")
    session = recorded(
        direct, {"name": "A", "functions": ["pay"]}, functions={"pay": lambda: paid.append(1) or "Paid."}, options=RunOptions(hooks=[debugger])
    )  # fmt: skip
    task = asyncio.create_task(session.send())
    await until(lambda: debugger.pauses)
    task.cancel()
    await asyncio.wait([task])
    await session.fork()
    assert (paid, provider.requests[-1].results) == ([1], ["Paid."])


async def test_a_caller_is_told_what_its_failed_sub_agent_had_done(provider, direct, crew):
    provider.script(call("B", message="Pay."), call("pay", sum=5), Reply("I", finish="length"), "Paid once.")
    agents = {"name": "A", "agents": ["B"]}, {"name": "B", "functions": ["pay"]}
    await crew(direct, *agents, functions={"pay": lambda sum: "Paid."}).send()  # noqa: A006
    assert provider.requests[-1].results[0].endswith('- pay({"sum": 5}): "Paid."')


@pytest.mark.parametrize("program", [["-m", "axcrew_tui", "run", "crew.json", "Go"], ["-c", SYNC_PROGRAM]])
def test_ctrl_c_lets_a_file_be_written_whole(provider, direct, write, tmp_path, program):
    write("tools.py", REWRITE)
    write("crew.json", {"modules": ["tools.py"], "crew": [direct | {"name": "A", "functions": ["rewrite"]}]})
    provider.script(call("rewrite"))
    restore_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [sys.executable, *program], stderr=subprocess.PIPE, text=True, preexec_fn=restore_ctrl_c
    ) as process:
        wait_for((tmp_path / "called").exists, process)
        process.send_signal(signal.SIGINT)
        assert process.stderr.readline().startswith("Waiting for rewrite to finish")
        write("go", "")
        process.communicate(timeout=60)
    assert process.returncode != 0
    assert ((tmp_path / "notes.txt").read_text(), (tmp_path / "tidied").exists()) == ("new", True)


def append(item: str, state):
    state["cart"].append(item)
    return "Added."


def add_slowly(item: str, state):
    cart = state.get("cart")
    threading.Event().wait(0.005)  # long enough for an overlap to lose an item
    state.set("cart", [*cart, item])
    return "Added."


class Holder:
    def __init__(self, state):
        self.cart = state["cart"]

    def to_function(self):
        schema = {"type": "object", "properties": {"item": {"type": "string"}}}
        return {"name": "add", "parameters": schema, "func": lambda item: self.cart.append(item)}


@pytest.fixture
def shop(provider, direct, recorded):
    async def fill(function, items):
        provider.respond = lambda r: (
            "Done." if r.results else Reply(calls=[("add", {"item": i}) for i in items])
        )
        agent = {"name": "A", "functions": ["add"], "readOnly": ["add"]}
        session = recorded(direct, agent, functions={"add": function}, state={"cart": []})
        await session.send()
        return session

    return fill


@pytest.mark.parametrize("function", [append, add_slowly, Holder])
async def test_five_calls_in_one_reply_add_five_items_and_every_fork_has_them(shop, function):
    session = await shop(function, "abcde")
    assert [(event.step, len(event.value)) for event in session.of(StateChanged)] == [
        (f"1.{number + 1}", number) for number in range(1, 6)
    ]
    for at in ("1.2", "1.4", "1.7"):
        assert (await session.fork(at)).state_after() == {"cart": list("abcde")}


async def test_a_fork_with_other_arguments_reruns_the_calls_that_read_its_write(shop):
    forked = await (await shop(append, "abc")).fork("1.3", Alteration(arguments={"item": "X"}))
    assert forked.state_after() == {"cart": ["a", "X", "c"]}
    assert [forked.steps.by_id[step].finished.source for step in ("1.2", "1.4")] == ["recorded", "ran"]


async def test_a_fork_with_another_result_keeps_the_writes_or_takes_edited_ones(shop):
    session = await shop(append, "ab")
    assert Fork.writes_of(session.recording(), "1.3") == {"cart": ["a", "b"]}
    assert (await session.fork("1.3", Alteration("Fine."))).state_after() == {"cart": ["a", "b"]}
    edited = await session.fork("1.2", Alteration("Fine.", writes={"cart": ["X"]}))
    assert edited.state_after() == {"cart": ["X", "b"]}


async def test_what_a_function_writes_after_its_time_limit_is_dropped(provider, direct, crew):
    may_end, has_ended = threading.Event(), threading.Event()

    def slow(state):
        cart = state["cart"]
        may_end.wait(30)
        cart.append("late")
        state["cart"].append("later")
        state["new"] = 1
        del state["old"]
        has_ended.set()

    provider.script(call("slow"))
    keys = {"state": {"cart": [], "old": 1}, "limits": {"maxFunctionSeconds": 0.3}}
    session = crew(direct, {"name": "A", "functions": ["slow"]}, functions={"slow": slow}, **keys)
    assert (await session.send()).error.kind == "limit"
    may_end.set()
    await until(has_ended.is_set)
    assert dict(session.conversation.state) == {"cart": [], "old": 1}


async def test_a_function_that_takes_the_state_may_call_its_own_crew(provider, direct):
    async def outer(state):
        return await crew.agents["B"].forward({"message": "Add."})

    provider.script(call("outer"), call("append", item="a"), "Added.", "Done.")
    agents = [{"name": "A", "functions": ["outer"]}, {"name": "B", "functions": ["append"]}]
    async with Crew({"defaults": direct, "crew": agents, "state": {"cart": []}}, [outer, append]) as crew:
        await crew.add_all_agents()
        await crew.send("Go")
        assert crew.state["cart"] == ["a"]


async def test_a_function_cannot_take_the_keyboard(provider, direct, crew):
    provider.script(call("ask"), "No.")
    await crew(direct, {"name": "A", "functions": ["ask"]}, functions={"ask": lambda: input("Name? ")}).send()
    assert "cannot read the keyboard" in provider.requests[1].results[0]


async def test_a_reused_step_keeps_its_own_prompt_and_is_called_out_of_date(provider, direct, recorded, crew):
    def stages(first):
        return {"name": "One", "definition": first}, {"name": "Two"}

    provider.respond = lambda request: "Fine."
    session = recorded(direct, *stages("Be terse."), stages=["One", "Two"])
    await session.send()
    same = await session.fork("2")
    assert not any(type(event) is Warned for event in same.events)
    changed = crew(direct, *stages("Be florid."), stages=["One", "Two"])
    forked = await session.fork("2", runner=changed.runner)
    assert "Be terse." in forked.request_of(forked.steps.by_id["1.1"]).system
    assert not forked.steps.by_id["1.1"].started.is_edited
    (warning,) = (event.message for event in forked.events if type(event) is Warned)
    assert "Step 1.1 is reused, but is out of date" in warning
    assert (await difference_from(changed.runner.crew, forked)).step == "1.1"


@pytest.mark.parametrize("helper", ["settings.py", "settings/__init__.py"])
async def test_each_project_has_its_own_helpers_as_they_are_now(provider, direct, write, helper):
    async def shop_of(crew):
        provider.script(call("shop"), "Done.")
        await crew.send("Go")
        return json.loads(provider.requests[-1].results[-1])

    def project(name, shop):
        write(f"{name}/{helper}", f"SHOP = {shop!r}")
        write(f"{name}/late.py", f"SHOP = {shop!r}")
        write(
            f"{name}/tools.py",
            "from settings import SHOP\ndef shop():\n    import late\n    return [SHOP, late.SHOP]",
        )
        agent = direct | {"name": "A", "functions": ["shop"]}
        return Crew(write(f"{name}/crew.json", {"modules": ["tools.py"], "crew": [agent]}))

    async with project("a", "a") as first, project("b", "b") as second:
        assert [await shop_of(crew) for crew in (first, second, first)] == [["a"] * 2, ["b"] * 2, ["a"] * 2]
        provider.respond = lambda request: request.results[-1] if request.last != "Go" else call("shop")
        both = await asyncio.gather(first.send("Go"), second.send("Go"))
        assert [json.loads(result["reply"]) for result in both] == [["a"] * 2, ["b"] * 2]
    async with project("b", "c") as edited:
        assert await shop_of(edited) == ["c", "c"]


class Size(Enum):
    LARGE = "large"


@dataclass(frozen=True)
class Line:
    size: Size
    price: Decimal


class Order(BaseModel):
    lines: list[Line]
    at: datetime


def typed_values():
    line = Line(Size.LARGE, Decimal("3.10"))
    return {
        "seen": {1, 2},
        "by_id": {7: (1, "a"), date(2027, 1, 2): [b"\xff", float("inf"), timedelta(hours=1)]},
        "counts": defaultdict(list, a=[Counter("aab"), deque([1], 3)]),
        "order": Order(lines=[line], at=datetime(2027, 3, 4, tzinfo=ZoneInfo("Europe/Oslo"))),
    }


async def test_values_that_are_not_json_come_back_with_their_types(provider, direct, recorded):
    read = []

    def fill(state):
        state.update(typed_values(), connection=threading.Lock())

    def look(key: str, state):
        read.append(state[key])

    keys = list(typed_values())
    looks = Reply(calls=[("look", {"key": key}) for key in keys])
    provider.script(call("fill"), "Filled.", looks, "Seen.", looks, "Seen.", call("look", key="connection"))
    session = recorded(
        direct, {"name": "A", "functions": ["fill", "look"]}, functions={"fill": fill, "look": look}
    )
    await session.send()
    await session.fork("1.3")
    await session.runner.run(Store().restore(session.runner, session.conversation.id), "Look.")
    assert list(map(repr, read)) == list(map(repr, typed_values().values())) * 2
    end = await session.runner.run(Store().restore(session.runner, session.conversation.id), "Connect.")
    assert end.error.message == "The state's connection held an object that the record cannot bring back."


async def test_a_fork_reads_the_state_as_it_was_before_a_later_parallel_write(provider, direct, recorded):
    def withdraw(state):
        state["n"] -= 30

    provider.respond = lambda r: (
        r.results[0] if r.results else Reply(calls=[("balance", {}), ("withdraw", {})])
    )
    functions = {"balance": lambda state: state["n"], "withdraw": withdraw}
    session = recorded(
        direct, {"name": "A", "functions": list(functions)}, functions=functions, state={"n": 100}
    )
    await session.send()
    forked = await session.fork("1.2")
    assert (forked.finished.outputs, forked.state_after()) == ({"reply": "100"}, {"n": 70})
    assert forked.steps.by_id["1.3"].finished.source == "recorded"


async def test_a_change_through_an_alias_or_a_closure_is_recorded(provider, direct, recorded):
    def pick(state):
        state["current"] = state["orders"][0]

    functions = {
        "pick": pick,
        "pay": lambda state: state["current"].update(paid=True),
        "note": lambda: session.conversation.state["notes"].append("x"),
    }
    provider.script(call("pick"), call("pay"), call("note"), "Done.")
    state = {"orders": [{}], "notes": []}
    session = recorded(direct, {"name": "A", "functions": list(functions)}, functions=functions, state=state)
    await session.send()
    assert session.recording().state_after() == {
        "orders": [{"paid": True}],
        "current": {"paid": True},
        "notes": ["x"],
    }


def test_a_function_may_call_its_crew_from_a_pool_of_threads(provider, direct, monkeypatch):
    def fan(state):
        with ThreadPoolExecutor() as pool:
            return [result["reply"] for result in pool.map(crew.agents["B"].forward_sync, "ab")]

    monkeypatch.setattr(state_lock, "_PATIENCE_SECONDS", 0.1)
    provider.respond = lambda r: (
        r.results[0] if r.results else call("fan") if "fan" in r.tools else call("GetState", key="k")
    )
    agents = [{"name": "A", "functions": ["fan"]}, {"name": "B", "functions": ["GetState"]}]
    with Crew({"defaults": direct, "crew": agents, "state": {"k": "v"}}, [fan]) as crew:
        assert crew.sync(crew.add_all_agents())["A"].forward_sync("Go") == {"reply": '["v", "v"]'}


@pytest.mark.parametrize("closes", ["async with crew:", "if True:"])
def test_a_program_that_fails_elsewhere_lets_a_file_be_written_whole(
    provider, direct, write, tmp_path, closes
):
    write("tools.py", REWRITE)
    write("crew.json", {"modules": ["tools.py"], "crew": [direct | {"name": "A", "functions": ["rewrite"]}]})
    provider.script(call("rewrite"))
    program = f"""
import asyncio, os, threading, pathlib
from axcrew_tui import Crew
async def fail():
    while not os.path.exists("called"):
        await asyncio.sleep(0.01)
    late = threading.Timer(1.5, pathlib.Path("go").touch)  # after the loop would have closed
    late.daemon = True
    late.start()
    raise ValueError
async def main():
    crew = Crew("crew.json")
    {closes}
        await asyncio.gather(crew.send("Go"), fail())
asyncio.run(main())
"""
    assert (
        "ValueError" in subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    )
    assert (tmp_path / "notes.txt").read_text() == "new"


async def test_a_key_that_an_error_quotes_in_a_url_is_hidden(provider, direct, crew, monkeypatch):
    def fetch():
        raise OSError(f"GET /?{urlencode({'key': key})}")

    monkeypatch.setenv("W_API_KEY", key := "Zq8abc+def/ghiJKL0123456789==")
    provider.script(call("fetch"), "No.")
    await crew(direct, {"name": "A", "functions": ["fetch"]}, functions={"fetch": fetch}).send()
    assert "ghiJKL" not in provider.requests[1].results[0]
