"""The transport for the protocols that we speak ourselves."""

import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from time import monotonic
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import aiohttp

from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.protocols import Post, protocol_named
from axcrew_tui.engine.models.providers import is_loopback
from axcrew_tui.engine.models.reply import Chunk
from axcrew_tui.engine.models.wire import encode_body

MAX_REPLY_BYTES = 200_000_000  # as sent, where each token has some 200 bytes of wrapping
STALE_SECONDS = 5  # a connection that lasts longer had taken the request, which may be billed
_CONNECT_SECONDS = 20
_decode = json.JSONDecoder().decode
_is_reused = ContextVar("is_reused", default=False)  # whether this task's latest connection was a kept one


class DirectTransport:
    def __init__(self) -> None:
        self._pooled = _session(_Pool())
        self._unpooled = _session(aiohttp.TCPConnector(limit=0, force_close=True))

    async def close(self) -> None:
        await self._pooled.close()
        await self._unpooled.close()

    async def send(self, endpoint: Endpoint, body: dict[str, Any], on_chunk: Callable[[Chunk], None]) -> None:
        protocol = protocol_named(endpoint.provider.protocol)
        translate = protocol.translator()
        try:
            async with await self._post(protocol.post(endpoint, body), endpoint.url) as response:
                if response.status != 200:
                    said = (await response.content.read(65536)).decode(errors="replace")
                    if location := response.headers.get("Location"):
                        said = f"it redirects to {location}; name that address if you trust it"
                    raise Fault.of_status(response.status, said, response.headers)
                await _read(
                    response.content, (lambda event: on_chunk(translate(event))) if translate else on_chunk
                )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Fault("connection", str(error), reached=False) from error
        except (aiohttp.ClientError, OSError) as error:
            raise Fault(
                "connection", f"it broke before the reply was whole ({type(error).__name__})"
            ) from error

    async def _post(self, post: Post, base_url: str) -> aiohttp.ClientResponse:
        """A server may close a kept connection just as we reuse it, and aiohttp resends no POST."""
        request: dict[str, Any] = {
            "data": encode_body(post.body),
            "headers": {"Content-Type": "application/json", **post.headers},
            "proxy": proxy_for(base_url),
            "allow_redirects": False,  # the key and the prompt go to the named host alone
        }
        started = monotonic()
        try:
            return await self._pooled.post(post.url, **request)
        except (aiohttp.ClientConnectionError, ConnectionError):
            if not _is_reused.get() or monotonic() - started > STALE_SECONDS:
                raise
        return await self._unpooled.post(post.url, **request)  # the pool's other connections may be as stale


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class _Pool(aiohttp.TCPConnector):
    """aiohttp's own tracing tells of a reuse too, but adds a fifth to the cost of a request."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._used: WeakSet[object] = WeakSet()

    async def connect(self, *arguments: Any, **keywords: Any) -> aiohttp.connector.Connection:
        _is_reused.set(False)
        connection = await super().connect(*arguments, **keywords)
        _is_reused.set(connection.protocol in self._used)
        self._used.add(connection.protocol)
        return connection


@lru_cache
def proxy_for(url: str) -> str | None:
    """aiohttp's own `trust_env` looks this up for each request, and would also send passwords from .netrc."""
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc):
        return None
    return getproxies().get(parts.scheme)


async def _read(stream: aiohttp.StreamReader, on_chunk: Callable[[Chunk], None]) -> None:
    """Server-sent events, or one JSON object from a server that doesn't stream."""
    pending, other_lines, size, streamed = bytearray(), [], 0, False
    while True:
        data = await stream.readany()
        size += len(data)
        if size > MAX_REPLY_BYTES:
            raise Fault("provider", f"the reply passed the limit of {MAX_REPLY_BYTES // 1_000_000} MB")
        whole, newline, rest = data.rpartition(b"\n")
        pending += whole
        if newline or not data:
            for line in pending.decode("utf-8-sig", "replace").split("\n"):
                if line.startswith("data:"):
                    streamed = True
                    _dispatch(line[5:], on_chunk)
                elif line.startswith(":"):
                    on_chunk({})  # a sign of life
                elif not streamed:
                    other_lines.append(line)
            pending.clear()
        pending += rest
        if not data:
            break
    if not streamed:
        _dispatch("\n".join(other_lines), on_chunk)
        on_chunk({"done": "".join(other_lines).lstrip().startswith("{")})


def _dispatch(text: str, on_chunk: Callable[[Chunk], None]) -> None:
    try:
        chunk = _decode(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("{", "<")) or (not text.strip().strip("[]").isalpha() and text.strip()):
            raise Fault(
                "connection", text if "<" in text[:20] else "the reply was cut off or garbled"
            ) from None
        chunk = {"done": text.strip() == "[DONE]"}  # any other bare word is a keep-alive
    try:
        on_chunk(chunk)
    except (AttributeError, TypeError, LookupError) as error:
        raise Fault("provider", f"its reply is not in the chat protocol: {str(chunk)[:200]}") from error
