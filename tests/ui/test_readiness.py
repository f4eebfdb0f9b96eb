"""What the app does so that nobody waits: for its start, for an import, or for something long."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from textual import events

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.ui.app.application import CrewApp
from axcrew_tui.ui.commands.chat import navigation
from axcrew_tui.ui.state.restored import LATEST_TASKS
from axcrew_tui.ui.widgets.frames import Frame
from tests.support.driving import User
from tests.support.provider import Reply, call

TOP = Path(__file__).parents[2]
TURNS = LATEST_TASKS + 3


def printed_by(program):
    done = subprocess.run(
        [sys.executable, "-c", f"import asyncio, json, sys\nsys.path.append({str(TOP)!r})\n{program}"],
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def test_the_first_frame_needs_no_runner_and_no_crew():
    loaded = printed_by(
        "import axcrew_tui.cli, axcrew_tui.ui.app.application\nprint(json.dumps(list(sys.modules)))"
    )
    assert {"axcrew_tui.ui.app.opening", "axcrew_tui.engine.run.runner", "pydantic"} & set(loaded) == {
        "axcrew_tui.ui.app.opening"
    }


@pytest.mark.parametrize("size", [(140, 40), (80, 24)])
async def test_the_first_frame_has_each_pane_where_it_stays(crew_file, using, size):
    async with using(crew_file(), size=size) as user:
        first, main = (
            {each.title: each.region for each in screen.query(Frame) if each.region}
            for screen in user.app.screen_stack
        )
        assert first == main
        assert first["Chat"].area


async def test_keys_from_before_the_crew_is_read_reach_the_box(crew_file):
    def crews():
        for letter in "early":
            app.post_message(events.Key(letter, letter))
        yield Path(crew_file())

    app = CrewApp(crews())
    async with app.run_test() as pilot:
        user = User(pilot)
        await user.until(lambda: user.main and user.typed == "early")


async def test_an_error_in_opening_the_crews_ends_the_app_and_is_handed_back():
    error = CrewError("input", "No such model.")

    def options():
        raise error

    assert await CrewApp([], options).run_async(headless=True) is error


@pytest.mark.parametrize("protocol", ["openai", "anthropic", "google-gemini"])
def test_nothing_is_imported_after_enter(provider, crew_file, write, direct, protocol):
    write("tools.py", 'import colorsys\ndef Look(city: str):\n    "Looks.\\n\\nArgs:\\n    city: Where."\n')
    write(".env", "KEY=scripted")
    address = direct["apiURL"] if protocol == "openai" else provider.url
    agent = {"name": "Helper", "functions": ["Look", "Calculate", "DaysBetweenDates"], "provider": protocol}
    path = crew_file(agent | {"apiURL": address, "providerKeyName": "KEY"}, modules=["tools.py"])
    calls = [("Look", {"city": "Oslo"}), ("Calculate", {"expression": "1+1"})]
    days = call("DaysBetweenDates", startDate="2027-01-01", endDate="today")
    provider.script(Reply(calls=calls), days, "**Done**\n\n```python\nx = 1\n```")
    late = printed_by(f"""
from tests.support.driving import User, app_on
async def main():
    async with app_on({path!r}).run_test() as pilot:
        user = User(pilot)
        await user.until(lambda: user.main)
        await user.paste("Please begin")
        await user.until(lambda: "docstring_parser" in sys.modules and "colorsys" in sys.modules)
        await pilot.app.workers.wait_for_complete()
        await user.settles()
        before = set(sys.modules)
        await user.press("enter")
        await user.sees("x = 1")
        print(json.dumps(sorted(set(sys.modules) - before)), file=sys.__stdout__)
asyncio.run(main())
""")
    assert [name for name in late if not name.startswith("encodings.")] == []


@pytest.mark.parametrize(
    ("provider_name", "name", "is_warmed"),
    [("anthropic", "unlisted", True), ("openai", "gpt-5.4-mini", False)],
)
async def test_litellm_is_loaded_early_only_for_a_model_that_needs_it(
    write, using, monkeypatch, provider_name, name, is_warmed
):
    loads = []
    monkeypatch.setenv(f"{provider_name.upper()}_API_KEY", "never-sent")
    monkeypatch.setattr("axcrew_tui.engine.models.litellm.load_litellm", lambda: loads.append(1))
    model = {"provider": provider_name, "ai": {"model": name, "effort": "low"}}
    agent = {"name": "Helper", "functions": ["Calculate"], **model}
    async with using(write("a.json", {"crew": [agent]})) as user:
        await user.paste("Please begin")
        await user.sees("Please begin")
        await user.app.workers.wait_for_complete()
    assert bool(loads) == is_warmed


@pytest.mark.parametrize("is_named", [True, False])
async def test_typing_imports_the_modules_only_of_a_crew_that_is_trusted(
    provider, crew_file, write, using, is_named
):
    write("tools.py", "open('runs', 'a').write('x')")
    path, runs = crew_file(modules=["tools.py"]), Path("runs")
    provider.script("ok")
    async with using(*[path] * is_named) as user:
        await user.settles()
        await user.app.workers.wait_for_complete()
        assert not runs.exists()
        await user.paste("Hello")
        if is_named:
            await user.until(runs.exists)
            await user.send("")
            assert (runs.read_text(), len(provider.requests)) == ("x", 1)
        else:
            await user.press("enter")
            await user.sees("Trust team?")
            assert not runs.exists()


@pytest.fixture
async def long_resume(provider, crew_file, using, monkeypatch):
    """The end of a long conversation is on screen, and the reading of the rest waits for `go_on`."""
    provider.respond = lambda request: f"Answer to {request.last}"
    go_on, read_past = threading.Event(), navigation.read_past
    monkeypatch.setattr(navigation, "read_past", lambda *place: go_on.wait(30) and read_past(*place))
    async with using(crew_file()) as user:
        session = user.session
        await session.start()
        for turn in range(TURNS):
            await session.run(f"question {turn}.", {})
        await user.send("/new")
        await user.press("ctrl+o")
        await user.sees("Resume a conversation")
        await user.press("enter")
        await user.sees(f"Answer to question {TURNS - 1}.", "reading · Esc goes back")
        yield user, go_on
        go_on.set()


async def test_a_long_conversation_shows_its_end_first_and_then_is_whole(provider, long_resume):
    user, go_on = long_resume
    await user.press("pageup")
    reading = [line[27:96] for line in user.screen.split("\n")[2:30]]
    go_on.set()
    await user.waits()
    assert [line[27:96] for line in user.screen.split("\n")[2:30]] == reading
    said = [entry.source() for entry in user.main.panes.chat.transcript.builder.root.children]
    assert said == [f"{start}question {turn}." for turn in range(TURNS) for start in ("", "Answer to ")]
    assert user.session.metrics.total.requests == TURNS
    await user.send("More")
    assert len(provider.requests[-1].messages) == 2 * TURNS + 1
    await user.send("/find Answer to")
    await user.sees(f"{TURNS + 1} of {TURNS + 1}")


async def test_a_message_that_is_sent_during_a_resume_follows_it(provider, long_resume):
    user, go_on = long_resume
    await user.enter("Meanwhile")
    await user.until(lambda: "once the conversation has been read" in user.toasts)
    go_on.set()
    await user.sees("Answer to Meanwhile")
    assert len(provider.requests[-1].messages) == 2 * TURNS + 1


async def test_escape_during_a_resume_leaves_the_conversation_as_it_was(provider, long_resume):
    user, _ = long_resume
    await user.enter("Afresh")
    await user.press("escape")
    await user.until(lambda: "Type a message below" in user.screen and user.typed == "Afresh")
    await user.send("")
    assert len(provider.requests[-1].messages) == 1


async def test_a_long_paste_has_a_name_in_the_box_and_is_sent_and_recalled_whole(provider, crew_file, using):
    provider.respond = lambda request: "ok"
    text = "word " * 40_000
    async with using(crew_file()) as user:
        await user.press(*"a ")
        await user.paste(text)
        await user.press(*"b")
        assert user.typed == "a [Text 1: 200,000 characters]b"
        await user.send("")
        await user.press("up")
        await user.send("")
    assert [request.last for request in provider.requests] == [f"a {text}b"] * 2


async def test_the_footer_follows_the_focus_and_takes_clicks(crew_file, using):
    async with using(crew_file()) as user:
        assert "a Add" not in user.screen
        await user.send("/pane state")
        await user.clicks("a Add")
        await user.sees("Add a key")


async def test_flow_and_metrics_reach_the_last_of_many_agents(provider, crew_file, using):
    names = [f"Aide{number}" for number in range(30)]
    provider.script(Reply(calls=[(name, {"message": "Go"}) for name in names]))
    provider.respond = lambda request: "ok"
    async with using(
        crew_file({"name": "Boss", "agents": names}, *({"name": name} for name in names)), size=(80, 24)
    ) as user:
        await user.send("Hi")
        for pane, last in (("flow", "╰─▶ Aide29"), ("metrics", "Total")):
            await user.send(f"/pane {pane}")
            assert last not in user.screen
            await user.press("end")
            await user.sees(last)
            await user.press("escape")
        await user.send("/pane metrics")
        await user.press("home")
        lines = user.app.focused
        await user.pilot.mouse_down(lines, offset=(1, 0))
        await user.pilot.hover(lines, offset=(4, 0))
        await user.pilot.mouse_up(lines, offset=(4, 0))
        assert user.main.get_selected_text().startswith("$0.")
