"""The rows of a JSONL, JSON or CSV file, one at a time and not yet checked."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from axcrew_tui.engine.config.document import STRICT_JSON, DocumentError, object_end, parse_json
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.files import describe_read_error

MAX_ROW_LENGTH = 20_000_000

_TOO_LONG = f"This row is longer than the limit of {MAX_ROW_LENGTH:,} characters, or leaves a quote open."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonc", ".json5")
_CHUNK = 1 << 16
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_HEADER_LENGTH = 1_000_000  # of those together
_BETWEEN_ROWS = re.compile(r"(?:[\s,\[\]\ufeff]++|(?://|#|```)[^\n]*+\n|/\*.*?\*/)*+", re.DOTALL)


class MismatchError(CrewError):
    """The rows do not fit the agent's fields."""


@dataclass(frozen=True, slots=True)
class RawRow:
    line: int
    values: Any
    problem: str = ""
    may_group_by_dots: bool = False  # as spreadsheets that save with semicolons do


def column_key(name: object) -> str:
    """`Due date`, `due_date` and `dueDate` are one column. `_comment` and `comment` are two."""
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    return "_" * text.startswith("_") + re.sub(r"[\W_]", "", text)


def read_raw_rows(path: Path, columns: Collection[str]) -> Iterator[RawRow]:
    try:
        if path.exists() and not path.is_file():
            raise CrewError("input", f"{path} is not a file.")
        with path.open("rb") as raw:
            head = raw.peek(4)[:4]
            if head in _WORKBOOKS:
                raise CrewError("input", f"{path} is a workbook or an archive.", "Save it as CSV UTF-8.")
            file = io.TextIOWrapper(raw, json.detect_encoding(head))
            try:
                start = file.read(_CHUNK)
                file.seek(0)
                is_json = path.suffix.lower() in _JSON_SUFFIXES or re.match(r"\s*+\[?\s*\{", start)
                yield from _json_rows(file) if is_json else _table_rows(file, path, columns)
            except UnicodeDecodeError as error:
                line = _line_at(path, raw.tell() - len(error.object))
                raise CrewError("input", f"{path}: {describe_read_error(error, line)}") from error
    except OSError as error:
        raise CrewError("input", f"{path}: {describe_read_error(error)}") from error


def _line_at(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        sizes = (min(_CHUNK, offset - start) for start in range(0, offset, _CHUNK))
        return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def _json_rows(file: TextIO) -> Iterator[RawRow]:
    text, position, line, has_ended = "", 0, 1, False
    while True:
        start = match.end() if (match := _BETWEEN_ROWS.match(text, position)) else position
        line, position = line + text.count("\n", position, start), start
        try:
            found = _json_row(text, start, line)
        except DocumentError as error:  # there is no telling where the next row starts
            yield RawRow(line, {}, f"This row {error}")
            return
        if found:
            raw_row, position = found
            yield raw_row
            line += text.count("\n", start, position)
        elif len(text) - start >= MAX_ROW_LENGTH:
            yield RawRow(line, {}, _TOO_LONG)
            return
        elif not has_ended:
            held = len(text) - start
            more = file.read(min(max(_CHUNK, held), MAX_ROW_LENGTH - held))
            text, position, has_ended = text[start:] + (more or "\n"), 0, not more
        else:
            if start < len(text):
                yield RawRow(line, {}, "This row is not valid JSON: a brace, quote or comment is left open.")
            return


def _json_row(text: str, start: int, line: int) -> tuple[RawRow, int] | None:
    """The row and its end. None where it may go on after the text."""
    if not text.startswith("{", start):
        end = 0 if text.startswith("/*", start) else text.find("\n", start) + 1
        return (RawRow(line, None), end) if end else None
    with suppress(ValueError, RecursionError):
        values, end = STRICT_JSON.raw_decode(text, start)
        return RawRow(line, values), end
    if (closed := object_end(text, start)) is None:
        return None
    try:
        return RawRow(line, parse_json(text[start:closed], line)), closed
    except DocumentError as error:
        return RawRow(line, {}, f"This row {error}"), closed


class _Lines:
    """The lines of a table, of which no row may take more than the limit."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._room = file, MAX_ROW_LENGTH

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._room + 1):
            self._room -= len(line)
            if self._room < 0:
                raise DocumentError(_TOO_LONG)
            yield line

    def start_row(self) -> None:
        self._room = MAX_ROW_LENGTH


def _table_rows(file: TextIO, path: Path, columns: Collection[str]) -> Iterator[RawRow]:
    csv.field_size_limit(2**31 - 1)
    delimiter, above = _find_header(file, path, columns)
    file.seek(0)
    lines = _Lines(file)
    reader = csv.reader(islice(lines, above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        keys = [column_key(name) for name in header]
        if twice := next((name for name in columns if keys.count(column_key(name)) > 1), None):
            yield RawRow(line, {}, f"There are two columns for '{twice}'.")
            return
        line = above + reader.line_num + 1
        for row in reader:
            lines.start_row()
            cells = list(map(str.strip, row))
            if any(cells[len(header) :]):
                counts = f"It has {len(cells)} cells and the header has {len(header)}."
                yield RawRow(line, {}, f"{counts} Put quotes round a value that holds {delimiter!r}.")
            elif any(cells) and cells != header:
                values = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
                yield RawRow(line, values, may_group_by_dots=delimiter == ";")
            line = above + reader.line_num + 1
    except csv.Error as error:
        yield RawRow(line, {}, f"Its quotes do not pair up ({error}).")
    except DocumentError as error:
        yield RawRow(line, {}, str(error))


def _find_header(file: TextIO, path: Path, columns: Collection[str]) -> tuple[str, int]:
    """The delimiter, and how many lines stand above the one that names the most columns."""
    wanted = {column_key(name) for name in columns}
    best = 0, ",", 0
    for above, line in enumerate(file.read(_HEADER_LENGTH).split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            named = len(wanted & set(map(column_key, set(next(csv.reader([line], delimiter=delimiter), ())))))
            if named > best[0]:
                best = named, delimiter, above
    if not best[0]:
        raise MismatchError("input", f"{path} has no header that names a field.")
    return best[1:]
