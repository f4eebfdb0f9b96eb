"""The server on loopback. It hands over the model calls, and passes all else through."""

import asyncio
import secrets
import sys
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

import aiohttp
from aiohttp import web
from yarl import URL

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.attach.call import Call
from axcrew_tui.engine.attach.routes import Headers, Route
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Secret, hide_everywhere, may_name_a_secret, secrets_in
from axcrew_tui.engine.models.connections import Connections
from axcrew_tui.engine.models.faults import Fault

MAX_REQUEST_BYTES = 600_000_000  # providers take files of 512 MB
ENCODINGS = ("gzip", "deflate", "identity")  # that we can read
_OPEN_FILES = 10_000
_OF_ONE_HOP = frozenset(
    ("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect")
) | {"proxy-authorization", "proxy-authenticate", "proxy-connection"}
_AUTOMATIC_HEADERS = ("User-Agent", "Accept", "Accept-Encoding", "Content-Type")


def end_to_end(headers: Mapping[str, str]) -> Headers:
    return [(name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_HOP]


def decompressor() -> "zlib._Decompress":
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # gzip or zlib, by the header


async def forward(
    connections: Connections, method: str, route: Route, path: str, headers: Headers, body: bytes
) -> aiohttp.ClientResponse:
    """Raises Fault. It adds no header, and decodes neither the path nor the reply."""
    route.check(headers, path)
    return await connections.request(
        method,
        URL(route.url_of(path), encoded=True),
        data=body or None,
        headers=[pair for pair in route.headers_of(headers) if pair[0].lower() != "content-length"],
        skip_auto_headers=_AUTOMATIC_HEADERS,
        auto_decompress=False,
    )


class Proxy:
    def __init__(
        self,
        routes: Mapping[str, Route],
        connections: Connections,
        on_call: Callable[[Call], None],
        on_other: Callable[[str, str], None],
    ) -> None:
        """`on_other` is told the method and the path of each request that is only passed through."""
        self._routes, self._connections, self._on_call, self._on_other = (
            routes,
            connections,
            on_call,
            on_other,
        )
        self._token = secrets.token_urlsafe(18)
        self._calls: dict[tuple[str, bytes], list[Call]] = {}  # that the program has not got yet
        self._responses = wire.ResponseStore()
        self.remember = self._responses.remember

    async def start(self) -> str:
        """Gives its address."""
        _allow_many_connections()
        self._server = web.Server(
            self._handle, handler_cancellation=True, auto_decompress=False, access_log=None
        )
        self._listener = await asyncio.get_running_loop().create_server(
            self._server, "127.0.0.1", 0, backlog=4096
        )
        return f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}/{self._token}"

    async def close(self) -> None:
        self._listener.close()
        self._server.pre_shutdown()
        await self._server.shutdown(0.1)

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        _, token, name, rest = [*http.raw_path.split("/", 3), "", "", ""][:4]
        if "Origin" in http.headers or "Sec-Fetch-Site" in http.headers:
            return _refusal(403, "Requests from a browser are refused.")
        is_ours = secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        if not is_ours or name not in self._routes or ".." in unquote(rest.partition("?")[0]).split("/"):
            return _refusal(404, "There is nothing at this address.")
        if http.headers.get("Upgrade", "").lower() == "websocket":
            return _refusal(501, "WebSockets cannot be recorded. Have the program use HTTP.")
        if http.headers.get("Expect", "").lower() == "100-continue":
            await http.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            http.writer.output_size = 0
        if (body := await _body_of(http)) is None:
            return _refusal(413, f"The request is over {MAX_REQUEST_BYTES // 10**6} MB.")
        route, path, headers = self._routes[name], f"/{rest}", end_to_end(http.headers)
        self._hide_keys([*headers, *parse_qsl(path.partition("?")[2])] if "?" in path else headers)
        if not wire.protocol_of(http.method, path):
            return await self._pass_through(http, route, path, headers, body)
        plain = _decompressed(body, http.headers.get("Content-Encoding", "identity").lower())
        key = http.raw_path, plain
        if not (call := next((each for each in self._calls.get(key, ()) if each.awaits_retry), None)):
            if not (native := wire.parse_request(http.method, path, plain)):
                return await self._pass_through(http, route, path, headers, body)
            call = Call(self._responses.expand(native), route, headers, body)
            call.is_as_sent = call.native.body is native.body
            self._calls.setdefault(key, []).append(call)
            self._on_call(call)
        try:
            return await call.serve(http)
        finally:
            if (call.is_delivered or call.is_abandoned or not call.is_held) and call in self._calls.get(
                key, ()
            ):
                self._calls[key].remove(call)
                if not self._calls[key]:
                    del self._calls[key]

    def _hide_keys(self, pairs: Headers) -> None:
        """A provider's error, or a tool's result, may repeat a key that no variable of ours holds."""
        for name, value in pairs:
            if may_name_a_secret(name) and "idempotency" not in name.lower():
                for secret in _keys_in(name, value):
                    hide_everywhere(secret)  # each time, as only the latest few stay hidden

    async def _pass_through(
        self, http: web.BaseRequest, route: Route, path: str, headers: Headers, body: bytes
    ) -> web.StreamResponse:
        try:
            self._on_other(http.method, path.partition("?")[0])
            upstream = await forward(self._connections, http.method, route, path, headers, body)
        except CrewError as error:
            return _refusal(400, str(error))
        except Fault as fault:
            return _refusal(502, f"{route.url.partition('?')[0]} was not reached: {fault.detail}.")
        async with upstream:
            response = web.StreamResponse(status=upstream.status, headers=end_to_end(upstream.headers))
            try:
                await response.prepare(http)
                async for data in upstream.content.iter_any():
                    await response.write(data)
            except (aiohttp.ClientError, OSError):
                if http.transport:
                    http.transport.close()
        return response


@lru_cache(64)
def _keys_in(name: str, value: str) -> tuple[Secret, ...]:
    return tuple(secrets_in({name: value}))


def _allow_many_connections() -> None:
    """Each call takes two sockets, and macOS starts with a limit of 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _body_of(http: web.BaseRequest) -> bytes | None:
    """None where it is too large."""
    pieces, size = list[bytes](), 0
    while max(size, http.content_length or 0) <= MAX_REQUEST_BYTES:
        if not (data := await http.content.readany()):
            return b"".join(pieces)
        pieces.append(data)
        size += len(data)
    return None


def _decompressed(body: bytes, encoding: str) -> bytes:
    """As it is, where it cannot be read."""
    try:
        return body if encoding == "identity" else decompressor().decompress(body, MAX_REQUEST_BYTES)
    except zlib.error:
        return body


def _refusal(status: int, text: str) -> web.Response:
    return web.json_response({"error": {"message": f"axcrew-tui: {text}"}}, status=status)
