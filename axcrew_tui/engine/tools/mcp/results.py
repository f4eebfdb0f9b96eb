"""A tool's result as JSON-ready data."""

import json
import mimetypes
from typing import Any
from urllib.parse import unquote

import mcp_types as types

from axcrew_tui.engine.errors import CrewError


def read_result(result: types.CallToolResult) -> Any:
    texts: list[str] = []
    attachments: list[dict[str, str]] = []

    def attach(mime_type: str, data: str, name: str) -> None:
        name = name or f"attachment-{len(attachments) + 1}{mimetypes.guess_extension(mime_type) or ''}"
        attachments.append({"mimeType": mime_type, "data": data, "filename": name})

    for block in result.content:
        match block.resource if isinstance(block, types.EmbeddedResource) else block:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                texts.append(text)
            case types.ImageContent() | types.AudioContent() as media:
                attach(media.mime_type, media.data, "")
            case types.BlobResourceContents() as file:
                name = unquote(file.uri).replace("\\", "/").rpartition("/")[2]
                attach(file.mime_type or "application/octet-stream", file.blob, name)
            case types.ResourceLink() as link:
                texts.append(f"[{link.name}]({link.uri}) {link.description or ''}".rstrip())

    text, structured = "\n".join(filter(None, texts)), result.structured_content
    if not text and structured is not None:
        if not attachments and not result.is_error:
            return structured
        written = json.dumps(structured, ensure_ascii=False)
        text = "" if any(item["data"] in written for item in attachments) else written
    if result.is_error:
        raise CrewError("tool", text or "The tool failed and gave no reason.")
    return {"text": text, "attachments": attachments} if attachments else text
