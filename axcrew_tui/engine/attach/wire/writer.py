"""Replies, errors and signs of life that we send in a provider's place."""

import json
from dataclasses import asdict, replace
from typing import NamedTuple

from axcrew_tui.engine.attach.wire.native import NATIVE, NativeRequest, said
from axcrew_tui.engine.attach.wire.reader import Reply, ReplyReader
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models.protocols import Json

_JSON, _EVENTS = "application/json", "text/event-stream"


class Written(NamedTuple):
    status: int
    content_type: str
    body: bytes
    reply: Reply | None = None  # as the program will read it


def content_type(request: NativeRequest) -> str:
    """Of a reply with the status 200."""
    is_array = request.protocol == "gemini" and "alt=sse" not in request.path
    return _EVENTS if request.is_streamed and not is_array else _JSON


def write_reply(request: NativeRequest, message: Message, usage: Usage | None = None) -> Written:
    """The message as the reply to the request, with all that an edit has left of its native parts."""
    dialect, kept, parts = request.dialect, request.kept_of(message), request.parts_of(message)
    is_edited = "parts" in kept and said(dialect.reply(kept["parts"])) != said(message)
    ending = dialect.usual_ending(message) | ({} if is_edited else kept.get("ending", {}))
    usage = usage or Usage(**message.private.get(NATIVE, {}).get("usage", {}))
    whole = dialect.whole(request.data, request.model, parts, ending, usage)
    if content_type(request) == _EVENTS:
        body = b"".join(_frame(request, event) for event in dialect.events(request.data, whole))
    else:
        body = json.dumps([whole] if request.is_streamed else whole).encode()
    reader = ReplyReader(request)
    reader.feed(body)
    return Written(200, content_type(request), body, reader.finish())


def with_usage(message: Message, usage: Usage) -> Message:
    """Its reply states that usage, though nothing is charged. A program may trim its history by it."""
    kept = message.private.get(NATIVE, {}) | {"usage": asdict(usage)}
    return replace(message, private=message.private | {NATIVE: kept})


def write_start(request: NativeRequest, text: str) -> bytes:
    """The events of a stream up to the end of that text, and none that says how it ends."""
    if content_type(request) != _EVENTS:
        return b""
    dialect, message = request.dialect, Message("assistant", text)
    ending = {} if request.protocol == "gemini" else dialect.usual_ending(message)  # it has only one event
    whole = dialect.whole(request.data, request.model, request.parts_of(message), ending, Usage())
    heard, start = list[str](), b""
    reader = ReplyReader(request, on_text=heard.append)
    for event in dialect.events(request.data, whole):
        reader.feed(frame := _frame(request, event))
        start += frame
        if heard:
            break
    return start


def write_error(request: NativeRequest, status: int, text: str) -> Written:
    return Written(status, _JSON, json.dumps(request.dialect.error(status, text)).encode())


def stream_error(request: NativeRequest, status: int, text: str) -> bytes:
    """An error for a reply whose status 200 has gone out."""
    if content_type(request) == _EVENTS:
        return _frame(request, request.dialect.error_event(status, text))
    error = request.dialect.error(status, text)
    return json.dumps([error] if request.is_streamed else error).encode()


def keep_alive(request: NativeRequest) -> bytes:
    """Bytes that a client passes over before a reply. Google's SDK takes no comment."""
    return b": waiting\n\n" if request.is_streamed and request.protocol != "gemini" else b"\n"


def _frame(request: NativeRequest, event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if request.dialect.names_events else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
