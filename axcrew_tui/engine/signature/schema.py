"""Fields as JSON Schema.

A reply's schema holds only its shape. Descriptions are in the instructions already, servers refuse
patterns that their grammars lack, and a grammar meets `maxLength` by cutting the text off.
"""

from typing import Any, Literal

from axcrew_tui.engine.signature.field import Field
from axcrew_tui.engine.signature.prompt import meaning

Use = Literal["tool", "reply", "strict"]

_MAX_STRICT_DEPTH = 10
_FORMATS = {"date": "date", "datetime": "date-time", "email": "email"}


def can_be_strict(fields: tuple[Field, ...], depth: int = 1) -> bool:
    """Strict mode has no way to say "any value" or "any keys"."""
    return all(
        depth + field.array <= _MAX_STRICT_DEPTH
        and (
            can_be_strict(field.fields, depth + field.array + 1)
            if field.fields
            else field.type not in ("json", "object")
        )
        for field in fields
    )


def object_schema(fields: tuple[Field, ...], use: Use) -> dict[str, Any]:
    schema: dict[str, Any] = {
        "type": "object",
        "properties": {field.name: _property(field, use) for field in fields},
    }
    if required := [field.name for field in fields if use == "strict" or not field.optional]:
        schema["required"] = required
    if use != "tool":
        schema["additionalProperties"] = False
    return schema


def _property(field: Field, use: Use) -> dict[str, Any]:
    schema = _item(field, use)
    if field.array:
        schema = {"type": "array", "items": schema}
    if use == "tool" and (description := _description(field)):
        schema["description"] = description
    return {"anyOf": [schema, {"type": "null"}]} if use == "strict" and field.optional else schema


def _item(field: Field, use: Use) -> dict[str, Any]:
    if field.fields:
        return object_schema(field.fields, use)
    if field.type == "json":
        return {}
    if field.type in ("boolean", "object"):
        return {"type": field.type}
    if field.type == "number":
        keywords: dict[str, Any] = {"type": "number", "minimum": field.minimum, "maximum": field.maximum}
    else:
        keywords = {"type": "string", "enum": list(field.options) or None, "format": _FORMATS.get(field.kind)}
        if use == "tool":
            keywords |= {"minLength": field.minimum, "maxLength": field.maximum}
    return {keyword: value for keyword, value in keywords.items() if value is not None}


def _description(field: Field) -> str:
    """The field's meaning, and those of its rules that no portable keyword states."""
    forms = {
        "json": "any JSON",
        "url": "URL",
        "code": f"{field.language} code".lstrip(),
        "image": "URL of an image",
        "audio": "data: URL of audio",
        "file": "URL of a file",
    }
    form = f"matching {field.pattern}" if field.pattern else forms.get(field.kind, "")
    return "; ".join(filter(None, (meaning(field), form, field.pattern_description)))
