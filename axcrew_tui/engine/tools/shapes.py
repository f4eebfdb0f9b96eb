"""What a function takes and gives as a stage, as far as its hints and its source say."""

import ast
import inspect
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.config.wiring import Shape
from axcrew_tui.engine.core.schemas import portable_schema
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.signature import Field
from axcrew_tui.engine.tools.functions import function_tool
from axcrew_tui.engine.tools.hints import Hints
from axcrew_tui.engine.tools.wrappers import module_of

Schema = Mapping[str, Any]
_TYPES = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "object": "object",
}
_LITERALS = {str: "string", int: "number", float: "number", bool: "boolean"}


def result_name(stage: Stage) -> str:
    """Of a result that is no dict, or of any result where the stage has `output`."""
    return stage.output or ("answer" if stage.function == "AskUser" else "result")


def function_shape(stage: Stage, source: Any) -> Shape:
    """Raises CrewError if the function cannot be a tool."""
    schema = function_tool(stage.function, source, State({}, lambda _: None), {}).spec.parameters
    inputs = tuple(_members(schema))
    untyped = frozenset(name for name, each in schema["properties"].items() if _is_untyped(each))
    outputs = _outputs(stage, source)
    return Shape(inputs, outputs or (), has_other_outputs=outputs is None, untyped=untyped)


def _outputs(stage: Stage, function: Any) -> tuple[Field, ...] | None:
    """None where nothing says what they are."""
    schema = _returned(function)
    choices = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    is_nullable = len(choices) < len(schema.get("anyOf", [schema]))
    if stage.output:
        return (_field(stage.output, schema, optional=is_nullable),)
    if not choices:
        return ()
    if all(each.get("type") not in (None, "object") for each in choices):
        return (_field(result_name(stage), schema, optional=is_nullable),)
    if len(choices) == 1 and choices[0].get("properties"):
        return tuple(replace(each, optional=each.optional or is_nullable) for each in _members(choices[0]))
    return _written_keys(function)


def _returned(function: Any) -> Schema:
    """The schema of its return hint. Empty where there is none."""
    try:
        annotation = inspect.signature(function).return_annotation
        if isinstance(function, type) or annotation is inspect.Signature.empty:
            return {}
        hints = Hints(module_of(function))
        schema = TypeAdapter(hints.usable(hints.resolve(annotation))).json_schema(mode="serialization")
        whole = {"type": "object", "$defs": schema.pop("$defs", {}), "properties": {"result": schema}}
        return dict(portable_schema(whole)["properties"]["result"])
    except Exception:  # a hint may be any type, and a tool any object
        return {}


def _members(schema: Schema) -> Iterator[Field]:
    for name, each in schema["properties"].items():
        yield _field(name, each, optional=name not in schema.get("required", ()))


def _field(name: str, schema: Schema, *, optional: bool) -> Field:
    choices = [each for each in schema.get("anyOf", [schema]) if each.get("type") != "null"]
    one = choices[0] if len(choices) == 1 else {}
    is_list = one.get("type") == "array"
    item = (one.get("items") or {}) if is_list else one
    labels = item.get("enum", ())
    options = tuple(labels) if all(isinstance(label, str) for label in labels) else ()
    kind = "class" if options else _TYPES.get(str(item.get("type")), "json")
    return Field(name, kind, schema.get("description", ""), optional, array=is_list, options=options)


def _is_untyped(schema: Schema) -> bool:
    return not schema.keys() & {"type", "anyOf", "oneOf", "enum", "$ref"}


def _written_keys(function: Any) -> tuple[Field, ...] | None:
    """The keys, if each `return` of an undecorated function writes out a dict."""
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return None
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError):
        return None
    if not isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    is_generator = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
    if definition.name != function.__code__.co_name or is_generator:
        return None
    returned = list(_returns(definition))
    found: dict[str, list[ast.expr]] = {}
    for value in returned:
        if not isinstance(value, ast.Dict):
            return None
        for key, member in zip(value.keys, value.values, strict=True):
            if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
                return None
            found.setdefault(key.value, []).append(member)
    fields = (_written(name, values, len(values) < len(returned)) for name, values in found.items())
    return tuple(fields)


def _returns(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) and child.value:
            yield from _choices(child.value)
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from _returns(child)


def _choices(value: ast.expr) -> list[ast.expr]:
    return [*_choices(value.body), *_choices(value.orelse)] if isinstance(value, ast.IfExp) else [value]


def _written(name: str, values: list[ast.expr], optional: bool) -> Field:
    kinds = {_LITERALS.get(type(each.value)) if isinstance(each, ast.Constant) else None for each in values}
    is_list = all(isinstance(each, ast.List | ast.ListComp) for each in values)
    return Field(name, (kinds.pop() if len(kinds) == 1 else None) or "json", optional=optional, array=is_list)
