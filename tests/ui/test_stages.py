"""A crew's stages in the chat, the trace and the Flow pane."""

import re

import pytest

from axcrew_tui.ui.app.application import CrewApp
from tests.support.driving import User
from tests.support.provider import as_json
from tests.support.staged_crew import STAGES, Model, write_crew

WIDE = (170, 50)
LIT = [
    "1 changed_files() ✓",
    "2 each file in files 5/5",
    "╰ Reviewer ✓",
    "3 parallel",
    "╠ Security ✓",
    "╚ Style ✓",
    "4 repeat up to 3× 2/3",
    "├ Lead ✓",
    "├ Critic ✓",
    "╰ until verdict == 'pass'",
    "5 if len(files) > 5000 no",
    "╰ Pager",
    "6 write_report() ✓",
]


@pytest.fixture
def reviewer(provider):
    provider.respond = Model()
    return provider.respond


def rows_of(user, pane):
    area = user.main.query_one(f"#{pane}").content_region
    lines = user.screen.split("\n")[area.y : area.bottom]
    return list(filter(None, (" ".join(line[area.x : area.right].split()) for line in lines)))


async def test_every_form_is_shown_live_and_from_the_record(using, write, direct, reviewer, tmp_path):
    reviewer.held = {"usage.md", "Lead 2"}
    async with using(write_crew(write, direct), size=WIDE) as user:
        await user.sees("╠ Security", "║ ╰─▶ Scanner", "5 if len(files) > 5000", "To audit")
        await user.enter("Review my change")
        await user.sees("Reviewer for each file  4 of 5 done", "4/5")
        assert re.search(r"2 src/store.py +→ The error of open\(\)", user.screen)
        reviewer.held.remove("usage.md")
        await user.sees("repeat  round 2 of 3  until verdict == 'pass'", "round 1 of 3 → verdict: revise")
        await user.sees("╭ ● 3.1 Security", "╭ ● 3.2 Style")
        assert "Answer" not in user.screen
        reviewer.held.clear()
        await user.waits()
        assert "Pager  skipped: len(files) > 5000 does not hold. Here files is" in user.screen
        assert "◆ Answer" in user.screen
        assert user.main.panes.chat.transcript.last_answer().startswith("Wrote **review.md**: One risk")
        assert [row for row in rows_of(user, "flow") if "Scanner" not in row][: len(LIT)] == LIT
        await user.enter("/bad")
        await user.sees("Bad answer of")
        recording = user.session.store.recording("last")
    (tmp_path / "crews/audit.json").unlink()
    async with CrewApp([recording], trusted=False).run_test(size=WIDE) as pilot:
        user = User(pilot)
        await user.sees("◆ Answer", "5 of 5 done", "write_report() ")
        assert rows_of(user, "flow") == LIT
        assert "Crew" not in user.session.agents


async def test_a_label_is_passed_on_and_is_no_answer(using, provider, crew_file):
    router = {"name": "Router", "signature": 'question -> topic:class "billing, tech"'}
    desks = [{"name": name, "signature": "question -> reply"} for name in ("Billing", "Tech")]
    stages = [
        "Router",
        *({"stages": [name], "when": f"topic == '{name.lower()}'"} for name in ("Billing", "Tech")),
    ]
    provider.script(as_json(topic="billing"), "It is refunded.", as_json(topic="tech"))
    async with using(crew_file(router, *desks, stages=stages), size=WIDE) as user:
        await user.send("I paid twice")
        await user.sees("Router → topic: billing", "Billing  ◆ Answer", "Tech  skipped: topic == 'tech'")
        assert user.screen.count("It is refunded.") == 2  # the other is in the State pane
        await user.send("It is broken")  # and Tech's model fails
        assert user.main.panes.chat.transcript.last_answer() == "It is refunded."


async def test_many_items_fold_and_one_that_fails_stays_in_sight(using, write, direct, reviewer):
    names = [f"f{number}.py" for number in range(30)]
    names[20] = "[b]odd[/]\x1b[2J.py"
    reviewer.stalled, reviewer.failing = {"f25.py"}, {"odd"}
    async with using(write_crew(write, direct, stages=STAGES[:2]), size=WIDE) as user:
        await user.enter("|".join(names))
        await user.sees("× 1 failed", "21 [b]odd[/]")
        await user.press("escape")
        await user.waits()
        assert "\x1b" not in user.screen
        assert not any("f3.py" in row and "→ The" in row for row in rows_of(user, "chat"))
        await user.goes_to("trace")
        await user.press("home")  # it has followed the items as far as they had come
        await user.until(lambda: any(row.startswith("▸ f3.py") for row in rows_of(user, "trace")))
        await user.press("ctrl+n")
        reviewer.stalled = set()
        await user.send("12")
        await user.sees("12 of 12 done", "◆ Answer", "12. The error")
        assert [row.split()[:2] for row in rows_of(user, "trace")] == [
            ["•", "changed_files"],
            ["▸", "Reviewer"],
        ]
        await user.clicks("12 of 12 done")
        await user.sees("12 src/module_11.py")


async def test_breaking_on_an_item_opening_a_step_and_forking_one_item(
    using, provider, write, direct, reviewer
):
    stages = [STAGES[0], STAGES[1] | {"concurrency": 1}, {"agent": "Style", "when": "len(files) > 9"}]
    async with using(write_crew(write, direct, stages=stages), size=WIDE) as user:
        await user.enter("/break item")
        await user.enter("a.py|b.py")
        await user.is_paused("item 1: a.py")
        await user.press("f8")
        await user.is_paused("item 2: b.py")
        await user.goes_to("trace")
        await user.press("up", "up", "up", "b")
        await user.until(lambda: not user.session.debugger.breakpoints)
        await user.press("f8")
        await user.waits()
        await user.press("end", "enter")
        await user.sees("Step 3 · Style", "skipped · stages[2]", "Skipped: ", "does not hold")
        await user.press("escape")
        provider.requests.clear()
        await user.enter("/fork 2.2")
        await user.sees("Fork at 2.2")
        await user.press("tab")
        await user.app.focused.run_action("select_all")
        await user.paste('{"file": "c.py"}')
        await user.press("enter")
        await user.sees("2.2 c.py", "✎ edited")
        await user.waits()
        assert [request.last for request in provider.requests] == ["c.py"]


async def test_a_function_stage_waits_for_approval_inside_its_item(using, write, direct, reviewer):
    save = {"function": "write_report", "forEach": "files", "as": "report", "approve": True, "concurrency": 1}
    async with using(write_crew(write, direct, stages=[STAGES[0], save]), size=WIDE) as user:
        await user.enter("a.py|b.py")
        await user.sees("write_report waits for your approval", "0 of 2 done")


async def test_any_stage_can_be_a_branch(using, write, direct, reviewer):
    branches = [
        {"agent": "Pager", "when": "len(files) > 9"},
        {"repeat": [STAGES[1]], "max": 2},
        {"function": "write_report", "args": {"report": "None yet."}},
        {"agent": "Style", "forEach": "[]", "as": "findings"},
    ]
    async with using(
        write_crew(write, direct, stages=[STAGES[0], {"parallel": branches}]), size=WIDE
    ) as user:
        await user.send("a.py|b.py")
        await user.sees("2.1 Pager  skipped", "repeat  round 2 of 2", "write_report", "◆ Answer")
        assert "no items" in user.screen
        assert "║ ╰ each file in f" in user.screen
