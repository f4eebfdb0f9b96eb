"""What a row may hold for some agents, and checking a row against that."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.config.document import DocumentError, check_size
from axcrew_tui.engine.config.wiring import Wiring
from axcrew_tui.engine.evals.cells import holds_dates, read_cell
from axcrew_tui.engine.evals.formats import RawRow, column_key
from axcrew_tui.engine.evals.row_checks import CALLS, HISTORY, NEVER, RUBRIC, read_calls, read_history
from axcrew_tui.engine.grading.calls import Call
from axcrew_tui.engine.run.inputs import plan_inputs
from axcrew_tui.engine.signature import Field, FieldError, Signature
from axcrew_tui.engine.signature.dates import orders_in
from axcrew_tui.engine.signature.values import validate

DateOrders = dict[str, set[tuple[str, bool]]]  # by column
COMMENT, REJECTED = "_comment", "_rejected"
_RESERVED = (COMMENT, REJECTED, RUBRIC, CALLS, NEVER, HISTORY)
_REJECTED_FIELD = Field(REJECTED, "object")
_MISSPELT_LIKENESS = 0.8  # one wrong letter in five


@dataclass(frozen=True, slots=True)
class DataRow:
    line: int
    inputs: dict[str, Any]
    expected: dict[str, Any]
    rejected: dict[str, Any] | None
    comment: str
    others: dict[str, Any]  # columns that only a metric function sees
    rubric: str = ""
    calls: list[Call] = field(default_factory=list)
    never: list[Call] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)  # in OpenAI's chat form

    @property
    def example(self) -> dict[str, Any]:
        reserved: dict[str, Any] = {COMMENT: self.comment, REJECTED: self.rejected, RUBRIC: self.rubric}
        reserved |= {CALLS: self.calls, NEVER: self.never, HISTORY: self.history}
        return self.others | self.inputs | self.expected | {k: v for k, v in reserved.items() if v}


class Columns:
    def __init__(
        self,
        wiring: Wiring,
        answerers: Sequence[Signature],
        primary: str,
        *,
        has_metric: bool,
        rubric: str = "",
    ) -> None:
        """What an earlier stage writes is an expected output, so it can never go in as an input.

        `rubric` holds for every row.
        """
        self.inputs = {field.name: field for field in plan_inputs(wiring, [], has_message=False).open_fields}
        self.outputs = {
            field.name: field
            for outputs in (*(each.outputs for each in reversed(answerers)), wiring.outputs.values())
            for field in outputs
            if not field.internal and field.name not in self.inputs
        }
        self.primary, self.has_metric = "" if has_metric else primary, has_metric
        self.names = [*self.inputs, *self.outputs, *_RESERVED]
        self.rubric = rubric.strip()
        self.texts = {name for name, field in self.outputs.items() if _is_free_text(field)}
        self.classes = {name: each for name, each in self.outputs.items() if each.options and not each.array}
        self._by_key = {column_key(name): name for name in self.names}
        self._fields = {name: Field(name) for name in self.names} | {REJECTED: _REJECTED_FIELD}
        self._fields |= self.outputs | self.inputs
        self.dated = {name for name, field in self._fields.items() if holds_dates(field)}

    def can_score(self, row: DataRow) -> bool:
        has_check = row.expected or row.rubric or row.calls or row.never or row.rejected is not None
        return bool(self.has_metric or self.rubric or has_check)

    def rubric_of(self, row: DataRow) -> str:
        return f"{self.rubric}\n{row.rubric}".strip()

    def with_sorted_labels(self, values: dict[str, Any]) -> dict[str, Any]:
        """The order of a `class[]` says nothing."""
        return _sorted_labels(self.outputs.values(), values)

    def misspelt(self, column: str, filled: Iterable[str]) -> str | None:
        """The field that no row fills, and that this unknown column all but names."""
        from difflib import get_close_matches

        counted = {*self.inputs, *([self.primary] if self.primary else self.outputs)} - set(filled)
        if column.startswith("_"):
            counted = set(_RESERVED) - set(filled)
        unfilled = {column_key(name): name for name in sorted(counted)}
        close = get_close_matches(column_key(column[:200]), unfilled, n=1, cutoff=_MISSPELT_LIKENESS)
        return unfilled[close[0]] if close else None

    def date_orders(self, raw_rows: Iterable[RawRow]) -> DateOrders:
        """How each column writes day and month, as far as its dates show it."""
        orders: DateOrders = {name: set() for name in self.dated}
        for raw_row in raw_rows:
            for key, value in raw_row.values.items() if isinstance(raw_row.values, Mapping) else ():
                if (name := self._name_of(key)) in orders and isinstance(value, str):
                    orders[name] |= orders_in(value)
        return orders

    def row(self, raw_row: RawRow, folder: Path, orders: DateOrders) -> DataRow:
        """Raises FieldError."""
        if raw_row.problem or not isinstance(raw_row.values, Mapping):
            raise FieldError(raw_row.problem or "A row must be an object, keyed by the fields.")
        try:
            check_size(raw_row.values)
        except DocumentError as error:
            raise FieldError(f"This row {error}") from None
        values, others = self._sorted_out(raw_row, orders)
        given = {
            name: _located(values[name], folder, field.array) if field.is_media else values[name]
            for name, field in self.inputs.items()
            if name in values
        }
        typed = validate(tuple(self.inputs.values()), given, "user")
        wanted = {name: value for name, value in values.items() if name in self.outputs or name == REJECTED}
        expected = validate((*self.outputs.values(), _REJECTED_FIELD), wanted, "example")
        rejected = expected.pop(REJECTED, None)
        expected, rejected = self.with_sorted_labels(expected), rejected and self.with_sorted_labels(rejected)
        if self.primary:
            expected = {name: value for name, value in expected.items() if name == self.primary}
            if rejected and self.primary in rejected:
                rejected = {self.primary: rejected[self.primary]}
        # An attachment stays a path until its row runs.
        inputs = typed | {name: value for name, value in given.items() if _are_paths(value)}
        comment, rubric = (_text(values.get(name, "")) for name in (COMMENT, RUBRIC))
        calls, never = (read_calls(name, values.get(name, [])) for name in (CALLS, NEVER))
        history = read_history(values[HISTORY]) if HISTORY in values else []
        row = DataRow(
            raw_row.line, inputs, expected, rejected, comment, others, rubric, calls, never, history
        )
        if not (self.can_score(row) or row.comment):
            outputs = self.primary or " or ".join(self.outputs)
            raise FieldError(f"It has no expected output ({outputs}), and no {RUBRIC}, {CALLS} or {NEVER}.")
        return row

    def _sorted_out(self, raw_row: RawRow, orders: DateOrders) -> tuple[dict[str, Any], dict[str, Any]]:
        values: dict[str, Any] = {}
        others: dict[str, Any] = {}
        for key, value in raw_row.values.items():
            name = self._name_of(key)
            if name is None:
                others[str(key)] = value
            elif name in values:
                raise FieldError(f"It has two values for '{name}'.")
            elif (cell := read_cell(self._fields[name], value, orders.get(name, ()))) is not None:
                values[name] = cell
                is_unclear = raw_row.may_group_by_dots and re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", value)
                if is_unclear and self._fields[name].type == "number":
                    readings = f"{value.replace('.', '')} or {value}0"
                    raise FieldError(f"'{name}' is ambiguous: write {readings}, not {value}.")
        return values, others

    def _name_of(self, key: Any) -> str | None:
        return key if key in self._fields else self._by_key.get(column_key(key))


def _is_free_text(field: Field) -> bool:
    return field.kind in ("string", "code") and not (field.options or field.pattern)


def _text(value: Any) -> str:
    """A list has an item on each line."""
    return "\n".join(map(str, value if isinstance(value, list) else [value])).strip()


def _sorted_labels(fields: Iterable[Field], values: dict[str, Any]) -> dict[str, Any]:
    def sort(field: Field, value: Any) -> Any:
        if isinstance(value, list):
            return sorted(value, key=str) if field.type == "class" else [sort(field, item) for item in value]
        return _sorted_labels(field.fields, value) if isinstance(value, dict) else value

    return values | {field.name: sort(field, values[field.name]) for field in fields if field.name in values}


def _located(value: Any, folder: Path, is_array: bool = False) -> Any:
    if is_array and isinstance(value, str):
        value = validate((Field("paths", array=True),), {"paths": value}, "user")["paths"]
    if isinstance(value, list):
        return [_located(item, folder) for item in value]
    if isinstance(value, str | Path) and not re.match(r"(?i)\s*(https?://|data:|[{\[])", str(value)):
        return folder / user_path(str(value).strip())
    return value


def _are_paths(value: Any) -> bool:
    return all(isinstance(item, Path) for item in (value if value and isinstance(value, list) else [value]))
