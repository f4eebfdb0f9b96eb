"""The secrets in a task's own data, known by the key that they stand under. No variable holds them."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from axcrew_tui.engine.base.secrets import (
    HIDDEN,
    Secret,
    looks_random,
    may_name_a_secret,
    secrets_in,
    surely_names_a_secret,
)
from axcrew_tui.engine.core.events import (
    Event,
    StateChanged,
    StepFinished,
    StepStarted,
    TaskFinished,
    TaskStarted,
)
from axcrew_tui.engine.core.messages import Message

_LONGEST = 20_000  # characters
_MOST_REMEMBERED_KEYS = 256
_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{10,}")
_JSON_PAIR = re.compile(r'"([\w -]{1,60})": ?"([^"\\]{6,})"')


class DataSecrets:
    """A finder of secrets. In the state any name counts; elsewhere `key` is often a ticket or a file."""

    def __init__(self) -> None:
        self.found: dict[Secret, None] = {}
        self._seen: dict[tuple[int, bool], Any] = {}  # the versions of a large value share most of it

    def in_state(self, state: dict[str, Any]) -> None:
        self._look(state, "", "", is_state=True)

    def in_messages(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self.in_data([message.content, *(call.arguments for call in message.tool_calls)])

    def in_event(self, event: Event) -> None:
        match event:
            case StateChanged():
                self._look(event.value, event.key, "", is_state=True)
            case TaskStarted():
                self.in_data([event.message, event.inputs])
            case StepStarted() if event.kind != "model":
                self.in_data(event.request)
            case StepFinished(result=Message() as reply):
                self.in_messages([reply])
            case StepFinished():
                self.in_data(event.result)
            case TaskFinished():
                self.in_data(event.outputs)

    def in_data(self, value: Any) -> None:
        self._look(value, "", "", is_state=False)

    def _look(self, value: Any, name: str, parent: str, *, is_state: bool) -> None:
        if isinstance(value, dict):
            if (id(value), is_state) in self._seen:
                return
            if len(value) <= _MOST_REMEMBERED_KEYS:
                self._seen[id(value), is_state] = value
            for key, inner in value.items():
                self._look(inner, str(key), name, is_state=is_state)
            if isinstance(key := value.get("key", value.get("name")), str):  # as in SetState, or a header
                self._look(value.get("value"), key, "", is_state=is_state)
        elif isinstance(value, list):
            for inner in value:
                self._look(inner, name, parent, is_state=is_state)
        elif type(value) is int:
            self._check(str(value), name, "", is_state=False)
        elif isinstance(value, str):
            self._check(value, name, parent, is_state=is_state)
            for key, inner in _JSON_PAIR.findall(value) if '":' in value else ():
                self._check(inner, key, "", is_state=False)

    def _check(self, text: str, name: str, parent: str, *, is_state: bool) -> None:
        if len(text) > _LONGEST:
            return
        if may_name_a_secret(name):
            is_secret = surely_names_a_secret(name) or (is_state and (name != "key" or looks_random(text)))
        elif is_state and may_name_a_secret(parent) and (looks_random(text) or _TOKEN.fullmatch(text)):
            is_secret, name = True, parent.removesuffix("s")  # one of the `cookies` is a cookie
        else:
            is_secret = False
        if not is_secret:
            name, is_secret = "URL", "://" in text and " " not in text
        if is_secret:
            secrets = [*secrets_in({name: text})]
            with suppress(ValueError):  # the state's bytes are base64 here, and text in a print
                secrets += secrets_in({name: urlsafe_b64decode(text).decode("ascii")}) if is_state else ()
            self.found |= dict.fromkeys(each for each in secrets if HIDDEN[:-1] not in each)
