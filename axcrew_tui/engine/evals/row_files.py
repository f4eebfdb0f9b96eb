"""Adding a row to a file of rows, which otherwise stays as it was written."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import describe_read_error, read_text, user_path, write_atomically
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.evals.formats import column_key, find_header, holds_json, json_rows

_MAX_BYTES = 200_000_000
_USE_JSONL = "Add it to a .jsonl file."
_FORMULA = re.compile(r"[=+\-@](?![\d.]*$)")


def append_row(file: str | os.PathLike[str], row: Mapping[str, Any]) -> None:
    """To JSONL, a JSON array or CSV. The file is made if it is missing, and a table gains any new column."""
    path = user_path(file)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise CrewError(
            "input", f"{path} is a workbook, and saving it anew could lose what is in it.", _USE_JSONL
        )
    try:
        text, has_mark = "", False
        if path.exists():
            if not path.is_file():
                raise CrewError("input", f"{path} is not a file.")
            text = read_text(path, _MAX_BYTES)
            with path.open("rb") as raw:  # a spreadsheet tells Unicode by the mark, so one stays
                has_mark = raw.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    except (OSError, UnicodeDecodeError) as error:
        raise CrewError("input", f"{path}: {describe_read_error(error)}") from error
    end = "\r\n" if "\r\n" in text else "\n"
    if holds_json(path, text) or not (text.strip() or path.suffix.lower() in (".csv", ".tsv")):
        text = _with_object(path, text, row, end)
    else:
        text = _with_cells(path, text, row, end)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, storable(f"\ufeff{text}" if has_mark else text))
    except OSError as error:
        raise CrewError("input", f"{path} cannot be written: {error.strerror}.") from error


def _with_object(path: Path, text: str, row: Mapping[str, Any], end: str) -> str:
    added, kept = json.dumps(row, ensure_ascii=False, default=str), text.rstrip()
    before = list(json_rows(io.StringIO(text)))
    if len(before) == 1 and not before[0].problem and not _names_any(before[0].values, row):
        raise CrewError("input", f"{path} holds no rows of these fields, one after another.", _USE_JSONL)
    if not kept and path.suffix.lower() == ".json":
        kept = "[]"
    if kept.endswith("]"):
        head = kept[:-1].rstrip()
        changed = f"{head}{'' if head.endswith(('[', ',')) else ','}{end}  {added}{end}]{end}"
    else:
        changed = f"{kept}{end}{added}{end}" if kept else added + end
    after = list(json_rows(io.StringIO(changed)))
    if len(after) != len(before) + 1 or after[-1].problem:
        raise CrewError(
            "input", f"{path} does not end as a list of rows does, so nothing was added.", _USE_JSONL
        )
    return changed


def _names_any(values: Any, row: Mapping[str, Any]) -> bool:
    """A lone object may be a whole table, as pandas writes it, which no row can follow."""
    if not isinstance(values, dict):
        return False
    cells = [value for name, value in values.items() if column_key(name) in map(column_key, row)]
    return any(not (isinstance(cell, dict) and cell and all(map(str.isdecimal, cell))) for cell in cells)


def _with_cells(path: Path, text: str, row: Mapping[str, Any], end: str) -> str:
    delimiter, above, lines = "\t" if path.suffix.lower() == ".tsv" else ",", 0, [""]
    if text.strip():
        delimiter, above = find_header(io.StringIO(text), path, row)
        lines = text.rstrip("\r\n").split("\n")
    header = lines[above].removesuffix("\r")
    columns = [column_key(name) for name in next(csv.reader([header], delimiter=delimiter))]
    if new := [name for name in row if column_key(name) not in columns]:
        lines[above] = delimiter.join(filter(None, [header, *new])) + lines[above][len(header) :]
        columns += map(column_key, new)
    cells = {column_key(name): _cell(value) for name, value in row.items()}
    added = io.StringIO()
    csv.writer(added, delimiter=delimiter, lineterminator=end).writerow(cells.get(key, "") for key in columns)
    return "\n".join(lines) + end + added.getvalue()


def _cell(value: Any) -> str:
    """A space, which reading drops, keeps a spreadsheet from taking text for a formula."""
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return f" {value.strip()}" if _FORMULA.match(value.strip()) else value.strip()
