"""Anthropic's Messages protocol. A reply's parts are its content blocks."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from axcrew_tui.engine.attach.wire.dialect import ERROR, PARAGRAPH, Collector, Dialect, Entry, spans
from axcrew_tui.engine.attach.wire.values import (
    GrowingText,
    as_arguments,
    as_json,
    as_list,
    as_object,
    as_objects,
    as_text,
    media_part,
    named_choice,
    own_id,
    schema_format,
    tool_spec,
    without,
)
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.protocols import Json

_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_ENDING = ("stop_reason", "stop_sequence", "stop_details", "container")
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
# The fields of a block that come in deltas, by its type.
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}


class Anthropic(Dialect):
    names_events = True

    def system(self, data: Json) -> str:
        return PARAGRAPH.join(self.texts(data.get("system")))

    def with_system(self, data: Json, text: str) -> Json:
        return data | {"system": self.retexted(data.get("system"), text, PARAGRAPH)}

    def entries(self, history: list[Any], first: int = 0) -> Iterator[Entry]:
        for at, turn in enumerate(map(as_object, history[first:]), first):
            blocks = _blocks(turn)
            if turn.get("role") == "assistant":
                yield Entry(self.reply(blocks), at, slice(None))
                continue
            are_results = [as_object(block).get("type") == "tool_result" for block in blocks]
            for span, is_result in spans(are_results) if turn else ():
                if is_result:
                    block = blocks[span.start]
                    message = self.result(
                        block.get("tool_use_id"), block.get("content"), bool(block.get("is_error"))
                    )
                else:
                    message = Message(
                        "system" if turn.get("role") == "system" else "user", self.content(blocks[span])
                    )
                yield Entry(message, at, span)

    def edit(self, history: list[Any], entry: Entry, message: Message) -> None:
        turn, text = history[entry.turn], message.text
        if isinstance(turn.get("content"), str) and not message.tool_calls:
            history[entry.turn] = turn | {"content": text}
            return
        blocks = list(_blocks(turn))
        if entry.message.role == "assistant":
            blocks = self.edited_reply(blocks, message)
        elif entry.message.role == "tool":
            block = blocks[entry.span.start]
            if not text.startswith(ERROR):
                block = without(block, "is_error")
            blocks[entry.span] = [block | {"content": self.retexted(block.get("content"), text)}]
        else:
            blocks[entry.span] = self.retexted(blocks[entry.span], text)
        history[entry.turn] = turn | {"content": blocks}

    def exchange(self, parts: list[Json], results: list[tuple[ToolCall, str]]) -> list[Json]:
        given = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call, text in results]
        return [{"role": "assistant", "content": parts}, {"role": "user", "content": given}]

    def tools(self, data: Json) -> Iterator[ToolSpec]:
        return (
            tool_spec(tool, tool.get("input_schema"))
            for tool in as_objects(data.get("tools"))
            if tool.get("name")
        )

    def settings(self, data: Json) -> Json:
        choice, output = as_object(data.get("tool_choice")), as_object(data.get("output_config"))
        kind = as_text(choice.get("type"))
        return {name: data.get(name) for name in ("max_tokens", "temperature", "top_p", "top_k")} | {
            "stop": data.get("stop_sequences"),
            "reasoning_effort": output.get("effort"),
            "tool_choice": named_choice(choice.get("name")) if kind == "tool" else _CHOICES.get(kind),
            "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
            "response_format": schema_format(
                as_object(output.get("format") or data.get("output_format")).get("schema")
            ),
        }

    def media_of(self, part: Json) -> Json | None:
        source = as_object(part.get("source"))
        if source.get("type") == "text":  # a plain document, which is an attachment and not the user's words
            return media_part(
                "", f"data:text/plain;base64,{b64encode(as_text(source.get('data')).encode()).decode()}"
            )
        if source.get("type") == "base64":
            url = f"data:{as_text(source.get('media_type'))};base64,{as_text(source.get('data'))}"
        else:
            url = as_text(source.get("url") or source.get("file_id"))
        return media_part("" if "file_id" in source else as_text(part.get("type")), url) if url else None

    def call_of(self, part: Json, number: int) -> ToolCall | None:
        if part.get("type") != "tool_use":
            return None
        return ToolCall(as_text(part.get("id")), as_text(part.get("name")), as_arguments(part.get("input")))

    def with_call(self, part: Json, call: ToolCall) -> Json:
        return (
            {"type": "tool_use", "id": call.id}
            | part
            | {"name": call.name, "input": as_object(call.arguments)}
        )

    def collector(self) -> Collector:
        return _Collector()

    def usual_ending(self, message: Message) -> Json:
        return {"stop_reason": "tool_use" if message.tool_calls else "end_turn", "stop_sequence": None}

    def whole(self, data: Json, model: str, parts: list[Json], ending: Json, usage: Usage) -> Json:
        counts = {
            "input_tokens": usage.prompt - usage.cache_read - usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.completion,
        }
        head = {"id": own_id("msg"), "type": "message", "role": "assistant", "model": model}
        return head | {"content": parts, **ending, "usage": counts}

    def events(self, data: Json, whole: Json) -> Iterator[Json | str]:
        begun: Json = without(whole, *_ENDING) | {"content": [], "stop_reason": None, "stop_sequence": None}
        yield {"type": "message_start", "message": begun | {"usage": whole["usage"] | {"output_tokens": 0}}}
        for at, block in enumerate(whole["content"]):
            keys = _STREAMED.get(as_text(block.get("type")), ())
            deltas = [{"type": f"{key}_delta", key: block.get(key, "")} for key in keys]
            blank = block | dict.fromkeys(keys, "")
            if "input" in block:
                blank["input"], deltas = (
                    {},
                    [{"type": "input_json_delta", "partial_json": as_json(block["input"])}],
                )
            if citations := as_list(block.get("citations")) if keys else ():
                blank["citations"] = []
                deltas += ({"type": "citations_delta", "citation": each} for each in citations)
            yield {"type": "content_block_start", "index": at, "content_block": blank}
            yield from ({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": at}
        ending = {name: whole[name] for name in _ENDING if name in whole}
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}

    def error(self, status: int, text: str) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
        return {"type": "error", "error": {"type": kind, "message": text}}


def _blocks(turn: Json) -> list[Any]:
    content = turn.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_list(content)


class _Collector(Collector):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], GrowingText] = defaultdict(GrowingText)

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                for key, value in event["delta"].items():
                    if key == "citation":
                        block = self._blocks[event["index"]]
                        block["citations"] = [*as_list(block.get("citations")), value]
                    elif key != "type" and isinstance(value, str):
                        self._pieces[event["index"], key].add(value)
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "message_start":
                self.head = as_object(event["message"])
            case "message_delta":
                self._end(event["delta"])
            case "message":
                self.head, self._blocks = event, dict(enumerate(as_objects(event["content"])))
                self._end(event)

    def _end(self, fields: Json) -> None:
        self.ending = {"stop_sequence": None} | {name: fields[name] for name in _ENDING if fields.get(name)}

    def parts(self, built: Message, refusal: str) -> list[Json]:
        for (at, key), pieces in self._pieces.items():
            block, text = self._blocks.get(at, {}), str(pieces)
            if key != "partial_json":
                block[key] = as_text(as_text(block.get(key)) + text)
            elif text:
                block["input"] = as_object(as_arguments(text))
        self._pieces.clear()
        return list(self._blocks.values())
