"""What is wrong with the way that stages pass values on, found before any of them runs."""

import ast
from collections.abc import Iterator
from itertools import combinations

from axcrew_tui.engine.base.expressions import parse
from axcrew_tui.engine.base.stage_expressions import METHODS
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.conditions import Case, Conditions, case_of, constant
from axcrew_tui.engine.config.problems import Problem
from axcrew_tui.engine.config.stages import around
from axcrew_tui.engine.config.wiring import Reading, Source, Wiring
from axcrew_tui.engine.signature import Field

_IN_PYTHON = {"true": "True", "false": "False", "null": "None", "none": "None"}


class WiringCheck:
    """The faults of a crew's stages, and what is only doubtful."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._conditions = wiring, Conditions(wiring)
        self._calls = [reading for reading in wiring.readings if not reading.part]
        self._first_to_ask: dict[str, Reading] = {}  # for each input of the crew
        self._always_given: set[str] = set()
        for reading in self._calls:
            for field in (each for each in reading.inputs if not reading.sources[each.name]):
                self._first_to_ask.setdefault(field.name, reading)
                if not field.optional:
                    self._always_given.add(field.name)
        self._crew_inputs = {*self._first_to_ask, *(each.name for each in wiring.listed_inputs)}

    def problems(self) -> Iterator[Problem]:
        for reading in self._wiring.readings:
            if reading.part:
                found = [*self._unknown_names(reading), *self._wrong_comparisons(reading)]
                found += (self._wrong_listing if reading.part == "forEach" else self._always_true)(reading)
            else:
                found = [*self._wrong_arguments(reading), *self._wrong_inputs(reading)]
            yield from (Problem(each, f"{reading.key}.{reading.part}".rstrip(".")) for each in found)
        for key, stage in self._wiring.stages.items():
            if stage.parallel:
                yield from self._shared_outputs(key)

    def warnings(self) -> Iterator[Problem]:
        for reading in self._calls:
            for field in reading.inputs if reading.stage.agent else ():
                is_first = self._first_to_ask.get(field.name) is reading and not field.optional
                if (
                    is_first
                    and field not in self._calls[0].inputs[:1]
                    and self._is_in_loop(field.name, reading)
                ):
                    message = (
                        f"in the first round no stage has given {field.name}, so {reading.stage.title} takes "
                        f"it from the user. To leave it empty there, write `{field.name}?`."
                    )
                    yield Problem(message, reading.key)
        yield from self._unrouted()

    def _unknown_names(self, reading: Reading) -> Iterator[str]:
        for name, sources in reading.sources.items():
            if sources or name in self._crew_inputs:
                continue
            if name.lower() in _IN_PYTHON:
                yield f"there is no '{name}'. Write {_IN_PYTHON[name.lower()]}."
            elif (
                reading.follows_unknown
                or self._is_in_loop(name, reading)
                or any(each.shape.has_other_inputs for each in self._calls)
            ):
                continue
            elif name in self._wiring.outputs:
                yield f"no stage before this one gives '{name}'."
            elif any(name in each.options for each in self._wiring.outputs.values()):
                yield f"there is no input or output called {name}. As a label, it needs quotes: '{name}'."
            else:
                known = sorted(
                    {*self._crew_inputs, *self._wiring.outputs, *self._item_names(reading), "state"}
                )
                yield f"there is no input or output '{name}'. {suggest(name, known)}"

    def _item_names(self, reading: Reading) -> Iterator[str]:
        holders = (self._wiring.stages[key] for key in around(reading.key)[:-1])
        return (stage.item_name for stage in holders if stage.for_each)

    def _is_in_loop(self, name: str, reading: Reading) -> bool:
        """Whether the round before may have given it."""
        for loop in reading.loops:
            inside = [shape for key, shape in self._wiring.shapes.items() if key.startswith(f"{loop}.")]
            if any(each.has_other_outputs or name in (one.name for one in each.outputs) for each in inside):
                return True
        return False

    def _wrong_comparisons(self, reading: Reading) -> Iterator[str]:
        for node in ast.walk(parse(reading.expression)):
            if isinstance(node, ast.Compare):
                for left, op, right in zip(
                    [node.left, *node.comparators], node.ops, node.comparators, strict=False
                ):
                    for subject, other in ((left, right), (right, left)):
                        field, value = self._wiring.field_of(subject, reading), constant(other)
                        if field and value is not ...:
                            yield from _mismatches(ast.unparse(subject), field, op, value)
            elif isinstance(node, ast.Attribute):
                owner = self._wiring.field_of(node.value, reading)
                members = [each.name for each in owner.fields] if owner and not owner.array else []
                if members and node.attr not in members and node.attr not in METHODS:
                    yield f"{ast.unparse(node.value)} has no '{node.attr}'. {suggest(node.attr, members)}"
                elif owner and (owner.array or owner.type == "string") and node.attr not in METHODS:
                    name = ast.unparse(node.value)
                    yield f"{name} has no '{node.attr}'. Its length is `len({name})`."

    def _always_true(self, reading: Reading) -> Iterator[str]:
        for node in _alternatives(parse(reading.expression)):
            field, text = self._wiring.field_of(node, reading), ast.unparse(node)
            if isinstance(node, ast.List | ast.Tuple | ast.Set) or isinstance(constant(node), str):
                yield f"{text} by itself is no condition. Compare a value with it, by `==` or `in`."
            elif field and field.options and not (field.array or field.optional):
                sources = reading.sources.get(text, ())
                if sources and all(set(each.guards) <= set(reading.guards) for each in sources):
                    yield f"{text} holds for every label. Write `{text} == {field.options[0]!r}`."

    def _wrong_listing(self, reading: Reading) -> Iterator[str]:
        node, stage = parse(reading.expression), reading.stage
        field = self._wiring.field_of(node, reading)
        if field and not field.array and field.type != "json":
            way_out = f"Make it `{field.name}:{field.type}[]`, or go over another value."
            yield f"{reading.expression} is of the type {field.type_label}, and no list. {way_out}"
        elif isinstance(node, ast.Constant | ast.Compare | ast.Dict | ast.UnaryOp):
            yield f"{reading.expression} is no list."
        inside = [
            each for each in self._wiring.readings if reading.key in around(each.key) and each is not reading
        ]
        is_taken = any(stage.item_name in each.sources for each in inside)
        is_unknown = any(each.shape.has_other_inputs for each in inside if not each.part)
        if isinstance(node, ast.Name | ast.Attribute) and not (is_taken or is_unknown):
            nearest = suggest(stage.item_name, [field.name for each in inside for field in each.inputs])
            yield f"nothing here has an input '{stage.item_name}' for the item. Name one with `as`. {nearest}"

    def _wrong_arguments(self, reading: Reading) -> Iterator[str]:
        names = [field.name for field in reading.shape.inputs]
        for name in reading.stage.args:
            if names and name not in names:
                yield f"{reading.stage.title} has no parameter '{name}' for `args`. {suggest(name, names)}"

    def _wrong_inputs(self, reading: Reading) -> Iterator[str]:
        for field in reading.inputs:
            name, sources, title = field.name, reading.sources[field.name], reading.stage.title
            if any(each.is_collected for each in sources) and not field.array and field.type != "json":
                way_out = f"Let {title} take it as one, such as `{name}:{field.type}[]`."
                yield f"after a forEach, {name} is a list. {way_out}"
            if field.optional or reading.follows_unknown:
                continue
            if not sources:
                if self._first_to_ask[name] is reading and (sibling := self._given_beside(name, reading)):
                    yield f"{title} needs {name} from {sibling.title}, which runs beside it. Put it after."
            elif name not in self._always_given:
                runs = self._conditions.all_hold(reading.guards)
                if (case := case_of(runs, self._conditions.none_runs(sources))) is not None:
                    givers = " and ".join(dict.fromkeys(each.title for each in sources))
                    yield (
                        f"{title} needs {name}, which is empty if {givers} "
                        f"{'are' if ' and ' in givers else 'is'} skipped{_as_in(case)}. "
                        f"Make it optional, give {title} the same `when`, or add a stage for that case."
                    )

    def _given_beside(self, name: str, reading: Reading) -> Source | None:
        holders = around(reading.key)
        for key in holders:
            for branch, _ in self._wiring.stages[key].inner(key) if self._wiring.stages[key].parallel else ():
                for source in () if branch in holders else self._wiring.gives[branch]:
                    if source.field.name == name:
                        return source
        return None

    def _shared_outputs(self, key: str) -> Iterator[Problem]:
        givers: dict[str, list[tuple[str, Source]]] = {}
        for branch, _ in self._wiring.stages[key].inner(key):
            for source in self._wiring.gives[branch]:
                givers.setdefault(source.field.name, []).append((branch, source))
        for name, sources in givers.items():
            for (branch, one), (other_branch, other) in combinations(sources, 2):
                both = self._conditions.all_hold((*one.guards, *other.guards))
                if branch != other_branch and case_of(both) is not None:
                    message = f"{one.title} and {other.title} run side by side, and both give '{name}'."
                    yield Problem(f"{message} Rename one.", f"{key}.parallel")
                    break

    def _unrouted(self) -> Iterator[Problem]:
        """A label for which no stage follows, so that the label itself would be the answer."""
        last = self._wiring.last_stages
        calls = {reading.key: reading for reading in self._calls}
        outputs = calls[last[0]].shape.outputs if len(last) > 1 else ()
        if outputs and all(each.options and not each.array for each in outputs):
            later = [self._conditions.all_hold(calls[key].guards) for key in last[1:]]
            case = case_of(self._conditions.all_hold(calls[last[0]].guards), ("none", later))
            if case and outputs[0].name in case:
                message = f"if no later stage runs{_as_in(case)}, the answer is only that label."
                yield Problem(f"{message} Add a stage for that case.", last[0])


def _alternatives(node: ast.expr) -> list[ast.expr]:
    """The parts of a condition that each count as true or false."""
    if isinstance(node, ast.BoolOp):
        return [part for each in node.values for part in _alternatives(each)]
    return _alternatives(node.operand) if isinstance(node, ast.UnaryOp) else [node]


def _as_in(case: Case) -> str:
    parts = (f"{name} is {'empty' if value is None else repr(value)}" for name, value in case.items())
    return f", as when {' and '.join(parts)}" if case else ""


def _mismatches(name: str, field: Field, op: ast.cmpop, value: object) -> Iterator[str]:
    is_equality = isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot)
    if field.array and is_equality and isinstance(value, str):
        yield f"{name} is a list here. Write `{value!r} in {name}`."
    elif field.type == "boolean" and is_equality and isinstance(value, str):
        yield f"{name} is a boolean, and never the text {value!r}. Write `{name}` or `not {name}`."
    elif field.type == "number" and is_equality and isinstance(value, str):
        yield f"{name} is a number, and never the text {value!r}. Leave the quotes out."
    elif field.type == "string" and not field.array and isinstance(value, int | float):
        yield f"{name} is text, and never {value!r}. Put that in quotes, or give {name} another type."
    elif field.options and (is_equality or isinstance(op, ast.In | ast.NotIn)):
        is_many = isinstance(value, list | tuple | set)
        if not (is_many or is_equality or field.array):  # a search in text
            return
        for label in value if isinstance(value, list | tuple | set) else [value]:
            if label is not None and label not in field.options:
                yield f"{name} has no label {label!r}. {suggest(str(label), field.options)}"
