"""Where two runs part ways, and requests as lines that diff well."""

import json
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any
from zlib import crc32

from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, Message, ModelRequest
from axcrew_tui.engine.run.repairs import MAY_DECLINE


@dataclass(frozen=True, slots=True)
class Difference:
    """The place where two runs part ways."""

    step: str  # empty: the task's end
    summary: str
    diff: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([f"Step {self.step}: {self.summary}" if self.step else self.summary, *self.diff])


def compare(step: str, summary: str, then: list[str], now: list[str]) -> Difference | None:
    if then == now:
        return None
    return Difference(step, summary, tuple(unified_diff(then, now, "recorded", "now", lineterm="", n=2)))


def request_lines(request: Any) -> list[str]:
    """A request as lines that diff well, without its playbook and its address."""
    if not isinstance(request, ModelRequest):
        return json_lines(request)
    sections = {
        name: text for name, text in request.instructions.items() if text and name not in PLAYBOOK_PARTS
    }
    lines = [line for name, text in sections.items() for line in (f"[{name}]", *text.splitlines())]
    for tool in request.tools:
        lines += [
            f"[tool {tool.name}]",
            *tool.description.splitlines(),
            json.dumps(tool.parameters, ensure_ascii=False),
        ]
    settings = {name: value for name, value in request.settings.items() if name != "response_format"}
    lines += ["[settings]", *json_lines(settings)]
    return lines + [line for message in request.messages for line in message_lines(message)]


def message_lines(message: Message) -> list[str]:
    text = message.content
    if isinstance(text, str) and text.endswith(MAY_DECLINE):  # our own offer is no part of the crew
        text = text[: -len(MAY_DECLINE) - 1]
    content = text.splitlines() if isinstance(text, str) else json_lines(text)
    calls = [f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in message.tool_calls]
    images = [f"[image {crc32(each.encode(errors='replace')):08x}]" for each in message.images]
    return [f"[{message.role}]", *content, *images, *calls]


def json_lines(value: Any) -> list[str]:
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True, default=str).splitlines()
