"""A replay compares all of a request that may change its reply, and serves all of that reply."""

import json

import pytest

from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.core.events import ModelCharged, StepFinished, Warned
from axcrew_tui.engine.debug.fork import Alteration
from axcrew_tui.engine.models.endpoint import ModelChoice
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply, call
from tests.support.waiting import until

HELLO = [{"role": "user", "content": "Hello"}]
CHAT, GEMINI = "/chat/completions", "/v1beta/models/gemini-3.5-flash:generateContent"


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    point_at(monkeypatch, provider.url)
    provider.respond = lambda request: Reply("Hi")


def send(rig, path, fields):
    variable, asked = "ANTHROPIC_BASE_URL" if "messages" in path else "OPENAI_BASE_URL", {"messages": HELLO}
    if "gemini" in path:
        variable, asked = "GOOGLE_GEMINI_BASE_URL", {"contents": [{"parts": [{"text": "Hello"}]}]}
    elif path == "/responses":
        asked = {"input": HELLO}
    return rig.http.post(rig.attachment.addresses[variable] + path, json={"model": "some", **asked, **fields})


async def post(rig, path, fields):
    async with send(rig, path, fields) as got:
        return await got.text()


def screenshot(data):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    use = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": [image]}
    return {
        "messages": [*HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    }


def mcp(key):
    return {"mcp_servers": [{"url": f"https://example.com/{key}/mcp", "authorization_token": key}]}


@pytest.mark.parametrize(
    ("path", "then", "now", "differs"),
    [
        (CHAT, {"logit_bias": {"7": 1}}, {"logit_bias": {"7": 2}}, True),
        (CHAT, {}, {"n": 2}, True),
        (CHAT, {"user": "a", "metadata": {"run": "a"}}, {"user": "b", "metadata": {"run": "b"}}, False),
        (GEMINI, {}, {"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}}, True),
        (GEMINI, {"tools": [{"googleSearch": {}}]}, {}, True),
        ("/v1/messages", screenshot("AAAA"), screenshot("BBBB"), True),
        ("/v1/messages", screenshot("AAAA"), screenshot("AAAA"), False),
        ("/v1/messages", mcp("first-secret"), mcp("second-secret"), False),
    ],
)
async def test_what_may_change_the_reply_is_compared(home, path, then, now, differs):
    async with listening() as rig:
        assert "Hi" in await post(rig, path, then)
    async with listening(playback := Playback(rig.recording)) as again:
        await post(again, path, now)
    assert bool(playback.difference) == differs
    assert not any(b"first-secret" in file.read_bytes() for file in home.rglob("*") if file.is_file())


def choice(index, key):
    logprobs = {"content": [{"token": f"Hi {index}", "logprob": -0.5}], "refusal": None}
    return {"index": index, key: {"content": f"Hi {index}"}, "logprobs": logprobs, "finish_reason": "stop"}


def candidate(index):
    return {"index": index, "content": {"parts": [{"text": f"Hi {index}"}]}, "finishReason": "STOP"}


@pytest.mark.parametrize(
    ("path", "fields", "raw", "count"),
    [
        (CHAT, {}, json.dumps({"choices": [choice(0, "message"), choice(1, "message")]}), 2),
        (
            CHAT,
            {"stream": True},
            "".join(f"data: {json.dumps({'choices': [choice(at, 'delta')]})}\n\n" for at in (1, 0)),
            2,
        ),
        (GEMINI, {}, json.dumps({"candidates": [candidate(0), candidate(1)]}), 1),
    ],
    ids=["chat", "stream", "gemini"],
)
async def test_all_candidates_are_served_with_their_logprobs(provider, path, fields, raw, count):
    provider.script(Reply(raw=raw))
    async with listening() as rig:
        await post(rig, path, fields)
    async with listening(Playback(rig.recording)) as again:
        served = await post(again, path, fields)
    assert (served.count("Hi 0"), served.count("Hi 1")) == (count, count)
    assert (rig.end.outputs, len(provider.requests)) == ({"reply": "Hi 0"}, 1)


async def test_the_token_counts_are_served_and_not_charged_also_from_a_fork():
    async def run(rig):
        return [json.loads(await post(rig, CHAT, {"seed": seed}))["usage"]["total_tokens"] for seed in (1, 2)]

    async with listening() as rig:
        await run(rig)
    async with listening(Playback(rig.recording, "2")) as fork:
        assert await run(fork) == [110, 110]
    async with listening(Playback(fork.recording)) as again:
        assert await run(again) == [110, 110]
    assert [len(each.of(ModelCharged)) for each in (fork, again)] == [1, 0]


@pytest.mark.parametrize(
    "path", [CHAT, "/responses", "/v1/messages", GEMINI.replace(":g", ":streamG") + "?alt=sse"]
)
async def test_a_stream_that_the_program_left_is_served_that_far(provider, path):
    async def read_enough(rig):
        async with send(rig, path, {"stream": True}) as got:
            text = await got.content.readuntil(b"Enough") + got.content.read_nowait()
            got.close()
        return text.decode().lower()

    provider.script(Reply(["Enough"], cut="stall"))
    async with listening() as rig:
        await read_enough(rig)
        await until(lambda: rig.of(StepFinished))
    async with listening(playback := Playback(rig.recording)) as again:
        served = await read_enough(again)
    assert "enough" in served and not any(end in served for end in ('stop"', "done", "completed"))
    assert (playback.difference, len(provider.requests)) == (None, 1)


async def test_a_fork_sends_another_provider_none_of_our_own_notes(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    provider.script(call("look"))
    choice, fields = ModelChoice("openai/gpt-4.1"), {"tools": [{"name": "look"}]}
    async with listening(model=choice) as rig:
        await post(rig, "/v1/messages", fields)
    async with listening(Playback(rig.recording, "1.2", Alteration("Dark")), model=choice) as fork:
        assert "Hi" in await post(fork, "/v1/messages", fields)
    assert provider.requests[1].results == ["Dark"] and "native" not in str(provider.requests[1].body)


async def test_what_another_provider_does_not_get_is_named_once(provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ours")
    async with listening(model=ModelChoice("anthropic/claude-haiku-4-5")) as rig:
        for _ in range(2):
            await post(rig, CHAT, {"n": 2, "tools": [{"type": "web_search"}]})
    [warning] = rig.of(Warned)
    assert "n, the provider's own tools" in warning.message and "other" not in provider.requests[0].body
