"""Events, requests and values again, from what codec.py writes."""

import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import Any, cast

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.gc import without_collecting
from axcrew_tui.engine.core.events import Event, StepStarted, Warned
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.stored_names import TYPES, stored_fields
from axcrew_tui.engine.history.codec import COLUMNS, History
from axcrew_tui.engine.history.later import Later, LaterEvents
from axcrew_tui.engine.history.redactions import START

_MOST_WARNINGS = 20
_HUGE = 500_000  # about so many bytes, beyond those that all versions of a value share


class UnknownRecord(ValueError):
    """A record that another version wrote."""


class Decoder:
    """The reader of the codec's form. `load` gives a shared row's JSON, and `check` sees each record."""

    def __init__(self, load: Callable[[str], Any], check: Callable[[Any], None] | None = None) -> None:
        self._load, self._check = load, check
        self._rests: dict[str, ModelRequest] = {}
        self._links: dict[str, tuple[str | None, Message]] = {}
        self._tips: dict[str, History] = {}  # the latest history of each chain, which the next one extends
        self._requests: dict[str, Any] = {}  # by step, not yet decoded
        self.skipped: list[str] = []  # a warning for each kind of thing that could not be read
        self.has_stand_ins = False  # for secrets, in anything that it has read
        self._joined_bytes = 0

    def parse(self, text: str) -> Any:
        self.has_stand_ins = self.has_stand_ins or START in text
        return json.loads(text)

    @without_collecting()
    def events(self, task: str, rows: Iterable[Sequence[Any]]) -> Sequence[Event]:
        """From step, agent, type and fields. A model's request is None, as each is as long as its history."""
        decoded: list[Event | Later] = []
        known, step_id = len(self.skipped), cache(StepId)  # a step's events share one
        for step, agent, kind, content in rows:
            if TYPES.get(kind) is StepStarted and content.get("kind") == "model":
                self._requests[step], content["request"] = content.get("request"), None
                self._rest_in(self._requests[step])
            place = task, step_id(step) if isinstance(step, str) else step, agent  # `check` refuses the rest
            content.update(zip(COLUMNS, place, strict=True))
            try:
                self._joined_bytes = 0
                event = self._record(kind, content)
                decoded.append(event if self._joined_bytes < _HUGE else partial(self._record, kind, content))
            except UnknownRecord:
                self._skip(f"the event {kind}")
        decoded[1:1] = [Warned(task, ROOT, "", warning) for warning in self.skipped[known:]]
        return LaterEvents(decoded) if any(map(callable, decoded)) else cast(list[Event], decoded)

    @property
    def model_steps(self) -> Iterable[str]:
        return self._requests.keys()

    def request(self, step: str) -> ModelRequest:
        """Of a step among the `events`; of its last run, where it ran again."""
        request = self.value(self._requests.get(step))
        if not isinstance(request, ModelRequest):
            raise CrewError("input", f"The task has no model step {step}.")
        return request

    def head(self, step: str) -> ModelRequest | None:
        """The same without its messages. It was read with the events."""
        match self._requests.get(step):
            case ["request", [rest, _]]:
                return self._rest(rest)
        return None

    def value(self, encoded: Any) -> Any:
        if type(encoded) is not list:
            return encoded
        kind, content = encoded
        match kind:
            case "dict":
                return {key: self.value(item) for key, item in content.items()}
            case "decimal":
                return Decimal(content)
            case "shared":
                return self.value(self._load(content))
            case "tuple":
                return tuple(map(self.value, content))
            case "data":
                return content
            case "list":
                return list(map(self.value, content))
            case "parts":
                items = [item for part in content for item in self.value(part)]
                self._joined_bytes += 8 * len(items)
                return items
            case "merged":
                pairs = {key: item for part in content for key, item in self.value(part).items()}
                self._joined_bytes += 40 * len(pairs)
                return pairs
            case "text":
                text = "".join(map(self.value, content))
                self._joined_bytes += len(text)
                self.has_stand_ins = self.has_stand_ins or START in text  # a cut may go through one
                return text
            case "chain":
                return self._chain(content)
            case "request":
                return self._request(*content)
            case _:
                return self._record(kind, content)

    def _record(self, kind: str, content: dict[str, Any]) -> Any:
        if kind not in TYPES:
            raise UnknownRecord(f"it holds an unknown {kind}")
        known = _attributes(kind)
        for name in content.keys() - known.keys():
            self._skip(f"the field {name} of {kind}")
        values = {
            known[name]: self.value(item) if type(item) is list else item
            for name, item in content.items()
            if name in known
        }
        try:
            record = TYPES[kind](**values)
        except TypeError as error:
            raise UnknownRecord(f"it holds another form of {kind}") from error
        if self._check:
            self._check(record)
        return record

    def _skip(self, what: str) -> None:
        warning = (
            f"Left out of the record: {what[:100]!r}, which this version cannot read. Upgrade axcrew-tui."
        )
        if warning not in self.skipped and len(self.skipped) < _MOST_WARNINGS:
            self.skipped.append(warning)
            logging.getLogger("axcrew_tui").warning("%s", warning)

    def _rest_in(self, request: Any) -> None:
        """Read early, so that what it must skip is told with the events."""
        match request:
            case ["request", [rest, _]]:
                self._rest(rest)

    def _rest(self, rest: list[str]) -> ModelRequest:
        if rest[1] not in self._rests:
            self._rests[rest[1]] = self.value(rest)
        return self._rests[rest[1]]

    def _request(self, rest: list[str], history: Any) -> ModelRequest:
        return replace(self._rest(rest), messages=self._chain(history[1]) if history[1] else ())

    def _chain(self, last: str) -> History:
        backwards = []
        link: str | None = last
        while link and link not in self._tips:
            if link not in self._links:
                previous, encoded = self._load(link)
                if not isinstance(message := self.value(encoded), Message):
                    raise ValueError("a history holds something other than a message")
                self._links[link] = previous, message
            link, message = self._links[link]
            backwards.append(message)
            if len(backwards) > len(self._links):
                raise ValueError("a history holds itself")
        history = self._tips[last] = self._tips.pop(link or "", ()) + tuple(reversed(backwards))
        return history


@cache
def _attributes(kind: str) -> dict[str, str]:
    return {item.name: item.attribute for item in stored_fields(TYPES[kind])}
