import json
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from axcrew_tui.engine.history.exports import read_export
from tests.support.provider import Reply, as_json, call

BOSS = {"name": "Boss", "functions": ["Calculate", "SetState"], "agents": ["Clerk"]}
CLERK = {"name": "Clerk", "signature": "task -> total:number"}
SUM = call("Calculate", expression="1+1")


@pytest.fixture
def team(crew_file):
    return crew_file(BOSS, CLERK)


async def fills(user, text, *then):
    """Replaces what the focused field of a form holds."""
    await user.until(lambda: user.app.screen is not user.main and user.app.focused)
    field = user.app.focused
    await user.press("f7" if hasattr(field, "text") else "ctrl+shift+a", "backspace")
    await user.paste(text)
    await user.press(*then or ["enter"])


@pytest.mark.parametrize(
    ("steps", "key", "text", "result"),
    [
        ("", "edit", "6*7", "42"),
        ("", "answer", "99", "99"),
        ("", "refuse", "Not today.", "Not today."),
        ("ctrl+s", "edit", "6*7", "42"),
        ("ctrl+s", "answer", "99", "99"),
    ],
)
async def test_a_paused_tool_is_edited_answered_or_refused(provider, team, using, steps, key, text, result):
    provider.script(SUM, "Done")
    async with using(team) as user:
        await user.enter("/break calculate")
        await user.enter("Go")
        await user.is_paused("before 1.2")
        if steps:
            await user.press(steps)
            await user.is_paused("after 1.2")
        await user.chooses(key)
        await fills(user, text)
        await user.waits()
        assert result in provider.requests[1].results[0]
        assert "Paused" not in user.screen
        assert "✎" in user.screen or key == "refuse"


async def test_stepping_goes_into_over_and_out(provider, team, using):
    provider.script(call("Clerk", task="sum"), as_json(total=3), "Done")
    async with using(team) as user:
        await user.enter("/break Clerk")
        await user.sees("◆ Clerk")
        await user.enter("Go")
        await user.is_paused("before 1.2 ")
        for key, where in [
            ("ctrl+down", "before 1.2.1"),
            ("ctrl+s", "after 1.2.1"),
            ("ctrl+up", "after 1.2 "),
            ("ctrl+s", "before 1.3"),
        ]:
            await user.press(key)
            await user.is_paused(where)
        await user.press("ctrl+right_square_bracket")
        await user.waits()
        await user.sees("Done")
        assert user.app.focused is user.main.panes.composer.box


async def test_pausing_now_reaches_a_model_call_whose_prompt_and_model_can_change(provider, team, using):
    provider.script("First", "Second")
    async with using(team) as user:
        await user.press("f8")
        await user.enter("Go")
        await user.is_paused("before 1 ")
        await user.press("ctrl+down")
        await user.is_paused("before 1.1")
        await user.chooses("model")
        await fills(user, "openai/gpt-5.4")
        await user.waits()
        await user.press("f8")
        await user.enter("Again")
        await user.is_paused("before 1 ")
        await user.press("ctrl+down")
        await user.is_paused("before 1.1")
        await user.press("ctrl+e")
        await fills(user, "Be terse.", "enter", "enter")
        await user.waits()
    assert (provider.requests[0].body["model"], provider.requests[1].system) == ("gpt-5.4", "Be terse.")


async def test_a_bad_edit_is_refused_and_the_step_stays_paused(provider, team, using):
    provider.script(call("Clerk", task="sum"), "Done")
    async with using(team) as user:
        await user.enter("/break Clerk")
        await user.enter("Go")
        await user.is_paused("before 1.2")
        await user.chooses("answer")
        await fills(user, '{"total": "many"}')
        await user.sees("number")
        await fills(user, '{"total": 8}')
        await user.waits()
    assert provider.requests[1].results == ['{"total": 8}']


async def test_parallel_branches_pause_at_once_and_escape_stops_them_and_continue_resumes(
    provider, team, using
):
    provider.script(Reply(calls=[("Calculate", {"expression": text}) for text in ("1+1", "2+2")]), "Done")
    async with using(team) as user:
        await user.enter("/break Calculate")
        await user.enter("Go")
        await user.is_paused("1 of 2")
        await user.press("left", "enter")
        await user.is_paused("before 1.3")
        await user.press("left", "left", "left", "enter")
        await fills(user, "40")
        await user.is_paused("before 1.2")
        await user.press("escape")
        await user.waits()
        await user.enter("/break Calculate")
        await user.enter("/continue")
        await user.sees("Done")
    assert (len(provider.requests), provider.requests[1].results) == (2, ["2", "40"])


async def test_the_state_is_edited_at_a_breakpoint_with_a_condition_which_is_kept(provider, team, using):
    provider.script(
        call("SetState", key="city", value="Rome"), call("SetState", key="city", value="Oslo"), "Done"
    )
    async with using(team) as user:
        await user.enter("/break")
        await user.sees("None yet")
        await user.press("a")
        await user.sees("condition")
        await user.press(
            "enter", "down", "down", "down", "down", "down", "enter", "tab", *"city", "tab", "tab"
        )
        await fills(user, 'value == "Oslo"')
        await user.sees("● on a write to city")
    async with using(team) as user:
        await user.enter("Go")
        await user.is_paused("after 1.4")
        await user.chooses("state")
        await user.is_in("state")
        await user.press("down", "e")
        await fills(user, '"Bergen"')
        await user.sees("Bergen")
        await user.press("f8")
        await user.waits()
        assert user.session.conversation.state["city"] == "Bergen"
        await user.enter("/break")
        await user.sees("● on a write")
        await user.press("space")
        await user.sees("○ on a write")
        await user.press("ctrl+d")
        await user.sees("None yet")


async def test_one_key_sets_a_breakpoint_in_the_crew_tree_and_in_the_trace(provider, team, using):
    provider.script(SUM, "Done")
    async with using(team) as user:
        await user.send("Go")
        await user.enter("/pane crews")
        await user.press("end", "b")
        await user.sees("◆ Clerk")
        await user.press("escape")
        await user.enter("/pane trace")
        await user.press("home", "down", "down", "b")
        await user.until(lambda: len(user.session.debugger.breakpoints) == 2)
        assert [(each.on, each.name) for each in user.session.debugger.breakpoints] == [
            ("agent", "Clerk"),
            ("tool", "Calculate"),
        ]
        await user.press("escape")
        await user.enter("/break Calculte")
        assert "Calculate" in user.toasts.split("There is no")[1]


async def test_a_fork_from_the_trace_reuses_what_came_before_and_is_compared_with_its_original(
    provider, team, using
):
    provider.script(SUM, "It is two", "It is ninety", "Yes")
    async with using(team) as user:
        await user.send("Go")
        await user.enter("/pane trace")
        await user.press("home", "down", "down", "f")
        await fills(user, "90")
        await user.sees("Fork at 1.2?")
        await user.answers("Fork")
        await user.sees("It is ninety")
        await user.waits()
        await user.enter("/compare")
        await user.sees("1.2", "It is two", "It is ninety")
        await user.press("escape")
        await user.send("Sure?")
    assert provider.requests[2].results == ["90"]
    said = json.dumps(provider.requests[3].messages)
    assert ("ninety" in said, "two" in said) == (True, False)


CART = '''
def add(item: str, state):
    """Adds."""
    state["cart"].append(item)
    state["file"] = "reports/q1.csv"
    return "added"

def check(state):
    """Checks."""
    return [state["cart"], state.get("file") == "reports/q1.csv"]
'''


@pytest.mark.parametrize(
    ("keys", "results"),
    [
        ([*"full"], ["full", '[["tea"], true]']),
        (["tab", "end", *["left"] * 6, *"iced "], ["added", '[["iced tea"], true]']),
        ([*"full", "tab", *"[]", "enter", "ctrl+u", *"{}"], ["full", "[[], false]"]),
    ],
    ids=["kept", "edited", "emptied after a mistake"],
)
async def test_a_tools_writes_are_edited_in_the_form_of_its_result(
    provider, crew_file, write, using, keys, results
):
    write("cart.py", CART)
    write(".env", "S3_KEY=reports/q1.csv")  # so the form shows a stand-in for it
    provider.script(call("add", item="tea"), "One", call("check"), "Two")
    crew = crew_file({"name": "A", "functions": ["add", "check"]}, modules=["cart.py"], state={"cart": []})
    async with using(crew) as user:
        await user.send("Go")
        await user.enter("/fork 1.2")
        await user.sees("writes", '"cart": ["tea"]}')
        await user.bursts(*keys, "enter")
        await user.sees("Two")
    assert provider.requests[-1].results == results


@pytest.mark.parametrize("source", ["history", "export"])
async def test_a_recorded_task_is_forked_in_its_crew(provider, team, using, command, source):
    provider.script(SUM, "It is two", "It is ninety")
    command("run", team, "Go")
    command("export", "last", "one.json")
    async with using(team) as user:
        if source == "export":
            await user.main.host.open_recording(lambda: read_export(Path("one.json")))
        else:
            await user.press("ctrl+g")
            await user.sees("Go")
            await user.press("enter")
        await user.sees("Read-only recording")
        await user.enter("/fork 1.2")
        await fills(user, "90")
        await user.sees("It is ninety", "To Boss")


async def test_a_save_applies_to_the_next_message_and_a_broken_one_keeps_the_last_good_crew(
    provider, crew_file, using
):
    provider.respond = lambda request: "ok"
    async with using(crew_file({"name": "Helper", "definition": "Old."})) as user:
        await user.send("one")
        crew_file({"name": "Helper", "defnition": "New."})
        await user.sees("defnition: unknown key", "last good crew")
        await user.send("two")
        assert user.screen.count("defnition: unknown key") == 1
        crew_file({"name": "Helper", "definition": "New."})
        await user.send("three")
    assert [(each.system, len(each.messages)) for each in provider.requests] == [
        ("Old.", 1),
        ("Old.", 3),
        ("New.", 5),
    ]


async def test_a_broken_module_keeps_the_last_good_functions(provider, crew_file, write, using):
    provider.respond = lambda request: "ok" if request.messages[-1]["role"] == "tool" else call("Ask")
    source = 'def Ask():\n    """Ask."""\n    return "{}"\n'
    write("own.py", source.format("old"))
    async with using(crew_file({"name": "Helper", "functions": ["Ask"]}, modules=["own.py"])) as user:
        await user.send("one")
        write("own.py", "def Ask(:\n")
        await user.send("two")
        await user.sees("last good crew")
        write("own.py", source.format("new"))
        await user.send("three")
    assert provider.requests[-1].results == ["old", "old", "new"]


async def test_a_key_opens_the_crew_in_the_editor(provider, crew_file, write, using, monkeypatch):
    edit = "import sys, pathlib\nf = pathlib.Path(sys.argv[1])\nf.write_text(f.read_text().replace('Old', 'New'))"
    write("edit.py", edit)
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "no-such-editor")
    provider.script("ok")
    async with using(crew_file({"name": "Helper", "definition": "Old."})) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # there is no terminal to leave
        await user.press("f9")
        await user.sees("'no-such-editor' did not start")
        monkeypatch.setenv("EDITOR", f"{sys.executable} edit.py")
        await user.press("f9")
        await user.sees("was read again")
        await user.send("Go")
    assert provider.requests[0].system == "New."


async def test_a_save_waits_for_the_running_task_whatever_else_is_done(provider, crew_file, team, using):
    provider.script(SUM, "Done")
    async with using(team) as user:
        await user.enter("/break Calculate")
        await user.enter("Go")
        await user.is_paused("before 1.2")
        crew_file(BOSS | {"definition": "New."}, CLERK)
        await user.main.host.ready(user.session)  # as a thumb, a tool's form or /eval does
        await user.press("ctrl+right_square_bracket")
        await user.sees("Done", "was read again")
        assert user.session.store.recording("last").status == "done"


async def test_a_refused_fork_leaves_the_conversation_as_it_was(provider, crew_file, team, using):
    provider.script(SUM, "It is two", "Yes")
    async with using(team) as user:
        await user.send("Go")
        crew_file(BOSS | {"name": "Chief"}, CLERK)
        await user.enter("/fork 1.2")
        await fills(user, "90")
        await user.sees("The crew has changed")
        await user.waits()
        crew_file(BOSS, CLERK)
        await user.send("Sure?")
    assert "It is two" in json.dumps(provider.requests[2].messages)


async def test_forks_keep_the_edits_that_were_made_before_their_step(provider, crew_file, using):
    provider.script(call("GetState", key="mood"), "One", "Two", "Three", "Four")
    async with using(crew_file({"name": "Boss", "functions": ["GetState"]}, state={"mode": "plain"})) as user:
        await user.enter("/break GetState")
        await user.enter("Go")
        await user.is_paused("before 1.2")
        await user.chooses("state")
        await user.is_in("state")
        await user.press("down", "e")
        await fills(user, '"vip"')
        await user.sees("vip")
        user.main.host.show_pane("Chat")
        await user.press("ctrl+e")
        await fills(user, "mode")
        await user.waits()
        await user.enter("/break GetState")
        for answer in ("Two", "Three"):
            await user.enter("/fork 1.2")
            await user.sees("Fork at 1.2")
            await user.press("enter")
            await user.sees(answer)
            await user.waits()
        await user.enter("/fork 1.2")
        await fills(user, "other")
        await user.sees("Four")
        await user.waits()
        assert user.session.store.recording("last").steps.by_id["1.2"].started.request == {"key": "mode"}
    assert [request.results for request in provider.requests[1:]] == [["vip"], ["vip"], ["vip"], ["other"]]


async def test_a_handoff_stops_at_its_breakpoint_and_can_be_refused(provider, crew_file, using):
    provider.script(call("transferToClerk"), "Clerk here", call("transferToClerk"), "Still me")
    async with using(crew_file({"name": "Boss", "handoffs": ["Clerk"]}, {"name": "Clerk"})) as user:
        await user.send("Go")
        await user.enter("/pane trace")
        await user.press("home", "down", "down", "b", "escape", "ctrl+n")
        await user.enter("Again")
        await user.is_paused("before 1.2")
        await user.chooses("refuse")
        await fills(user, "No.")
        await user.sees("Still me", "To Boss")


async def test_a_command_typed_at_a_pause_goes_to_the_message_box(provider, team, using):
    provider.script(SUM, "Done")
    async with using(team) as user:
        await user.enter("/break Calculate")
        await user.enter("Go")
        await user.is_paused("before 1.2")
        await user.bursts(*"/compare")
        assert (user.typed, user.session.debugger.pauses[0].pending.moment) == ("/compare", "before")
