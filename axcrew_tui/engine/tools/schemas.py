"""A tool's JSON Schema in the plain form that every provider accepts. One odd schema fails every request."""

from typing import Any

_DROPPED = {"$defs", "definitions", "$schema", "$id", "$comment", "title"}
_ONE_SCHEMA = {"items", "additionalProperties", "not"}
_MANY_SCHEMAS = {"anyOf", "oneOf", "allOf", "prefixItems"}
_MOST_EXPANSIONS = 200


def portable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    expansions = 0

    def simplify(node: Any, open_refs: tuple[str, ...]) -> dict[str, Any]:
        nonlocal expansions
        if not isinstance(node, dict):
            return {}
        if isinstance(ref := node.get("$ref"), str):
            rest = {key: value for key, value in node.items() if key != "$ref"}
            expansions += 1
            endless = ref in open_refs or expansions > _MOST_EXPANSIONS
            target = {"type": "object"} if endless else _follow(schema, ref)
            return simplify(target | rest, (*open_refs, ref))
        plain: dict[str, Any] = {}
        for key, value in node.items():
            if key == "properties" and isinstance(value, dict):
                plain[key] = {name: simplify(inner, open_refs) for name, inner in value.items()}
            elif key in _MANY_SCHEMAS and isinstance(value, list):
                plain[key] = [simplify(inner, open_refs) for inner in value]
            elif key in _ONE_SCHEMA and not (key == "additionalProperties" and isinstance(value, bool)):
                plain[key] = simplify(value, open_refs)
            elif key not in _DROPPED and (key, value) != ("default", None):
                plain[key] = value
        kinds = plain.get("type")
        if kinds == "array" or (isinstance(kinds, list) and "array" in kinds):
            plain.setdefault("items", {})
        return plain

    top = simplify(schema, ())
    properties = top.get("properties") or {}
    required = list(top.get("required") or ())
    for key in ("allOf", "anyOf", "oneOf"):  # providers refuse these at the top
        for option in top.pop(key, ()):
            properties = option.get("properties", {}) | properties
            required += option.get("required", ()) if key == "allOf" else ()
    required = [name for name in dict.fromkeys(required) if name in properties]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _follow(schema: dict[str, Any], ref: str) -> dict[str, Any]:
    node: Any = schema
    for part in ref.split("/")[1:]:
        node = node.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node if ref.startswith("#") and isinstance(node, dict) else {}
