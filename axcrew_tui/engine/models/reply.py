"""OpenAI-shaped chunks, put together into one message."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from axcrew_tui.engine.config.document import check_size
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.pricing import read_usage
from axcrew_tui.engine.signature.scalars import well_formed

ReplyChunk = dict[str, Any]
_THINK, _THINK_END = "<think>", "</think>"
_MOST_PIECES = 1000
LONG_PIECE = 250  # characters, from which a piece is kept as it is, and so shared with its event


@dataclass(slots=True)
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    private: dict[str, Any] = field(default_factory=dict)


class ReplyBuilder:
    def __init__(
        self, on_text: Callable[[str], None], on_thinking: Callable[[str], None], *, is_verbatim: bool = False
    ) -> None:
        """A verbatim text keeps its `<think>` block and its opening blank lines."""
        self._on_text, self._on_thinking, self._is_verbatim = on_text, on_thinking, is_verbatim
        self._text: list[str] = []
        self._joined = 0  # how many of those are final
        self._thinking: list[str] = []
        self._calls: list[_Call] = []
        self._call_at: dict[Any, _Call] = {}
        self._blocks: list[dict[str, Any]] = []
        self._unsigned: list[str] = []  # the text of the open thinking block
        self._items: list[dict[str, Any]] = []  # the Responses protocol's reasoning and commentary
        self._details: list[dict[str, Any]] = []  # OpenRouter's reasoning, in fragments
        self._order: list[tuple[str, int]] = []  # each thought and call, with the pieces of text before it
        self._private: dict[str, Any] = {}
        self._held = ""  # text that may be the start of a think tag
        self._inside_think = False
        self._echo_thinking = False
        self.refusal = ""
        self.finish_reason: str | None = None
        self.usage: dict[str, Any] | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._text or self._thinking or self._calls or read_usage(self.usage))

    def add(self, chunk: ReplyChunk) -> None:
        if usage := chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage"):
            self.usage = usage
        if error := chunk.get("error") or (chunk.get("object") == "error" and chunk):
            raise Fault.of_report(error)
        if not (choices := chunk.get("choices")):
            for each in chunk.get("chunks", ()):
                self.add(each)
            if chunk.get("done"):  # the transport saw the reply's proper end
                self.finish_reason = self.finish_reason or "stop"
            return
        choice = choices[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        text = delta.get("content")
        if len(delta) > 1 or text is None:
            self._add_other(delta)
        if text:
            if not isinstance(text, str):
                text = self._text_of(text)
            if self._text or self._is_verbatim:
                self._text.append(text)
                self._on_text(text)
                if len(self._text) > self._joined + _MOST_PIECES and len(text) < LONG_PIECE:
                    self._join_pieces()
            else:
                self._add_opening(text)

    def _join_pieces(self) -> None:
        """A token as a string of its own takes ten times the room of its text."""
        start = max(self._joined, self._order[-1][1] if self._order else 0)
        self._text[start:] = ["".join(self._text[start:])]
        self._joined = len(self._text)

    def take_thinking_as_answer(self) -> None:
        """LM Studio holds the thinking to a schema, and the model stops there."""
        if not (self._calls or "".join(self._text).strip()) and self._thinking:
            thought = "".join(self._thinking).strip()
            if thought.startswith("{") and isinstance(parse_arguments([thought]), dict):
                self._text, self._thinking = [thought], []
                self._on_text(thought)

    def message(self, agent: str, model: str) -> Message:
        if self._held.strip() and not self._inside_think:
            self._text.append(self._held)
            self._on_text(self._held)
        thinking = "".join(self._thinking)
        private = dict(self._private)
        if self._blocks:
            private["thinking_blocks"] = self._blocks
        elif self._echo_thinking and self._calls:
            private["reasoning_content"] = thinking  # DeepSeek and Kimi require it back beside tool calls
        if self._items:
            private["reasoning_items"] = self._items
        if self._details:
            private["reasoning_details"] = _merged(self._details)
        if (self._blocks or self._items) and (order := self._unusual_order()):
            private["order"] = order
        calls: dict[str, ToolCall] = {}
        for index, call in enumerate(self._calls):
            call_id = call.id if call.id and call.id not in calls else f"call{index:05}"
            calls[call_id] = ToolCall(
                call_id, call.name or "unnamed", parse_arguments(call.arguments), call.private
            )
        text = well_formed("".join(self._text))  # a server may split an emoji over two chunks
        return Message("assistant", text, agent, tuple(calls.values()), "", thinking, model, private)

    def _unusual_order(self) -> list[str | int]:
        """The reply's parts, with each text as its length, unless they came as thoughts, text and calls."""
        ends = [0, *accumulate(map(len, self._text))]
        order: list[str | int] = []
        written = 0
        for kind, pieces in [*self._order, ("", len(self._text))]:
            order += filter(None, (ends[pieces] - written, kind))
            written = ends[pieces]
        ranks = [{"thought": 0, "call": 2}.get(str(step), 1) for step in order]
        return [] if ranks == sorted(ranks) else order

    def _text_of(self, parts: list[ReplyChunk]) -> str:
        """Mistral's content is a list while it thinks."""
        for part in parts:
            thought = part.get("thinking") or ""
            self._think(thought if isinstance(thought, str) else self._text_of(thought))
        return "".join(part.get("text") or "" for part in parts)

    def _add_opening(self, text: str) -> None:
        """Before the answer's first word, a `<think>` block is thinking and not text."""
        held = self._held + text
        if not self._inside_think and held.lstrip().startswith(_THINK):
            self._inside_think, held = True, held.lstrip().removeprefix(_THINK)
        if self._inside_think:
            thought, closed, held = held.partition(_THINK_END)
            if not closed:
                cut = thought.rfind("<", -len(_THINK_END))
                thought, held = (thought[:cut], thought[cut:]) if cut >= 0 else (thought, "")
            if thought.strip() or self._thinking:
                self._think(thought)
            self._inside_think = not closed
        if self._inside_think or _THINK.startswith(held.lstrip()):
            self._held = held
        else:
            self._held, opening = "", held.lstrip("\r\n")
            self._text.append(opening)
            self._on_text(opening)

    def _think(self, text: str) -> None:
        if text:
            self._thinking.append(text)
            self._on_thinking(text)

    def _add_other(self, delta: ReplyChunk) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            self._echo_thinking = bool(delta.get("reasoning_content"))
            self._think(thought)
        self.refusal += delta.get("refusal") or ""
        for piece in delta.get("tool_calls") or ():
            self._add_call(piece)
        for block in delta.get("thinking_blocks") or ():
            self._add_block(block)
        for item in delta.get("reasoning_items") or ():
            self._keep(self._items, item)
        self._details += delta.get("reasoning_details") or ()
        if phase := delta.get("phase"):
            self._private["phase"] = phase
        if signatures := (delta.get("provider_specific_fields") or {}).get("thought_signatures"):
            self._private["provider_specific_fields"] = {"thought_signatures": signatures}

    def _keep(self, thoughts: list[ReplyChunk], thought: ReplyChunk) -> None:
        thoughts.append(thought)
        self._order.append(("thought", len(self._text)))

    def _add_call(self, piece: ReplyChunk) -> None:
        function = piece.get("function") or {}
        call_id, name = piece.get("id") or "", function.get("name") or ""
        call = self._call_at.get(piece.get("index"))
        # Some servers stream parallel calls under one index: a new id, or a name after whole arguments.
        if call is None or (name and call.name and _starts_anew(call, call_id, function.get("arguments"))):
            call = self._call_at[piece.get("index")] = _Call(call_id)
            self._calls.append(call)
            self._order.append(("call", len(self._text)))
        call.id, call.name = call.id or call_id, call.name or name
        if arguments := function.get("arguments"):
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        call.private |= {
            key: piece[key] for key in ("extra_content", "provider_specific_fields") if piece.get(key)
        }

    def _add_block(self, piece: ReplyChunk) -> None:
        """A signature closes a thinking block, which must go back to its model to the letter."""
        text, signature = piece.get("thinking") or "", piece.get("signature")
        if piece.get("type") != "thinking":
            self._keep(self._blocks, piece)
        elif signature:
            so_far = "".join(self._unsigned)
            # litellm restates the text with the signature.
            whole = so_far if text == so_far else so_far + text
            self._keep(self._blocks, {"type": "thinking", "thinking": whole, "signature": signature})
            self._unsigned.clear()
        else:
            self._unsigned.append(text)


def _merged(fragments: list[ReplyChunk]) -> list[ReplyChunk]:
    """OpenRouter streams a block of reasoning in pieces, and its signature holds only for the whole."""
    blocks: list[list[ReplyChunk]] = []
    for piece in fragments:
        last = blocks[-1][-1] if blocks else {}
        is_text = piece.get("type") in ("reasoning.text", "reasoning.summary")
        is_same = all(piece.get(key) == last.get(key) for key in ("type", "index"))
        if is_text and is_same and not last.get("signature"):
            blocks[-1].append(piece)
        else:
            blocks.append([piece])
    merged = []
    for pieces in blocks:
        whole = pieces[0] | {key: value for piece in pieces for key, value in piece.items() if value}
        for key in whole.keys() & {"text", "summary"}:
            whole[key] = "".join(piece.get(key) or "" for piece in pieces)
        merged.append(whole)
    return merged


def _starts_anew(call: _Call, call_id: str, arguments: Any) -> bool:
    if call_id and call.id and call_id != call.id:
        return True
    return bool(call.arguments and (arguments or not call_id)) and isinstance(
        parse_arguments(call.arguments), dict
    )


def parse_arguments(pieces: list[str]) -> dict[str, Any] | str:
    text = "".join(pieces)
    try:
        value = json.loads(text.strip() or "{}", strict=False, parse_constant=str)
        check_size(value)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else {} if value is None else text
