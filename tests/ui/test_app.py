"""Chatting, the panes and the commands."""

import json
import subprocess
import sys
from decimal import Decimal

import pyperclip
import pytest
from rich.cells import cell_len

from axcrew_tui.engine.models.limits import Budget
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import Reply, as_json, call

HOSTILE = "[/b] [@click=app.quit]x[/] \x1b[2J\x1b]0;title\x07 日本語"
TEAM = [{"name": "Boss", "agents": ["Clerk"], "functions": ["SetState"]}, {"name": "Clerk"}]


async def test_a_question_moves_the_chat_the_state_and_the_cost(provider, crew_file, using):
    provider.script(
        call("SetState", key="city", value="Oslo"),
        call("Clerk", message="look"),
        Reply("Found", delay=3),
        "It is **Oslo**.",
    )
    async with using(crew_file(*TEAM)) as user:
        await user.press(*"Hi", "enter")
        await user.until(lambda: user.session.activity.working["Clerk"])
        await user.sees("It is Oslo.", "Boss · 1.2", "$0.00080", "4 calls")
        assert user.typed == ""


async def test_escape_stops_a_task_and_what_is_typed_meanwhile_is_kept(provider, crew_file, using):
    provider.script(Reply("Half an answer", cut="stall"), "Whole")
    async with using(crew_file()) as user:
        await user.enter("first")
        await user.sees("Half an answer")
        await user.enter("second")
        await user.until(lambda: user.typed == "second")
        await user.press("escape")
        await user.sees("Stopped", "unfinished")
        await user.until(lambda: not provider.open_requests)
        await user.press("enter")
        await user.sees("Whole")


@pytest.mark.parametrize("how", ["key", "click"])
async def test_an_error_says_what_to_do_and_can_be_retried(provider, crew_file, using, how):
    provider.script(Reply("gone", status=404), "Back again")
    async with using(crew_file()) as user:
        await user.send("Hello")
        await user.sees("does not serve", "--model")
        await (user.press("ctrl+r") if how == "key" else user.clicks("Retry"))
        await user.sees("Back again")
        assert [message["text"] for message in provider.requests[1].messages] == ["Hello"]


async def test_a_paste_stays_whole_and_unsent_and_history_brings_it_back(provider, crew_file, using):
    provider.script("ok")
    async with using(crew_file()) as user:
        await user.paste("one\r\ntwo\rthree")
        await user.press("ctrl+j", "4")
        assert (user.typed, provider.requests) == ("one\ntwo\nthree\n4", [])
        await user.press("enter")
        await user.waits()
        await user.press("x", "up")
        assert user.typed == provider.requests[0].last == "one\ntwo\nthree\n4"
        await user.press("down")
        assert user.typed == "x"


async def test_slash_commands_complete_and_a_wrong_one_is_not_sent(provider, crew_file, using):
    provider.respond = lambda request: "ok"
    async with using(crew_file(*TEAM)) as user:
        await user.press(*"/age", "tab", *" c", "enter")
        await user.sees("To Clerk")
        await user.enter("/nwe")
        await user.until(lambda: "Did you mean '/new'?" in user.toasts and user.typed == "/nwe")
        await user.press("ctrl+u")
        await user.send("//new")
        await user.send("/usr/bin is a folder")
        assert [request.last for request in provider.requests] == ["/new", "/usr/bin is a folder"]
        assert provider.requests[0].tools == []


async def test_a_new_conversation_forgets_history_and_state(provider, crew_file, using):
    provider.script(call("SetState", key="city", value="Oslo"), "Noted", "Fresh")
    async with using(crew_file(*TEAM, state={"unit": "km"})) as user:
        await user.send("one")
        await user.press("ctrl+n")
        await user.until(lambda: "Oslo" not in user.screen and "km" in user.screen)
        await user.send("two")
        assert len(provider.requests[2].messages) == 1


async def test_an_agent_with_several_inputs_gets_a_form_that_checks_them(provider, crew_file, using):
    provider.script(as_json(total=6))
    async with using(
        crew_file({"name": "Shop", "signature": "item, count:number, note? -> total:number"})
    ) as user:
        await user.enter("apples")
        await user.sees("Inputs for Shop")
        await user.press("escape")
        await user.until(lambda: user.typed == "apples")
        await user.press("enter")
        await user.sees("Inputs for Shop")
        await user.press(*"x", "enter", "enter")
        await user.sees("must be a number")
        await user.press("shift+tab", "backspace", "3", "enter", "enter")
        await user.sees("total  6")
        assert provider.requests[0].last == "item: apples\ncount: 3"


async def test_state_keys_are_added_edited_deleted_and_brought_back(provider, crew_file, using):
    async with using(crew_file()) as user:
        state = user.session.conversation.state
        await user.goes_to("state")
        await user.press("a")
        await user.sees("Add a key")
        await user.press(*"n", "enter", *"[1]", "enter")
        await user.sees("you ●")
        assert dict(state) == {"n": [1]}
        await user.press("e")
        await user.sees("Edit a key")
        await user.press(*'"5"', "enter")
        await user.until(lambda: dict(state) == {"n": "5"})
        await user.until(lambda: user.app.screen is user.main and "Edit a key" not in user.screen)
        await user.press("ctrl+d")
        await user.sees("What agents store")
        await user.press("ctrl+z")
        assert dict(state) == {"n": "5"}


async def test_a_large_state_is_shown_a_page_at_a_time(crew_file, using):
    async with using(crew_file(state={"rows": list(range(100_000)), "text": "x" * 2_000_000})) as user:
        await user.goes_to("state")
        await user.press("end")
        await user.sees("99,900 more")


async def test_metrics_reset_and_an_unknown_cost_is_never_zero(provider, crew_file, using):
    provider.script("one", Reply("two", usage=None))
    async with using(crew_file()) as user:
        await user.send("a")
        await user.send("b")
        await user.sees("≥$0.00020")
        await user.goes_to("metrics")
        await user.press("r")
        await user.sees("Tokens, cost and speed")


async def test_the_budget_shows_only_what_is_known_to_be_spent(provider, crew_file, using):
    provider.script("one", Reply("two", usage=None))
    budget = Budget(Decimal("0.002"))
    async with using(crew_file(), options=RunOptions(budget=budget)) as user:
        await user.send("a")
        await user.send("b")
        assert budget.spent > Decimal("0.00022")
        await user.sees("≥10% of $0.002")


async def test_a_hint_that_names_a_flag_gives_the_way_in_the_app(crew_file, using):
    async with using(crew_file({"name": "Helper", "provider": "anthropic"}), size=(240, 40)) as user:
        await user.send("Hello")
        await user.sees("ANTHROPIC_API_KEY is not set", "F2")


async def test_a_full_footer_drops_whole_keys_and_keeps_the_ways_out(crew_file, using):
    async with using(crew_file(), size=(80, 24)) as user:
        await user.goes_to("playbook")
        await user.sees("h History  f12 Debug  f4 Pane  f1 Help  ^q Quit")


async def test_the_playbook_follows_the_agent_under_the_cursor(crew_file, using, write):
    write(
        "playbooks/team.Clerk.json",
        {"sections": {"Rules": [{"id": "a", "content": "File it.", "helpfulCount": 3}]}},
    )
    write("playbooks/team.Boss.json", "{broken")
    async with using(crew_file(*TEAM)) as user:
        await user.sees("Playbook · Boss", "team.Boss.json")
        await user.goes_to("crews")
        await user.press("down", "down", "down")
        await user.sees("Playbook · Clerk", "Rules", "File it.", "▲3 ▼0")


async def test_each_crew_keeps_its_conversation_and_works_on_in_the_background(provider, crew_file, using):
    provider.script(Reply("Slow answer", delay=0.5), "Quick answer")
    async with using(crew_file(file="one.json"), crew_file(file="two.json")) as user:
        await user.enter("first")
        await user.until(lambda: provider.requests)
        await user.enter("/crew two")
        await user.send("second")
        await user.sees("Quick answer")
        assert "Slow answer" not in user.screen
        await user.clicks("one")
        await user.sees("Slow answer")


async def test_a_broken_crew_is_listed_with_its_errors_and_works_once_mended(provider, crew_file, using):
    provider.script("Mended")
    async with using(crew_file({"name": "A", "singature": "x"})) as user:
        await user.sees("broken", "agent A: singature", "Did you mean 'signature'?")
        await user.enter("kept")
        await user.until(lambda: user.typed == "kept")
        crew_file()
        await user.clicks("broken")
        await user.sees("To Helper")
        await user.press("enter")
        await user.sees("Mended")


async def test_search_copy_and_the_palette(provider, crew_file, using, monkeypatch):
    copied = []
    monkeypatch.setattr("pyperclip.copy", copied.append)
    monkeypatch.setattr("pyperclip.paste", lambda: copied[-1])
    provider.script("An owl, and another owl.")
    async with using(crew_file()) as user:
        await user.send("Birds?")
        await user.press("ctrl+f", *"owl")
        await user.sees("2 of 2")
        await user.press("enter")
        await user.sees("1 of 2")
        await user.press("escape", "ctrl+p", *"copy last")
        await user.until(lambda: "Copy the last" in user.screen and "Start a new" not in user.screen)
        await user.sees("copy last")
        await user.press("enter")
        await user.until(lambda: copied == [user.app.clipboard] == ["An owl, and another owl."])
        await user.until(lambda: "Copied" in user.toasts)


def no_program(text):
    raise pyperclip.PyperclipException


@pytest.mark.parametrize("copy", [no_program, lambda text: None], ids=["missing", "fails silently"])
async def test_without_a_clipboard_program_it_says_that_it_asked_the_terminal(
    provider, crew_file, using, monkeypatch, copy
):
    monkeypatch.setattr("pyperclip.copy", copy)
    monkeypatch.setattr("pyperclip.paste", lambda: "")
    provider.script("An owl.")
    async with using(crew_file()) as user:
        await user.send("Birds?")
        await user.enter("/copy")
        await user.until(lambda: "Asked the terminal" in user.toasts)
        assert ("Copied" in user.toasts, user.app.clipboard) == (False, "An owl.")


async def test_the_theme_is_remembered(crew_file, using):
    async with using(crew_file()) as user:
        await user.press("ctrl+t")
    async with using(crew_file()) as user:
        assert not user.app.current_theme.dark


async def test_at_80_by_24_every_pane_is_a_tab_and_the_message_box_stays(crew_file, using):
    async with using(crew_file(), size=(80, 24)) as user:
        for title in ("Crews", "Flow", "Trace", "State", "Metrics", "Playbook", "Chat"):
            await user.press("f4")
            await user.sees(f"╭─ {title}", "To Helper")
        await user.clicks("Metrics")
        await user.sees("╭─ Metrics")
        await user.press("escape", "x")
        await user.sees("╭─ Chat")
        assert user.typed == "x"


async def test_outside_text_stays_text_in_every_pane_dialog_and_toast(provider, write, direct, using):
    agent = {
        "name": HOSTILE,
        "description": HOSTILE,
        "functions": ["SetState"],
        "signature": 'a, b?:class "[/x], y" "[/b]" -> c',
    }
    crew = {
        "name": HOSTILE,
        "description": HOSTILE,
        "questions": [HOSTILE],
        "defaults": direct | {"ai": {"model": HOSTILE}},
        "crew": [agent],
    }
    agent["ace"] = {"persistence": {"initialPlaybook": {"sections": {HOSTILE: [{"content": HOSTILE}]}}}}
    provider.script(
        call("SetState", key=HOSTILE, value={HOSTILE: HOSTILE}), HOSTILE, Reply(HOSTILE, status=400)
    )
    async with using(write("a.json", crew), write("b[red].json", {HOSTILE: 1})) as user:

        async def check(*keys):
            await user.press(*keys)
            await user.settles()
            assert not {"\x1b", "\x07"} & set(user.screen)
            assert {cell_len(line) for line in user.screen.split("\n")} == {140}

        await check()
        await user.paste(HOSTILE)
        await check("enter")
        await user.waits()
        await user.send("again")
        await check("ctrl+p", *"b]")
        await check("escape", *"/agent ")
        await check("ctrl+u", *"/crew [/b]", "enter")
        await check(*"/inputs", "enter")
        await check("escape", "ctrl+o")
        await check("escape", *"/pane state", "enter")
        await check("e")
        await check("escape", "d")
        await check("escape", *"/crew b", "enter")
        assert "[/b]" in user.screen


def test_the_first_frame_needs_neither_litellm_nor_mcp():
    program = """
import asyncio, json, sys
from axcrew_tui.engine.config.discovery import find_crews
from axcrew_tui.ui.app.application import CrewApp
async def main():
    async with CrewApp(find_crews([])).run_test() as pilot:
        async with asyncio.timeout(30):
            while not (pilot.app.main and all(each.is_read for each in pilot.app.main.host.sessions)):
                await pilot.pause(0.02)
        print(json.dumps(list(sys.modules)), file=sys.__stdout__)
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert {"litellm", "mcp", "textual"} & set(json.loads(done.stdout)) == {"textual"}


async def test_keys_that_arrive_in_one_burst_keep_their_order_and_open_or_close_a_dialog_once(
    provider, crew_file, using
):
    provider.script("ok")
    async with using(crew_file()) as user:
        await user.bursts(*"ab", "ctrl+j", *"cd", "enter", *"next")
        await user.waits()
        assert (provider.requests[0].last, user.typed) == ("ab\ncd", "next")
        await user.bursts("ctrl+o", "ctrl+o")
        await user.sees("Resume a conversation")
        await user.bursts("enter", "enter")
        await user.until(lambda: user.app.screen is user.main)
        await user.press("f4", "f4", "f4", "f4")
        await user.is_in("state")
        await user.press("a")
        await user.sees("Add a key")
        await user.bursts(*"key", "enter", *"value", "enter", "enter")
        assert dict(user.session.conversation.state) == {"key": "value"}


async def test_after_a_click_in_the_chat_typing_and_pasting_still_reach_the_box(provider, crew_file, using):
    provider.script("An answer")
    async with using(crew_file()) as user:
        await user.send("Hi")
        await user.clicks("An answer")
        await user.press(*"try")
        user.main.panes.chat.transcript.focus()
        await user.pilot.pause()
        await user.paste(" this")
        await user.until(lambda: user.typed == "try this")


async def test_a_bare_slash_does_nothing_and_escape_closes_its_menu_before_it_stops_the_task(
    provider, crew_file, using
):
    provider.script(Reply("Half", cut="stall"))
    async with using(crew_file()) as user:
        await user.enter("Hi")
        await user.sees("Half")
        await user.press("/", "enter", "escape")
        await user.until(lambda: "/new" not in user.screen)
        assert user.session.is_busy


async def test_corrections_in_one_burst_of_keys_keep_their_order(provider, crew_file, using):
    provider.script("ok")
    async with using(crew_file()) as user:
        await user.bursts(*"teh", "backspace", "backspace", *"he", "home", *"a", "end", *"n", "enter")
        await user.until(lambda: provider.requests)
    assert provider.requests[0].last == "athen"
