"""YAML read as JSON-like data: `no`, `2027-03-04`, `12:30` and `007` stay the text that was typed."""

import re
from typing import Any

import yaml

from axcrew_tui.engine.config.document import MAX_DEPTH, DocumentError

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            name = str(key.value)
            if name in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key '{name}' is repeated", problem_mark=key.start_mark
                )
            seen.add(name)
        return node


def parse_yaml(text: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DocumentError(f"is not valid YAML: {error.problem} on line {line}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise DocumentError(f"is not valid YAML: {' '.join(str(error).split())}.") from error
    except RecursionError as error:
        raise DocumentError(f"is nested deeper than the limit of {MAX_DEPTH} levels.") from error
