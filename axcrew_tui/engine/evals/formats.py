"""The rows of a JSONL, JSON, CSV or Excel file, one at a time and not yet checked."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import describe_read_error
from axcrew_tui.engine.config.document import STRICT_JSON, DocumentError, object_end, parse_json
from axcrew_tui.engine.evals.workbooks import SAVE_AS, Unknown, open_sheets

MAX_ROW_LENGTH = 20_000_000

_TOO_LONG = f"This row is longer than the limit of {MAX_ROW_LENGTH:,} characters, or leaves a quote open."
_ZIP = b"PK\x03\x04"
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old workbook, or one with a password",
    b"PAR1": "a Parquet file",
    b"ARRO": "a Feather file",
    b"\x1f\x8b": "compressed",
    b"\x80": "a pickle",
}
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
    return ("_" if text.startswith("_") else "") + re.sub(r"[\W_]", "", text)


def read_raw_rows(path: Path, columns: Collection[str]) -> Iterator[RawRow]:
    try:
        if path.exists() and not path.is_file():
            raise CrewError("input", f"{path} is not a file.")
        with path.open("rb") as raw:
            head = raw.peek(4)[:4]
            if kind := next((kind for start, kind in _OTHER_FORMATS.items() if head.startswith(start)), ""):
                raise CrewError("input", f"{path} is {kind}.", SAVE_AS)
            if head == _ZIP:
                yield from _workbook_rows(raw, path, columns)
                return
            file = io.TextIOWrapper(raw, json.detect_encoding(head))
            try:
                start = file.read(_CHUNK)
                file.seek(0)
                is_json = holds_json(path, start)
                rows = _unfolded(json_rows(file), columns) if is_json else _table_rows(file, path, columns)
                yield from rows
            except UnicodeDecodeError as error:
                line = _line_at(path, raw.tell() - len(error.object))
                raise CrewError("input", f"{path}: {describe_read_error(error, line)}") from error
    except OSError as error:
        raise CrewError("input", f"{path}: {describe_read_error(error)}") from error


def holds_json(path: Path, start: str) -> bool:
    return path.suffix.lower() in _JSON_SUFFIXES or bool(re.match(r"\s*+\[?\s*\{", start))


def _line_at(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        sizes = (min(_CHUNK, offset - start) for start in range(0, offset, _CHUNK))
        return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def json_rows(file: TextIO) -> Iterator[RawRow]:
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


def _unfolded(raw_rows: Iterator[RawRow], columns: Collection[str]) -> Iterator[RawRow]:
    """A file's only object may be the whole table, as pandas writes it."""
    first = list(islice(raw_rows, 2))
    if len(first) == 1 and isinstance(first[0].values, dict):
        first = [RawRow(first[0].line, values) for values in _rows_in(first[0].values, columns)] or first
    return chain(first, raw_rows)


def _rows_in(table: dict[str, Any], columns: Collection[str]) -> list[Any]:
    inner = list(table.values())
    is_nested = all(isinstance(each, dict) and each.keys() == inner[0].keys() for each in inner)
    if _count_named(table, columns):  # a row, or else columns that are keyed by the rows' numbers
        is_numbered = is_nested and all(map(str.isdecimal, inner[0]))
        return [{name: table[name][at] for name in table} for at in inner[0]] if is_numbered else []
    match table:
        case {"columns": list(names), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case {"data": list(rows)}:
            return rows
    return inner if inner and is_nested and _count_named(inner[0], columns) else []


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
    delimiter, above = find_header(file, path, columns)
    file.seek(0)
    lines = _Lines(file)
    reader = csv.reader(islice(lines, above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1

    def numbered() -> Iterator[tuple[int, list[str]]]:
        nonlocal line
        for row in reader:
            lines.start_row()
            yield line, row
            line = above + reader.line_num + 1

    try:
        yield from _under_header(numbered(), columns, delimiter)
    except csv.Error as error:
        yield RawRow(line, {}, f"Its quotes do not pair up ({error}).")
    except DocumentError as error:
        yield RawRow(line, {}, str(error))


def _under_header(
    rows: Iterator[tuple[int, list[str]]], columns: Collection[str], delimiter: str = ""
) -> Iterator[RawRow]:
    line, header = next(rows)
    header = [cell.strip() for cell in header]
    keys = [column_key(name) for name in header]
    if twice := next((name for name in columns if keys.count(column_key(name)) > 1), None):
        yield RawRow(line, {}, f"There are two columns for '{twice}'.")
        return
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if delimiter and any(cells[len(header) :]):
            counts = f"It has {len(cells)} cells and the header has {len(header)}."
            yield RawRow(line, {}, f"{counts} Put quotes round a value that holds {delimiter!r}.")
        elif any(cells[: len(header)]) and cells != header:
            values = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
            yield RawRow(line, values, may_group_by_dots=delimiter == ";")


def _workbook_rows(file: BinaryIO, path: Path, columns: Collection[str]) -> Iterator[RawRow]:
    """Those of the sheet whose header names the most columns."""
    with open_sheets(file, path) as sheets:
        headers = {}
        for title, rows in sheets.items():
            counts = [_count_named(cells, columns) for cells in islice(rows(), _HEADER_WITHIN)] or [0]
            headers[title] = max(counts), counts.index(max(counts))
        most = max((count for count, _ in headers.values()), default=0)
        if not most:
            raise MismatchError("input", f"{path} has no header that names a field.")
        title, *others = (title for title, (count, _) in headers.items() if count == most)
        if others:
            message = f"{path} has rows on the sheets '{title}' and '{others[0]}'."
            raise CrewError("input", message, "Hide all but one, or save each as a file of its own.")
        for row in _under_header(islice(enumerate(sheets[title](), 1), headers[title][1], None), columns):
            unknown = (name for name, cell in row.values.items() if type(cell) is Unknown)
            if name := next((name for name in unknown if _count_named([name], columns)), None):
                yield RawRow(row.line, {}, f"'{name}' {row.values[name]}")
            else:
                yield row


def _count_named(cells: Iterable[str], columns: Collection[str]) -> int:
    return len(set(map(column_key, columns)) & set(map(column_key, set(cells))))


def find_header(file: TextIO, path: Path, columns: Collection[str]) -> tuple[str, int]:
    """The delimiter, and how many lines stand above the one that names the most columns."""
    best = 0, ",", 0
    for above, line in enumerate(file.read(_HEADER_LENGTH).split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            named = _count_named(next(csv.reader([line], delimiter=delimiter), ()), columns)
            if named > best[0]:
                best = named, delimiter, above
    if not best[0]:
        raise MismatchError("input", f"{path} has no header that names a field.")
    return best[1:]
