"""OpenAI's chat protocol. A reply's parts are its texts, its calls, and one with its other fields."""

import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from axcrew_tui.engine.attach.wire.dialect import OTHERS, PARAGRAPH, Collector, Dialect, Entry, spread
from axcrew_tui.engine.attach.wire.values import (
    as_arguments,
    as_json,
    as_list,
    as_object,
    as_objects,
    as_text,
    own_id,
    tool_spec,
    without,
)
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.protocols import Json, usage_of

SYSTEM_ROLES = ("system", "developer")
_SETTINGS = (
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty", "reasoning_effort"),
    *("tool_choice", "parallel_tool_calls", "response_format"),
)
_ERRORS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_WHOLE = slice(None)


class OpenAIDialect(Dialect):
    """What both of OpenAI's protocols share: system messages that open the history, and errors."""

    def system(self, data: Json) -> str:
        return PARAGRAPH.join(self._system_pieces(data))

    def with_system(self, data: Json, text: str) -> Json:
        history = self.history(data)
        opening = leading_system(history)
        if not opening:
            return data | {self.history_key: [{"role": "system", "content": text}, *history]}
        pieces = spread(OpenAIDialect._system_pieces(self, data), text, PARAGRAPH)
        changed = [
            turn | {"content": self.retexted(turn.get("content"), piece, PARAGRAPH)}
            for turn, piece in zip(opening, pieces, strict=True)
            if piece
        ]
        return data | {self.history_key: [*changed, *history[len(opening) :]]}

    def error(self, status: int, text: str) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "server_error")
        return {"error": {"message": text, "type": kind, "param": None, "code": kind}}

    def _system_pieces(self, data: Json) -> list[str]:
        return [
            PARAGRAPH.join(self.texts(turn.get("content"))) for turn in leading_system(self.history(data))
        ]


def leading_system(history: list[Any]) -> list[Json]:
    return list(takewhile(lambda turn: as_object(turn).get("role") in SYSTEM_ROLES, history))


class Chat(OpenAIDialect):
    def entries(self, history: list[Any], first: int = 0) -> Iterator[Entry]:
        for at in range(first or len(leading_system(history)), len(history)):
            turn = as_object(history[at])
            role, content = turn.get("role"), turn.get("content")
            if role == "assistant":
                yield Entry(self.reply(_parts(turn)), at, _WHOLE)
            elif role in ("tool", "function"):
                yield Entry(self.result(turn.get("tool_call_id") or turn.get("name"), content), at, _WHOLE)
            elif turn:
                yield Entry(
                    Message("system" if role in SYSTEM_ROLES else "user", self.content(content)), at, _WHOLE
                )

    def edit(self, history: list[Any], entry: Entry, message: Message) -> None:
        turn = history[entry.turn]
        if entry.message.role != "assistant":
            history[entry.turn] = turn | {"content": self.retexted(turn.get("content"), message.text)}
            return
        history[entry.turn] = _message(
            self.edited_reply(_parts(turn), message), isinstance(turn.get("content"), list)
        )
        if message.text == entry.message.text and "content" in turn:
            history[entry.turn]["content"] = turn["content"]

    def exchange(self, parts: list[Json], results: list[tuple[ToolCall, str]]) -> list[Json]:
        given = ({"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results)
        return [_message(parts, False), *given]

    def tools(self, data: Json) -> Iterator[ToolSpec]:
        for tool in [*as_objects(data.get("tools")), *as_objects(data.get("functions"))]:
            if (named := as_object(tool.get("function") or tool.get("custom") or tool)).get("name"):
                yield tool_spec(named, named.get("parameters"))

    def settings(self, data: Json) -> Json:
        stop = data.get("stop")
        return {name: data.get(name) for name in _SETTINGS} | {
            "max_tokens": data.get("max_completion_tokens") or data.get("max_tokens"),
            "stop": [stop] if isinstance(stop, str) else stop,
        }

    def media_of(self, part: Json) -> Json | None:
        kind = part.get("type")
        if kind == "image_url":
            image = part.get(kind)
            return {"type": kind, kind: {"url": as_text(as_object(image).get("url", image))}}
        return {"type": kind, kind: as_object(part.get(kind))} if kind in ("file", "input_audio") else None

    def call_of(self, part: Json, number: int) -> ToolCall | None:
        if isinstance(custom := part.get("custom"), dict):
            return ToolCall(
                as_text(part.get("id")), as_text(custom.get("name")), as_text(custom.get("input"))
            )
        if not isinstance(function := part.get("function"), dict):
            return None
        call_id = as_text(part.get("id")) or f"call{number:05}"
        return ToolCall(call_id, as_text(function.get("name")), as_arguments(function.get("arguments")))

    def with_call(self, part: Json, call: ToolCall) -> Json:
        kind, key = ("custom", "input") if "custom" in part else ("function", "arguments")
        named = as_object(part.get(kind)) | {"name": call.name, key: as_json(call.arguments)}
        return {"id": call.id, "type": kind} | part | {kind: named}

    def collector(self) -> Collector:
        return _Collector(self)

    def usual_ending(self, message: Message) -> Json:
        return {"finish_reason": "tool_calls" if message.tool_calls else "stop"}

    def whole(self, data: Json, model: str, parts: list[Json], ending: Json, usage: Usage) -> Json:
        counts = usage_of(
            usage.prompt, usage.completion, usage.cache_read, usage.cache_write, usage.reasoning
        )
        message = {"refusal": None} | _message(parts, False)
        return {
            "id": own_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [
                {"index": 0, "message": message, "logprobs": None, **without(ending, OTHERS)},
                *ending.get(OTHERS, ()),
            ],
            "usage": counts | {"total_tokens": usage.total},
        }

    def events(self, data: Json, whole: Json) -> Iterator[Json | str]:
        head, choice = without(whole, "usage") | {"object": "chat.completion.chunk"}, whole["choices"][0]
        calls = enumerate(choice["message"].get("tool_calls", ()))
        deltas = [
            without(choice["message"], "tool_calls"),
            *({"tool_calls": [call | {"index": at}]} for at, call in calls),
        ]
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield from (head | {"choices": [other]} for other in whole["choices"][1:])
        yield head | {"choices": [without(choice, "message") | {"delta": {}}]}
        if as_object(data.get("stream_options")).get("include_usage"):
            yield head | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


def _parts(message: Json) -> list[Json]:
    content = message.get("content")
    texts = (
        [{"type": "text", "text": content}] if content and isinstance(content, str) else as_objects(content)
    )
    fields = without(message, "role", "content", "tool_calls")
    return [*texts, *as_objects(message.get("tool_calls")), *([{"fields": fields}] if fields else ())]


def _message(parts: list[Json], is_listed: bool) -> Json:
    message: Json = {"role": "assistant"}
    content, calls = [], []
    for part in parts:
        if "function" in part or "custom" in part:
            calls.append(part)
        elif "fields" in part:
            message |= as_object(part["fields"])
        else:
            content.append(part)
    text = "".join(as_text(part.get("text")) for part in content)
    message["content"] = (content if is_listed else text) or (None if calls or message.get("refusal") else "")
    return message | {"tool_calls": calls} if calls else message


class _Collector(Collector):
    def __init__(self, dialect: Chat) -> None:
        super().__init__()
        self._dialect = dialect
        self._message: Json = {}  # of a reply that is not streamed
        self._thinking_key = "reasoning"

    def add(self, event: Json) -> None:
        if not (choices := as_list(event.get("choices"))):
            return
        self.head, choice = event, choices[0]
        if others := choices if choice.get("index") else choices[1:]:
            self.ending.setdefault(OTHERS, []).extend(others)
        if choice.get("index"):  # of several candidates, only the first is read
            event["choices"] = []
            return
        self._message = as_object(choice.get("message"))
        if choice.get("finish_reason"):
            self.ending["finish_reason"] = choice["finish_reason"]
        if choice.get("logprobs"):
            for name, tokens in as_object(choice["logprobs"]).items():
                self.ending.setdefault("logprobs", {}).setdefault(name, []).extend(as_list(tokens))
        if "reasoning_content" in (choice.get("delta") or ()):
            self._thinking_key = "reasoning_content"

    def parts(self, built: Message, refusal: str) -> list[Json]:
        fields = {"refusal": refusal, self._thinking_key: built.thinking, **built.private}
        calls = [self._dialect.with_call(call.private, call) for call in built.tool_calls]
        streamed = {"content": built.text, "tool_calls": calls} | {
            key: each for key, each in fields.items() if each
        }
        return _parts(self._message or streamed)
