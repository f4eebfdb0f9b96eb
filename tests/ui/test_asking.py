"""An agent's question above the message box."""

import asyncio
import sys

import pytest

from tests.support.provider import Reply, call
from tests.support.waiting import until

WHICH = call("AskUser", question="Which [b]order[/b]?")
COLOUR = call("AskUser", question="Which colour?", choices=["Red", "Green", "Blue"])
KILLED = """
import os, sys
from axcrew_tui import Crew
crew = Crew(sys.argv[1], store=True, ask=lambda question: os._exit(9))
crew.sync(crew.send("Help"))
"""


@pytest.fixture
def desk(crew_file):
    return crew_file({"name": "Desk", "functions": ["AskUser"]})


async def test_text_and_choices_are_answered_and_a_draft_is_kept(using, provider, desk):
    async with using(desk, size=(80, 24)) as user:
        provider.script(Reply(calls=WHICH.calls, when=lambda: user.typed), COLOUR, COLOUR, COLOUR, "Done.")
        await user.enter("Help")
        await user.paste("my next message")
        await user.sees("Desk asks", "Which [b]order[/b]?", "Answer to Desk")
        assert (user.app.screen, user.typed) == (user.main, "")
        await user.press("enter")
        await user.enter("1042")
        await user.sees("3  Blue")
        await user.press("enter")  # nothing is chosen yet
        await user.enter("pink")
        await user.until(lambda: "none of the choices" in user.toasts and user.typed == "pink")
        user.app.clear_notifications()
        await user.press(*["backspace"] * 4, "down", "down", "enter")
        await user.until(lambda: len(provider.requests) == 3 and user.session.question)
        await user.enter("red")
        await user.until(lambda: len(provider.requests) == 4 and user.session.question)
        await user.settles()
        await user.clicks("3  Blue")
        await user.waits()
        assert provider.requests[-1].results == ["1042", "Green", "Red", "Blue"]
        assert (user.typed, "Desk asks" in user.screen) == ("my next message", False)


async def test_esc_stops_the_task_and_continue_asks_again(using, provider, desk):
    provider.script(WHICH, "Done.")
    async with using(desk) as user:
        await user.enter("Help")
        await user.sees("Desk asks")
        await user.press("escape")
        await user.waits()
        assert "Desk asks" not in user.screen
        await user.enter("/continue")
        await user.sees("Desk asks")
        await user.send("7")
        assert provider.requests[-1].results == ["7"]


@pytest.mark.parametrize("ending", ["quit", "kill"])
async def test_the_question_is_there_after_a_restart(using, provider, desk, ending):
    provider.script(WHICH, "Found it.")
    if ending == "kill":
        assert await (await asyncio.create_subprocess_exec(sys.executable, "-c", KILLED, desk)).wait() == 9
    else:
        async with using(desk) as user:
            await user.enter("Help")
            await user.sees("Desk asks")
            await user.press("ctrl+q")
            await until(lambda: not user.session.is_busy)

    async def reopen(*keys):
        await user.press("ctrl+o")
        await user.until(lambda: user.app.screen is not user.main)
        await user.press(*keys, "enter")
        await user.until(lambda: user.app.screen is user.main and user.session.activity.task_id)
        await user.waits()

    async with using(desk) as user:
        await reopen()
        await user.sees("Desk asks", "Which [b]order[/b]?", "Esc leaves it")
        await user.enter("1042")
        await user.sees("Found it.")
        await user.waits()
        assert [request.results for request in provider.requests] == [[], ["1042"]]
        await reopen("down")  # the original, whose question has had its answer
        assert ("Found it." in user.screen, user.session.question) == (False, None)
