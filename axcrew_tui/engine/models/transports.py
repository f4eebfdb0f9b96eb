"""The two transports, each loaded when first needed and off the event loop's thread."""

import asyncio
import atexit
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.reply import ReplyChunk

if TYPE_CHECKING:
    from axcrew_tui.engine.models.connections import Connections

_DIRECT = "axcrew_tui.engine.models.direct"


class Transport(Protocol):
    async def send(
        self, endpoint: Endpoint, body: dict[str, Any], on_chunk: Callable[[ReplyChunk], None]
    ) -> None:
        """A request in, OpenAI-shaped chunks out. Raises Fault."""


class Transports:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self._open: dict[bool, Transport] = {}
        self._connections: Connections | None = None
        self._is_closed = False
        self._opening = asyncio.Lock()

    async def get(self, *, direct: bool) -> Transport:
        if direct not in self._open:
            async with self._opening:
                if direct not in self._open:
                    self._open[direct] = await self._load(direct)
        return self._open[direct]

    async def close(self) -> None:
        self._is_closed = True
        self._open.clear()
        if self._connections:
            await self._connections.aclose()

    async def _load(self, direct: bool) -> Transport:
        if _DIRECT not in sys.modules:
            await in_thread(_load_direct)
        litellm = None if direct or self._is_closed else await in_thread(_load_litellm)
        if self._is_closed:
            raise CrewError("cancelled", "The crew was closed before this task ended.")
        from axcrew_tui.engine.models.connections import Connections
        from axcrew_tui.engine.models.direct import DirectTransport

        connections = self._connections = self._connections or Connections(self._variables)
        if direct:
            return DirectTransport(connections)
        from axcrew_tui.engine.models.litellm import TranslatedTransport

        return TranslatedTransport(litellm, connections, self._variables)


def _load_direct() -> None:
    # An exit waits for this import: OpenSSL crashes if it is shut down while aiohttp reads certificates.
    atexit.register(import_module, _DIRECT)
    import_module(_DIRECT)


def _load_litellm() -> Any:
    from axcrew_tui.engine.models.litellm import load_litellm

    return load_litellm()
