"""Tool calls that a small model writes out as its reply, where its server misses them."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from axcrew_tui.engine.models.messages import Message, ToolCall

_WRAPPERS = ("<tool_call>", "</tool_call>", "```json", "```")
_GAP = re.compile(rf"(?:\s|{'|'.join(_WRAPPERS)})*")
_DECODER = json.JSONDecoder(strict=False)


class WrittenCalls:
    """Holds a reply's text back for as long as it may be nothing but calls."""

    def __init__(self, tool_names: Collection[str], on_text: Callable[[str], None]) -> None:
        self._tool_names, self._on_text = tool_names, on_text
        self._openings = ('{"arguments":', *(f'{{"name":"{name}"' for name in tool_names))
        self._held = ""
        self._is_text = not tool_names

    def feed(self, text: str) -> None:
        if self._is_text:
            self._on_text(text)
            return
        self._held += text
        start = "".join(_after_gap(self._held).split())
        # A chunk may end anywhere, even inside a fence's "json".
        is_undecided = any(whole.startswith(start) for whole in (*self._openings, *_WRAPPERS, "json"))
        if not (is_undecided or start.startswith(self._openings)):
            self._is_text = True
            self._on_text(self._held)

    def resolve(self, reply: Message) -> Message:
        """The reply with real calls in place of written ones. Any other held text is passed on."""
        if self._is_text or not self._held:
            return reply
        if calls := self._read(str(reply.content)):
            repeated = [(call.name, call.arguments) for call in reply.tool_calls]
            missed = (call for call in calls if (call.name, call.arguments) not in repeated)
            return replace(reply, content="", tool_calls=(*missed, *reply.tool_calls))
        self._on_text(self._held)
        return reply

    def _read(self, text: str) -> list[ToolCall]:
        calls: list[ToolCall] = []
        while text := _after_gap(text):
            try:
                value, end = _DECODER.raw_decode(text)
            except (ValueError, RecursionError):
                return []
            match value:
                case {"name": str(name), "arguments": dict(arguments)} if name in self._tool_names:
                    calls.append(ToolCall(f"text{len(calls):05}", name, arguments))
                case _:
                    return []
            text = text[end:]
        return calls


def _after_gap(text: str) -> str:
    return _GAP.sub("", text, count=1)
