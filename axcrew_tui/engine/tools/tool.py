"""The one shape of everything that a model can call."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from zlib import crc32

_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What the model is told."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    call: Callable[[dict[str, Any]], Awaitable[Any]] | None = None  # returns JSON-ready data
    agent: str = ""  # in place of `call`: the sub-agent that does the work
    needs_approval: bool = False


def tool_name(name: str) -> str:
    """The name in a form that every provider accepts."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", safe):
        safe = "_" + safe
    if len(safe) > _LONGEST_NAME or not name.isascii():
        safe = f"{safe[: _LONGEST_NAME - 9]}_{crc32(name.encode(errors='replace')):08x}"
    return safe
