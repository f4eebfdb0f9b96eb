"""Where each value that a stage reads comes from, worked out without running anything."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from axcrew_tui.engine.base.expressions import names_in, parse
from axcrew_tui.engine.config.stages import Stage, all_stages, around, keyed
from axcrew_tui.engine.signature import Field, Signature


@dataclass(frozen=True, slots=True)
class Shape:
    """What an agent or a function takes and gives. A value of no known type is `json`."""

    inputs: tuple[Field, ...] = ()
    outputs: tuple[Field, ...] = ()
    has_other_outputs: bool = False  # a function that does not say what it returns
    has_other_inputs: bool = False  # one that is not loaded
    untyped: frozenset[str] = frozenset()  # parameters with no hint, which the message may fill

    @classmethod
    def of(cls, signature: Signature) -> "Shape":
        return cls(signature.inputs, tuple(each for each in signature.outputs if not each.internal))


UNKNOWN = Shape(has_other_outputs=True, has_other_inputs=True)


@cache
def _as_json() -> TypeAdapter[Shape]:
    return TypeAdapter(Shape)


def _shape_key(stage: Stage) -> str:
    return f"{stage.function} {stage.output}".rstrip()


def recorded_shape(stage: Stage, function_shapes: Mapping[str, Any]) -> Shape:
    try:
        recorded = function_shapes[_shape_key(stage)]
        return _as_json().validate_python(recorded)
    except (KeyError, ValidationError):
        return UNKNOWN


@dataclass(frozen=True, slots=True, eq=False)
class Source:
    """A stage that gives a value, if its guards hold."""

    key: str
    title: str
    field: Field
    guards: tuple["Reading", ...]  # the `when` of the stage and of those around it
    is_collected: bool = False  # a forEach made a list of it


Scope = dict[str, tuple[Source, ...]]


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    """A place that reads values: a call's inputs, or the expression under the key `part`."""

    key: str
    stage: Stage
    part: str  # "when", "forEach", "until", or empty for a call
    sources: Mapping[str, tuple[Source, ...]]  # for each name that it reads; none for an input of the crew
    guards: tuple["Reading", ...]
    follows_unknown: frozenset[str]  # the keys of the functions before it that may give anything
    loops: tuple[str, ...]  # the keys of the `repeat` stages around it
    expression: str = ""
    shape: Shape = UNKNOWN

    @property
    def inputs(self) -> list[Field]:
        """A call's, without those that its `args` fix."""
        return [each for each in self.shape.inputs if each.name not in self.stage.args]


@dataclass(slots=True)
class _Place:
    scope: Scope = field(default_factory=dict)
    guards: tuple[Reading, ...] = ()
    loops: tuple[str, ...] = ()
    follows_unknown: frozenset[str] = frozenset()

    def inside(self) -> "_Place":
        return replace(self, scope=dict(self.scope))


class Wiring:
    """The readings of a list of stages from top to bottom, and the values that each stage gives."""

    def __init__(self, stages: Sequence[Stage], shape_of: Callable[[Stage], Shape]) -> None:
        self.top = keyed(stages)
        self.stages = dict(all_stages(self.top))
        self.shapes = {
            key: shape_of(each) for key, each in self.stages.items() if each.agent or each.function
        }
        self.readings: list[Reading] = []
        self.gives: dict[str, list[Source]] = {}  # by stage, as those after it see them
        place = _Place()
        for key, stage in self.top:
            self._add(self._visit(key, stage, place), place)

    @cached_property
    def agents(self) -> list[str]:
        """From top to bottom, each once."""
        return list(dict.fromkeys(each.agent for each in self.stages.values() if each.agent))

    @cached_property
    def function_shapes(self) -> dict[str, Any]:
        """As JSON for a task's record, so that a replay passes on the same values without the code."""
        return {
            _shape_key(self.stages[key]): _as_json().dump_python(shape, mode="json", exclude_defaults=True)
            for key, shape in self.shapes.items()
            if self.stages[key].function
        }

    @cached_property
    def listed_inputs(self) -> tuple[Field, ...]:
        """A list that the first stage goes over and that no signature declares is an input too."""
        first = next((each for each in self.readings if each.part != "when"), None)
        if not (first and first.part == "forEach" and first.expression in first.sources):
            return ()
        name, item = first.expression, first.stage.item_name
        if name in self._declared_inputs or name in self.outputs:
            return ()
        like = self._declared_inputs.get(item)
        one = like if like and not like.array else Field(item, "json")
        is_untyped = any(item in shape.untyped for shape in self.shapes.values())
        return (replace(one, name=name, array=True, optional=False, type="json" if is_untyped else one.type),)

    @cached_property
    def inputs(self) -> dict[str, Field]:
        """All that may be given by name."""
        return {each.name: each for each in self.listed_inputs} | self._declared_inputs

    @cached_property
    def _declared_inputs(self) -> dict[str, Field]:
        return {each.name: each for reading in reversed(self.readings) for each in reading.inputs}

    @cached_property
    def outputs(self) -> dict[str, Field]:
        """All that any stage may give, each as the last to give it has it."""
        return {source.field.name: source.field for key, _ in self.top for source in self.gives[key]}

    @cached_property
    def names(self) -> set[str]:
        """All that an expression may read, though it may be empty."""
        return {*self.inputs, *self.outputs}

    @cached_property
    def expressions(self) -> dict[str, Reading]:
        """By their place, such as `stages[1].when`."""
        return {f"{each.key}.{each.part}": each for each in self.readings if each.part}

    def unknown_in(self, key: str) -> set[str]:
        """The keys of the functions that may give anything, of those that the stage is or holds."""
        inside = (inner for inner in self.shapes if inner.startswith(key))
        return {inner for inner in inside if self.shapes[inner].has_other_outputs}

    def is_collected(self, name: str, at: Reading) -> bool:
        """Whether a forEach has made the list that is read there."""
        if sources := at.sources.get(name):
            return any(each.is_collected for each in sources)
        groups = {key for giver in at.follows_unknown for key in around(giver)}.difference(around(at.key))
        return any(self.stages[key].for_each for key in groups)

    def reads_state_in(self, key: str) -> bool:
        inside = (each for each in self.expressions.values() if each.key.startswith(key))
        return any("state" in names_in(parse(each.expression)) for each in inside)

    @cached_property
    def unknown_lists(self) -> list[str]:
        """The inputs that are lists, and that only such a function can give."""
        later = (reading for reading in self.readings if reading.follows_unknown)
        return [one.name for each in later for one in each.inputs if one.array and not each.sources[one.name]]

    @cached_property
    def last_stages(self) -> list[str]:
        """The keys of the agents and functions whose outputs may be the task's, from top to bottom."""
        return self._last_of(self.top)

    def field_of(self, node: ast.expr, at: Reading) -> Field | None:
        """The type of a name in an expression, or of a member of one, where that is sure."""
        if isinstance(node, ast.Attribute):
            owner = self.field_of(node.value, at)
            members = owner.fields if owner and not owner.array else ()
            return next((each for each in members if each.name == node.attr), None)
        if not isinstance(node, ast.Name) or node.id not in at.sources:
            return None
        if not (fields := [source.field for source in at.sources[node.id]]):
            return None if at.follows_unknown else self.inputs.get(node.id)
        if len({(each.type, each.array, each.fields) for each in fields}) > 1:
            return None
        labels = tuple(dict.fromkeys(label for each in fields for label in each.options))
        return replace(fields[0], options=labels, optional=any(each.optional for each in fields))

    def _last_of(self, stages: Sequence[tuple[str, Stage]]) -> list[str]:
        found: list[str] = []
        for key, stage in stages:
            inner = stage.inner(key)
            shape = self.shapes.get(key)
            if shape and not (shape.outputs or shape.has_other_outputs):
                continue
            if stage.parallel or stage.repeat:
                own = [last for each in inner for last in self._last_of([each])]
            else:
                own = self._last_of(inner) if inner else [key]
            is_sure = not any(each.when for _, each in all_stages([(key, stage)]))
            found = own if own and is_sure else found + own
        return found

    def _visit(self, key: str, stage: Stage, outer: _Place) -> list[Source]:
        place = replace(outer)
        if stage.when:
            place.guards += (self._read_expression(key, stage, "when", stage.when, outer),)
        if stage.for_each:
            listing = self._read_expression(key, stage, "forEach", stage.for_each, place)
            place = place.inside()
            place.scope[stage.item_name] = (Source(key, "forEach", _item_of(listing), ()),)
        given = self._visit_form(key, stage, place)
        if stage.for_each:
            lists = {each.field.name: _collected(each, place.guards) for each in given}
            given = list(lists.values())
        outer.follows_unknown |= place.follows_unknown
        self.gives[key] = given
        return given

    def _visit_form(self, key: str, stage: Stage, place: _Place) -> list[Source]:
        if shape := self.shapes.get(key):
            names = [each.name for each in shape.inputs if each.name not in stage.args]
            self._read(key, stage, "", names, place, shape=shape)
            place.follows_unknown |= self.unknown_in(key)
            return [Source(key, stage.title, _labelled(stage, each), place.guards) for each in shape.outputs]
        given: list[Source] = []
        inside = place.inside()
        inside.loops += (key,) if stage.repeat else ()
        for inner_key, inner in stage.inner(key):
            here = replace(inside) if stage.parallel else inside
            sources = self._visit(inner_key, inner, here)
            given += sources
            if not stage.parallel:
                self._add(sources, inside)
        if stage.until:
            self._read_expression(key, stage, "until", stage.until, inside)
        place.follows_unknown |= self.unknown_in(key)
        return given

    @staticmethod
    def _add(sources: list[Source], place: _Place) -> None:
        for source in sources:
            name = source.field.name
            is_sure = source.guards == place.guards
            place.scope[name] = (source,) if is_sure else (*place.scope.get(name, ()), source)

    def _read_expression(self, key: str, stage: Stage, part: str, text: str, place: _Place) -> Reading:
        names = [name for name in names_in(parse(text)) if name != "state" or name in place.scope]
        return self._read(key, stage, part, names, place, expression=text)

    def _read(
        self,
        key: str,
        stage: Stage,
        part: str,
        names: list[str],
        place: _Place,
        expression: str = "",
        shape: Shape = UNKNOWN,
    ) -> Reading:
        sources = {name: place.scope.get(name, ()) for name in names}
        where = (place.guards, place.follows_unknown, place.loops)
        self.readings.append(Reading(key, stage, part, sources, *where, expression, shape))
        return self.readings[-1]


def _labelled(stage: Stage, output: Field) -> Field:
    """The answer to a question with fixed choices is one of them."""
    choices = stage.args.get("choices") if stage.function == "AskUser" else None
    if not (choices and isinstance(choices, list)):
        return output
    return replace(output, type="class", options=tuple(str(each).strip() for each in choices))


def _item_of(listing: Reading) -> Field:
    name, sources = listing.stage.item_name, listing.sources.get(listing.expression, ())
    if len(sources) == 1 and sources[0].field.array:
        return replace(sources[0].field, name=name, array=False, optional=False)
    return Field(name, "json")


def _collected(source: Source, guards: tuple[Reading, ...]) -> Source:
    """A signature has no lists of lists and no gaps, so such items are `json`."""
    one = source.field
    is_plain = not (one.array or one.optional) and source.guards == guards
    listed = replace(one, array=True) if is_plain else Field(one.name, "json", one.description, array=True)
    return replace(source, field=listed, guards=guards, is_collected=True)
