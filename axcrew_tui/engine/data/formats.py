"""The records of a JSONL, JSON or CSV file, one at a time."""

import csv
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.files import describe_read_error, read_text

_CHUNK = 1 << 16
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30
_BETWEEN_ROWS = re.compile(r"[\s,\[\]\ufeff]*")


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    values: Any
    problem: str = ""
    may_group_by_dots: bool = False  # as spreadsheets that save with semicolons do


def column_key(name: object) -> str:
    """`Due date`, `due_date` and `dueDate` are one column. `_comment` and `comment` are two."""
    text = str(name).strip().casefold()
    return "_" * text.startswith("_") + re.sub(r"[\W_]", "", text)


def read_records(path: Path, columns: Collection[str]) -> Iterator[Record]:
    try:
        if path.exists() and not path.is_file():
            raise CrewError("input", f"{path} is not a file.")
        with path.open("rb") as raw:
            head = raw.read(4)
        if head == b"PK\x03\x04":
            raise CrewError("input", f"{path} is a workbook or an archive.", "Save it as CSV UTF-8.")
        try:
            with path.open(encoding=json.detect_encoding(head)) as file:
                start = file.read(_CHUNK).lstrip()
                file.seek(0)
                is_json = path.suffix.lower() in (".json", ".jsonl") or re.match(r"\[?\s*\{", start)
                yield from _json_records(file) if is_json else _table_records(file, path, columns)
        except UnicodeDecodeError:
            read_text(path)  # raises it again for the whole file, so that its line is right
            raise
    except (OSError, UnicodeDecodeError) as error:
        raise CrewError("input", f"{path}: {describe_read_error(error)}") from error


def _json_records(file: TextIO) -> Iterator[Record]:
    decoder, text, line = json.JSONDecoder(), "", 1
    while True:
        start = match.end() if (match := _BETWEEN_ROWS.match(text)) else 0
        line, text = line + text.count("\n", 0, start), text[start:]
        try:
            value, end = decoder.raw_decode(text)
        except (ValueError, RecursionError) as error:
            if more := file.read(max(_CHUNK, len(text))):
                text += more
                continue
            if text:
                yield Record(line, {}, f"This row is not valid JSON: {getattr(error, 'msg', error)}.")
            return
        yield Record(line, value)
        line, text = line + text.count("\n", 0, end), text[end:]


def _table_records(file: TextIO, path: Path, columns: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)
    delimiter, above = _find_header(file, path, columns)
    file.seek(0)
    reader = csv.reader(islice(file, above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        keys = [column_key(name) for name in header]
        if twice := next((name for name in columns if keys.count(column_key(name)) > 1), None):
            yield Record(line, {}, f"There are two columns for '{twice}'.")
            return
        line = above + reader.line_num + 1
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                counts = f"It has {len(cells)} cells and the header has {len(header)}."
                yield Record(line, {}, f"{counts} Put quotes round a value that holds {delimiter!r}.")
            elif any(cells) and cells != header:
                values = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
                yield Record(line, values, may_group_by_dots=delimiter == ";")
            line = above + reader.line_num + 1
    except csv.Error as error:
        yield Record(line, {}, f"Its quotes do not pair up ({error}).")


def _find_header(file: TextIO, path: Path, columns: Collection[str]) -> tuple[str, int]:
    """The delimiter, and how many lines stand above the one that names the most columns."""
    wanted = {column_key(name) for name in columns}
    best = 0, ",", 0
    for above, line in enumerate(islice(file, _HEADER_WITHIN)):
        for delimiter in _DELIMITERS:
            named = len(wanted & set(map(column_key, next(csv.reader([line], delimiter=delimiter), ()))))
            if named > best[0]:
                best = named, delimiter, above
    if not best[0]:
        names = ", ".join(name for name in columns if not name.startswith("_"))
        raise CrewError("input", f"{path} has no header that names a field.", f"The fields are: {names}.")
    return best[1:]
