"""YAML read as JSON-like data: `no`, `2027-03-04`, `12:30` and `007` stay the text that was typed.

`3.10` is a number, and the text that was typed where text is wanted.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import yaml

from axcrew_tui.engine.base.files import MAX_FILE_BYTES
from axcrew_tui.engine.config.document import MAX_VALUES, TOO_DEEP, TOO_MANY, DocumentError
from axcrew_tui.engine.signature.numerals import Numeral, as_written
from axcrew_tui.engine.signature.scalars import MAX_VALUE_DEPTH

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_NUMBER_TAGS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_TOO_LONG = f"has aliases that expand past the limit of {MAX_FILE_BYTES // 10**6} MB."
_UNSEEN = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "It has a no-break space, as text from a web page may. Type a plain one.",
}


class _Loader(SafeLoader):
    yaml_implicit_resolvers = {
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }

    def construct_number(self, node: yaml.ScalarNode) -> float:
        read = self.construct_yaml_int if node.tag.endswith(":int") else self.construct_yaml_float
        return as_written(read(node), node.value)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """As numbers, the keys `3.1` and `3.10` would be one."""
        if isinstance(node, yaml.MappingNode):  # a !!map tag can stand on anything
            self.flatten_mapping(node)
            node.value = [(self._as_key(key), value) for key, value in node.value]
        return super().construct_mapping(node, deep)

    def _as_key(self, node: yaml.Node) -> yaml.Node:
        if node.tag in _NUMBER_TAGS and isinstance(self.construct_object(node), Numeral):
            return yaml.ScalarNode("tag:yaml.org,2002:str", node.value)
        return node


for _tag in _NUMBER_TAGS:
    _Loader.add_constructor(_tag, _Loader.construct_number)


@dataclass(slots=True)
class _Collection:
    """One that is open, with the counts at its start."""

    start: Any
    values: int = 0
    length: int = 0
    expects_key: bool = False
    keys: set[str] = field(default_factory=set)

    def add(self, key: str | None, line: int) -> None:
        """YAML would silently keep the last of two equal keys."""
        if self.expects_key and key is not None:
            if key in self.keys:
                raise DocumentError(f"is not valid YAML: the key '{key}' is repeated on line {line}.")
            self.keys.add(key)
        self.expects_key = type(self.start) is yaml.MappingStartEvent and not self.expects_key


def parse_yaml(text: str) -> Any:
    try:
        _check_events(text)
        return yaml.load(text, _Loader)
    except DocumentError:
        raise
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and has a limit of its own
            raise DocumentError(TOO_DEEP) from error
        raise DocumentError(f"is not valid YAML: {_describe(error, text)}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise DocumentError(f"is not valid YAML: {' '.join(str(error).split())}.") from error
    except (AttributeError, LookupError) as error:
        raise DocumentError("is not valid YAML: a value does not fit its !! tag.") from error
    except RecursionError as error:
        raise DocumentError(TOO_DEEP) from error


def yaml_events(text: str) -> Iterator[Any]:
    return iter(yaml.parse(text, _Loader))


def _check_events(text: str) -> None:
    """Counts what the aliases stand for, before anything is built."""
    values = length = 0
    anchored: dict[str, tuple[int, int]] = {}
    parents, before = [_Collection(None)], None
    for event in yaml_events(text):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = parents.pop()
            anchored[closed.start.anchor] = values - closed.values, length - closed.length
        elif isinstance(event, yaml.NodeEvent):
            is_key, anchor = parents[-1].expects_key, event.anchor or ""
            line = event.start_mark.line + 1 if event.start_mark else 1
            parents[-1].add(getattr(event, "value", None), line)
            values += not is_key
            if before in ("when", "until") and getattr(event, "tag", None) and not is_key:
                raise DocumentError(f"has a `!` on line {line}, which YAML reads as a tag. Write `not`.")
            before = getattr(event, "value", None)
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append(_Collection(event, values, length, type(event) is yaml.MappingStartEvent))
            elif isinstance(event, yaml.ScalarEvent):
                anchored[anchor] = 0, len(event.value)
                length += len(event.value)
            elif anchor in anchored:
                values, length = values + anchored[anchor][0], length + anchored[anchor][1]
            if len(parents) > MAX_VALUE_DEPTH + 1:
                raise DocumentError(TOO_DEEP)
            if values > MAX_VALUES:
                raise DocumentError(TOO_MANY)
            if length > MAX_FILE_BYTES:
                raise DocumentError(_TOO_LONG)


def _describe(error: yaml.MarkedYAMLError, text: str) -> str:
    lines = text.split("\n")
    marks = [
        mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)
    ]
    for line in marks:
        if unseen := re.match(r" *(\t)|[^:]*:?(\xa0)", lines[line]):
            return f"line {line + 1} cannot be read. {_UNSEEN[unseen[1] or unseen[2]]}"
    line = error.problem_mark.line if error.problem_mark else 0
    said = f"{error.problem} on line {line + 1}."
    if "mapping values" in said:
        return f"{said} Put quotes round a text that holds ': ', and check the line's indentation."
    if error.context == "while parsing a flow mapping":
        return f"{said} Inside {{ }}, put double quotes round a text that has brackets, commas or quotes."
    if str(error.context).startswith("while parsing a block"):
        return f"{said} Check the line's indentation, and its quotes."
    return said
