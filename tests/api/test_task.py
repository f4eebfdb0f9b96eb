"""Several calls as one task."""

import asyncio

import pytest

from axcrew_tui import Crew, CrewError
from axcrew_tui.engine.core.events import StepFinished, TaskFinished, TaskStarted
from axcrew_tui.engine.debug.fork import Fork
from axcrew_tui.engine.history.store import Store
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from
from tests.support.waiting import until


@pytest.fixture
def team(direct, provider):
    provider.respond = lambda request: f"Read {request.last}."
    return {"defaults": direct, "crew": [{"name": "Reader"}, {"name": "Lead"}]}


def heard_from(crew, *kinds):
    heard = []
    crew.subscribe(lambda event: type(event) in kinds and heard.append(event))
    return heard


async def test_calls_side_by_side_are_one_recorded_task_that_refuses_a_fork(team):
    streams = {"a": [], "b": []}
    async with Crew(team, store=True) as crew:
        agents, heard = await crew.add_all_agents(), heard_from(crew, TaskStarted, TaskFinished)
        async with crew.task("review") as task:
            results = await asyncio.gather(
                agents["Reader"].forward("a", on_stream=streams["a"].append),
                agents["Lead"].forward("b", on_stream=streams["b"].append),
            )
            async with crew.task("inner") as inner:
                results.append(await crew.send("c"))
        assert [(each.task_id, each.agent) for each in results] == [
            (task.id, name) for name in ("Reader", "Lead", "Reader")
        ]
        assert (["".join(each) for each in streams.values()], inner.id) == (["Read a.", "Read b."], task.id)
        assert (len(heard), heard[0].message, heard[1].outputs) == (2, "review", results[-1])
        recording = Store().recording("last")
        assert (recording.id, recording.status) == (task.id, "done")
        assert [step.id for step in recording.steps.in_order()] == ["1", "1.1", "2", "2.1", "3", "3.1"]
        with pytest.raises(CrewError, match="program's own code"):
            Fork(await crew.runner(), recording, "2")
        with pytest.raises(CrewError, match="program's own code"):
            await difference_from(crew.definition, recording)
        assert (await crew.send("d")).task_id != task.id


@pytest.mark.parametrize(("given", "outputs"), [({"a": 1}, {"a": 1}), ("fine", {"result": "fine"})])
async def test_its_outputs_may_be_set_to_anything(team, given, outputs):
    async with Crew(team) as crew:
        heard = heard_from(crew, TaskFinished)
        async with crew.task() as task:
            task.outputs = given
    assert heard[0].outputs == outputs


async def test_two_blocks_at_once_stay_apart(team):
    async def work(crew, name):
        async with crew.task(name) as task:
            return task.id, (await crew.agents["Reader"].forward(name)).task_id

    async with Crew(team) as crew:
        await crew.add_all_agents()
        one, other = await asyncio.gather(work(crew, "a"), work(crew, "b"))
    assert one[0] == one[1] != other[0] == other[1]


@pytest.mark.parametrize("limit", [{"maxCostUSD": 0.0003}, {"maxCalls": 2}])
async def test_a_limit_counts_over_all_the_calls(team, provider, limit):
    async with Crew(team | {"limits": limit}) as crew:
        reader, ends = await crew.add_agent("Reader"), heard_from(crew, TaskFinished)
        with pytest.raises(CrewError, match=next(iter(limit))):
            async with crew.task():
                for text in "abcd":
                    await reader.forward(text)
    assert (len(provider.requests), [(end.status, end.error.kind) for end in ends]) == (
        2,
        [("failed", "limit")],
    )


async def test_an_exception_fails_it_and_stops_its_calls_but_waits_for_an_effect(team, provider):
    started, may_end = asyncio.Event(), asyncio.Event()

    async def post():
        started.set()
        await may_end.wait()
        return "Posted."

    async def fail():
        await started.wait()
        asyncio.get_running_loop().call_later(0.01, may_end.set)
        raise ValueError("No good.")

    team["crew"][0]["functions"] = ["post"]
    provider.script(call("post"))
    async with Crew(team, [post]) as crew:
        reader, heard = await crew.add_agent("Reader"), heard_from(crew, StepFinished, TaskFinished)
        with pytest.raises(ValueError, match="No good"):
            async with crew.task():
                await asyncio.gather(reader.forward("a"), fail())
    *_, tool, agent, end = heard
    assert (tool.result, agent.error.kind, len(provider.requests)) == ("Posted.", "cancelled", 1)
    assert (end.status, str(end.error)) == ("failed", "ValueError: No good.")


async def test_a_caught_failure_does_not_fail_it_and_it_waits_for_a_call_under_way(team, provider):
    provider.script(Reply("Bad request.", status=400), Reply("Late.", delay=0.05))
    async with Crew(team) as crew:
        reader, ends = await crew.add_agent("Reader"), heard_from(crew, TaskFinished)
        async with crew.task():
            with pytest.raises(CrewError):
                await reader.forward("a")
            late = asyncio.create_task(reader.forward("b"))
            await until(lambda: len(provider.requests) == 2)
        assert [(end.status, end.outputs) for end in ends] == [("done", await late)]


def test_synchronous_code_has_it_too(team):
    with Crew(team) as crew:
        reader, ends = crew.sync(crew.add_agent("Reader")), heard_from(crew, TaskFinished)
        with crew.task("review") as task:
            results = [reader.forward_sync("a"), asyncio.run(reader.forward("b"))]
            task.outputs = {"files": 2}
        assert [each.task_id for each in results] == [task.id] * 2
        assert [(end.task, end.outputs) for end in ends] == [(task.id, {"files": 2})]
