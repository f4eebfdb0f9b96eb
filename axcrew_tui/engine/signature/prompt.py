"""What a model reads: the instructions, the user's message and the examples."""

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from axcrew_tui.engine.signature.field import RANGE_TYPES, Field
from axcrew_tui.engine.signature.media import content_part

_FORMS = {
    "date": "YYYY-MM-DD",
    "datetime": "ISO 8601 date and time",
    "email": "email address",
    "url": "URL",
    "json": "any JSON",
}


def is_bare(fields: tuple[Field, ...]) -> bool:
    """A lone string needs no label and no JSON round it."""
    return len(fields) == 1 and fields[0].is_text


def meaning(field: Field) -> str:
    """All that the signature's author said about a field."""
    item = field.item_description and f"each item: {field.item_description}"
    values = (f"{value} = {description}" for value, description in field.value_descriptions)
    return "; ".join(filter(None, (field.description, item, *values)))


def instructions(inputs: tuple[Field, ...], outputs: tuple[Field, ...]) -> str:
    lines = []
    if described := list(_input_meanings(inputs)):
        lines += [f"The user sends: {meaning(inputs[0])}"] if is_bare(inputs) else ["Inputs:", *described]
    if is_bare(outputs):
        if wanted := "; ".join(filter(None, (meaning(outputs[0]), *_rules(outputs[0])))):
            lines.append(f"Reply with: {wanted}")
    else:
        lines += ["Reply with only a JSON object with these keys:", *_output_lines(outputs)]
    return "\n".join(lines)


def _input_meanings(fields: tuple[Field, ...], path: str = "") -> Iterator[str]:
    for field in fields:
        if text := "; ".join(filter(None, (meaning(field), field.language and f"{field.language} code"))):
            yield f"- {path}{field.name}: {text}"
        yield from _input_meanings(field.fields, f"{path}{field.name}.")


def _output_lines(fields: tuple[Field, ...], indent: str = "") -> Iterator[str]:
    for field in fields:
        facts = ", ".join((_json_type(field), *_rules(field), *(["optional"] if field.optional else [])))
        yield f"{indent}- {field.name} ({facts})" + (f": {text}" if (text := meaning(field)) else "")
        yield from _output_lines(field.fields, indent + "  ")


def _json_type(field: Field) -> str:
    if field.type in ("number", "boolean", "object"):
        name = field.type
    else:
        name = "object" if field.type in RANGE_TYPES else "value" if field.type == "json" else "string"
    return f"array of {name}s" if field.array else name


def _rules(field: Field) -> list[str]:
    rules = (
        field.options and f"one of {'|'.join(field.options)}",
        field.type == "code" and f"{field.language} code".lstrip(),
        _FORMS.get(field.kind),
        field.bounds,
        field.pattern and f"matching {field.pattern}",
        field.pattern_description,
    )
    return [f"each {rule}" if field.array else rule for rule in rules if rule]


def user_content(fields: tuple[Field, ...], values: Mapping[str, Any]) -> str | list[dict[str, Any]]:
    given = [field for field in fields if field.name in values]
    cached = _parts([field for field in given if field.cache], values, is_bare(fields))
    rest = _parts([field for field in given if not field.cache], values, is_bare(fields))
    if cached:
        cached[-1]["cache_control"] = {"type": "ephemeral"}
    elif all(part["type"] == "text" for part in rest):
        return rest[0]["text"] if rest else "(no input)"  # providers refuse an empty message
    return cached + rest


def _parts(fields: list[Field], values: Mapping[str, Any], bare: bool) -> list[dict[str, Any]]:
    pieces: list[Any] = []
    for field in fields:
        value = values[field.name]
        if field.is_media:
            pieces += [f"{field.name}:", *(content_part(field.type, media) for media in _items(field, value))]
        else:
            pieces.append(value if bare else _labelled(field, value))
    parts: list[dict[str, Any]] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        neighbours = list(run)
        parts += [{"type": "text", "text": _joined(neighbours)}] if is_text else neighbours
    return parts


def example(inputs: tuple[Field, ...], outputs: tuple[Field, ...], values: Mapping[str, Any]) -> str:
    lines = []
    if given := [field for field in inputs if field.name in values]:
        labelled = _joined([_labelled(field, values[field.name]) for field in given])
        lines.append(f"Input: {values[given[0].name]}" if is_bare(inputs) else f"Input:\n{labelled}")
    if reply := {field.name: values[field.name] for field in outputs if field.name in values}:
        lines.append(f"Reply: {reply[outputs[0].name] if is_bare(outputs) else _compact(reply)}")
    return "\n".join(lines)


def _items(field: Field, value: Any) -> list[Any]:
    return list(value) if field.array else [value]


def _labelled(field: Field, value: Any) -> str:
    text = value if isinstance(value, str) else _compact(value)
    return f"{field.name}:\n{text}" if "\n" in text else f"{field.name}: {text}"


def _joined(texts: list[str]) -> str:
    """A blank line shows where a value of several lines ends."""
    return "".join(text + ("\n\n" if "\n" in text else "\n") for text in texts[:-1]) + texts[-1]


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
