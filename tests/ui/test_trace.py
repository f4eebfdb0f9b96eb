"""The trace, past moments, the history, recordings and comparisons."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.discovery import find_crews
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.debug.curl import as_curl
from axcrew_tui.engine.history.exports import read_export
from axcrew_tui.ui.app.application import CrewApp
from tests.support.driving import User
from tests.support.provider import Reply, call

DAYS = {"name": "Helper", "functions": ["DaysBetweenDates"]}


def days(end):
    return call("DaysBetweenDates", startDate="2027-03-04", endDate=end)


async def two_tasks(user, provider):
    provider.script("Owls hoot.", "Larks sing.")
    await user.send("About owls")
    await user.send("About larks")


async def test_a_step_opens_with_its_attempts_and_prompt(using, provider, crew_file):
    provider.script(Reply("Busy [/]", status=500), days("2027-03-09"), "Five.")
    async with using(crew_file(DAYS | {"definition": "Count [/] well."})) as user:
        await user.send("How long?")
        await user.enter("/pane trace")
        await user.sees("State · after 1")
        await user.press("down", "enter")
        await user.sees("Attempt 1 failed", "its first call", "Tools", "100 in, 10 out")
        await user.clicks("System prompt")
        await user.sees("Count [/] well.")
        await user.press("n")
        await user.sees("Step 1.2", "Arguments", "endDate    2027-03-09", "Result")
        await user.press("n")
        await user.sees("New since step 1.1", "1 earlier message", "Count [/] well.")  # it stays unfolded
        await user.press("escape", "left", "left")
        await user.sees("▸ Helper(")


async def test_a_selected_step_shows_the_past(using, provider, crew_file, write):
    write("playbooks/team.A.json", {"sections": {"Rules": [{"content": "Be brief."}]}})
    provider.script("early", "late", "newer", "newest")
    agents = {"name": "A", "signature": "q -> draft"}, {"name": "B", "signature": "draft -> final"}
    async with using(crew_file(*agents, stages=["A", "B"])) as user:
        await user.send("One")
        await user.send("Two")
        await user.enter("/pane trace")
        await user.sees("State · after 1")
        await user.press("[", "down")
        await user.sees("State · after 1.1 · empty", "1 call ", "A · after 1.1", "• Be brief.")
        await user.press("]", "escape")
        await user.until(lambda: "read-only" not in user.screen)
        await user.sees("4 calls")


async def test_a_request_that_holds_its_playbook_only_as_text_shows_that(using, crew_file):
    request = ModelRequest({"playbook": "Follow this playbook.\nRules:\n- Be brief."}, ())
    async with using(crew_file()) as user:
        session = user.session
        emit = session.events.emit
        emit(events.TaskStarted("t", StepId(""), "Helper", session.conversation.id, "Go", {}, 0))
        emit(events.StepStarted("t", StepId("1"), "Helper", "agent", "Helper", {}, 0))
        emit(events.StepStarted("t", StepId("1.1"), "Helper", "model", "m", request, 0))
        await user.enter("/pane trace")
        await user.sees("Rules:", "- Be brief.")


async def test_among_tabs_a_picked_step_is_taken_along_until_escape(using, provider, crew_file):
    async with using(crew_file(), size=(80, 24)) as user:
        await two_tasks(user, provider)
        await user.goes_to("trace")
        await user.press("f4")  # only passing through
        await user.sees("Press a to add a key")
        await user.press("escape")
        await user.goes_to("trace")
        await user.press("[", "down", "f4")
        await user.sees("State · after 1.1")
        await user.press("f4")
        await user.sees("Metrics · after 1.1", "1 call", "Esc goes back")
        await user.press("f4")
        await user.sees("Playbook · Helper · after 1.1")
        await user.press("escape")
        await user.goes_to("metrics")
        await user.sees("2 calls")


async def test_the_shown_task_is_exported(using, provider, crew_file):
    async with using(crew_file()) as user:
        await two_tasks(user, provider)
        await user.enter("/export")
        await user.sees("Export the task")
        await user.press(*"a.json", "enter")
        await user.until(lambda: "Exported" in user.toasts)
    assert read_export(Path("a.json")).started.message == "About larks"


async def test_the_mouse_turns_folds_and_opens(using, provider, crew_file):
    async with using(crew_file()) as user:
        await two_tasks(user, provider)
        await user.clicks("[ 2/2")
        await user.sees("1/2")
        await user.clicks("◇ answers")
        await user.sees("State · after 1.1")
        await user.pilot.double_click("Waterfall", offset=(6, 1))
        await user.sees("Step 1.1", "Reply")
        await user.clicks("▾ Helper(")
        await user.until(lambda: "◇ answers" not in user.screen)
        await user.clicks("Metrics · ")
        await user.sees("tokens/call")


async def test_the_curl_command_repeats_the_call(using, provider, crew_file, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-not-in-the-command")
    provider.respond = lambda request: Reply("Fine.")
    async with using(crew_file(DAYS | {"providerKeyName": "MY_KEY"})) as user:
        await user.send("It's `x` $(echo y) \\ é\nJSON\n")
        await user.enter("/pane trace")
        await user.sees("after 1")
        await user.press("down", "C")
        await user.until(lambda: user.app.clipboard)
        command = user.app.clipboard
    assert "sk-not" not in command
    subprocess.run(["sh", "-c", command], check=True, capture_output=True, env=os.environ)
    made, repeated = provider.requests
    assert repeated.key == made.key == "sk-not-in-the-command"
    assert repeated.body == {name: value for name, value in made.body.items() if "stream" not in name}


def test_curl_for_other_protocols():
    address = {"provider": "ollama", "model": "m", "url": "http://localhost:11434", "keyName": "$(x)"}
    request = ModelRequest({}, (Message("user", "Hi"),), address=address)
    command, note = as_curl(request)
    assert "http://localhost:11434/v1/chat/completions" in command
    assert "$(x)" not in command
    assert "OpenAI-compatible" in note
    with pytest.raises(CrewError, match="Bedrock has no endpoint"):
        as_curl(replace(request, address={"provider": "bedrock", "model": "m"}))


async def test_marks_and_breakpoints_in_a_huge_task(using, crew_file):
    async with using(crew_file()) as user:
        session = user.session
        emit = session.events.emit
        emit(
            events.TaskStarted(
                "t", StepId(""), "Helper", session.conversation.id, "Go", {}, 0, forked_from="old"
            )
        )
        emit(events.StepStarted("t", StepId("1"), "Helper", "agent", "Helper", {}, 0))
        for n in range(1, 10_001):
            emit(events.StepStarted("t", StepId(f"1.{n}"), "Helper", "tool", f"tool{n}", {}, n))
            emit(events.StepFinished("t", StepId(f"1.{n}"), "Helper", "tool", "", "x", None, 1, "recorded"))
        emit(events.StepPaused("t", StepId("1.10001"), "Helper", "waiter", "a breakpoint"))
        await user.sees("‖ waiter", "tool10000 ↺", "recorded")
        await user.enter("/pane trace")
        await user.sees("at 1.10001")
        await user.press("up", "b")
        assert user.main.panes.trace.selected == ("t", "1.10000")
        await user.until(lambda: list(map(str, session.debugger.breakpoints)) == ["before tool10000"])


async def test_the_history_searches_opens_and_deletes(using, provider, crew_file):
    async with using(crew_file()) as user:
        await two_tasks(user, provider)
        await user.press("ctrl+g")
        await user.sees("2 tasks")
        await user.press("tab", "tab", "tab", "enter", "down", "enter")
        await user.sees("No task was found.")
        await user.press("escape")
        await user.enter("/history hoot")
        await user.sees("1 task")
        await user.press("enter")
        await user.sees("RECORDING", "Owls hoot.", "State · recorded")
        assert "Larks" not in user.screen
        await user.enter("/bad No")
        await user.until(lambda: "read-only" in user.toasts)
        await user.press("escape")
        await user.sees("Larks sing.")
        await user.press("ctrl+g")
        await user.sees("2 tasks")
        await user.press("ctrl+d")
        await user.sees("for good?")
        await user.press("left", "enter")
        await user.sees("1 task")
        assert [task.title for task in user.session.store.tasks()] == ["About owls"]


async def test_comparing_finds_the_first_difference(using, provider, crew_file):
    async with using(crew_file(DAYS)) as user:
        for end, answer in (("2027-03-09", "Five."), ("2027-03-10", "Six.")):
            provider.script(days(end), answer)
            await user.press("ctrl+n")
            await user.send("How long?")
        await user.enter("/compare")
        await user.sees("Comparing needs two tasks.")
        await user.press("ctrl+g")
        await user.sees("2 tasks")
        await user.press("ctrl+r", "down", "ctrl+r")
        await user.sees("They part at step 1.1", '+  "endDate": "2027-03-10"', "Five.", "Six.")


async def test_an_export_opens_with_no_crew_and_at_the_first_start(using, provider, crew_file, monkeypatch):
    path = crew_file()
    async with using(path) as user:
        await two_tasks(user, provider)
        await user.press("ctrl+g")
        await user.sees("2 tasks")
        await user.press("ctrl+s")
        await user.sees("Export the task")
        await user.press("enter")
        await user.until(lambda: "Exported" in user.toasts)
    export = next(Path().glob("task-*.json")).rename("crews/saved.json")
    Path(path).unlink()
    assert export not in find_crews([])
    assert json.loads(export.read_text())["crewName"] == "team"

    async with CrewApp([read_export(export)]).run_test(size=(80, 24)) as pilot:
        user = User(pilot)
        await user.sees("RECORDING", "Larks sing.")
        await user.enter("/pane trace")
        await user.until(lambda: user.main.panes.trace.looked_at)
        await user.press("down", "enter")
        await user.sees("Step 1.1", "Owls hoot.")

    monkeypatch.setattr("axcrew_tui.ui.dialogs.model_picker.RECORDING", export)
    async with using("planner", size=(80, 24)) as user:
        await user.sees("Explore a recording", "Later")
        await user.press("down", "down", "down", "enter")
        await user.sees("RECORDING", "Larks sing.")
