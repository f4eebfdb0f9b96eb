"""A JSON or YAML file as plain data."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from axcrew_tui.engine.files import describe_read_error, read_text
from axcrew_tui.engine.signature.scalars import MAX_VALUE_DEPTH

YAML_SUFFIXES = (".yaml", ".yml")
MAX_VALUES = 1_000_000  # after YAML's aliases are expanded
TOO_MANY = f"holds more than the limit of {MAX_VALUES:,} values."
TOO_DEEP = f"is nested deeper than the limit of {MAX_VALUE_DEPTH} levels."
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|[{}]|"""
    r"""(?P<word>"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|(?<![\w$])[\w$]++(?=\s*+:))"""
    r"(?P<colon>\s*+:)?",
    re.DOTALL,
)
_ODD_ESCAPE = re.compile(r"""(?:[^\\]++|\\["'\\/bfnrt\r\n]|\\u[0-9a-fA-F]{4})*+\\(.)""")


class DocumentError(ValueError):
    pass


def read_document(path: Path) -> Any:
    try:
        text = read_text(path)
    except (OSError, UnicodeDecodeError) as error:
        raise DocumentError(describe_read_error(error)) from error
    if not text.strip():
        raise DocumentError("is empty.")
    if path.suffix.lower() in YAML_SUFFIXES:
        from axcrew_tui.engine.config.yaml_reader import parse_yaml

        return parse_yaml(text)
    return parse_json(text)


def check_size(data: Any) -> None:
    level, seen = [data], 0
    for _ in range(MAX_VALUE_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        seen += sum(map(len, containers))
        if seen > MAX_VALUES:
            raise DocumentError(TOO_MANY)
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
    raise DocumentError(TOO_DEEP)


def object_end(text: str, start: int) -> int | None:
    """Where the brace at `start` is closed, if it is."""
    depth = 0
    for token in _tokens(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth > MAX_VALUE_DEPTH:
            raise DocumentError(TOO_DEEP)
        if not depth:
            return token.end()
    return None


def parse_json(text: str, first_line: int = 1) -> Any:
    """With comments, trailing commas and bare keys."""
    with suppress(ValueError, RecursionError):  # most files are strict JSON, and need no second look
        return STRICT_JSON.decode(text)
    import pyjson5

    _check_keys_and_escapes(text, first_line)
    try:
        return pyjson5.decode(text, maxdepth=MAX_VALUE_DEPTH)
    except pyjson5.Json5NestingTooDeep as error:
        raise DocumentError(TOO_DEEP) from error
    except pyjson5.Json5DecoderException as error:
        cause = _with_line(str(error.message), text, first_line)
        raise DocumentError(f"is not valid JSON: {cause}.") from error


def _tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    for count, token in enumerate(_TOKEN.finditer(text, start)):
        if count > 3 * MAX_VALUES:  # a value is at most a key and two braces
            raise DocumentError(TOO_MANY)
        yield token


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


STRICT_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _check_keys_and_escapes(text: str, first_line: int) -> None:
    """JSON5 would silently keep the last of two equal keys, and drop the backslash of `\\d`."""
    keys: list[set[str]] = [set()]
    for token in _tokens(text):
        word, fault = token["word"] or "", ""
        if token[0] == "{":
            keys.append(set())
        elif token[0] == "}" and len(keys) > 1:
            keys.pop()
        elif "\\" in word and (odd := _ODD_ESCAPE.match(word)):
            fault = f"\\{odd[1]} is no escape. Write \\\\{odd[1]} for a backslash"
        elif token["colon"]:
            key = word[1:-1] if word[0] in "\"'" else word
            fault = f"the key '{key}' is repeated" * (key in keys[-1])
            keys[-1].add(key)
        if fault:
            line = text.count("\n", 0, token.start()) + first_line
            raise DocumentError(f"is not valid JSON: on line {line}, {fault}.")


def _with_line(message: str, text: str, first_line: int) -> str:
    """The parser counts characters and names code points; people count lines and read signs."""

    def place(match: re.Match[str]) -> str:
        line = text.count("\n", 0, max(int(match[1]) - 1, 0)) + first_line
        return f"on line {line}"

    message = re.sub(r"near (\d+)", place, message)
    message = re.sub(r"U\+([0-9a-fA-F]{4,6})", lambda match: repr(chr(int(match[1], 16))), message)
    return re.sub(r"\bb'(.*?)'", r"\1", message)
