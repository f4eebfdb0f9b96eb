"""Gemini's generateContent protocol, which takes each field's name in camel case or in snake case."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from axcrew_tui.engine.attach.wire.dialect import ERROR, OTHERS, PARAGRAPH, Collector, Dialect, Entry, spans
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
from axcrew_tui.engine.models.encoder import UNSIGNED
from axcrew_tui.engine.models.protocols import Json
from axcrew_tui.engine.models.protocols.gemini import BEFORE_3

_NUMBERED = re.compile(r"call\d{5}")  # the id of a call that came without one
_CHOICES = {"AUTO": "auto", "VALIDATED": "auto", "ANY": "required", "NONE": "none"}
_SETTINGS = {
    name: to_camel(name)
    for name in ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")
}
_WRAPPERS = ("result", "output", "content", "return_value", "error")  # a result must be an object
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_snake = cache(to_snake)


class Gemini(Dialect):
    history_key = "contents"

    def system(self, data: Json) -> str:
        given = _get(data, "systemInstruction")
        return PARAGRAPH.join(self.texts(as_object(given).get("parts", given)))

    def with_system(self, data: Json, text: str) -> Json:
        key = _key(data, "systemInstruction")
        given = as_object(data.get(key))
        parts = self.retexted(as_list(given.get("parts")), text, PARAGRAPH)
        return data | {key: without(given, "text") | {"parts": parts}} if parts else without(data, key)

    def entries(self, history: list[Any], first: int = 0) -> Iterator[Entry]:
        unanswered: list[ToolCall] = []
        start, reply = 0, list[Any]()
        for at, turn in enumerate(map(as_object, history[first:]), first):
            parts = as_list(turn.get("parts"))
            if turn.get("role") == "model":
                # The SDK's chat keeps each chunk of a streamed reply as a turn.
                start, reply = start if reply else at, [*reply, *(parts or [{}])]
                if at + 1 == len(history) or as_object(history[at + 1]).get("role") != "model":
                    message, reply = self.reply(reply), []
                    unanswered = list(message.tool_calls)
                    yield Entry(message, start, slice(start, at + 1))
                continue
            results = [as_object(_get(as_object(part), "functionResponse")) for part in parts]
            for span, is_result in spans(list(map(bool, results))) if turn else ():
                if is_result:
                    yield Entry(self._result(results[span.start], unanswered), at, span)
                else:
                    yield Entry(Message("user", self.content(parts[span])), at, span)

    def _result(self, result: Json, unanswered: list[ToolCall]) -> Message:
        by_id = (call for call in unanswered if call.id == result.get("id"))
        by_name = (call for call in unanswered if call.name == result.get("name"))
        if call := next(by_id, None) or next(by_name, None):
            unanswered.remove(call)
        response = as_object(result.get("response"))
        key, call_id = _wrapper(response), call.id if call else result.get("id") or result.get("name")
        message = self.result(call_id, as_json(response[key] if key else response), key == "error")
        return replace(message, images=self.result("", result.get("parts")).images)

    def edit(self, history: list[Any], entry: Entry, message: Message) -> None:
        turn = history[entry.turn]
        if entry.message.role == "assistant":
            parts = [part for each in history[entry.span] for part in as_list(each.get("parts"))]
            history[entry.span] = [turn | {"parts": self.edited_reply(parts, message)}]
            return
        parts = list(as_list(turn.get("parts")))
        if entry.message.role == "tool":
            part = parts[entry.span.start]
            result = part[key := _key(part, "functionResponse")]
            response = _response(as_object(result.get("response")), message.text)
            parts[entry.span] = [part | {key: result | {"response": response}}]
        else:
            parts[entry.span] = self.retexted(parts[entry.span], message.text)
        history[entry.turn] = turn | {"parts": parts}

    def exchange(self, parts: list[Json], results: list[tuple[ToolCall, str]]) -> list[Json]:
        given = [
            {"functionResponse": _id_of(call) | {"name": call.name, "response": _response({}, text)}}
            for call, text in results
        ]
        return [{"role": "model", "parts": parts}, {"role": "user", "parts": given}]

    def end_of(self, entry: Entry) -> int:
        return int(entry.span.stop) if entry.message.role == "assistant" else entry.turn + 1

    def sendable(self, data: Json, model: str) -> Json:
        history = list(self.history(data))
        for entry in self.entries(self.history(data)):
            turns = history[entry.span] if entry.message.tool_calls else ()
            if turn := next(
                (each for each in turns if _first_call(as_list(each.get("parts"))) is not None), None
            ):
                history[history.index(turn, entry.turn)] = turn | {
                    "parts": _signed(as_list(turn["parts"]), model)
                }
        return data | {"contents": history}

    def tools(self, data: Json) -> Iterator[ToolSpec]:
        for tool in as_objects(data.get("tools")):
            for function in as_objects(_get(tool, "functionDeclarations")):
                yield tool_spec(
                    function, _get(function, "parametersJsonSchema") or _schema(function.get("parameters"))
                )

    def settings(self, data: Json) -> Json:
        config = as_object(_get(data, "generationConfig"))
        calling = as_object(_get(as_object(_get(data, "toolConfig")), "functionCallingConfig"))
        choice, names = (
            _CHOICES.get(as_text(calling.get("mode")).upper()),
            as_list(_get(calling, "allowedFunctionNames")),
        )
        shape = schema_format(_get(config, "responseJsonSchema") or _schema(_get(config, "responseSchema")))
        is_json = _get(config, "responseMimeType") == "application/json"
        level = as_text(_get(as_object(_get(config, "thinkingConfig")), "thinkingLevel")).lower()
        return {name: _get(config, camel) for name, camel in _SETTINGS.items()} | {
            "max_tokens": _get(config, "maxOutputTokens"),
            "stop": _get(config, "stopSequences"),
            "reasoning_effort": level or None,
            "tool_choice": named_choice(names[0]) if choice == "required" and len(names) == 1 else choice,
            "response_format": shape or ({"type": "json_object"} if is_json else None),
        }

    def text_of(self, part: Json) -> str | None:
        return as_text(part["text"]) if "text" in part and not part.get("thought") else None

    def with_text(self, part: Json, text: str, is_reply: bool) -> Json | None:
        return part | {"text": text} if text or _get(part, "thoughtSignature") else None

    def media_of(self, part: Json) -> Json | None:
        if not (media := as_object(_get(part, "inlineData") or _get(part, "fileData"))):
            return None
        kind = as_text(_get(media, "mimeType"))
        data = (
            as_text(media.get("data")).replace("-", "+").replace("_", "/")
        )  # its SDK writes URL-safe base64
        return media_part(kind, f"data:{kind};base64,{data}" if data else as_text(_get(media, "fileUri")))

    def call_of(self, part: Json, number: int) -> ToolCall | None:
        if not (call := as_object(_get(part, "functionCall"))):
            return None
        call_id = as_text(call.get("id")) or f"call{number:05}"
        return ToolCall(call_id, as_text(call.get("name")), as_arguments(call.get("args")))

    def with_call(self, part: Json, call: ToolCall) -> Json:
        key = _key(part, "functionCall")
        old = part.get(key) or _id_of(call)
        return part | {key: old | {"name": call.name, "args": as_object(call.arguments)}}

    def collector(self) -> Collector:
        return _Collector()

    def usual_ending(self, message: Message) -> Json:
        return {"finishReason": "STOP"}

    def whole(self, data: Json, model: str, parts: list[Json], ending: Json, usage: Usage) -> Json:
        content = {"role": "model", "parts": _signed(parts, model) or [{"text": ""}]}
        counts = {
            "promptTokenCount": usage.prompt,
            "cachedContentTokenCount": usage.cache_read,
            "candidatesTokenCount": usage.completion - usage.reasoning,
            "thoughtsTokenCount": usage.reasoning,
            "totalTokenCount": usage.total,
        }
        first = {"content": content, "index": 0, **without(ending, OTHERS)}
        candidates = {"candidates": [first, *ending.get(OTHERS, ())]}
        said = ending if "promptFeedback" in ending else candidates
        return said | {"usageMetadata": counts, "modelVersion": model, "responseId": own_id("reply")}

    def events(self, data: Json, whole: Json) -> Iterator[Json | str]:
        yield whole

    def error(self, status: int, text: str) -> Json:
        kind = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else "INTERNAL")
        return {"error": {"code": status, "message": text, "status": kind}}


def _key(values: Json, name: str) -> str:
    return _snake(name) if name not in values and _snake(name) in values else name


def _get(values: Json, name: str) -> Any:
    return values.get(name) or values.get(_key(values, name))


def _id_of(call: ToolCall) -> Json:
    return {} if _NUMBERED.fullmatch(call.id) else {"id": call.id}


def _first_call(parts: list[Any]) -> int | None:
    return next((at for at, part in enumerate(parts) if _get(as_object(part), "functionCall")), None)


def _signed(parts: list[Any], model: str) -> list[Any]:
    """From Gemini 3 on, a reply's first call needs a signature, or the word that stands in for one."""
    at = _first_call(parts)
    if at is None or BEFORE_3.match(model) or _get(parts[at], "thoughtSignature"):
        return parts
    return [*parts[:at], parts[at] | {"thoughtSignature": UNSIGNED}, *parts[at + 1 :]]


def _wrapper(response: Json) -> str:
    """The key that holds the result itself, if there is one. The AI SDK puts the tool's name beside it."""
    keys = ["content"] if response.keys() == {"name", "content"} else list(response)
    return keys[0] if len(keys) == 1 and keys[0] in _WRAPPERS else ""


def _response(old: Json, text: str) -> Json:
    key = _wrapper(old)
    if key == "error":
        return {"error": text.removeprefix(ERROR)} if text.startswith(ERROR) else {"output": text}
    value: Any = text
    if not isinstance(old.get(key), str):
        with suppress(ValueError, RecursionError):
            value = json.loads(text, parse_constant=str)
    return old | {key: value} if key else value if isinstance(value, dict) else {"output": text}


def _schema(schema: Any) -> Any:
    """Its own form of a schema as JSON Schema."""
    if not isinstance(schema, dict):
        return list(map(_schema, schema)) if isinstance(schema, list) else schema
    plain = {to_camel(key) if "_" in key else key: value for key, value in schema.items()}
    for key in plain.keys() & {"items", "anyOf"}:
        plain[key] = _schema(plain[key])
    if "properties" in plain:
        plain["properties"] = {name: _schema(each) for name, each in as_object(plain["properties"]).items()}
    if kind := as_text(plain.get("type")).lower():
        plain["type"] = [kind, "null"] if plain.get("nullable") else kind
    return without(plain, "nullable", "propertyOrdering")


class _Collector(Collector):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[tuple[Json, GrowingText | None]] = []

    def add(self, event: Json) -> None:
        if "responseId" in event or "modelVersion" in event:
            self.head = {"id": event.get("responseId"), "model": event.get("modelVersion")}
        if as_object(event.get("promptFeedback")).get("blockReason"):
            self.ending = {"promptFeedback": event["promptFeedback"]}
        for number, candidate in enumerate(as_objects(event.get("candidates"))):
            if number or candidate.get("index"):
                self.ending.setdefault(OTHERS, []).append(candidate)
                continue
            self.ending |= without(candidate, "content", "index", "avgLogprobs", "safetyRatings")
            for part in as_objects(as_object(candidate.get("content")).get("parts")):
                self._add_part(part)

    def _add_part(self, part: Json) -> None:
        text, fields = part.get("text"), without(part, "text")
        last, pieces = self._parts[-1] if self._parts else ({}, None)
        if not isinstance(text, str):
            self._parts.append((part, None))
        elif pieces and fields == last and fields.keys() <= {"thought"}:  # a signed part is never merged
            pieces.add(text)
        elif text or fields:
            self._parts.append((fields, pieces := GrowingText()))
            pieces.add(text)

    def parts(self, built: Message, refusal: str) -> list[Json]:
        return [part | {"text": str(pieces)} if pieces else part for part, pieces in self._parts]
