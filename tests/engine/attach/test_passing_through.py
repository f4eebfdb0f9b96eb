"""What nobody edits goes through as it came, and only to where it should."""

import asyncio
import gzip
import json
import tracemalloc
from decimal import Decimal

import aiohttp
import pytest
from aiohttp import web
from yarl import URL

from axcrew_tui.engine.attach.routes import environment_with, routes_for
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import ModelCharged, StepFinished, Warned
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.models.limits import Budget
from tests.support.attaching import KEY, listening, point_at
from tests.support.provider import Reply, ScriptedProvider, body_of
from tests.support.waiting import until

HELLO = [{"role": "user", "content": "Hello"}]
ODD_REQUEST = (
    '{ "model":"gpt-4.1",\n "x_new": [1.0, "é\\u00e9"], "messages": [{"role":"user","content":"Hi"}] }'
)
ODD_REPLY = b'{"x": 1.50, "choices":[ {"message":{"content":"Hej"},"finish_reason":"stop"} ] }\n'
EVENTS = {"Content-Type": "text/event-stream"}


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    point_at(monkeypatch, provider.url)


@pytest.fixture
async def upstream(monkeypatch):
    """A server whose `answer` the test writes. It keeps each request with its body as it came."""

    async def handle(http):
        server.seen.append((http, await http.read()))
        return await server.answer(http)

    server = web.Server(handle, auto_decompress=False, handler_cancellation=True)
    server.seen = []
    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", 0)
    point_at(monkeypatch, f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
    yield server
    listener.close()
    await server.shutdown(0.01)


def always(**response):
    async def answer(http):
        return web.Response(**response)

    return answer


def chunk(text, finish=None):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}, 'finish_reason': finish}]})}\n\n".encode()


@pytest.mark.parametrize("is_compressed", [False, True])
async def test_bodies_and_headers_go_through_unchanged(upstream, is_compressed):
    pack, packed = (gzip.compress, {"Content-Encoding": "gzip"}) if is_compressed else (bytes, {})
    sent, answer = pack(ODD_REQUEST.encode()), pack(ODD_REPLY)
    upstream.answer = always(body=answer, headers={"X-Request-Id": "7", **packed})
    async with listening() as rig:
        url, headers = f"{rig.url}/chat/completions?a=%2F+b", {"X-Own": "1", "Authorization": KEY, **packed}
        async with rig.http.post(
            URL(url, encoded=True), data=sent, headers=headers, auto_decompress=False
        ) as got:
            assert (await got.read(), got.headers["X-Request-Id"]) == (answer, "7")
    [(request, body)] = upstream.seen
    assert (request.raw_path, body) == ("/v1/chat/completions?a=%2F+b", sent)
    assert headers.items() <= dict(request.headers).items()
    assert rig.end.outputs == {"reply": "Hej"}


async def test_an_error_goes_through_and_its_retry_is_the_same_turn(upstream):
    error = b'{"error": {"message": "Slow down", "odd": 1}}'
    async with listening() as rig:
        upstream.answer = always(status=429, body=error, headers={"Retry-After": "3"})
        async with rig.post(HELLO) as got:
            assert (got.status, await got.read(), got.headers["Retry-After"]) == (429, error, "3")
        upstream.answer = always(body=ODD_REPLY, content_type="application/json")
        await rig.ask(HELLO)
    assert rig.outline == ["1 Agent", "1.1 model", "1.2 model"]
    assert rig.steps.by_id["1.1"].finished.error.kind == "rate_limit"
    assert len(rig.of(ModelCharged)) == 1


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/models", b""),
        ("POST", "/embeddings", b"\xff\x00"),
        ("POST", "/chat/completions", b"{broken"),
    ],
)
async def test_all_else_goes_through_and_makes_no_step(upstream, method, path, body):
    upstream.answer = always(status=202, body=b"\x00\xfe")
    async with listening() as rig, rig.http.request(method, rig.url + path, data=body) as got:
        assert (got.status, await got.read()) == (202, b"\x00\xfe")
    [(request, seen)] = upstream.seen
    assert (request.method, request.path, seen, rig.outline) == (method, f"/v1{path}", body, [])
    assert any("cannot be read" in each.message for each in rig.of(Warned)) == ("chat" in path)


async def test_each_piece_of_a_stream_arrives_before_the_next_is_sent(upstream):
    usage = b'data: {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}\n\n'
    pieces = [b": ping\n\n", chunk("a")[:9], chunk("a")[9:], chunk("b", "stop"), usage + b"data: [DONE]\n\n"]
    read = asyncio.Queue()

    async def answer(http):
        await (response := web.StreamResponse(headers=EVENTS)).prepare(http)
        for piece in pieces:
            await response.write(piece)
            await read.get()
        return response

    upstream.answer = answer
    async with listening() as rig, rig.post(HELLO, stream=True) as got:
        for piece in pieces:
            assert await got.content.readexactly(len(piece)) == piece
            read.put_nowait(None)
    assert (rig.end.outputs, rig.of(ModelCharged)[0].usage.total) == ({"reply": "ab"}, 7)


async def test_a_stream_that_breaks_breaks_for_the_program(provider):
    provider.script(Reply("The start of it", cut="drop"))
    async with listening() as rig, rig.post(HELLO, stream=True) as got:
        with pytest.raises(aiohttp.ClientPayloadError):
            await got.read()
    assert rig.steps.by_id["1.1"].finished.error.kind == "connection"


async def test_a_stream_that_the_program_leaves_is_ended_at_the_provider(provider):
    provider.script(Reply("The start of it", cut="stall"))
    async with listening() as rig:
        async with rig.post(HELLO, stream=True) as got:
            await got.content.readany()
            got.close()
        await until(lambda: not provider.open_requests and rig.of(StepFinished))


async def test_200_streams_at_once_lose_nothing(provider):
    provider.respond = lambda request: Reply(f"Echo {request.last}", when=lambda: provider.busiest == 200)

    async def ask(number):
        async with rig.post([{"role": "user", "content": str(number)}], stream=True) as got:
            lines = (await got.text()).split("\n\n")
        events = [json.loads(line.removeprefix("data: ")) for line in lines if "{" in line]
        return "".join(choice["delta"].get("content") or "" for each in events for choice in each["choices"])

    async with listening() as rig:
        assert await asyncio.gather(*map(ask, range(200))) == [f"Echo {number}" for number in range(200)]
    turns = [step for step in rig.recording.steps.in_order() if step.kind == "agent"]
    answers = {step.started.request["message"]: step.finished.result["reply"] for step in turns}
    assert answers == {str(number): f"Echo {number}" for number in range(200)}
    assert sum(step.totals.tokens for step in turns) == 200 * 110


async def test_a_stream_of_10_mb_is_not_kept(upstream):
    piece = chunk("word ").replace(b"{", b'{"padding": "%s", ' % (b"x" * 4000), 1)

    async def answer(http):
        await (response := web.StreamResponse(headers=EVENTS)).prepare(http)
        for _ in range(2500):
            await response.write(piece)
        await response.write(chunk("", "stop"))
        return response

    async with listening() as rig:
        upstream.answer = always(body=body_of("openai", Reply("The price list is loaded now.")))
        async with rig.post(HELLO, stream=True) as got:
            await got.read()
        upstream.answer = answer
        tracemalloc.start()
        try:
            async with rig.post(HELLO, stream=True) as got:
                size = sum([len(data) async for data in got.content.iter_any()])
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert size > 10_000_000 and peak < 4_000_000
    assert rig.end.outputs == {"reply": "word " * 2500}


async def test_only_its_own_path_is_served_and_no_browser(provider):
    async with listening() as rig:
        url = URL(rig.url)
        tries = [
            (f"{url.origin()}/v1/models", {}),
            (f"{url.origin()}/{'x' * 24}/openai/models", {}),
            (f"{url.parent}/other/models", {}),
            (f"{url}/%2e%2e/models", {}),
            (f"{url}/models", {"Origin": "null"}),
            (f"{url}/models", {"Sec-Fetch-Site": "cross-site"}),
            (f"{url}/models", {}),
        ]
        got = [await rig.http.get(URL(each, encoded=True), headers=headers) for each, headers in tries]
    assert [each.status for each in got] == [404, 404, 404, 404, 403, 403, 200]
    assert url.host == "127.0.0.1" and len(url.parts[1]) >= 22


async def test_a_redirect_is_not_followed(upstream, provider):
    upstream.answer = always(status=307, headers={"Location": f"{provider.url}/v1/chat/completions"})
    async with listening() as rig:
        got = await rig.http.post(f"{rig.url}/chat/completions", data=ODD_REQUEST, allow_redirects=False)
    assert (got.status, provider.requests) == (307, [])


async def test_a_key_is_not_stored_even_where_a_reply_repeats_it(provider, home):
    provider.script(Reply(f"Wrong key: {KEY}", status=401))
    async with listening() as rig, rig.post(HELLO) as got:
        assert KEY in await got.text()
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"Wrong key" in stored and KEY.encode() not in stored


@pytest.mark.parametrize(
    ("model", "key_name", "key"),
    [("", "", None), ("", "OTHER_KEY", "other"), ("anthropic/claude-haiku-4-5", "", None)],
)
async def test_the_programs_key_goes_to_no_other_host(provider, monkeypatch, model, key_name, key):
    monkeypatch.setenv("OTHER_KEY", "other")
    other = ScriptedProvider()
    other.script(Reply("From elsewhere"))
    try:
        async with listening(model=ModelChoice(model, f"{other.url}/v1", key_name)) as rig:
            assert (await rig.ask(HELLO))["content"] == "From elsewhere"
    finally:
        other.close()
    assert (provider.requests, other.requests[0].key or None) == ([], key)
    assert KEY not in str(other.requests[0])


@pytest.mark.parametrize("holds_key", [True, False])
async def test_a_found_env_file_gets_only_its_own_key(provider, monkeypatch, write, holds_key):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_BASE")
    write(".env", f"OPENAI_BASE_URL={provider.url}/v1\n" + f"OPENAI_API_KEY={KEY}\n" * holds_key)
    provider.script(Reply("Hi"))
    async with listening() as rig, rig.post(HELLO) as got:
        assert ("in your environment" in await got.text()) != holds_key
    assert len(provider.requests) == holds_key


async def test_a_found_env_file_gets_no_key_for_another_model(provider, monkeypatch, write):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ours")
    write(".env", f"ANTHROPIC_BASE_URL={provider.url}\nHTTPS_PROXY={provider.url}\n")
    async with listening(model=ModelChoice("anthropic/claude-haiku-4-5")) as rig, rig.post(HELLO) as got:
        assert "comes from elsewhere" in await got.text()
    assert not provider.requests and "HTTPS_PROXY" not in rig.attachment.variables


def test_our_placeholder_key_lets_nothing_go_to_a_provider(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_BASE")
    environment = environment_with({}, keyless=["openai"])
    headers = [("Authorization", f"Bearer {environment['OPENAI_API_KEY']}")]
    with pytest.raises(CrewError, match="nothing was sent"):
        routes_for(ModelChoice(), {})["openai"].check(headers, "/embeddings")
    assert environment["OPENAI_AGENTS_DISABLE_TRACING"] == "1"


@pytest.mark.parametrize("is_beside", [True, False])
async def test_another_frameworks_url_gets_only_the_key_beside_it(provider, monkeypatch, is_beside):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", KEY if is_beside else "sk-gateway-0123456789abcdef")
    provider.script(Reply("Hi"))
    async with listening() as rig, rig.post(HELLO) as got:
        assert ("set OPENAI_BASE_URL" in await got.text()) != is_beside
    assert len(provider.requests) == is_beside
    for_teaching = rig.attachment.endpoint_of(rig.steps.by_id["1.1"].started.request)
    assert bool(for_teaching) == is_beside


async def test_a_key_stays_hidden_after_many_others(provider, home):
    provider.respond = lambda request: Reply(f"Wrong key: {request.key}", status=401)
    keys = [f"sk-tenant-{number:016}" for number in range(20)]
    async with listening() as rig:
        for number, key in enumerate([*keys, keys[0]]):
            if number == len(keys):
                provider.script(Reply(f"Your key is {key}"))
            await rig.http.post(f"{rig.url}/chat/completions", data=ODD_REQUEST, headers={"api-key": key})
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"Wrong key" in stored and b"Your key" in stored and b"sk-tenant" not in stored


async def test_past_the_cap_nothing_is_posted(upstream):
    upstream.answer = always(
        body=body_of("openai", Reply("Hi"), is_streamed=False), content_type="application/json"
    )
    async with listening(budget=Budget(Decimal("0.0001"))) as rig:
        assert (await rig.http.post(f"{rig.url}/embeddings")).status == 200
        await rig.ask(HELLO)
        assert "cost limit" in await (await rig.http.post(f"{rig.url}/embeddings")).text()
        assert (await rig.http.get(f"{rig.url}/models")).status == 200
    assert len(upstream.seen) == 3 and "does not count" in rig.of(Warned)[0].message


@pytest.mark.parametrize("status", [403, 413, 500])
async def test_another_models_error_keeps_its_status(provider, monkeypatch, status):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "ours")
    provider.respond = lambda request: Reply("No", status=status)
    choice = ModelChoice("anthropic/claude-haiku-4-5")
    async with listening(model=choice) as rig, rig.post(HELLO) as got:
        assert got.status == status


async def test_a_system_prompt_alone_is_a_request(provider):
    provider.script(Reply("Hi"))
    async with listening(budget=Budget(Decimal(1))) as rig:
        assert (await rig.ask([{"role": "system", "content": "Greet."}]))["content"] == "Hi"
