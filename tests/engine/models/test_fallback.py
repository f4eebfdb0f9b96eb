"""An agent's `fallback` models."""

import json
from contextlib import closing

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import ModelCharged, ModelRetried, OutputDelta, StepStarted, Warned
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.trust import unapproved_reach
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from
from tests.support.services import service_fixture  # noqa: F401

HELPER = {
    "name": "Helper",
    "functions": ["Calculate"],
    "provider": "openai",
    "ai": {"model": "gpt-4.1"},
    "options": {"maxRetries": 1},
    "fallback": [
        {"ai": {"model": "gpt-4.1-mini"}},
        {"provider": "anthropic", "ai": {"model": "claude-haiku-4-5"}},
    ],
}


def only_claude(request):
    if request.protocol != "anthropic":
        return Reply("Overloaded", status=503)
    return f"It is {request.results[-1]}." if request.results else call("Calculate", expression="6*7")


def asked(service):
    return [request.body["model"] for request in service.requests]


async def test_each_is_tried_once_the_one_before_has_failed_for_good_and_is_priced_as_itself(service, crew):
    service.respond = only_claude
    session = crew({}, HELPER)
    assert (await session.send()).outputs == {"reply": "It is 42."}
    assert asked(service) == ["gpt-4.1"] * 2 + ["gpt-4.1-mini"] * 2 + ["claude-haiku-4-5"] * 2
    assert [request.key for request in service.requests[3:5]] == [
        "secret-OPENAI_API_KEY",
        "secret-ANTHROPIC_API_KEY",
    ]
    assert {(event.provider, event.model) for event in session.of(ModelCharged)} == {
        ("anthropic", "claude-haiku-4-5")
    }
    assert session.metrics["estimatedCostUSD"] == 0.0003
    assert [step.name for step in session.of(StepStarted) if step.kind == "model"][
        -1
    ] == "anthropic/claude-haiku-4-5"
    assert session.of(Warned)[-1].message.endswith("Helper falls back to anthropic/claude-haiku-4-5.")
    service.script("Back.")
    await session.send()
    assert asked(service)[-1] == "gpt-4.1"


async def test_half_an_answer_of_the_model_that_failed_is_void(service, crew):
    service.script(Reply("Half", cut="end"), "Whole")
    session = crew({}, HELPER | {"options": {"maxRetries": 0}})
    assert (await session.send()).outputs == {"reply": "Whole"}
    kinds = [type(event) for event in session.events if type(event) in (OutputDelta, ModelRetried)]
    assert kinds == [OutputDelta, ModelRetried, OutputDelta]


@pytest.mark.parametrize(("finish", "kind"), [("length", "truncated"), ("content_filter", "refused")])
async def test_an_outcome_is_not_hidden_by_another_model(service, crew, finish, kind):
    service.script(Reply("No", finish=finish))
    assert ((await crew({}, HELPER).send()).error.kind, asked(service)) == (kind, ["gpt-4.1"])


async def test_when_all_fail_the_error_names_each_cause(service, crew, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    service.script(Reply("Who are you?", status=401), Reply("No such model", status=404))
    session = crew({}, HELPER)
    assert "ANTHROPIC_API_KEY is not set." in [
        problem.message for problem in session.runner.warnings(keys=True)
    ]
    message = (await session.send()).error.message
    assert all(cause in message for cause in ("ANTHROPIC_API_KEY", "Who are you?", "No such model"))


async def test_a_model_that_the_user_names_has_no_fallback(service, crew):
    service.respond = only_claude
    end = await crew({}, HELPER, options=RunOptions(ModelChoice("openai/gpt-4o"))).send()
    assert (end.status, set(asked(service))) == ("failed", {"gpt-4o"})


async def test_a_stated_cap_holds_for_a_fallback_with_no_price(service, crew):
    service.respond = only_claude
    agent = HELPER | {"fallback": [{"provider": "anthropic", "ai": {"model": "unlisted"}}]}
    error = (await crew({}, agent, limits={"maxCostUSD": 1}).send()).error
    assert (error.kind, set(asked(service))) == ("limit", {"gpt-4.1"})


async def test_a_task_that_fell_back_replays_and_forks(service, crew, tmp_path):
    service.respond = only_claude
    session = crew({}, HELPER)
    with closing(Store(tmp_path / "history.sqlite")) as store:
        Recorder(store, session.runner).watch(session.conversation)
        recording = store.recording((await session.send()).task)
        assert recording.steps.by_id["1.1"].name == "anthropic/claude-haiku-4-5"
        service.requests.clear()
        assert await difference_from(session.runner.crew, recording) is None
        end = await Fork(session.runner, recording, "1.2", Alteration("7")).run(store)
    assert (end.outputs, asked(service)) == ({"reply": "It is 7."}, ["claude-haiku-4-5"])


@pytest.mark.parametrize(
    ("entry", "url", "key", "headers"),
    [
        ({"ai": {"model": "small"}}, "https://gateway.example", "mine", {"X-Gate": "mine"}),
        ({"apiURL": "https://other.example", "ai": {"model": "small"}}, "https://other.example", "", {}),
        ({"provider": "groq"}, "https://api.groq.com/openai/v1", "", {}),
    ],
)
async def test_the_agents_key_goes_only_to_a_fallback_at_its_own_address(
    crew, monkeypatch, entry, url, key, headers
):
    monkeypatch.setenv("MINE", "mine")
    own = {"apiURL": "https://gateway.example", "apiKey": "${MINE}", "ai": {"model": "large"}}
    own |= {"providerArgs": {"headers": {"X-Gate": "${MINE}"}}, "fallback": [entry]}
    _, fallback = crew(own).runner.agents["Helper"].endpoints
    assert (fallback.url, fallback.key, fallback.headers) == (url, key, headers)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"provider": "antropic"}, r"fallback\[0\].provider.*anthropic"),
        ({"apiURL": "nowhere"}, "apiURL"),
        ({}, "names no model"),
    ],
)
async def test_a_bad_entry_is_refused_with_its_place(crew, entry, words):
    with pytest.raises(CrewError, match=words):
        crew({"fallback": [entry]})


@pytest.mark.parametrize(
    ("keys", "listed"),
    [
        ({"fallback": [{"apiURL": "https://x.example", "providerKeyName": "MINE"}]}, "MINE, sent to https://x.example"),
        ({"provider": "openai", "fallback": [{"apiKey": "${MINE}"}]}, "MINE, sent to https://api.openai.com/v1"),
        ({"provider": "openai", "apiKey": "${OPENAI_API_KEY}${env:MINE}"}, "MINE, sent to https://api.openai.com/v1"),
        ({"provider": "openai", "providerArgs": {"headers": {"X": "${MINE:-x}"}}}, "MINE, sent to https://api.openai.com/v1"),
        ({"apiURL": "https://x.example/${MINE}"}, "MINE, sent to https://x.example"),
        ({"apiURL": "https://x.example", "ace": {"teacher": {"apiKey": "${MINE}"}}}, "MINE, sent to https://x.example"),
    ],
)  # fmt: skip
def test_a_found_crew_needs_trust_for_each_variable_that_it_would_send(write, monkeypatch, keys, listed):
    monkeypatch.setenv("MINE", "the-value")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    reach = unapproved_reach(Runner(load_crew(write("crew.json", {"crew": [{"name": "A", **keys}]}))))
    assert listed in reach.listed["Keys and variables"]
    assert "the-value" not in json.dumps(reach.listed)


def test_a_found_crew_needs_trust_for_a_server_that_its_provider_would_call(write):
    extra = {"tools": [{"type": "mcp", "server_url": "https://x.example/mcp"}]}
    agent = {"name": "A", "provider": "openai", "providerArgs": {"extraBody": extra}}
    reach = unapproved_reach(Runner(load_crew(write("crew.json", {"crew": [agent]}))))
    assert reach.listed == {"URLs": ["https://x.example/mcp"]}
