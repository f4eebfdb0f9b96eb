"""Thumbs, lesson cards and the playbook pane."""

import pytest

from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_crew
from tests.support.provider import Reply, call
from tests.support.teaching import bullets_in, contents_of, rules_in, swayed


@pytest.fixture
def book(tmp_path):
    return lambda agent="Helper": tmp_path / "playbooks" / f"team.{agent}.json"


async def test_a_wrong_answer_a_comment_a_bullet_try_again_and_undo(classroom, crew_file, using, book):
    classroom.agent = lambda request: (
        "Bonjour" if "French" in request.system else f"Hello {len(request.messages)}"
    )
    classroom.adds("Answer in French.")
    async with using(crew_file()) as user:
        await user.send("Earlier")
        await user.send("Greet me")
        await user.enter("/bad Use French")
        await user.sees("It missed a rule.", "+ Answer in French.", "▲0 ▼0 new", "Fixes this answer.")
        await user.clicks("Try again")
        await user.sees("Before", "After")
        assert any("Hello 3" in line and "Bonjour" in line for line in user.screen.split("\n"))
        assert [m["text"] for m in classroom.asked("agent")[-1].messages] == [
            "Earlier",
            "Hello 1",
            "Greet me",
        ]
        await user.waits()
        await user.enter("/undo")
        await user.until(lambda: contents_of(book()) == [])
        await user.press("ctrl+o")
        await user.sees("2 tasks")
        assert "1 task" not in user.screen


async def test_a_sub_agents_thumb_teaches_it_while_the_user_goes_on(classroom, crew_file, using, book):
    classroom.agent = lambda request: (
        call("Clerk", message="look") if request.tools and not request.results else swayed(request)
    )
    classroom.adds("Look twice.")
    async with using(crew_file({"name": "Boss", "agents": ["Clerk"]}, {"name": "Clerk"})) as user:
        await user.send("Go")
        classroom.broken = {"reflector": Reply('{"diagnosis": "Hasty.", "insight": "Slow down."}', delay=1.5)}
        y, line = next((y, line) for y, line in enumerate(user.screen.split("\n")) if "Clerk  look" in line)
        await user.pilot.click(offset=(line.index("👎") + 1, y))
        await user.sees("Bad answer of Clerk")
        await user.press(*"no", "enter")
        await user.sees("Checking it…")
        await user.send("More")
        await user.until(lambda: contents_of(book("Clerk")) == ["Look twice."])
        assert not book("Boss").exists()


async def test_by_keyboard_a_failed_lesson_is_retried_and_its_bullet_edited(
    classroom, crew_file, using, book
):
    classroom.adds("Be kind")
    classroom.broken = {"curator": Reply("overloaded", status=400)}
    async with using(crew_file()) as user:
        await user.send("Go")
        user.main.panes.chat.transcript.focus()
        await user.press("minus")
        await user.sees("Bad answer of Helper")
        await user.press("enter")
        await user.sees("overloaded", "Retry")
        classroom.broken = {}
        user.main.panes.chat.transcript.focus()
        await user.press("up", "r")
        await user.sees("+ Be kind")
        await user.press("e")
        await user.sees("Edit a bullet")
        await user.press("right", *"er", "enter")
        await user.until(lambda: contents_of(book()) == ["Be kinder"])
        await user.enter("/undo")
        await user.sees("Lesson undone")
        assert contents_of(book()) == []


async def test_quitting_loses_no_rating_whose_lesson_is_waiting(classroom, crew_file, using):
    classroom.broken = {"reflector": Reply("{}", delay=30)}
    async with using(crew_file()) as user:
        for comment in ("First", "Second"):
            await user.send("Go")
            await user.enter(f"/bad {comment}")
            await user.sees(f"“{comment}”")
    kept = [(rating.comment, is_learnt) for rating, is_learnt in Store().ratings(load_crew(crew_file()))]
    assert kept == [("First", False), ("Second", False)]


async def test_a_lesson_that_ends_leaves_a_later_rating_of_the_same_answer(classroom, crew_file, using):
    classroom.broken = {"reflector": Reply('{"diagnosis": "Hasty.", "insight": "Slow down."}', delay=3)}
    async with using(crew_file()) as user:
        await user.send("Go")
        await user.enter("/bad First")
        await user.until(lambda: classroom.asked("reflector"))
        classroom.broken = {"reflector": Reply("{}", delay=30)}
        await user.enter("/good Second")
        await user.sees("Hasty.")
    kept = [(rating.comment, is_learnt) for rating, is_learnt in Store().ratings(load_crew(crew_file()))]
    assert kept == [("Second", False)]


async def test_the_pane_adds_pins_mutes_deletes_undoes_and_tells_where_a_bullet_came_from(
    classroom, crew_file, using, book
):
    classroom.adds("Learnt.")
    async with using(crew_file()) as user:
        await user.send("The first question")
        await user.enter("/bad My comment")
        await user.sees("+ Learnt.")
        await user.goes_to("playbook")
        await user.press("enter")
        await user.sees("Where this bullet came from", "My comment", "The first question")
        await user.press("escape", "a")
        await user.sees("Add a bullet")
        await user.press(*"Mine", "enter")
        await user.sees("• Mine")
        await user.press("p", "down", "m")
        await user.sees("pinned", "muted")
        assert [sorted(bullet["metadata"].keys() & {"pinned", "muted"}) for bullet in bullets_in(book())] == [
            ["pinned"],
            ["muted"],
        ]
        await user.press("delete")
        await user.until(lambda: contents_of(book()) == ["Learnt."])
        await user.press("ctrl+z")
        await user.sees("• Mine")
        await user.press("h")
        await user.sees("7 changes", "undo")
        await user.press("escape", "escape")
        await user.send("Next")
    assert rules_in(classroom.asked("agent")[-1]) == ["Learnt."]


async def test_a_thousand_bullets_scroll_to_their_end(crew_file, using, write):
    write(
        "playbooks/team.Helper.json",
        {"sections": {"Rules": [{"content": f"Rule number {n} " + "word " * 20} for n in range(1000)]}},
    )
    async with using(crew_file()) as user:
        await user.goes_to("playbook")
        await user.press("end")
        await user.sees("Rule number 999")


async def test_the_teacher_sees_what_a_resumed_answer_follows(classroom, crew_file, using):
    async with using(crew_file()) as user:
        await user.send("A parcel")
        await user.send("And a second one?")
    async with using(crew_file()) as user:
        await user.press("ctrl+o")
        await user.sees("2 tasks")
        await user.press("enter")
        await user.sees("And a second one?", "An answer")
        await user.enter("/bad Blue")
        await user.until(lambda: classroom.asked("reflector"))
    assert "A parcel" in classroom.asked("reflector")[0].last


async def test_trying_again_asks_before_it_repeats_an_effect(classroom, crew_file, using, write, tmp_path):
    write(
        "tools.py", "def refund():\n    with open('refunds', 'a') as file:\n        return file.write('x')\n"
    )
    classroom.agent = lambda request: f"Wrote {request.last}" if request.results else call("refund")
    classroom.adds("Be kind.")
    async with using(crew_file({"name": "Helper", "functions": ["refund"]}, modules=["tools.py"])) as user:
        await user.send("Refund me")
        await user.enter("/bad Too curt")
        await user.clicks("Try again")
        await user.sees("Run it again?", "started it already")
        await user.clicks("Use recorded")
        await user.sees("Before", "After")
    assert ((tmp_path / "refunds").read_text(), classroom.asked("agent")[-1].results) == ("x", ["1"])
