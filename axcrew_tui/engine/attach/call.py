"""A program's model call, and the way of its reply back: passed on as it comes, or held."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter

from aiohttp import web

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.attach.routes import Headers, Route
from axcrew_tui.engine.base.errors import Failure

KEEP_ALIVE_SECONDS = 0.2
_STATUSES = {"auth": 401, "model_not_found": 404, "rate_limit": 429, "connection": 502, "timeout": 504}
_NAMED_STATUS = re.compile(r"\(HTTP ([45]\d\d)\)")  # a provider's, which the program may act on
_PASSING = ("rate_limit", "connection", "timeout")


@dataclass(slots=True)
class _Client:
    """One of the program's tries."""

    http: web.BaseRequest
    response: web.StreamResponse | None = None
    is_kept_alive: bool = False  # it has our own head, with the status 200


class Call:
    """One call, over all the tries that the program makes while it is held."""

    def __init__(self, native: wire.NativeRequest, route: Route, headers: Headers, body: bytes) -> None:
        self.native, self.route, self.headers = native, route, headers
        self.came_at = perf_counter()
        self.body = body  # as it came, which may be compressed
        self.messages = native.request.messages  # or equal ones, which earlier calls share
        self.is_as_sent = True  # `native` has that body, and no history that we had to put in
        self.is_held = False  # then it is kept alive, and a retry joins it
        self.has_begun = False  # the program has a part of the reply
        self.is_complete = self.is_delivered = self.is_abandoned = False
        self.on_abandon: Callable[[], object] | None = None
        self._client: _Client | None = None
        self._changed = asyncio.Event()
        self._status, self._headers = 200, Headers()
        self._pieces: list[tuple[bytes, bytes]] = []  # not yet sent: as they came, and decompressed
        self._is_between_events = True
        self._is_broken = False

    @property
    def asked(self) -> str:
        """The model that the program asked for, as PROVIDER/MODEL."""
        return f"{self.route.provider.route}/{self.native.model}"

    @property
    def awaits_retry(self) -> bool:
        transport = self._client and self._client.http.transport
        return self.is_held and not self.has_begun and not (transport and not transport.is_closing())

    def hold(self) -> None:
        if not self.is_held:
            self.is_held = True
            self._changed.set()

    def open(self, status: int, headers: Headers) -> None:
        """Starts a reply, in place of any that has not left."""
        self._status, self._headers, self._pieces, self._is_broken = status, headers, [], False

    def add(self, data: bytes, plain: bytes) -> None:
        self._pieces.append((data, plain))

    def break_off(self) -> None:
        """The program's connection is to break where the provider's did."""
        self._is_broken = True

    async def pass_on(self) -> None:
        """Sends what has come so far."""
        if self._client and self._status == 200:
            with suppress(ConnectionError):
                await self._write(self._client)

    async def begin_with(self, text: str) -> None:
        """Sends the start of a stream."""
        if start := wire.write_start(self.native, text):
            self.open(200, [("Content-Type", wire.content_type(self.native))])
            self.add(start, start)
            await self.pass_on()

    def complete(self) -> None:
        self.is_complete = True
        self._changed.set()

    def answer(self, written: wire.Written, headers: Headers | None = None) -> None:
        own = [("Content-Type", written.content_type), ("Content-Length", str(len(written.body)))]
        self.open(written.status, own + (headers or []))
        self.add(written.body, written.body)
        self.complete()

    def fail(self, failure: Failure) -> None:
        """With an error of our own."""
        named, text = _NAMED_STATUS.search(failure.message), f"axcrew-tui: {failure}"
        status = int(named[1]) if named else _STATUSES.get(failure.kind, 400)
        if not self.has_begun:
            headers = [] if failure.kind in _PASSING else [("x-should-retry", "false")]
            self.answer(wire.write_error(self.native, status, text), headers)
            return
        error = wire.stream_error(self.native, status, text) if self._is_between_events else b""
        self._pieces, self._is_broken = [(error, error)], not error
        self.complete()

    async def serve(self, http: web.BaseRequest) -> web.StreamResponse:
        """For the first try, and for each that joins."""
        client = self._client = _Client(http)
        try:
            while not self.is_complete:
                await self._wait(client)
            return await self._finish(client)
        except ConnectionError:
            return client.response or web.Response()
        finally:
            if self._client is client:
                self._client = None
                if not self.is_complete and not self.awaits_retry:
                    self.is_abandoned = True
                    if self.on_abandon:
                        self.on_abandon()

    async def _wait(self, client: _Client) -> None:
        self._changed.clear()
        if not self.is_held:
            await self._changed.wait()
            return
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await self._changed.wait()
        except TimeoutError:
            if self.is_complete or not self._is_between_events:
                return
            if not client.response:
                client.is_kept_alive = True
                await self._begin(client, 200, [("Content-Type", wire.content_type(self.native))])
            assert client.response
            if client.is_kept_alive or (self.has_begun and client.response.content_length is None):
                await client.response.write(wire.keep_alive(self.native))

    async def _finish(self, client: _Client) -> web.StreamResponse:
        if client.is_kept_alive and self._status != 200:
            assert client.response
            if not self.native.is_streamed:  # only the next try can be told the status
                return _dropped(client)
            said = b"".join(plain for _, plain in self._pieces).decode(errors="replace")
            await client.response.write(wire.stream_error(self.native, self._status, said))
        elif not client.response and not self._is_broken and len(self._pieces) == 1:
            client.response = web.Response(
                body=self._pieces[0][0], status=self._status, headers=self._headers
            )
        else:
            await self._write(client)
        self.is_delivered = True
        assert client.response
        return _dropped(client) if self._is_broken else client.response

    async def _write(self, client: _Client) -> None:
        if not client.response:
            await self._begin(client, self._status, self._headers)
        assert client.response
        pieces, self._pieces = self._pieces, []
        for data, plain in pieces:
            is_plain = client.is_kept_alive or data is plain
            self.has_begun, self._is_between_events = True, is_plain and plain.endswith((b"\n\n", b"\n\r\n"))
            await client.response.write(plain if is_plain else data)

    async def _begin(self, client: _Client, status: int, headers: Headers) -> None:
        client.response = web.StreamResponse(status=status, headers=headers)
        await client.response.prepare(client.http)


def _dropped(client: _Client) -> web.StreamResponse:
    if client.http.transport:
        client.http.transport.close()
    return client.response or web.Response()
