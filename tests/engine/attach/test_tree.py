"""A program's calls become agents, model steps and tool steps."""

import asyncio
from decimal import Decimal

import aiohttp
import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import HandedOff
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.models.limits import Budget
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply, call

PREAMBLE = "# System context\nYou are part of a multi-agent system called the Agents SDK, designed to help.\n"


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    point_at(monkeypatch, provider.url)


def opening(system, question="Hello"):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


async def test_parallel_sub_agents_go_under_their_own_calls(provider):
    def respond(request):
        if request.results:
            return Reply(" and ".join(request.results))
        if "Lead" in request.system:
            return Reply(calls=[("research", {"topic": "owls"}), ("research", {"topic": "bats"})])
        return call("look_up", word=request.last.split()[-1])

    provider.respond, bats_done = respond, asyncio.Event()

    async def research(topic):
        if topic == "owls":
            await bats_done.wait()
        answer = await rig.agent("You are Scout.", f"Study {topic}", look_up=lambda word: f"{word} fly")
        bats_done.set()
        return answer

    async with listening() as rig:
        assert await rig.agent("You are Lead.", "Compare", research=research) == "owls fly and bats fly"
    scout = ["research", ".1 Scout", ".1.1 model", ".1.2 look_up", ".1.3 model"]
    under = [f"1.{at}{line if line[0] == '.' else ' ' + line}" for at in (2, 3) for line in scout]
    assert rig.outline == ["1 Lead", "1.1 model", *under, "1.4 model"]
    assert [rig.steps.by_id[at].finished.result for at in ("1.2.1.2", "1.3.1.2")] == ["owls fly", "bats fly"]


async def test_agents_side_by_side_stay_apart(provider):
    provider.respond = lambda request: Reply(request.last) if request.results else call("clock")
    everyone = asyncio.Barrier(6)

    async def run(number):
        async def clock():
            await everyone.wait()
            return f"time {number}"

        return await rig.agent(f"You are {'AB'[number % 2]}nn.", f"Question {number}", clock=clock)

    async with listening() as rig:
        await asyncio.gather(*map(run, range(6)))
    turns = [step for step in rig.steps.in_order() if step.kind == "agent"]
    found = {
        (each.id.depth, each.name, each.started.request["message"], each.children[1].finished.result)
        for each in turns
    }
    depth = rig.steps.by_id["1"].id.depth
    assert found == {(depth, f"{'AB'[n % 2]}nn", f"Question {n}", f"time {n}") for n in range(6)}


async def test_a_handoff_starts_the_next_agent(provider):
    provider.script(call("transfer_to_billing_agent"), Reply("Refunded."))
    async with listening() as rig:
        messages = opening(f"{PREAMBLE}You are a triage agent.")
        reply = await rig.ask(messages, ["transfer_to_billing_agent"])
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "{}"}
        await rig.ask([opening(f"{PREAMBLE}You are the Billing Agent.")[0], messages[1], reply, result])
    first = ["1 Triage agent", "1.1 model", "1.2 transfer_to_billing_agent"]
    assert rig.outline == [*first, "2 Billing Agent", "2.1 model"]
    assert len(rig.of(HandedOff)) == 1 and rig.end.outputs == {"reply": "Refunded."}


@pytest.mark.parametrize(("name", "steps"), [("City", []), ("extract_city", ["1.2 extract_city"])])
async def test_a_forced_call_with_no_result_is_a_typed_answer(provider, name, steps):
    provider.script(call(name, city="Oslo"), Reply("Cold."))
    async with listening() as rig:
        await rig.ask(opening("You are Ann."), [name], tool_choice="required")
        await rig.ask(opening("You are Bob.", "How is Oslo?"))
    assert rig.outline == ["1 Ann", "1.1 model", *steps, "2 Bob", "2.1 model"]
    assert rig.steps.by_id["1"].finished.result == {"reply": '{"city": "Oslo"}'}
    assert rig.end.outputs == {"reply": "Cold."}


async def test_a_result_finds_its_call_where_the_provider_keeps_the_history(provider):
    provider.refusal = lambda request: None
    provider.script(call("clock"), Reply("Noon."))
    async with listening() as rig:
        reply = await rig.ask(opening("You are Ann."), ["clock"])
        result = {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "12:00"}
        await rig.ask([opening("You are Ann.")[0], result], ["clock"])
    assert rig.outline == ["1 Ann", "1.1 model", "1.2 clock", "1.3 model"]
    assert rig.steps.by_id["1.2"].finished.result == "12:00"


async def test_names_come_from_the_prompts(provider):
    provider.respond = lambda request: Reply("Yes")
    names = {
        "You are Senior Researcher. You dig deep.\nYour personal goal is: facts": "Senior Researcher",
        "You are a travel planner who books trips. Today is 2027-01-03 10:00.": "Travel planner",
        "You are a travel planner who books trips. Today is 2027-01-04 11:30.": "Travel planner",
        "You are a helpful assistant.": "Helpful assistant",
        "You are a helpful assistant. Summarise the text.": "Summarise the text",
        "You translate the message to Spanish": "Translate the message to Spanish",
        "You translate the message to French": "Translate the message to French",
        'You are an agent. Your internal name is "greeter".': "Greeter",
        "Du bist Übersetzerin.": "Du bist Übersetzerin",
        "": "Agent",
    }
    async with listening() as rig:
        for system in names:
            await rig.ask(opening(system))
    assert [step.name for step in rig.steps.in_order() if step.kind == "agent"] == list(names.values())


async def test_a_rename_lasts(provider):
    provider.respond = lambda request: Reply("Yes")
    async with listening() as rig:
        await rig.ask(opening("You are Ann."))
        await rig.ask(opening("You are Bob."))
        rig.attachment.agents.rename("Ann", "Boss")
        rig.attachment.agents.rename("Boss", "Chief")
        with pytest.raises(CrewError, match="Another agent"):
            rig.attachment.agents.rename("Bob", "Chief")
    async with listening() as rig:
        await rig.ask(opening("You are Ann."))
    assert rig.outline[0] == "1 Chief"


async def test_a_rename_follows_one_of_two_namesakes_whoever_calls_first(provider):
    provider.respond = lambda request: Reply("Yes")
    prompts = ["You are a reviewer of style.", "You are a reviewer of security."]
    async with listening() as rig:
        for system in prompts:
            await rig.ask(opening(system))
        rig.attachment.agents.rename("Reviewer 2", "Security")
    async with listening() as rig:
        for system in reversed(prompts):
            await rig.ask(opening(system))
    assert rig.outline[::2] == ["1 Security", "2 Reviewer"]


async def test_the_cap_stops_further_calls(provider):
    provider.respond = lambda request: call("clock")
    async with listening(budget=Budget(Decimal("0.0005"))) as rig:
        with pytest.raises(aiohttp.ClientResponseError):
            await rig.agent("You are Ann.", "Go on for ever", clock=lambda: "noon")
    assert (len(provider.requests), rig.end.error.kind) == (2, "limit")
    assert rig.steps.by_id["1"].totals.cost.total == Decimal("0.00056")


async def test_another_providers_model_answers_in_the_programs_protocol(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ours")
    provider.script(call("clock"), Reply("Noon."), Reply("{}"), Reply("The start of", finish="length"))
    shape = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"required": ["odd_field"]}}}
    async with listening(model=ModelChoice("anthropic/claude-haiku-4-5")) as rig:
        assert await rig.agent("You are Ann.", "When?", clock=lambda: "12:00") == "Noon."
        await rig.ask(opening("You are Bob."), response_format=shape)
        async with rig.post(opening("You are Bob."), max_tokens=3) as got:
            cut = await got.json()
    _, second, typed, short = provider.requests
    assert (second.protocol, second.key, second.results) == ("anthropic", "ours", ["12:00"])
    assert "odd_field" in typed.system and short.body["max_tokens"] == 3
    [choice] = cut["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("The start of", "length")
    assert cut["usage"]["total_tokens"] == 110
    assert rig.steps.by_id["1.1"].name == "anthropic/claude-haiku-4-5"
