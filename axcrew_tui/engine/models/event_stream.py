"""A reply's bytes as its events."""

import json
from collections.abc import Callable

from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.reply import ReplyChunk

_decode = json.JSONDecoder().decode


class EventDecoder:
    """A reader of server-sent events, or of one JSON value from a server that doesn't stream."""

    def __init__(self, on_chunk: Callable[[ReplyChunk], None]) -> None:
        self._on_chunk = on_chunk
        self._pending = bytearray()
        self._other_lines: list[str] = []
        self._is_streamed = False

    def feed(self, data: bytes) -> None:
        whole, newline, rest = data.rpartition(b"\n")
        self._pending += whole
        if newline:
            self._read_pending()
        self._pending += rest

    def close(self) -> None:
        self._read_pending()
        if not self._is_streamed:
            text = "\n".join(self._other_lines)
            _dispatch(text, self._on_chunk)
            self._on_chunk({"done": text.lstrip().startswith("{")})

    def _read_pending(self) -> None:
        for line in self._pending.decode("utf-8-sig", "replace").split("\n"):
            if line.startswith("data:"):
                self._is_streamed = True
                _dispatch(line[5:], self._on_chunk)
            elif line.startswith(":"):
                self._on_chunk({})  # a sign of life
            elif not self._is_streamed:
                self._other_lines.append(line)
        self._pending.clear()


def _dispatch(text: str, on_chunk: Callable[[ReplyChunk], None]) -> None:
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
