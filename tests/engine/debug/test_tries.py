"""Trying a change at one model step, going on from a try, and writing it back."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from decimal import Decimal

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.debug.tries import Tries, model_step
from axcrew_tui.engine.debug.tries_fork import fork_from
from axcrew_tui.engine.debug.tries_saving import plan_write_back
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner
from tests.support.provider import Reply, call
from tests.support.waiting import until

CREW = """\
defaults:
  provider: openai
  apiURL: ${DESK_URL}/v1  # ours
  ai: {model: scripted}
  price: {input: 1, output: 10}
crew:
  - name: Desk
    definition: |  # keep it short
      Help the customer.
    functions: [Calculate]
"""
SECRET = "tok-4f9a8b7c6d5e4f3a"


@pytest.fixture
def desk(write, provider, monkeypatch):
    monkeypatch.setenv("DESK_URL", provider.url)

    @asynccontextmanager
    async def after(message, *replies):
        """The runner, its recorder, and the recording of one task."""
        provider.script(*replies)
        async with Runner(load_crew(write("desk.yaml", CREW))) as runner:
            store, conversation = Store(), runner.new_conversation()
            recorder = Recorder(store, runner)
            recorder.watch(conversation)
            end = await runner.run(conversation, message)
            yield runner, recorder, store.recording(end.task)
            store.close()

    return after


async def test_from_tries_to_a_fork_and_the_file(desk, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "never-sent-anywhere")
    async with desk("Twice 21?", call("Calculate", expression="2+21"), "23") as (runner, recorder, recording):
        assert [model_step(recording, at).id for at in ("", "1", "1.2", "1.1")] == [
            "1.3",
            "1.3",
            "1.1",
            "1.1",
        ]
        tries, store = Tries(runner, recording, "1.1"), recorder.store
        prompt = replace(tries.start, definition="Multiply.", message="Two times 21?")
        right = call("Calculate", expression="2*21")
        provider.script(
            right, replace(right, text="Let me see."), call("Calculate", sum=1), Reply("No.", status=400)
        )
        [variant] = tries.add(runner, prompt, times=4)
        await tries.run(runner, recorder)
        assert {(each.system, each.last) for each in provider.requests[2:]} == {
            ("Multiply.", "Two times 21?")
        }
        best, unfit, failed = variant.groups
        assert (len(best), "expression" in unfit[0].fault, failed[0].failure.kind) == (2, True, "provider")
        assert tries.cost.total == 3 * Decimal("0.0002") == 3 * tries.original.cost.total
        assert [task.id for task in store.tasks()] == [recording.id] == [store.recording("last").id]
        assert len(store.conversations(runner.crew)) == 1
        [(traced,)] = store.select("SELECT id FROM tasks WHERE purpose = 'try'")
        assert [step.kind for step in store.recording(traced).steps.in_order()] == ["agent", *["model"] * 4]

        provider.script(right, "42")
        [other] = tries.add(runner, prompt, ["openai/larger"], 1)
        await tries.run(runner, recorder)
        fork = fork_from(runner, tries, other, other.tries[0])
        recorder.watch(fork.conversation)
        end = await fork.run(store)
        last = provider.requests[-1]
        assert (len(provider.requests), last.results, end.outputs) == (8, ["42"], {"reply": "42"})
        assert (last.system, last.messages[0]["text"], last.body["model"]) == (
            "Multiply.",
            "Two times 21?",
            "larger",
        )
        first = store.recording(end.task).steps.by_id["1.1"]
        assert (first.finished.source, first.started.is_edited, first.totals.cost) == ("tried", True, None)
        assert first.finished.result == other.tries[0].reply
        assert Tries(runner, store.recording(end.task), "1.3").start.definition == "Multiply."
        provider.script("Bye.")
        await runner.run(fork.conversation, "Thanks")
        assert provider.requests[-1].system == "Help the customer."

        path = runner.crew.path
        path.write_text(mine := CREW.replace("customer", "client") + "# mine\n")
        plan = plan_write_back(runner, tries, other)
        assert (plan.parts, "replaces that edit" in plan.warnings[0], path.read_text()) == (
            ["definition", "model"],
            True,
            mine,
        )
        plan.file.save()
        own = '- name: Desk\n    price: null\n    ai: {model: "larger"}'
        assert path.read_text() == mine.replace("Help the client.", "Multiply.").replace("- name: Desk", own)
        with pytest.raises(CrewError, match="nothing to write"):
            plan_write_back(runner, tries, other)

        [far] = tries.add(runner, prompt, ["anthropic/claude-haiku-4-5"], 1)
        path.write_text(CREW.replace("defaults:\n", "").replace("crew:\n  - name: Desk\n", "").replace("\n    ", "\n  ").join(["crew:\n- name: Desk\n", ""]))  # fmt: skip
        plan_write_back(runner, tries, far).file.save()
        moved = Runner(load_crew(path)).agents["Desk"].endpoint
        assert (moved.label, moved.is_own, moved.config.price) == (far.endpoint.label, True, None)
        assert "# ours" in path.read_text()

        bundled = Runner(replace(runner.crew, path=resolve_crew("planner")))
        with pytest.raises(CrewError, match="bundled crew"):
            plan_write_back(bundled, tries, variant)
        store.delete([recording.id])
        assert not list(store.select("SELECT id FROM tasks WHERE purpose = 'try'"))


async def test_tries_stop_by_hand_and_at_the_cost_cap(desk, provider):
    async with desk("Hello", "Hi.") as (runner, recorder, recording):
        tries = Tries(runner, recording, "")
        provider.script("Hi.", Reply("Half a th", cut="stall"))
        [variant] = tries.add(runner, tries.start, times=2)
        running = asyncio.create_task(tries.run(runner, recorder))
        await until(lambda: any(each.reply for each in variant.tries) and provider.open_requests == 1)
        await until(lambda: any(each.streamed for each in variant.tries))
        running.cancel()
        await asyncio.wait([running])
        assert [group[0].key for group in variant.groups] == [tries.original.key, "failed cancelled"]

        provider.respond, budget = lambda _: "Hi.", runner.options.budget
        budget.cap = budget.spent + Decimal("0.0003")
        tries.add(runner, tries.start, times=20)
        await tries.run(runner, recorder)
        assert {group[0].key: len(group) for group in variant.groups}["failed limit"] == 18


async def test_a_secret_is_sent_as_itself_and_never_written(desk, provider, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    async with desk(f"Use {SECRET}", "Done.") as (runner, recorder, recording):
        tries = Tries(runner, recording, "1.1")
        stand_in = tries.start.message.removeprefix("Use ")
        assert stand_in.startswith("[redacted:SHOP_TOKEN")
        provider.respond = lambda _: "Done."
        for pasted in (stand_in, SECRET):
            [variant] = tries.add(runner, replace(tries.start, definition=f"Know {pasted}."), times=1)
            await tries.run(runner, recorder)
            assert (provider.requests[-1].system, provider.requests[-1].last) == (
                f"Know {SECRET}.",
                f"Use {SECRET}",
            )
            with pytest.raises(CrewError, match="holds a secret"):
                plan_write_back(runner, tries, variant)
        monkeypatch.delenv("SHOP_TOKEN")
        without = Runner(runner.crew)
        with pytest.raises(CrewError, match="needs the value of SHOP_TOKEN"):
            tries.add(without, tries.start)
        with pytest.raises(CrewError, match="holds a secret"):
            plan_write_back(without, tries, tries.variants[0])
        assert runner.crew.path.read_text() == CREW
