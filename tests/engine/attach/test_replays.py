"""A replay compares all of a request that may change its reply, and serves all of that reply."""

import json

import pytest

from axcrew_tui.engine.attach.playback import Playback
from tests.support.attaching import listening, point_at
from tests.support.provider import Reply

HELLO = [{"role": "user", "content": "Hello"}]
CHAT, GEMINI = "/chat/completions", "/v1beta/models/gemini-3.5-flash:generateContent"


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    point_at(monkeypatch, provider.url)
    provider.respond = lambda request: Reply("Hi")


async def post(rig, path, fields):
    variable = {CHAT: "OPENAI_BASE_URL", GEMINI: "GOOGLE_GEMINI_BASE_URL"}.get(path, "ANTHROPIC_BASE_URL")
    asked = {"contents": [{"parts": [{"text": "Hello"}]}]} if path == GEMINI else {"messages": HELLO}
    body = {"model": "some", **asked, **fields}
    async with rig.http.post(rig.attachment.addresses[variable] + path, json=body) as got:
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
