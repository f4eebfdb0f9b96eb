"""Whether conditions can hold together, found by trying the values that tell them apart."""

import ast
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from axcrew_tui.engine.base.expressions import names_in, parse
from axcrew_tui.engine.config.wiring import Reading, Source, Wiring

_MOST_TRIES = 5000
_ANOTHER = "\0another"  # a text that no condition names
_TESTS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    **dict.fromkeys((ast.Eq, ast.Is), operator.eq),
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
    ast.In: lambda item, container: item in container,
}
_OPPOSITES = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In, ast.GtE: ast.Lt, ast.LtE: ast.Gt}


@dataclass(frozen=True, slots=True)
class _Test:
    """A question about one value."""

    subject: tuple[str, Hashable]  # its text, and the stages that gave the names in it
    holds_for: Callable[[Any], Any]
    constants: tuple[Any, ...] = ()
    labels: tuple[Any, ...] = ()  # all that the value can be, where that is known
    is_length: bool = False


Formula = bool | _Test | tuple[str, list[Any]]  # "all", "any" or "none" of some formulas
Case = dict[str, Any]  # a label for each class that matters


class Conditions:
    """The `when` of stages as formulas."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._read: dict[Reading, Formula] = {}

    def all_hold(self, guards: Iterable[Reading]) -> Formula:
        for guard in guards:
            if guard not in self._read:
                self._read[guard] = self._formula(parse(guard.expression), guard)
        return "all", [self._read[guard] for guard in guards]

    def none_runs(self, sources: Iterable[Source]) -> Formula:
        return "none", [self.all_hold(source.guards) for source in sources]

    def _formula(self, node: ast.expr, at: Reading) -> Formula:
        match node:
            case ast.Constant():
                return bool(node.value)
            case ast.BoolOp():
                word = "all" if isinstance(node.op, ast.And) else "any"
                return word, [self._formula(each, at) for each in node.values]
            case ast.UnaryOp(op=ast.Not()):
                return "none", [self._formula(node.operand, at)]
            case ast.Compare():
                pairs = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
                return "all", [self._comparison(left, type(op), right, at) for left, op, right in pairs]
        return self._test(node, bool, (), at)

    def _comparison(self, left: ast.expr, op: type[ast.cmpop], right: ast.expr, at: Reading) -> Formula:
        if op in _OPPOSITES:
            return "none", [self._comparison(left, _OPPOSITES[op], right, at)]
        test = _TESTS[op]
        if (value := constant(right)) is not ... and not (op is ast.In and isinstance(value, str)):
            named = tuple(value) if op is ast.In and isinstance(value, list | tuple | set) else (value,)
            return self._test(left, lambda each: test(each, value), named, at)
        if (value := constant(left)) is not ... and op is not ast.In:
            return self._test(right, partial(test, value), (value,), at)
        if op is ast.Gt or (op is ast.Eq and ast.dump(left) > ast.dump(right)):
            left, op, right = right, ast.Lt if op is ast.Gt else op, left
        return self._test(ast.Compare(left, [op()], [right]), bool, (), at)

    def _test(
        self, node: ast.expr, holds: Callable[[Any], Any], named: tuple[Any, ...], at: Reading
    ) -> Formula:
        is_length = False
        match node:
            case ast.Call(func=ast.Name(id="len"), args=[inner]):  # so that `len(x) > 0` opposes `not x`
                node, is_length = inner, True
        givers = tuple(at.sources.get(name, ())[:1] for name in names_in(node))
        field = None if is_length else self._wiring.field_of(node, at)
        labels: tuple[Any, ...] = ()
        if field and not field.array and (field.options or field.type == "boolean"):
            labels = (*(field.options or (True, False)), *([None] if field.optional else []))
        test = _Test((ast.unparse(node), givers), holds, named, labels, is_length)
        if not (isinstance(node, ast.Name) and at.sources.get(node.id)):
            return test
        is_empty = self.none_runs(at.sources[node.id])
        if_empty = _holds(test, 0 if is_length else None)
        return "any", [("all", [is_empty, if_empty]), ("all", [("none", [is_empty]), test])]


def constant(node: ast.expr) -> Any:
    """Its value, or `...` where it is no literal."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...


def case_of(*formulas: Formula) -> Case | None:
    """A case in which all hold. None if there is none, or none was found soon."""
    pending: list[tuple[Formula, Case]] = [(_given(("all", list(formulas)), None, None), {})]
    for _ in range(_MOST_TRIES):
        if not pending:
            break
        formula, case = pending.pop()
        if formula is True:
            return case
        if tests := list(_tests_in(formula)):
            subject = tests[0].subject
            for value in reversed(_samples([test for test in tests if test.subject == subject])):
                known = {subject[0]: value} if tests[0].labels else {}
                pending.append((_given(formula, subject, value), case | known))
    return None


def _tests_in(formula: Formula) -> Iterator[_Test]:
    if isinstance(formula, _Test):
        yield formula
    elif isinstance(formula, tuple):
        for each in formula[1]:
            yield from _tests_in(each)


def _samples(tests: list[_Test]) -> list[Any]:
    if tests[0].labels:
        return list(tests[0].labels)
    named = [value for test in tests for value in test.constants]
    numbers = sorted({value for value in named if type(value) in (int, float)})
    if any(test.is_length for test in tests):
        return sorted({0, 1, *(max(int(number) + step, 0) for number in numbers for step in (-1, 0, 1))})
    if numbers:
        between = [(low + high) / 2 for low, high in pairwise(numbers)]
        return [*named, *between, 0, numbers[0] - 1, numbers[-1] + 1]
    if named and all(isinstance(value, bool) for value in named):
        return [True, False]
    return [*named, _ANOTHER, *([""] if all(named) else [])]


def _given(formula: Formula, subject: Hashable, value: Any) -> Formula:
    """What is left of the formula once the subject has this value."""
    if isinstance(formula, bool):
        return formula
    if isinstance(formula, _Test):
        return _holds(formula, value) if formula.subject == subject else formula
    word, parts = formula[0], [_given(each, subject, value) for each in formula[1]]
    deciding = word != "all"
    if any(part is deciding for part in parts):
        return word == "any"
    left = [part for part in parts if not isinstance(part, bool)]
    return (word, left) if left else word != "any"


def _holds(test: _Test, value: Any) -> bool:
    try:
        return bool(test.holds_for(value))
    except TypeError:
        return False
