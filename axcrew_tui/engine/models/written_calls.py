"""Tool calls that a model writes out as its reply, where its server misses them."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from axcrew_tui.engine.config.document import check_size
from axcrew_tui.engine.models.messages import Message, ToolCall
from axcrew_tui.engine.signature import Signature
from axcrew_tui.engine.tools.tool import ToolSpec

_TAGS = ("<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>")
_WRAPPERS = (*_TAGS, "</tool_call>", "```json", "```")
_GAP = re.compile(rf"(?:{'|'.join(map(re.escape, _WRAPPERS))}|[\s,;\]]|\[(?=\s*\{{))*")
_DECODER = json.JSONDecoder(strict=False, parse_constant=str)
_LONGEST_OPENING = 400
_ARGUMENTS = re.compile(r"""["'](arguments|parameters|args|input|action_input)["']\s*:""")
_NAMED = re.compile(
    r"""["'](?:name|tool|function|tool_name|action)["']\s*:\s*["'](?:functions\.)?([\w-]+)["']"""
)
_MARKED = re.compile(
    r"""(?:<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁sep｜>|<function=|<invoke name="|"""
    r"to=functions\.)\s*([\w-]+)"
)
_ONE_KEY = re.compile(r"(json\s*)?\{[^{}:]*:[^{}:]*\}")
_AS_CODE = re.compile(r"(?<![\w.-])(?<!def )(?<!function )([\w-]+)\(\s*(?:\w+\s*=|[\"'{)0-9])")
_AS_KEY = re.compile(r'\{\s*"([\w-]+)"\s*:\s*\{')
_FENCE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def calls_look_like_outputs(signature: Signature) -> bool:
    return not signature.is_plain and {"name", "arguments"} <= {field.name for field in signature.outputs}


class WrittenCalls:
    """Holds a reply's text back for as long as it may be nothing but calls."""

    def __init__(self, tools: Sequence[ToolSpec], on_text: Callable[[str], None]) -> None:
        self._tools, self._on_text = tools, on_text
        self._held: list[str] = []
        self._is_text, self._is_call = not tools, False

    def feed(self, text: str) -> None:
        if self._is_text:
            self._on_text(text)
            return
        self._held.append(text)
        if self._is_call:
            return
        held = "".join(self._held)
        start = "".join(_after_gap(held).split())
        openings = ('{"arguments":', *(f'{{"name":"{tool.name}"' for tool in self._tools if start[:1] == "{"))
        self._is_call = start.startswith(openings) or held.lstrip().startswith(_TAGS)
        # A chunk may end anywhere, even inside a fence's "json".
        is_undecided = any(whole.startswith(start) for whole in (*openings, *_WRAPPERS, "json"))
        if not self._is_call and (not is_undecided or len(held) > _LONGEST_OPENING):
            self._is_text = True
            self._on_text(held)

    def resolve(self, reply: Message) -> Message:
        """The reply with real calls in place of written ones. Any other held text is passed on."""
        if self._is_text or not self._held:
            return reply
        if calls := self._read(str(reply.content)):
            repeated = [(call.name, call.arguments) for call in reply.tool_calls]
            missed = (call for call in calls if (call.name, call.arguments) not in repeated)
            return replace(reply, content="", tool_calls=(*missed, *reply.tool_calls))
        self._on_text("".join(self._held))
        return reply

    def _read(self, text: str) -> list[ToolCall]:
        calls: list[ToolCall] = []
        names, is_tagged = {tool.name for tool in self._tools}, text.lstrip().startswith(_TAGS)
        while text := _after_gap(text):
            try:
                value, end = _DECODER.raw_decode(text)
                check_size(value)
            except (ValueError, RecursionError):
                return []
            match value:
                case {"name": str(name), "arguments": dict(given)} | {
                    "name": str(name),
                    "parameters": dict(given),
                } if (name in names or is_tagged) and "description" not in value:
                    calls.append(ToolCall(f"text{len(calls):05}", name, given))
                case _:
                    return []
            text = text[end:]
        return calls


def written_call_in(text: str, tools: Collection[str], called: Collection[str], *, is_typed: bool) -> str:
    """The tool whose call stands anywhere in the text, in any common form. It is not read, only found.

    Among words, code that names a tool which was `called` is a report, and fenced code is a program."""
    if not any(name in text for name in tools):  # nearly every answer
        return ""
    names = _MARKED.findall(text)
    if alone := _AS_CODE.match(text.strip("[`\n ").removeprefix("python\n").removeprefix("tool_code\n")):
        names.append(alone[1])
    names += [name for name in _AS_CODE.findall(_FENCE.sub("", text)) if name not in called]
    is_bare = not is_typed and _ONE_KEY.fullmatch(text.strip("`\n "))  # a call needs no arguments
    if is_bare or _ARGUMENTS.search(text) or any(tag in text for tag in _TAGS):
        names += _NAMED.findall(text)
    if not is_typed:
        names += _AS_KEY.findall(text)
    return next((name for name in names if name in tools), "")


def _after_gap(text: str) -> str:
    return _GAP.sub("", text, count=1)
