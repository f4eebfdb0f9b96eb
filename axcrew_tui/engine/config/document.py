"""A JSON or YAML file as plain data."""

import re
from pathlib import Path
from typing import Any

from axcrew_tui.engine.files import describe_read_error, read_text

YAML_SUFFIXES = (".yaml", ".yml")
MAX_FILE_BYTES = 20_000_000
MAX_VALUES = 1_000_000  # after YAML's aliases are expanded
MAX_DEPTH = 64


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
    import pyjson5

    try:
        return pyjson5.decode(text, maxdepth=MAX_DEPTH)
    except pyjson5.Json5NestingTooDeep as error:
        raise DocumentError(f"is nested deeper than the limit of {MAX_DEPTH} levels.") from error
    except pyjson5.Json5DecoderException as error:
        raise DocumentError(f"is not valid JSON: {_with_line(str(error.message), text)}.") from error


def _with_line(message: str, text: str) -> str:
    """The parser counts characters and names code points; people count lines and read signs."""

    def place(match: re.Match[str]) -> str:
        line = text.count("\n", 0, max(int(match[1]) - 1, 0)) + 1
        return f"on line {line}"

    message = re.sub(r"near (\d+)", place, message)
    message = re.sub(r"U\+([0-9a-fA-F]{4,6})", lambda match: repr(chr(int(match[1], 16))), message)
    return re.sub(r"\bb'(.*?)'", r"\1", message)
