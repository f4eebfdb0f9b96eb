"""OpenAI's Responses protocol. A reply's parts are its output items, which lie flat in a history."""

import time
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from axcrew_tui.engine.attach.wire.dialect import PARAGRAPH, Collector, Entry, spread
from axcrew_tui.engine.attach.wire.openai import SYSTEM_ROLES, OpenAIDialect, leading_system
from axcrew_tui.engine.attach.wire.values import (
    as_arguments,
    as_json,
    as_object,
    as_objects,
    as_text,
    is_own_id,
    media_part,
    named_choice,
    own_id,
    tool_spec,
    without,
)
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.protocols import Json

_ID_PREFIXES = {"message": "msg", "function_call": "fc", "custom_tool_call": "ctc"}
# The calls that the program runs, each with the field of its arguments.
_ARGUMENTS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "apply_patch_call": "operation",
    **dict.fromkeys(("computer_call", "local_shell_call", "shell_call"), "action"),
}
_ECHOED = (
    "instructions",
    "max_output_tokens",
    "previous_response_id",
    "reasoning",
    "temperature",
    "text",
    "top_p",
)


class Responses(OpenAIDialect):
    history_key = "input"
    names_events = True

    def history(self, data: Json) -> list[Any]:
        given = data.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else super().history(data)

    def system(self, data: Json) -> str:
        return PARAGRAPH.join(filter(None, (as_text(data.get("instructions")), super().system(data))))

    def with_system(self, data: Json, text: str) -> Json:
        if not (opening := super().system(data)):
            return data | {"instructions": text}
        if instructions := as_text(data.get("instructions")):
            instructions, text = spread([instructions, opening], text, PARAGRAPH)
            data = data | {"instructions": instructions}
        return data if text == opening else super().with_system(data, text)

    def entries(self, history: list[Any], first: int = 0) -> Iterator[Entry]:
        places = range(first or len(leading_system(history)), len(history))
        for is_reply, group in groupby(places, lambda at: _is_output(as_object(history[at]))):
            run = list(group)
            if is_reply:
                span = slice(run[0], run[-1] + 1)
                yield Entry(self.reply(history[span]), run[0], span)
                continue
            for at in run:
                item, span = as_object(history[at]), slice(at, at + 1)
                if as_text(item.get("type")).endswith("_call_output"):
                    yield Entry(
                        self.result(item.get("call_id") or item.get("id"), self._output(item)), at, span
                    )
                elif role := item.get("role"):
                    content = self.content(item.get("content"))
                    yield Entry(Message("system" if role in SYSTEM_ROLES else "user", content), at, span)

    def edit(self, history: list[Any], entry: Entry, message: Message) -> None:
        if entry.message.role == "assistant":
            history[entry.span] = map(_as_own, self.edited_reply(history[entry.span], message))
            return
        item = history[entry.turn]
        key = "output" if entry.message.role == "tool" else "content"
        old = self._output(item) if key == "output" else item.get(key)
        history[entry.turn] = without(item, "id") | {key: self.retexted(old, message.text)}

    def exchange(self, parts: list[Json], results: list[tuple[ToolCall, str]]) -> list[Json]:
        kinds = {part.get("call_id"): part.get("type") for part in parts}
        given = (
            {"type": f"{kinds[call.id]}_output", "call_id": call.id, "output": text} for call, text in results
        )
        return [*map(_as_own, parts), *given]

    def end_of(self, entry: Entry) -> int:
        return int(entry.span.stop)

    def _output(self, item: Json) -> Any:
        output = item.get("output") or ""
        return output if self.texts(output) or self.content(output) else as_json(output)

    def sendable(self, data: Json, model: str) -> Json:
        """Without our ids, and without stored reasoning, which is refused without the item that it led to."""
        items: list[Any] = []
        leads_to_own = False
        for item in reversed(self.history(data)):
            known = as_object(item)
            if known.get("type") != "reasoning":
                leads_to_own = is_own_id(known.get("id"))
                items.append(without(item, "id") if leads_to_own else item)
            elif known.get("encrypted_content") or not leads_to_own:
                items.append(item)
        return data | {"input": items[::-1]}

    def tools(self, data: Json) -> Iterator[ToolSpec]:
        for entry in as_objects(data.get("tools")):
            for tool in as_objects(entry.get("tools")) or [entry]:  # a namespace holds several
                if tool.get("name"):
                    yield tool_spec(tool, tool.get("parameters"))

    def settings(self, data: Json) -> Json:
        choice, shape = data.get("tool_choice"), as_object(as_object(data.get("text")).get("format"))
        if shape.get("type") == "json_schema":
            shape = {"type": "json_schema", "json_schema": without(shape, "type")}
        if isinstance(choice, dict):
            choice = named_choice(choice["name"]) if "name" in choice else choice.get("mode")
        return {name: data.get(name) for name in ("temperature", "top_p", "parallel_tool_calls")} | {
            "max_tokens": data.get("max_output_tokens"),
            "reasoning_effort": as_object(data.get("reasoning")).get("effort"),
            "tool_choice": choice,
            "response_format": shape or None,
        }

    def text_of(self, part: Json) -> str | None:
        if part.get("type") in ("input_text", "output_text", "text"):
            return as_text(part.get("text"))
        is_answer = part.get("role") == "assistant" and part.get("phase") != "commentary"
        return "".join(self.texts(part.get("content"))) if is_answer else None

    def with_text(self, part: Json, text: str, is_reply: bool) -> Json | None:
        if not text:
            return None
        if not is_reply:
            return {"type": "input_text"} | part | {"text": text}
        said = [{"type": "output_text", "text": text, "annotations": []}]
        content = text if isinstance(part.get("content"), str) else said
        return (part or {"type": "message", "role": "assistant", "status": "completed"}) | {
            "content": content
        }

    def media_of(self, part: Json) -> Json | None:
        if part.get("type") in ("input_image", "computer_screenshot") and part.get("image_url"):
            return media_part("image", as_text(part["image_url"]))
        if part.get("type") == "input_audio":
            return {"type": "input_audio", "input_audio": as_object(part.get("input_audio"))}
        if source := as_text(part.get("file_data") or part.get("file_url") or part.get("file_id")):
            media = media_part("", source)
            media["file"] |= {"filename": part["filename"]} if part.get("filename") else {}
            return media
        return None

    def call_of(self, part: Json, number: int) -> ToolCall | None:
        if not (key := _ARGUMENTS.get(kind := as_text(part.get("type")))):
            return None
        arguments = as_text(part.get(key)) if key == "input" else as_arguments(part.get(key))
        name = as_text(part.get("name")) or kind.removesuffix("_call")
        return ToolCall(as_text(part.get("call_id")), name, arguments)

    def with_call(self, part: Json, call: ToolCall) -> Json:
        part = part or {"type": "function_call", "call_id": call.id, "status": "completed"}
        if (key := _ARGUMENTS[part["type"]]) in ("arguments", "input"):
            return part | {"name": call.name, key: as_json(call.arguments)}
        return part | {key: call.arguments}

    def collector(self) -> Collector:
        return _Collector(self)

    def usual_ending(self, message: Message) -> Json:
        return {"status": "completed", "incomplete_details": None}

    def whole(self, data: Json, model: str, parts: list[Json], ending: Json, usage: Usage) -> Json:
        counts = {
            "input_tokens": usage.prompt,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.completion,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.total,
        }
        return {
            "id": own_id("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "error": None,
            "output": list(map(_as_own, parts)),
            "parallel_tool_calls": data.get("parallel_tool_calls") is not False,
            "tool_choice": data.get("tool_choice") or "auto",
            "tools": data.get("tools") or [],
            "usage": counts,
            **{name: data[name] for name in _ECHOED if name in data},
            **ending,
        }

    def events(self, data: Json, whole: Json) -> Iterator[Json | str]:
        begun: Json = whole | {
            "status": "in_progress",
            "incomplete_details": None,
            "output": [],
            "usage": None,
        }
        events: list[tuple[str, Json]] = [
            ("created", {"response": begun}),
            ("in_progress", {"response": begun}),
        ]
        for at, item in enumerate(whole["output"]):
            events += ((kind, fields | {"output_index": at}) for kind, fields in _item_events(item))
        events.append((whole["status"], {"response": whole}))
        for number, (kind, fields) in enumerate(events):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def error_event(self, status: int, text: str) -> Json:
        nested = self.error(status, text)  # the SDKs raise on the nested form, and type the flat one
        return {**nested["error"], **nested} | {"type": "error", "sequence_number": 0}


def _is_output(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    kind = as_text(item.get("type"))
    return kind == "reasoning" or kind.endswith("_call")


def _as_own(item: Json) -> Json:
    prefix = _ID_PREFIXES.get(as_text(item.get("type", "message")))
    return item | {"id": own_id(prefix)} if prefix else item


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    kind, place = as_text(item.get("type")), {"item_id": item.get("id")}
    blanks: dict[str, Json] = {
        "message": {"content": [], "status": "in_progress"},
        "function_call": {"arguments": "", "status": "in_progress"},
        "custom_tool_call": {"input": ""},
        "reasoning": {"summary": []},
    }
    yield "output_item.added", {"item": item | blanks.get(kind, {})}
    if kind in ("function_call", "custom_tool_call"):
        key = _ARGUMENTS[kind]
        yield f"{kind}_{key}.delta", place | {"delta": item.get(key)}
        yield f"{kind}_{key}.done", place | {key: item.get(key)}
    for at, part in enumerate(as_objects(item.get("content")) if kind == "message" else ()):
        inside = place | {"content_index": at}
        key, more = ("refusal", {}) if part.get("type") == "refusal" else ("text", {"logprobs": list[Json]()})
        yield "content_part.added", inside | {"part": part | {key: ""}}
        yield f"{part.get('type')}.delta", inside | more | {"delta": part.get(key)}
        yield f"{part.get('type')}.done", inside | more | {key: part.get(key)}
        yield "content_part.done", inside | {"part": part}
    for at, part in enumerate(as_objects(item.get("summary"))):
        inside = place | {"summary_index": at}
        yield "reasoning_summary_part.added", inside | {"part": part | {"text": ""}}
        yield "reasoning_summary_text.delta", inside | {"delta": part.get("text")}
        yield "reasoning_summary_text.done", inside | {"text": part.get("text")}
        yield "reasoning_summary_part.done", inside | {"part": part}
    yield "output_item.done", {"item": item}


class _Collector(Collector):
    def __init__(self, dialect: Responses) -> None:
        super().__init__()
        self._dialect = dialect
        self._done: list[Json] = []

    def add(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._done += as_objects(event.get("item"))
        elif "response" in event or "output" in event:
            self.head = as_object(event.get("response", event))
            if self.head.get("status") in ("completed", "incomplete"):
                self.ending = {name: self.head.get(name) for name in ("status", "incomplete_details")}

    def parts(self, built: Message, refusal: str) -> list[Json]:
        return as_objects(self.head.get("output")) or self._done or self._dialect.edited_reply([], built)
