"""A server's tools, read leniently: the SDK would refuse the whole list for one odd entry."""

from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.tools.schemas import portable_schema


@dataclass(frozen=True, slots=True)
class ListedTool:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


def mend_page(page: dict[str, Any]) -> dict[str, Any]:
    """A `tools/list` result with only what we use of each tool that we can call."""
    tools = []
    for entry in page.get("tools") or ():
        match entry:
            case {"execution": {"taskSupport": "required"}}:  # runs only as a background task
                pass
            case {"name": str(name)} if name:
                notes = entry.get("annotations")
                read_only = isinstance(notes, dict) and notes.get("readOnlyHint") is True
                tools.append(
                    {
                        "name": name,
                        "description": str(entry.get("description") or entry.get("title") or ""),
                        "inputSchema": portable_schema(entry.get("inputSchema") or {}),
                        "annotations": {"readOnlyHint": read_only},
                    }
                )
    return page | {"tools": tools}
