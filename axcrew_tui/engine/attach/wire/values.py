"""JSON that another program wrote, in which any value may be missing or of the wrong type."""

import json
from secrets import token_hex
from typing import Any

from axcrew_tui.engine.config.document import check_size
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.models.protocols import Json
from axcrew_tui.engine.models.reply import parse_arguments
from axcrew_tui.engine.signature.scalars import well_formed

_OWN = "_axcrew"


class GrowingText:
    """A text that comes in pieces. A list of them would take ten times its size."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def add(self, piece: str) -> None:
        self._bytes += piece.encode(errors="surrogatepass")  # a server may split an emoji

    def __str__(self) -> str:
        return well_formed(self._bytes.decode(errors="surrogatepass"))


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []


def as_objects(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return well_formed(value) if isinstance(value, str) else ""


def as_arguments(value: Any) -> Json | str:
    if isinstance(value, dict):
        try:
            check_size(value)
            return value
        except ValueError:
            pass
    return parse_arguments([as_json(value)])


def as_json(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return as_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def without(values: Json, *names: str) -> Json:
    return {name: value for name, value in values.items() if name not in names}


def tool_spec(tool: Json, parameters: Any) -> ToolSpec:
    schema = as_object(parameters) or {"type": "object", "properties": {}}
    return ToolSpec(as_text(tool.get("name")), as_text(tool.get("description")), schema)


def named_choice(name: Any) -> Json:
    return {"type": "function", "function": {"name": as_text(name)}}


def schema_format(schema: Any) -> Json | None:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}} if schema else None


def media_part(media_type: str, url: str) -> Json:
    """An attachment in the chat form."""
    if media_type.startswith("image"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data" if url.startswith("data:") else "file_id": url}}


def own_id(prefix: str) -> str:
    """An id for what we wrote, which no provider knows."""
    return f"{prefix}{_OWN}{token_hex(12)}"


def is_own_id(value: Any) -> bool:
    return isinstance(value, str) and _OWN in value
