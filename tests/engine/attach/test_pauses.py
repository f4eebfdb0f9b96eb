"""Breakpoints and edits in an attached program, and their replay."""

import asyncio
import json

import aiohttp
import pytest

from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.core.events import ModelCharged
from axcrew_tui.engine.core.hooks import GoOnWith, Refuse, UseResult
from axcrew_tui.engine.debug.breakpoints import Breakpoint
from axcrew_tui.engine.debug.debugger import Debugger
from axcrew_tui.engine.debug.edits import edited_request, edited_result
from axcrew_tui.engine.debug.fork import Alteration
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply, call
from tests.support.waiting import until

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    def respond(request):
        if request.messages[-1]["role"] == "user" and not request.results:
            return call("weather", city=request.last.split()[-1])
        return Reply(f"{request.system} {request.results[-1]}")

    point_at(monkeypatch, provider.url)
    provider.respond = respond


def change(**changes):
    return lambda at: GoOnWith(edited_request(at.kind, at.request, at.signature, None, changes))


def answer(text):
    return lambda at: UseResult(
        edited_result(at.kind, at.agent, at.request, at.signature, text),
        "answered" if at.moment == "before" else "edited",
    )


async def chat(rig):
    """Two turns. Gives both answers, and the cities for which the tool really ran."""
    history, ran = [], []

    def weather(city):
        ran.append(city)
        return f"12 in {city}"

    answers = [await rig.agent("Ann:", text, history, weather=weather) for text in ("In Oslo", "Again")]
    return [*answers, *ran]


ROME = json.dumps({"toolCalls": [{"name": "weather", "arguments": {"city": "Rome"}}]})
EDITS = {
    "message": ("1", "before", change(message="In Rome"), ["Ann: 12 in Rome"] * 2 + ["Rome"]),
    "system": ("1.1", "before", change(system="Bob:"), ["Bob: 12 in Oslo"] * 2 + ["Oslo"]),
    "last message": ("1.3", "before", change(message="0"), ["Ann: 0"] * 2 + ["Oslo"]),
    "for the model": ("1.1", "before", answer(ROME), ["Ann: 12 in Rome"] * 2 + ["Rome"]),
    "reply": ("1.1", "after", answer(ROME), ["Ann: 12 in Rome"] * 2 + ["Rome"]),
    "arguments": ("1.2", "before", change(city="Rome"), ["Ann: 12 in Rome"] * 2 + ["Rome"]),
    "for the tool": ("1.2", "before", answer("hot"), ["Ann: hot"] * 2),
    "refusal": ("1.2", "before", lambda at: Refuse("No."), ["Ann: Error: No."] * 2),
    "result": ("1.2", "after", answer("hot"), ["Ann: hot"] * 2 + ["Oslo"]),
    "answer": ("1", "after", answer("Rain"), ["Rain", "Ann: 12 in Oslo", "Oslo"]),
}


@pytest.mark.parametrize("edit", EDITS)
async def test_an_edit_holds_in_later_requests_and_in_a_replay(provider, edit):
    step, moment, decide, expected = EDITS[edit]

    async def hook(pending):
        return decide(pending) if (pending.step, pending.moment) == (step, moment) else None

    async with listening(hooks=[hook]) as rig:
        assert await chat(rig) == expected
    provider.requests.clear()
    async with listening(playback := Playback(rig.recording)) as again:
        assert await chat(again) == expected
    assert (playback.difference, provider.requests) == (None, [])


async def test_an_edited_prompt_keeps_each_calls_own_data(provider):
    provider.respond = lambda request: Reply("Yes")
    prompt = "You are Ann. The customer is {}. Be {}.\nAnswer all questions on orders in plain words."

    async def hook(pending):
        is_there = (pending.step, pending.moment) == ("1.1", "before")
        return change(system="New rule.\n" + prompt.format("Bob", "kind"))(pending) if is_there else None

    async with listening(hooks=[hook]) as rig:
        for customer in ("Bob", "Eve"):
            await rig.agent(prompt.format(customer, "brief"), "Hello")
    assert provider.requests[1].system == "New rule.\n" + prompt.format("Eve", "kind")


async def test_another_model_answers_from_a_pause_on(provider):
    async def hook(pending):
        is_there = (pending.step, pending.moment) == ("1.3", "before")
        return change(model="openai/gpt-4.1-mini")(pending) if is_there else None

    async with listening(hooks=[hook]) as rig:
        await chat(rig)
    assert [each.body["model"] for each in provider.requests] == ["gpt-4.1", "gpt-4.1-mini", "gpt-4.1-mini"]


def stopping(moment):
    debugger = Debugger()
    debugger.breakpoints.append(Breakpoint("model", moment=moment))
    return debugger, {"hooks": [debugger], "holds_replies": debugger.may_stop}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("moment", ["before", "after"])
async def test_retries_join_a_paused_call(provider, moment, stream):
    provider.script(Reply("Once"))
    debugger, options = stopping(moment)
    async with listening(**options) as rig:
        for _ in range(2):
            response = await rig.post(HELLO, stream=stream)  # its head is the first sign of life
            await until(lambda: debugger.pauses)
            response.close()
        async with rig.post(HELLO, stream=stream) as response:
            debugger.pauses[0].resume()
            assert "Once" in await response.text()
    assert (len(provider.requests), len(rig.of(ModelCharged)), len(rig.outline)) == (1, 1, 2)


async def test_a_reply_waits_for_the_retry_that_comes_after_the_pause(provider):
    provider.script(Reply("Once"))
    debugger, options = stopping("before")
    async with listening(**options) as rig:
        (await rig.post(HELLO)).close()
        debugger.pauses[0].resume()
        await until(lambda: rig.steps.by_id["1"].finished)
        assert (await rig.ask(HELLO))["content"] == "Once"
    assert len(provider.requests) == 1


async def test_an_error_after_a_pause_reaches_the_program(provider):
    provider.script(Reply("Bad thing", status=400))
    debugger, options = stopping("before")
    async with listening(**options) as rig, rig.post(HELLO, stream=True) as response:
        debugger.pauses[0].resume()
        assert "Bad thing" in await response.text()


async def test_an_errors_status_after_a_pause_reaches_the_retry(provider):
    provider.script(Reply("Busy", status=429))
    debugger, options = stopping("before")
    async with listening(**options) as rig:
        response = await rig.post(HELLO)
        debugger.pauses[0].resume()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()
        assert (await rig.post(HELLO)).status == 429
    assert len(provider.requests) == 1


async def test_one_of_two_calls_is_answered_and_the_program_runs_the_other(provider):
    provider.script(Reply(calls=[("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})]))

    async def hook(pending):
        return answer("hot")(pending) if pending.step == "1.2" else None

    async with listening(hooks=[hook]) as rig:
        assert (await chat(rig))[2:] == ["Rome"]
    assert [each.results for each in provider.requests[1:]] == [["hot", "12 in Rome"]] * 2


async def test_stopping_at_a_pause_makes_no_call(provider):
    debugger, options = stopping("before")
    async with listening(**options) as rig:
        await rig.post(HELLO)
    assert (provider.requests, debugger.pauses) == ([], [])


async def test_parallel_calls_are_replayed_by_content(provider):
    async def run(rig, cities):
        runs = (rig.agent("Ann:", f"In {city}", weather=lambda city: city) for city in cities)
        return dict(zip(cities, await asyncio.gather(*runs), strict=True))

    cities = ["Oslo", "Rome", "2027-01-01", "2027-01-02"]
    async with listening() as rig:
        recorded = await run(rig, cities)
    provider.requests.clear()
    async with listening(playback := Playback(rig.recording)) as again:
        assert await run(again, cities[::-1]) == recorded == {city: f"Ann: {city}" for city in cities}
    assert (playback.difference, provider.requests) == (None, [])


async def test_a_replay_fails_where_the_recording_did(provider):
    provider.script(Reply("Busy", status=429), Reply("Busy", status=429), Reply("From the spare"))

    async def run(rig):
        statuses = [(await rig.post(HELLO)).status for _ in range(2)]
        return [*statuses, (await rig.ask(HELLO, model="spare"))["content"]]

    async with listening() as rig:
        await run(rig)
    async with listening(playback := Playback(rig.recording)) as again:
        assert await run(again) == [429, 429, "From the spare"]
    assert playback.difference is None


async def test_a_call_that_the_program_gave_up_is_no_difference(provider):
    provider.script(Reply("Never", when=lambda: False), Reply("Hi"))

    async def run(rig):
        slow = asyncio.ensure_future(rig.ask([{"role": "user", "content": "Slow"}]))
        await until(lambda: rig.attachment.calls and provider.requests)
        await rig.ask(HELLO)
        slow.cancel()

    async with listening() as rig:
        await run(rig)
    async with listening(playback := Playback(rig.recording)) as again:
        await run(again)
    assert playback.difference is None


async def test_a_tool_that_is_only_named_like_a_handoff_runs_again(provider):
    provider.script(call("transfer_to_savings"), Reply("Moved."))
    async with listening() as rig:
        await rig.agent("Ann:", "Save it", transfer_to_savings=lambda: "done")
    assert Playback(rig.recording).tools_run_again == ["transfer_to_savings"]


async def test_a_replay_differs_where_a_call_is_no_longer_made():
    async with listening() as rig:
        await chat(rig)
    async with listening(playback := Playback(rig.recording)) as again:
        await again.agent("Ann:", "In Oslo", weather=lambda city: f"12 in {city}")
    assert playback.difference.step == "2.1"


@pytest.mark.parametrize(
    ("at", "alteration", "expected", "live"),
    [
        ("1.1", Alteration(arguments={"system": "Bob:"}), ["Bob: 12 in Oslo"] * 2 + ["Oslo"], 3),
        ("1.2", Alteration(arguments={"city": "Rome"}), ["Ann: 12 in Rome"] * 2 + ["Rome"], 2),
        ("1.2", Alteration("hot"), ["Ann: hot"] * 2, 2),
        ("1.3", Alteration("Rain"), ["Rain", "Ann: 12 in Oslo", "Oslo"], 1),
        ("2", Alteration(), ["Ann: 12 in Oslo"] * 2 + ["Oslo"], 1),
    ],
)
async def test_a_fork_pays_only_from_its_step_on(provider, at, alteration, expected, live):
    async with listening() as rig:
        await chat(rig)
    provider.requests.clear()
    playback = Playback(rig.recording, at, alteration)
    async with listening(playback) as fork:
        assert await chat(fork) == expected
    assert (len(provider.requests), playback.difference) == (live, None)
    assert playback.tools_run_again == (["weather"] if at != "1.1" and len(expected) == 3 else [])


async def test_an_edit_stays_in_its_own_conversation(provider):
    provider.respond = lambda request: Reply("Noted.")
    histories = {
        name: [{"role": "user", "content": f"I am {name}."}, {"role": "assistant", "content": "Hello."}]
        for name in ("Ann", "Bob", "Eve")
    }

    async def hook(pending):
        edited = {"1": "Send 1.", "2": "Send 2."}.get(pending.step)
        return change(message=edited)(pending) if edited and pending.moment == "before" else None

    async with listening(hooks=[hook]) as rig:
        for history in histories.values():
            await rig.agent("Bank:", "Send 9.", history)
        for history in histories.values():
            await rig.agent("Bank:", "Thanks.", history)
    sent = [each.messages[-3]["text"] for each in provider.requests[3:]]
    assert sent == ["Send 1.", "Send 2.", "Send 9."]


async def test_an_edit_holds_where_the_program_drops_the_start_of_its_history(provider):
    async def hook(pending):
        return answer("hot")(pending) if (pending.step, pending.moment) == ("1.2", "after") else None

    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    async with listening(hooks=[hook]) as rig:
        await rig.agent("Ann:", "In Oslo", history, weather=lambda city: "cold")
        assert await rig.agent("Ann:", "Again", history[2:], weather=None) == "Ann: hot"


async def test_a_tool_is_answered_after_a_system_prompt_alone(provider):
    provider.script(call("weather", city="Oslo"), call("weather", city="Rome"), Reply("Done"))

    async def hook(pending):
        return answer("hot")(pending) if pending.step == "1.2" else None

    async with listening(hooks=[hook]) as rig:
        messages = [{"role": "system", "content": "Ann:"}]
        messages.append(reply := await rig.ask(messages, ["weather"]))
        messages.append({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "cold"})
        await rig.ask(messages, ["weather"])
    assert [each.results for each in provider.requests] == [[], ["hot"], ["hot", "cold"]]
