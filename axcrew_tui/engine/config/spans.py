"""Where each value stands in the text of a JSON or YAML file that is known to be valid."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from axcrew_tui.engine.config.document import json_tokens, parse_json

_PROPERTIES = re.compile(r"(?:[&!][^\s,\]}]*(?:\s+(?:#.*)?)*)*")  # an anchor and a tag


@dataclass(slots=True)
class Span:
    """One value. The `end` of an indented collection is not known, and is its `start`."""

    kind: Literal["scalar", "alias", "mapping", "list"]
    start: int
    end: int
    style: str = ""  # a scalar's quote, `|` or `>`
    is_flow: bool = False  # a collection in brackets
    key: "Span | None" = None  # that which it stands under
    children: dict[str | int, "Span"] = field(default_factory=dict)


def json_spans(text: str) -> Span:
    tokens = (token for token in json_tokens(text) if token[0] != ",")

    def read(token: re.Match[str]) -> Span:
        if token[0] not in ("{", "["):
            return Span("scalar", *token.span(), style='"')
        span = Span("mapping" if token[0] == "{" else "list", *token.span(), is_flow=True)
        while (token := next(tokens))[0] not in ("}", "]"):
            if span.kind == "list":
                span.children[len(span.children)] = read(token)
                continue
            if not token["colon"]:  # a comment stands before it
                next(tokens)
            word = token["word"] or token[0]
            quote = word[0] if word[0] in "\"'" else ""
            child = span.children[parse_json(word if quote else json.dumps(word))] = read(next(tokens))
            child.key = Span("scalar", token.start(), token.start() + len(word), quote)
        span.end = token.end()
        return span

    return read(next(tokens))


def yaml_spans(text: str) -> Span:
    import yaml

    from axcrew_tui.engine.config.yaml_reader import yaml_events

    events = yaml_events(text)

    def read(event: Any) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return Span("alias", start, end)
        if properties := _PROPERTIES.match(text, start, end):
            start = properties.end()
        if isinstance(event, yaml.ScalarEvent):
            return Span("scalar", start, end, event.style or "")
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        span = Span("mapping" if is_mapping else "list", start, start, is_flow=bool(event.flow_style))
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            if is_mapping:
                key, child = read(event), read(next(events))
                child.key, span.children[getattr(event, "value", "")] = key, child
            else:
                span.children[len(span.children)] = read(event)
        span.end = event.end_mark.index if span.is_flow and event.end_mark else start
        return span

    return read(next(event for event in events if isinstance(event, yaml.NodeEvent)))
