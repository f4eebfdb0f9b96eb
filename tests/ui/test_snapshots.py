"""A picture of each state of the screen. After a change of looks: pytest --snapshot-update, then look at them."""

import time
from dataclasses import replace
from itertools import count

import pytest

from axcrew_tui.engine.core.events import EventBus
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.driving import User, app_on
from tests.support.mcp_rig import small
from tests.support.provider import Reply, as_json, call

WIDE, SMALL = (140, 40), (80, 24)
ANSWER = "It is **296** days.\n\n```python\n(date(2027, 12, 25) - date(2027, 3, 4)).days\n```"
PLAYBOOK = {
    "sections": {
        "Guidelines": [{"id": "a", "content": "Round to two decimals.", "helpfulCount": 3, "harmfulCount": 1}]
    }
}
BROKEN = {"crew": [{"name": "A", "singature": "x", "agents": ["B"]}]}


@pytest.fixture
def look(snap_compare, monkeypatch):
    emit = EventBus.emit

    clock, starts, ends = [time.mktime((2027, 3, 4, 9, 30, 0, 0, 0, -1))], {}, set()
    ids = count(0xA1B2C3D4, 0x01234567)

    def steady(bus, event):
        """Each model or tool call takes half a second. An event passes several buses."""
        place, times = (event.task, event.step), {}
        if hasattr(event, "at"):
            times = {"at": starts.setdefault(place, clock[0])}
        elif hasattr(event, "writing_seconds"):
            times = {"seconds": 0.5, "writing_seconds": 0.5}
        elif hasattr(event, "seconds"):
            clock[0] += 0.5 * (getattr(event, "kind", "agent") != "agent" and place not in ends)
            ends.add(place)
            times = {"seconds": clock[0] - starts[place]}
        emit(bus, replace(event, **times))

    monkeypatch.setattr("axcrew_tui.engine.run.task.new_id", lambda: f"{next(ids):x}")

    monkeypatch.setattr(EventBus, "emit", steady)

    def compare(app, act=None, size=WIDE):
        async def run_before(pilot):
            user = User(pilot)
            await user.until(lambda: user.main and all(each.is_read for each in user.main.host.sessions))
            await user.settles()
            if act:
                await act(user)
                pilot.app.screen.refresh()  # reading a dialog's text can cache it without what lies behind
            await user.settles()
            # The main screen's workers may be waiting for a dialog's answer.
            await user.until(lambda: all(each.node is user.main for each in user.app.workers))
            await user.settles()
            for field in pilot.app.screen.query("Input"):
                field.cursor_blink = False

        return snap_compare(app, terminal_size=size, run_before=run_before)

    return compare


@pytest.fixture
def planner(provider, write):
    write("home/playbooks/planner.Manager.json", PLAYBOOK)
    provider.script(
        "1. Count the days.",
        call("DaysBetweenDates", startDate="2027-03-04", endDate="2027-12-25"),
        call("Calculator", equation="296 / 7"),
        as_json(result=42.29),
        Reply(ANSWER, usage={"fresh": 400, "output": 40}),
    )
    return app_on("planner", options=RunOptions(ModelChoice("openai/gpt-5.4-mini", provider.url)))


async def ask(user):
    await user.send("How many days are there from 2027-03-04 to 2027-12-25?")


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])
def test_welcome(look, planner, size):
    assert look(planner, size=size)


@pytest.mark.parametrize(
    ("keys", "size"),
    [([], WIDE), ([], SMALL), (["ctrl+t"], WIDE), (["/"], SMALL), (["ctrl+f", *"days"], WIDE), (["f1"], WIDE),
     (["ctrl+p"], WIDE), (["ctrl+o"], SMALL), (["f3", *"/pane metrics", "enter"], WIDE), ([*"/pane state", "enter"], SMALL)],
    ids=["wide", "small", "light", "commands", "search", "help", "palette", "resume", "zoomed", "tab"],
)  # fmt: skip
def test_answered(look, planner, keys, size):
    async def act(user):
        await ask(user)
        await user.press(*keys)

    assert look(planner, act, size)


@pytest.mark.parametrize(
    ("keys", "seen", "size"),
    [(["down"], "after 1.1", WIDE), (["f3", "down"], "Tokens", WIDE), (["ctrl+t", "down"], "Step 1.1", SMALL),
     (["end", "enter"], "New since", WIDE), (["end", "enter"], "New since", SMALL),
     (["end", "o"], "came from", WIDE), (["end", "o"], "came from", SMALL)],
    ids=["narrow", "zoomed", "small", "step", "step-small", "origin", "origin-small"],
)  # fmt: skip
def test_trace(look, planner, keys, seen, size):
    async def act(user):
        await ask(user)
        await user.enter("/pane trace")
        await user.until(lambda: user.main.panes.trace.looked_at)
        await user.press(*keys)
        await user.sees(seen)

    assert look(planner, act, size)


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])
@pytest.mark.parametrize("view", ["history", "recording", "compare"])
def test_looking_back(look, planner, provider, view, size):
    async def act(user):
        await ask(user)
        provider.script("1. Count the weeks.", "About **42** weeks.")
        await user.send("And in weeks?")
        await user.enter("/compare" if view == "compare" else "/history")
        await user.sees("They part" if view == "compare" else "2 tasks")
        if view == "recording":
            await user.press("down", "enter")
            await user.sees("RECORDING")

    assert look(planner, act, size)


@pytest.mark.parametrize("way", [0, 1, 2, 3], ids=["key", "server", "embedded", "recording"])
def test_first_start(look, monkeypatch, write, way):
    monkeypatch.setattr("axcrew_tui.ui.dialogs.model_picker.RECORDING", write("recording.json", {}))
    monkeypatch.setattr("axcrew_tui.ui.dialogs.model_ways.chat_models", dict)  # the price list changes

    async def act(user):
        await user.sees("Welcome")
        await user.press(*["down"] * way)

    assert look(app_on("planner"), act, SMALL)


def test_working_in_parallel(look, provider, crew_file):
    def respond(request):
        if request.tools:
            return Reply(calls=[("Scout", {"message": city}) for city in ("Oslo", "Lima")])
        return Reply(f"Looking at {request.last}, which", cut="stall")

    async def act(user):
        await user.enter("Compare two cities")
        await user.sees("Oslo, which", "Lima, which")

    provider.respond = respond
    assert look(app_on(crew_file({"name": "Boss", "agents": ["Scout"]}, {"name": "Scout"})), act)


def test_handed_off(look, provider, crew_file):
    provider.script(call("transferToWeather"), as_json(sky="snow", degrees=-4))
    weather = {"name": "Weather", "signature": "question -> sky, degrees:number", "handoffs": ["Triage"]}
    path = crew_file(
        {"name": "Triage", "handoffs": ["Weather", "Email"]},
        weather,
        {"name": "Email", "handoffs": ["Triage"]},
    )
    assert look(app_on(path), lambda user: user.send("How is Oslo?"))


def test_error(look, crew_file):
    assert look(
        app_on(crew_file({"name": "Helper", "provider": "anthropic"})), lambda user: user.send("Hello"), SMALL
    )


def test_broken_crew(look, write):
    write("crews/broken.json", BROKEN)
    assert look(app_on("crews/broken.json"))


def test_form(look, crew_file):
    signature = 'topic, words:number(min 10) "how long", tone:class "dry, warm", due?:date -> essay'
    assert look(
        app_on(crew_file({"name": "Writer", "signature": signature})), lambda user: user.enter("Owls"), SMALL
    )


def test_trust(look, write):
    server = {"command": "npx", "args": ["some-server"], "env": {"TOKEN": "${MY_TOKEN}"}}
    write(
        "crews/a.json",
        {
            "modules": ["tools.py"],
            "crew": [
                {
                    "name": "A",
                    "apiURL": "https://llm.example/v1",
                    "ai": {"model": "m"},
                    "mcpServers": {"s": server},
                }
            ],
        },
    )
    assert look(app_on(), lambda user: user.enter("Hello"), SMALL)


def test_approval(look, provider, crew_file):
    async def act(user):
        await user.enter("Grow")
        await user.sees("Approve this call?")

    provider.script(call("grow", path="notes.txt", content="Two lines\nof text"))
    assert look(app_on(crew_file({"name": "Gardener", "mcpServers": {"small": small()}})), act, SMALL)


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])
def test_lesson(look, classroom, crew_file, write, size):
    async def act(user):
        await user.send("Who handles a broken parcel?")
        await user.enter("/bad Parcels are for the blue team")
        await user.sees("Try again")
        if size == WIDE:
            await user.send("/again")

    write("playbooks/team.Desk.json", PLAYBOOK)
    classroom.agent = lambda request: "The blue team." if "blue" in request.system else "The red team."
    classroom.tags = {"a": "harmful"}
    classroom.adds("Send tickets about parcels to the blue team.")
    assert look(app_on(crew_file({"name": "Desk"})), act, size)


@pytest.mark.parametrize(
    ("keys", "seen", "size"),
    [
        ([], "before 2.2", WIDE),
        (["ctrl+t", "right", "right", "enter"], "after 2.2", SMALL),
        (["ctrl+e"], "endDate", SMALL),
    ],
    ids=["wide", "after", "edit"],
)
def test_paused(look, planner, keys, seen, size):
    async def act(user):
        await user.enter("/break DaysBetweenDates")
        await user.enter("How many days are there from 2027-03-04 to 2027-12-25?")
        await user.is_paused("before 2.2")
        user.app.clear_notifications()
        await user.press(*keys)
        await user.sees(seen)

    assert look(planner, act, size)
