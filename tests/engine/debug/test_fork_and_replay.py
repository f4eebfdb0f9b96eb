"""Forks and replays of generated crews, whose parallel calls finish in a random order."""

import asyncio
import random
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from axcrew_tui.engine.core.events import ModelCharged
from axcrew_tui.engine.core.hooks import GoOnWith, Refuse, UseResult
from axcrew_tui.engine.core.step import current_step
from axcrew_tui.engine.debug.breakpoints import Breakpoint
from axcrew_tui.engine.debug.debugger import Debugger
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from

NAMES = ["A", "B", "C", "D"]


def generated_crew(rng, direct, ran):
    async def work(key: str, state):
        ran.append(current_step.get().id)
        await asyncio.sleep(rng.random() / 200)
        state[f"{key} {current_step.get().id}"] = len(ran)
        if key == "bad":
            raise ValueError("bad key")
        return f"result {len(ran)}"

    agents = [
        {"name": name, "definition": name, "functions": ["Work"], "agents": [n for n in NAMES[index + 1 :] if rng.random() < 0.6], "handoffs": rng.sample(NAMES[index + 1 :], min(rng.randint(0, 1), 3 - index))}
        for index, name in enumerate(NAMES)
    ]  # fmt: skip
    stages = {"stages": rng.sample(NAMES, 2)} if rng.random() < 0.3 else {}
    return load_crew({"defaults": direct, "crew": agents, **stages}, {"Work": work})


def responder(seed):
    def respond(request):
        rng = random.Random(f"{seed} {request.system} {[message['text'] for message in request.messages]}")
        delay = random.Random(rng.random()).random() / 200
        if len(request.results) > 3 or rng.random() < 0.35:
            return Reply(f"answer {rng.random():.3f}", delay=delay)
        arguments = {"Work": lambda: {"key": rng.choice(["x", "y", "bad"])}} | dict.fromkeys(
            NAMES, lambda: {"message": f"job {rng.random():.3f}"}
        )
        return Reply(
            calls=[
                (name, arguments.get(name, dict)())
                for name in rng.choices(request.tools, k=rng.randint(1, 3))
            ],
            delay=delay,
        )

    return respond


def outcomes(recording):
    return {
        step.id: (step.started.name, step.finished.result, step.finished.error)
        for step in recording.steps.in_order()
    }


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, 10**6))
def test_a_replay_equals_its_recording_and_a_fork_reuses_all_that_came_before(provider, direct, seed):
    async def check(store):
        rng, ran = random.Random(seed), []
        crew = generated_crew(rng, direct, ran)
        async with Runner(crew) as runner:
            recorder = Recorder(store, runner)
            conversation = runner.new_conversation()
            recorder.watch(conversation)
            await runner.run(conversation, "Earlier")
            original = store.recording((await runner.run(conversation, "Go")).task)
            assert original.status == "done"

            calls, work = len(provider.requests), len(ran)
            assert await difference_from(crew, original) is None
            assert (len(provider.requests), len(ran)) == (calls, work)

            steps = original.steps.in_order()
            for at in rng.sample(steps, min(len(steps), 4)):
                is_tool = at.started.name == "Work"
                fork = Fork(runner, original, at.id, Alteration("changed") if is_tool else None)
                recorder.watch(fork.conversation)
                ran.clear()
                forked = store.recording((await fork.run()).task)
                earlier = {s.id for s in steps if s.id.path < at.id.path and not at.id.is_at_or_under(s.id)}
                ended_first = {
                    s.id
                    for s in steps
                    if original.events.index(s.finished) < original.events.index(at.started)
                }
                assert earlier | ended_first <= fork.served
                assert {step: outcomes(forked)[step] for step in fork.served} == {
                    step: outcomes(original)[step] for step in fork.served
                }
                live = {*ran, *(event.step for event in forked.events if type(event) is ModelCharged)}
                assert not live & fork.served
                assert not is_tool or (outcomes(forked)[at.id][1], at.id in live) == ("changed", False)
                assert (forked.started.forked_from, forked.started.forked_at) == (original.id, at.id)
                assert await difference_from(crew, forked) is None

            last = Fork(runner, original, [s for s in steps if s.started.kind == "model"][-1].id)
            assert (await last.run()).outputs == original.finished.outputs
            assert dict(last.conversation.state) == original.state_after()
            assert store.recording(original.id).events == original.events

    provider.respond = responder(seed)
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder) / "history.sqlite")
        try:
            asyncio.run(check(store))
        finally:
            store.close()


async def test_a_task_that_was_edited_at_its_pauses_replays_and_forks_with_those_edits(
    provider, direct, crew
):
    decisions = {
        ("1.2", "before"): GoOnWith({"expression": "2+2"}),
        ("1.3", "after"): UseResult(7, "edited"),
        ("1.4", "before"): UseResult({"reply": "By hand"}),
        ("1.5", "before"): Refuse("No."),
    }
    debugger = Debugger()
    debugger.breakpoints = [
        Breakpoint(on, moment=moment) for on in ("tool", "agent") for moment in ("before", "after")
    ]

    def act():
        for pause in debugger.pauses:
            pause.pending.state["seen"] = pause.pending.step[:1]
            pause.resume(decisions.get((pause.pending.step, pause.pending.moment)))

    debugger.on_change = act
    calls = [
        ("Calculate", {"expression": "1"}),
        ("Calculate", {"expression": "1"}),
        ("B", {"message": "x"}),
        ("B", {"message": "y"}),
    ]
    provider.script(Reply(calls=calls), "Done", call("Calculate", expression="3"), "Again")
    session, store = (
        crew(
            direct,
            {"name": "A", "functions": ["Calculate"], "agents": ["B"]},
            {"name": "B"},
            options=RunOptions(hooks=[debugger]),
        ),
        Store(),
    )
    Recorder(store, session.runner).watch(session.conversation)
    recording = store.recording((await session.send()).task)
    assert await difference_from(session.runner.crew, recording) is None
    decisions.clear()
    await Fork(session.runner, recording, "1.6").run()
    assert provider.requests[2].results == provider.requests[1].results == ["4", "7", "By hand", "Error: No."]
    store.close()
