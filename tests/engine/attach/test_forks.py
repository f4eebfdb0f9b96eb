"""A program with parallel sub-agents and a handoff, forked at each of its steps."""

import json

from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.core.hooks import UseResult
from axcrew_tui.engine.debug.fork import Alteration
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply, call


def respond(request):
    if "Scout" in request.system:
        return Reply(f"found {request.last}") if request.results else call("look", word=request.last)
    if "Editor" in request.system or len(request.results) > 2:
        return Reply(" and ".join(request.results))
    topics = [("research", {"topic": "owls"}), ("research", {"topic": "bats"})]
    return call("transfer_to_editor") if request.results else Reply(calls=topics)


async def program(rig):
    async def research(topic):
        return await rig.agent("You are Scout.", topic, look=lambda word: word.upper())

    messages = [{"role": "user", "content": "Compare"}]
    system, tools = "You are Lead.", ["research", "transfer_to_editor"]
    while True:
        messages.append(reply := await rig.ask([{"role": "system", "content": system}, *messages], tools))
        if not reply.get("tool_calls"):
            return reply["content"]
        for each in reply["tool_calls"]:
            if arguments := json.loads(each["function"]["arguments"]):
                result = await research(**arguments)
            else:
                system, tools, result = "You are Editor.", [], "handed"
            messages.append({"role": "tool", "tool_call_id": each["id"], "content": result})


async def test_each_step_can_be_forked_and_each_fork_replayed(provider, monkeypatch):
    point_at(monkeypatch, provider.url)
    provider.respond = respond
    async with listening() as rig:
        answer = await program(rig)
    assert answer == "found OWLS and found BATS and handed"
    recording = rig.recording
    models = [step.id for step in recording.steps.runs if step.kind == "model"]
    for step in recording.steps.in_order():
        for result in (None, "CHANGED"):
            before, playback = len(provider.requests), Playback(recording, step.id, Alteration(result))
            async with listening(playback) as fork:
                forked = await program(fork)
            assert playback.difference is None, step.id
            if result:
                assert result in forked, step.id
            else:
                earlier = recording.steps.runs[: recording.steps.runs.index(step)]
                served = sum(each.kind == "model" for each in earlier)
                assert (forked, len(provider.requests) - before) == (answer, len(models) - served), step.id
                assert fork.outline == rig.outline
                continue
            async with listening(replay := Playback(fork.recording)) as again:
                assert (await program(again), replay.difference) == (forked, None), step.id


async def test_a_fork_inside_a_tool_shows_through_an_earlier_edit_of_its_result(provider, monkeypatch):
    point_at(monkeypatch, provider.url)
    provider.respond = respond

    async def hook(pending):
        return UseResult("old", "edited") if (pending.step, pending.moment) == ("1.2", "after") else None

    async with listening(hooks=[hook]) as rig:
        assert (await program(rig)).startswith("old and")
    async with listening(Playback(rig.recording, "1.2.1.2", Alteration("NEW"))) as fork:
        assert (await program(fork)).startswith("found NEW and")
