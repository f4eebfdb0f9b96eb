"""`/eval` and its results screen, `/runs` and `/row`."""

import json
import re
from pathlib import Path

import pytest

from axcrew_tui.engine.history.store import Store
from tests.support.provider import Reply, as_json, call

SMALL, LARGE = (80, 24), (160, 45)
TEAMS = ["billing", "legal", "sales"]
ROUTER = {"name": "Router", "signature": f'ticket:string -> team:class "{", ".join(TEAMS)}"'}


def route(request):
    """The careful crew is always right. The other sends all but legal's tickets to sales."""
    right = TEAMS[int(re.search(r"ticket (\d+)", request.last)[1]) % 3]
    return as_json(team=right if "careful" in request.system or right == "legal" else "sales")


@pytest.fixture
def team(crew_file, provider, write):
    provider.respond = route
    rows = ({"ticket": f"ticket {number}", "team": TEAMS[number % 3]} for number in range(18))
    write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    crew_file(ROUTER | {"definition": "Be careful."}, file="crews/careful.json")
    return crew_file(ROUTER)


async def starts(user, *values):
    """The form's fields in their order. True ticks a box."""
    await user.enter("/eval")
    await user.sees("Other crews")
    for value in values:
        if value:
            await (user.press("space") if value is True else user.paste(value))
        await user.press("tab")
    await user.press("enter")


def line_with(user, text):
    return " ".join(next(line for line in user.screen.split("\n") if text in line).split())


def styled_words(user, is_wanted):
    strips = user.app.screen._compositor.render_strips()
    return [part.text for strip in strips for part in strip if part.style and is_wanted(part.style)]


async def test_two_crews_are_compared_and_a_cell_leads_to_its_task_and_back(team, using, provider):
    async with using(team, size=LARGE) as user:
        await starts(user, "rows.jsonl", "", "careful.json")
        await user.answers("Trust")
        await user.sees("esc Close", "better", "66.7%", "100%", "6 fail · 6 differ")
        assert len(provider.requests) == 36
        assert re.search(r"billing +· +· +6 ", line_with(user, "│ billing"))
        await user.press("d", "down")
        await user.sees("Rows that differ", "Line 4 · A", "Expected  billing", "Actual    sales")
        assert "ticket 1 " not in user.screen
        await user.press("c")
        await user.sees("They part at step", "A team.json", "B careful.json")
        await user.press("escape", "right", "enter")
        await user.sees("RECORDING", "ticket 3", "f5 Results")
        await user.press("escape")
        await user.sees("Rows that differ", "Line 4 · B", "Actual    billing")
        await user.press("f")
        await user.sees("Fork at 1.1")
        await user.press("enter")
        await user.until(lambda: len(provider.requests) == 37)
        await user.waits()
        assert "careful" in provider.requests[-1].system and user.session.name == "careful"
        await user.press("f5")
        await user.sees("Rows that differ", "Line 4 · B")
        await user.press("left", "minus")
        await user.sees("Bad answer of Router")
        await user.paste("billing")
        await user.press("enter", "enter")
        await user.until(lambda: Store().ratings(user.session.crew))
        ((rating, _),) = Store().ratings(user.session.crew)
        assert user.session.name == "team" and rating.is_good is False
        assert Store().recording(rating.task).started.inputs == {"ticket": "ticket 3"}


async def test_the_text_goes_under_the_grid_where_it_would_hide_a_variant(team, using):
    async with using(team, size=(130, 40)) as user:
        await starts(user, "rows.jsonl", "openai/one, openai/two", "careful.json")
        await user.answers("Trust")
        await user.sees("esc Close", "6 fail")
        assert line_with(user, "ticket 2 ").count("✓") == 4


async def test_models_and_repeats_with_the_worst_row_first(team, using, provider, write):
    def respond(request):
        same = [each for each in provider.requests if each.body == request.body]
        is_wrong = "two" in request.body["model"] and ("ticket 1" in request.last or len(same) == 2)
        return as_json(team="legal" if is_wrong else "sales")

    provider.respond = respond
    write("two.csv", "ticket,team\nticket 0,sales\nticket 1,sales")
    async with using(team, size=SMALL) as user:
        await starts(user, "two.csv", "openai/one, openai/two", "", "2")
        await user.sees("esc Close", "openai/one", "openai/two", "25%", "unclear: about")
        await user.press("w", "right")
        await user.sees("the worst first", "Line 3 · B · repeat 1 of 2")
        assert "✓✓ sales ×× legal" in line_with(user, "≠ ticket 1")
        await user.press("down")
        await user.sees("Line 2 · B", "Actual    legal")
        await user.press("r")
        await user.sees("Actual    sales")
        await user.press("m")
        await user.sees("Confusion matrix · team · B")
        assert re.search(r"sales +3 +1", line_with(user, "│ sales"))


async def test_the_judges_reason_the_diff_and_a_missing_call_are_beside_the_cursor(
    crew_file, using, provider, write
):
    verdict = as_json(**{"reason": "The [b]days[/] differ.\x1b[2J", "pass": False})
    provider.respond = lambda request: verdict if "You grade" in request.system else "Back in 14 days [/]"
    rows = [
        {"message": "[/b]\x1b[2J", "reply": "Back in 30 days [/]"},
        {"message": "Sum", "_calls": ["Calculate"], "_history": [{"role": "user", "content": "Before"}]},
    ]
    write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    async with using(crew_file({"name": "Desk", "functions": ["Calculate"]}), size=LARGE) as user:
        await starts(user, "rows.jsonl", "", "", "", True)
        await user.sees("esc Close", "Input     [/b]␛[2J", "× The [b]days[/] differ.␛[2J")
        assert styled_words(user, lambda style: style.underline) == ["30", "14"]
        await user.press("down")
        await user.sees("Missing", "Calculate", "Earlier   user: Before")


async def test_the_grid_fills_and_a_stopped_run_goes_on_from_there(team, using, provider):
    provider.respond = lambda request: Reply(delay=60) if "ticket 17" in request.last else route(request)
    async with using(team, size=SMALL) as user:
        await user.enter("/eval rows.jsonl")
        await user.sees("17/18", "× sales", "Actual    sales")
        await user.press("f5")
        await user.sees("f5 Results")
        await user.press("f5")
        await user.sees("17/18", "esc Stop")
        await user.press("escape")
        await user.sees("Stopped before the end.", "esc Close")
        provider.respond = route
        await user.press("n")
        await user.sees("Other crews", "rows.jsonl")
        await user.press("enter")
        await user.sees("66.7%", "esc Close")
        assert len(provider.requests) == 19


async def test_bad_values_keep_the_form_open_and_bad_rows_are_named(team, using, provider, write):
    write("bad.csv", "ticket,team\nticket 1,legal\n,[/b]")
    async with using(team, size=SMALL) as user:
        await user.press("f5")
        await user.until(lambda: "no earlier run" in user.toasts)
        await starts(user, "bad.csv", "", "carful", "often")
        await user.sees("Repeats must be a whole number")
        await user.press("shift+tab", "backspace", "enter")
        await user.sees("There is no crew file or bundled crew 'carful'")
        await user.press("shift+tab", "backspace", "enter")
        await user.sees("line 3: Missing input 'ticket'", "n New run")
        assert not provider.requests


async def test_a_tool_with_effects_is_asked_about_before_any_row_is_repeated(
    crew_file, using, provider, write
):
    write("desk.py", 'def refund():\n    """Pays back."""\n')
    write("rows.csv", "message,reply\nHello,Hi")
    async with using(crew_file({"name": "Desk", "functions": ["refund"]}, modules=["desk.py"])) as user:
        await starts(user, "rows.csv", "", "", "2")
        await user.sees("Each row runs several times")
        await user.answers("Deny")
        await user.sees("refund was denied")
        assert not provider.requests


async def test_a_run_of_the_command_is_reopened(team, using, provider, command):
    assert command("eval", team, "rows.jsonl", "--against", "crews/careful.json").returncode == 0
    async with using(team, size=SMALL) as user:
        await user.enter("/runs")
        await user.sees("rows.jsonl · 18 rows   66.7%  100%", "team.json, careful.json")
        await user.press("enter")
        await user.sees("Results of rows.jsonl", "better", "Expected  billing")
        await user.press("end", "enter")
        await user.sees("RECORDING", "ticket 17")
        await user.press("f5")
        await user.sees("Line 18 · A", "≠ ticket 15")
        await user.press("o")
        await user.answers("Cancel")
        await user.sees("Line 18 · A")
        assert len(provider.requests) == 36


async def test_one_key_adds_the_last_answer_as_a_row_that_passes(crew_file, using, provider):
    def respond(request):
        return call("Calculate", expression="2+2") if request.last == "Sum" else "Fine"

    provider.respond = respond
    async with using(crew_file({"name": "Desk", "functions": ["Calculate"]}), size=SMALL) as user:
        await user.send("Hello")
        await user.press("f6")
        await user.sees("Add the last answer as a row")
        await user.press("enter")
        await user.until(lambda: "Added a row to rows.jsonl" in user.toasts)
        await user.send("Sum")
        await user.press("f6")
        await user.until(lambda: Path("rows.jsonl").read_text().count("\n") == 2)
        row = json.loads(Path("rows.jsonl").read_text().splitlines()[1])
        assert row["_calls"] == [{"name": "Calculate", "arguments": {"expression": "2+2"}}]
        assert [message["content"] for message in row["_history"]] == ["Hello", "Fine"]
        await user.enter("/eval rows.jsonl")
        await user.sees("2 rows", "100%", "esc Close")


async def test_the_panes_under_the_results_catch_up_when_they_close(team, using):
    async with using(team, size=LARGE) as user:
        await user.enter("/eval rows.jsonl")
        await user.sees("esc Close", "66.7%")
        await user.press("escape")
        await user.sees("18 calls")
        assert "$0.00360" in user.screen.split("\n")[0]
