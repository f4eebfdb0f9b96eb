"""The dataset: rows that have all been checked. They wait in a temporary file, so that memory stays flat."""

import json
import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from hashlib import blake2b
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.evals.columns import Columns, DataRow, DateOrders
from axcrew_tui.engine.evals.formats import MismatchError, RawRow, read_raw_rows
from axcrew_tui.engine.signature import FieldError
from axcrew_tui.engine.tools.tables import unpacked

Data = str | os.PathLike[str] | Iterable[Mapping[str, Any]]
_MOST_PROBLEMS = 10
_values_of = attrgetter(*(each.name for each in fields(DataRow)))
_content_of = attrgetter("inputs", "history", "expected", "rejected", "rubric", "calls", "never")


class Rows:
    def __init__(self, data: Data, columns: Columns) -> None:
        """Raises with the rows that are bad."""
        self.path: Path | None = None
        read: Callable[[], Iterator[RawRow]]
        if isinstance(data, str | os.PathLike):
            self.path = user_path(data)
            read = partial(read_raw_rows, self.path, columns.names)
        else:
            given = unpacked(data)  # a data frame gives its rows
            read = partial(map, partial(RawRow, 0), list(given) if columns.dated else given)
        orders = columns.date_orders(read()) if columns.dated else {}  # a later row may settle an earlier
        self.unit = "line" if self.path else "row"
        self.scorable = array("L")  # the others have only a comment
        self.keys = array("Q")  # of those: the same for the same row, wherever it stands in whichever file
        self.given, self.always_given, self.expected = set[str](), set(columns.inputs), set[str]()  # fields
        self.called: set[str] = set()  # the tools that the rows name
        self.forbidden: set[str] = set()  # those of them in `_never`
        self.has_rubric = False
        self.other_columns: dict[str, None] = {}
        self._offsets, self._hash = array("Q"), blake2b(digest_size=16)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._fill(self._numbered(read()), columns, orders)
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> DataRow:
        self._file.seek(self._offsets[index])
        return DataRow(*json.loads(self._file.readline()))

    def __iter__(self) -> Iterator[DataRow]:
        return (self[index] for index in range(len(self)))

    @property
    def name(self) -> str:
        return self.path.name if self.path else "examples"

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()

    def close(self) -> None:
        self._file.close()

    def _numbered(self, raw_rows: Iterator[RawRow]) -> Iterator[RawRow]:
        """In a JSON array on one line, only its number tells a row from the others."""
        first = list(islice(raw_rows, 2))
        if len(first) == 2 and first[0].line == first[1].line:
            self.unit = "row"
        for number, raw_row in enumerate(chain(first, raw_rows), 1):
            yield replace(raw_row, line=number) if self.unit == "row" else raw_row

    def _note(self, row: DataRow) -> None:
        self.given.update(row.inputs)
        self.always_given.intersection_update(row.inputs)
        self.expected.update(row.expected)
        self.called.update(call["name"] for call in (*row.calls, *row.never))
        self.forbidden.update(call["name"] for call in row.never)
        self.has_rubric = self.has_rubric or bool(row.rubric)

    def _fill(self, raw_rows: Iterable[RawRow], columns: Columns, orders: DateOrders) -> None:
        folder = self.path.absolute().parent if self.path else Path.cwd()
        problems, bad, filled = [], 0, set[str]()

        def portable(value: Any) -> str:
            return Path(os.path.relpath(value, folder)).as_posix() if isinstance(value, Path) else str(value)

        as_key, as_line = json.JSONEncoder(sort_keys=True, default=portable), json.JSONEncoder(default=str)
        for raw_row in raw_rows:
            try:
                row = columns.row(raw_row, folder, orders)
            except FieldError as error:
                bad += 1
                if bad <= _MOST_PROBLEMS:
                    problems.append(f"{self.unit} {raw_row.line}: {error}")
                continue
            if columns.can_score(row):
                self.scorable.append(len(self))
                key = blake2b(as_key.encode(_content_of(row)).encode(), digest_size=8)
                self.keys.append(int.from_bytes(key.digest()))
            filled.update(row.example)
            self._note(row)
            if len(self.other_columns) < _MOST_PROBLEMS:
                self.other_columns |= dict.fromkeys(row.others)
            line = as_line.encode(_values_of(row)).encode() + b"\n"
            self._offsets.append(self._file.tell())
            self._file.write(line)
            self._hash.update(line)
        source = self.path or "The data"
        if bad:
            rest = [f"And {bad - len(problems):,} more."] if bad > len(problems) else []
            heading = f"{source} has {bad:,} bad row{'s' if bad > 1 else ''}, so nothing was run."
            raise MismatchError("input", "\n  ".join([heading, *problems, *rest]))
        if not len(self):
            raise CrewError("input", f"{source} has no rows.")
        for column in () if columns.has_metric else self.other_columns:
            if name := columns.misspelt(column, filled):  # ignoring it would give a wrong score
                hint = f"Rename it to '{name}', or to something unlike it."
                message = f"{source} has the column '{column}', but no value for '{name}'."
                raise CrewError("input", message, hint)
