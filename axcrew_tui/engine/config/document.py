"""A JSON or YAML file as plain data."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from axcrew_tui.engine.files import describe_read_error, read_text

YAML_SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 20_000_000
MAX_VALUES = 1_000_000  # after YAML's aliases are expanded
MAX_DEPTH = 64
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|[{}]|"""
    r"""(?P<word>"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|[\w$]++)(?P<colon>\s*+:)?""",
    re.DOTALL,
)


class DocumentError(ValueError):
    pass


def read_document(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DocumentError(f"is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB.")
        text = read_text(path)
    except (OSError, UnicodeDecodeError) as error:
        raise DocumentError(describe_read_error(error)) from error
    if not text.strip():
        raise DocumentError("is empty.")
    if path.suffix.lower() in YAML_SUFFIXES:
        from axcrew_tui.engine.config.yaml_reader import parse_yaml

        return parse_yaml(text)
    return _parse_json(text)


def check_size(data: Any) -> None:
    level, seen = [data], 0
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        seen += sum(map(len, containers))
        if seen > MAX_VALUES:
            raise DocumentError(f"holds more than the limit of {MAX_VALUES:,} values.")
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
    raise DocumentError(f"is nested deeper than the limit of {MAX_DEPTH} levels.")


def _parse_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):  # most files are strict JSON, and need no second look
        return json.loads(text, object_pairs_hook=_without_repeats)
    import pyjson5

    _check_keys_and_escapes(text)
    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH)
    except pyjson5.Json5NestingTooDeep as error:
        raise DocumentError(f"is nested deeper than the limit of {MAX_DEPTH} levels.") from error
    except pyjson5.Json5DecoderException as error:
        raise DocumentError(f"is not valid JSON: {_with_line(str(error.message), text)}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


def _check_keys_and_escapes(text: str) -> None:
    """JSON5 would silently keep the last of two equal keys, and drop the backslash of `\\d`."""
    keys: list[set[str]] = [set()]
    for token in _TOKEN.finditer(text):
        word, fault = token["word"] or "", ""
        if token[0] == "{":
            keys.append(set())
        elif token[0] == "}" and len(keys) > 1:
            keys.pop()
        elif odd := [sign for sign in re.findall(r"\\(.)", word) if sign not in "\"'\\/bfnrtu\r"]:
            fault = f"\\{odd[0]} is no escape. Write \\\\{odd[0]} for a backslash"
        elif token["colon"]:
            key = word.strip("\"'")
            fault = f"the key '{key}' is repeated" * (key in keys[-1])
            keys[-1].add(key)
        if fault:
            line = text.count("\n", 0, token.start()) + 1
            raise DocumentError(f"is not valid JSON: on line {line}, {fault}.")


def _with_line(message: str, text: str) -> str:
    """The parser counts characters and names code points; people count lines and read signs."""

    def place(match: re.Match[str]) -> str:
        line = text.count("\n", 0, max(int(match[1]) - 1, 0)) + 1
        return f"on line {line}"

    message = re.sub(r"near (\d+)", place, message)
    message = re.sub(r"U\+([0-9a-fA-F]{4,6})", lambda match: repr(chr(int(match[1], 16))), message)
    return re.sub(r"\bb'(.*?)'", r"\1", message)
