"""`/train` and `/ablate`."""

import json

import pytest

from tests.engine.evals.test_data_training import ROUTER, RULES, router, tickets
from tests.support.driving import User, app_on
from tests.support.provider import Reply

SMALL = (80, 24)


@pytest.fixture
def team(crew_file, provider, write):
    provider.respond = router
    write("rows.jsonl", "\n".join(map(json.dumps, tickets())))
    return crew_file(ROUTER)


async def test_train_and_then_ablate_after_the_cost_is_agreed(team, using, provider):
    async with using(team, size=SMALL) as user:
        await user.enter("/train")
        await user.sees("Train Router", "JSONL")
        await user.enter("rows.jsonl")
        await user.sees("Score 100%", "Kept in the playbook of Router", f"+ {RULES['refund']}", "Close")
        await user.press("escape")
        provider.requests.clear()
        await user.enter("/ablate rows.jsonl")
        await user.sees("15 rows × 4 bullets = 60 more runs.", "about $0.01200.")
        assert len(provider.requests) == 15
        await user.clicks("Go on")
        await user.sees(f"+33.3  {RULES['crash']}")


async def test_escape_stops_training(team, using, provider):
    provider.respond = lambda request: Reply(delay=60) if "hello 4" in request.last else router(request)
    async with using(team, size=SMALL) as user:
        await user.enter("/train rows.jsonl")
        await user.until(lambda: any("hello 4" in request.last for request in provider.requests))
        await user.sees("cost $0.0")
        await user.press("escape")
        await user.sees("Stopped before the end.", "Esc closes")
        await user.press("escape")
        provider.respond = router
        await user.enter("/train rows.jsonl")
        await user.sees("Score 100%")


async def test_bad_rows_are_shown_as_they_are(team, using, write):
    write("bad.csv", "ticket,queue\nhello,general\n,[/b]")
    async with using(team, size=SMALL) as user:
        await user.enter("/train bad.csv")
        await user.sees("line 3: Missing input 'ticket'", "Close")


@pytest.mark.parametrize("size", [SMALL, (140, 40)])
def test_the_look(snap_compare, team, size):
    async def run(pilot):
        user = User(pilot)
        await pilot.pause()
        await user.enter("/train rows.jsonl")
        await user.sees("right · cost", "Close")
        # The picture is of the dialog alone, so that a change of the panes leaves it valid.
        user.app.screen.styles.background = user.app.current_theme.background
        await user.settles()

    assert snap_compare(app_on(team), terminal_size=size, run_before=run)
