"""The transport for the protocols that we speak ourselves."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp

from axcrew_tui.engine.models.connections import Connections
from axcrew_tui.engine.models.encoder import encode_body
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.event_stream import EventDecoder
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.protocols import Post, post_of, protocol_named
from axcrew_tui.engine.models.reply import ReplyChunk

MAX_REPLY_BYTES = 200_000_000  # as sent, where each token has some 200 bytes of wrapping
_MAX_ERROR_BYTES = 65536


class DirectTransport:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    async def send(
        self, endpoint: Endpoint, body: dict[str, Any], on_chunk: Callable[[ReplyChunk], None]
    ) -> None:
        translate = protocol_named(endpoint.provider.protocol).translator()
        listener = (lambda event: on_chunk(translate(event))) if translate else on_chunk
        await self.post(post_of(endpoint, body), listener)

    async def post(self, post: Post, on_chunk: Callable[[ReplyChunk], None]) -> None:
        response = await self._connections.request(
            "POST", post.url, data=encode_body(post.body), headers=post.headers
        )
        try:
            async with response:
                if response.status != 200:
                    raise await _refusal_in(response)
                await _read(response.content, on_chunk)
        except (aiohttp.ClientError, OSError) as error:
            raise Fault.of_break() from error


async def _refusal_in(response: aiohttp.ClientResponse) -> Fault:
    said = b""
    with suppress(aiohttp.ClientError, OSError):  # the status says enough
        while len(said) < _MAX_ERROR_BYTES and (more := await response.content.readany()):
            said += more
    return Fault.of_status(
        response.status, said[:_MAX_ERROR_BYTES].decode(errors="replace"), response.headers
    )


async def _read(stream: aiohttp.StreamReader, on_chunk: Callable[[ReplyChunk], None]) -> None:
    decoder, size = EventDecoder(on_chunk), 0
    while data := await stream.readany():
        size += len(data)
        if size > MAX_REPLY_BYTES:
            raise Fault("provider", f"the reply passed the limit of {MAX_REPLY_BYTES // 1_000_000} MB")
        decoder.feed(data)
    decoder.close()
