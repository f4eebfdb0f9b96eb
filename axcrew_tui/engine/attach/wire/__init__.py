"""The requests and replies of an attached program, in its own protocol: read, patched and written. No I/O."""

from axcrew_tui.engine.attach.wire.native import NativeRequest, ProtocolName, parse_request, protocol_of
from axcrew_tui.engine.attach.wire.reader import Reply, ReplyReader
from axcrew_tui.engine.attach.wire.store import ResponseStore
from axcrew_tui.engine.attach.wire.writer import (
    Written,
    content_type,
    keep_alive,
    stream_error,
    with_usage,
    write_error,
    write_reply,
    write_start,
)

__all__ = [
    "NativeRequest",
    "ProtocolName",
    "Reply",
    "ReplyReader",
    "ResponseStore",
    "Written",
    "content_type",
    "keep_alive",
    "parse_request",
    "protocol_of",
    "stream_error",
    "with_usage",
    "write_error",
    "write_reply",
    "write_start",
]
