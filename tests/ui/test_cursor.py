"""The one cursor, the debug layout and origins, in a task of 42 steps with one bad result."""

import os
from pathlib import Path

import pytest

from axcrew_tui import assert_replays
from axcrew_tui.engine.history.exports import read_export
from axcrew_tui.ui.app.application import CrewApp
from tests.support import ledger
from tests.support.driving import User
from tests.support.provider import Reply, call


def cursor(user):
    return user.main.panes.trace.selected[1]


def rewrite(path, source):
    """With a later time, which a file system may count in whole ticks."""
    later = path.stat().st_mtime + 2
    path.write_text(source)
    os.utime(path, (later, later))


async def test_from_a_wrong_answer_to_a_test_in_thirty_keys(using, provider, crew_file, write):
    write("books.py", ledger.BUGGY)
    provider.respond, keys = ledger.respond, []
    async with using(crew_file(ledger.AGENT, modules=["books.py"]), size=(80, 24)) as user:

        async def follows(hint, *pressed):
            """The screen names each key before it is pressed."""
            await user.sees(hint)
            keys.extend(pressed)
            await user.bursts(*pressed)

        await user.send(ledger.QUESTION)
        await user.sees("$8,225.00")
        assert len(user.session.timeline.latest.steps.by_id) == 42
        await follows("f12 Debug", "f12")
        await follows("o Origin", "o")
        await user.sees("$8,225.00 came from the result of invoice at step 1.26.")
        await follows("Enter inspects", "enter")
        await user.sees("Step 1.26", "number  13", "total     8225")
        rewrite(Path("books.py"), ledger.FIXED)
        await follows("f Fork", "f")
        await follows("Fork at 1.26 invoice", "enter")
        await follows("Fork at 1.26?", "right", "enter")
        await user.sees("$105.00")
        await user.until(lambda: cursor(user) == "1.26")
        await follows("/compare shows", *"/compare", "enter")
        await user.sees("They part at step 1.26", "82.25")
        await follows("Esc closes", "escape")
        await follows("/test saves", *"/test", "enter")
        await user.sees("Saved tests/", "pytest tests/test_replays.py")
    assert len(keys) == 23  # and the aim is at most 30
    (saved,) = Path("tests").glob("*.task.json")
    requests = len(provider.requests)
    assert_replays(saved)
    rewrite(Path("books.py"), ledger.BUGGY)
    with pytest.raises(AssertionError, match=r"1\.26"):
        assert_replays(saved)
    assert len(provider.requests) == requests


SHOP = '''
import time

def price(item: str, state):
    """Looks up a price."""
    if item == "[/]jam":
        raise ValueError("No [b]jam")
    time.sleep(0.3 * (item == "tea"))
    state["total"] = 41.75
    return "41.75"
'''


async def test_the_chat_the_trace_and_the_inspector_share_a_cursor(using, provider, crew_file, write):
    write("shop.py", SHOP)
    dear = Reply(calls=[("price", {"item": "tea"})], usage={"fresh": 900, "output": 10})
    provider.script(call("price", item="[/]jam"), dear, "It is $41.75, in 12 days.")
    async with using(crew_file({"name": "Clerk", "functions": ["price"]}, modules=["shop.py"])) as user:
        panes = user.main.panes
        await user.sees("Ctrl+B break", "^b Break  ^s Step  f7 Fork", "State · empty", "Flow · Clerk")
        assert panes.right[0].outer_size.height == 1
        await user.send("How much is tea?")
        assert panes.right[0].outer_size.height > 1

        await user.bursts("shift+tab", "up", "c", "b")
        assert (cursor(user), user.app.clipboard) == ("1.4", "41.75")
        await user.until(lambda: list(map(str, user.session.debugger.breakpoints)) == ["before price"])
        await user.press("enter")
        await user.sees("Step 1.4", "price(item: tea) → 41.75", "calls price", "+ total  41.75")

        calls = user.session.timeline.latest.steps.top[0].children
        slowest = max(calls, key=lambda each: each.finished.seconds).id
        for key, step in [("e", "1.2"), ("s", slowest), ("$", "1.3"), ("E", "1.2")]:
            await user.bursts(key)
            assert cursor(user) == step
        await user.sees("Step 1.2", "No [b]jam", "Traceback")
        assert panes.chat.transcript.selected_step[1] == "1.2"

        await user.bursts("ctrl+f", *"price tea")
        await user.sees("2 of 6", "Step 1.3")
        await user.bursts(*" 41.75")
        await user.sees("1 of 6", "Step 1.4")
        await user.bursts("escape", "v")
        await user.sees("only tools · 2 of 6")
        assert cursor(user) == "1.4"

        await user.bursts("escape", "end", "o")
        await user.sees("$41.75 came from the result of price at step 1.4.")
        await user.bursts("up")
        assert cursor(user) == "1.5"
        await user.bursts("right")
        await user.sees("12 is the model's own")
        await user.bursts("escape", "escape")
        assert not panes.is_debugging

        await user.goes_to("state")
        await user.bursts("o")
        await user.sees("41.75 was written to the state by price at step 1.4.")
        await user.enter("/origin tea")
        await user.sees("tea came from the user's message.")
        await user.enter("/origin coffee")
        await user.sees("does not hold 'coffee'")


async def test_a_pause_opens_the_debug_layout_and_a_failure_names_its_step(using, provider, crew_file):
    provider.script(call("Calculate", expression="6*7"), Reply("Gone", status=400))
    async with using(crew_file({"name": "Clerk", "functions": ["Calculate"]}), size=(80, 24)) as user:
        await user.enter("/break Calculate")
        await user.enter("Go")
        await user.sees("Step 1.2 · Clerk · Calculate", "expression  6*7")
        await user.bursts(*"sof", *["backspace"] * 2)
        assert user.typed == "s"
        await user.bursts("backspace", "ctrl+s")
        await user.sees("after 1.2", "▾ Result")
        await user.press("ctrl+e")
        await user.sees("Edit 1.2", "Step 1.2", "calls Calculate")  # the form hides neither pane
        await user.press("escape", "f8")
        await user.sees("F12 inspects the failed step")
        await user.press("f12")
        await user.sees("Step 1.3", "▾ Error")


async def test_an_export_shows_its_ratings(classroom, crew_file, command):
    command("run", crew_file(), "Hello")
    command("feedback", "last", "--down", "-m", "Too [/] curt")
    command("export", "last", "one.json")
    async with CrewApp([read_export(Path("one.json"))]).run_test(size=(80, 24)) as pilot:
        await User(pilot).sees("Rated bad", "Too [/] curt")
