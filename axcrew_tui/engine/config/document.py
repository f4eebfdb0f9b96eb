"""A JSON or YAML file as plain data."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.files import describe_read_error, read_text
from axcrew_tui.engine.signature.numerals import as_written
from axcrew_tui.engine.signature.scalars import MAX_DIGITS, MAX_VALUE_DEPTH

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
_ANY_TOKEN = re.compile(rf"{_TOKEN.pattern}|[\w.+-]++|[^\s\ufeff]", re.DOTALL)
_CLOSED = re.compile(r"""(["'])(?:(?!\1)[^\\]|\\.)*+\1""", re.DOTALL)
_IN_STRING = re.compile(r'\\.|"', re.DOTALL)
_STRICT_PARTS = {'"': '\\"', "\\'": "'", "\\\n": ""}
_LOOSE_NUMBER = re.compile(r"([+-]?)(?:0[xX]([0-9a-fA-F]+)|(?=\.?\d)(\d*)(\.\d*)?([eE][+-]?\d+)?)")


def _number(text: str) -> float:
    return as_written(float(text), text)


_LOOSE_JSON = json.JSONDecoder(strict=False, parse_float=_number)
_ODD_ESCAPE = re.compile(r"""(?:[^\\]++|\\["'\\/bfnrt\r\n]|\\u[0-9a-fA-F]{4})*+\\(.)""")


class DocumentError(ValueError):
    pass


def read_document(path: Path) -> Any:
    try:
        text = read_text(path)
    except (OSError, UnicodeDecodeError) as error:
        raise DocumentError(describe_read_error(error)) from error
    return parse_document(text, is_yaml=path.suffix.lower() in YAML_SUFFIXES)


def parse_document(text: str, *, is_yaml: bool) -> Any:
    if not text.strip():
        raise DocumentError("is empty.")
    if is_yaml:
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
    try:
        data = _LOOSE_JSON.decode(_strict(text, first_line))
    except RecursionError:
        raise DocumentError(TOO_DEEP) from None
    except DocumentError:
        raise
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise _invalid(error.lineno + first_line - 1, cause[0].lower() + cause[1:]) from error
    except ValueError as error:
        raise DocumentError(f"has a number of more than the limit of {MAX_DIGITS:,} digits.") from error
    check_size(data)
    return data


def json_tokens(text: str) -> Iterator[re.Match[str]]:
    """All but the comments. A key's token has the groups `word` and `colon`."""
    return (token for token in _tokens(text, pattern=_ANY_TOKEN) if not token[0].startswith(("//", "/*")))


def _tokens(text: str, start: int = 0, pattern: re.Pattern[str] = _TOKEN) -> Iterator[re.Match[str]]:
    for count, token in enumerate(pattern.finditer(text, start)):
        if count > 4 * MAX_VALUES:  # a value is at most a key, two braces and a comma
            raise DocumentError(TOO_MANY)
        yield token


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return found


STRICT_JSON = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_number)


def _strict(text: str, first_line: int) -> str:
    """JSON5 as JSON, line for line. JSON5 itself would silently keep the last of two equal keys, and drop the
    backslash of `\\d`."""
    keys: list[set[str]] = [set()]
    pieces: list[str] = []
    position, last = 0, ""
    comma = None  # where the last comma is among the pieces, if no value has followed

    def invalid(fault: str) -> DocumentError:
        return _invalid(text.count("\n", 0, token.start()) + first_line, fault)

    for token in _tokens(text, pattern=_ANY_TOKEN):
        piece, word = token[0], token["word"] or ""
        pieces.append("\n" * text.count("\n", position, token.start()) or " ")
        position = token.end()
        if piece.startswith(("//", "/*")):
            if piece[1] == "*" and not piece[2:].endswith("*/"):
                raise invalid("a comment is left open")
            pieces.append("\n" * piece.count("\n") or " ")
            continue
        if piece in "]}" and comma is not None:
            pieces[comma] = ""
        comma = len(pieces) if piece == "," and last not in ("[", "{") else None
        last = piece
        if piece == "{":
            keys.append(set())
        elif piece == "}" and len(keys) > 1:
            keys.pop()
        elif word:
            if "\\" in word and (odd := _ODD_ESCAPE.match(word)):
                raise invalid(f"\\{odd[1]} is no escape. Write \\\\{odd[1]} for a backslash")
            if word[0] in "\"'" and not _CLOSED.fullmatch(word):
                raise invalid("a quote is left open")
            piece = _strict_string(word)
            if token["colon"]:
                if piece in keys[-1]:
                    raise invalid(f"the key '{piece[1:-1]}' is repeated")
                keys[-1].add(piece)
            piece += "\n" * token[0].count("\n") + (":" if token["colon"] else "")
        elif number := _LOOSE_NUMBER.fullmatch(piece):
            piece = _strict_number(number)
        pieces.append(piece)
    return "".join(pieces)


def _strict_string(word: str) -> str:
    if word[0] not in "\"'":
        return f'"{word}"'
    return '"' + _IN_STRING.sub(lambda part: _STRICT_PARTS.get(part[0], part[0]), word[1:-1]) + '"'


def _strict_number(number: re.Match[str]) -> str:
    sign, hexadecimal, whole, fraction, exponent = number.groups("")
    digits = (
        str(int(hexadecimal, 16)) if hexadecimal else (whole or "0") + (fraction and fraction.ljust(2, "0"))
    )
    return sign.lstrip("+") + digits + exponent


def _invalid(line: int, fault: str) -> DocumentError:
    return DocumentError(f"is not valid JSON: on line {line}, {fault}.")


def json_or_text(text: str) -> Any:
    """A typed value: JSON where it is JSON."""
    try:
        value = json.loads(text)
        check_size(value)
        return json.loads(json.dumps(value, allow_nan=False))
    except (ValueError, RecursionError):
        return text
