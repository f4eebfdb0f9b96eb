"""Keeps keys from a teacher, whose provider may be another than the agent's, and out of its lessons."""

import re
from collections.abc import Iterable
from typing import Any

from axcrew_tui.engine.base.secrets import HIDDEN, SHORTEST, Scrubber, storable, to_text

_SHORTEST_PIECE = 4


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        secrets = list(secrets)
        self._forms = {secret for secret in secrets if len(secret) >= SHORTEST}
        for _ in range(2):  # a teacher is shown JSON, in which a tool's result may be JSON text
            self._forms |= {to_text(form)[1:-1] for form in self._forms}
        self._scrubber = Scrubber([*secrets, *self._forms])
        self._longest = max(map(len, self._forms), default=0)

    def text(self, text: str) -> str:
        """A long value is cut at a `…`, and that may be within a key."""
        *heads, last = re.split("(?=…)", self._scrubber.text(text))
        return storable("".join([*map(self._without_start_of_key, heads), last]))

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.data(key): self.data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self.data, value))
        return self.text(value) if isinstance(value, str) else value

    def _without_start_of_key(self, head: str) -> str:
        for start in range(max(len(head) - self._longest, 0), len(head) - _SHORTEST_PIECE + 1):
            if any(form.startswith(head[start:]) for form in self._forms):
                return head[:start] + HIDDEN
        return head
