"""Keeps keys out of what is saved or exported."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

HIDDEN = "[redacted]"
SHORTEST = 8  # shorter ones are placeholders such as "ollama", and would match ordinary words
_SECRET_NAME = re.compile(
    r"((^|_)(KEY|PASS|PAT|AUTH)|APIKEY|TOKEN|SECRET|PASSW(OR)?D|AUTHORIZATION)(_?\d+)?$"
)
_WORDS = re.compile(r"[A-Za-z]?[a-z]{1,12}(_[a-z]{1,12})?")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    """Plain words are left out: hiding `SORT_KEY=created_at` everywhere would corrupt what is saved."""
    for name, value in variables.items():
        is_named_so = _SECRET_NAME.search(name.upper().replace("-", "_"))
        found = [re.sub(r"^(Bearer|Basic) ", "", value.strip())] if is_named_so else []
        yield from (each for each in (*found, *_URL_PASSWORD.findall(value)) if not _WORDS.fullmatch(each))


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        plain = {secret for secret in secrets if len(secret) >= SHORTEST}
        # A tool's result reaches the model as JSON text, so a secret may already be escaped once.
        self._secrets = sorted(plain | set(map(_escaped, plain)), key=len, reverse=True)
        self._signs = list(map(_escaped, self._secrets))

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def json(self, value: Any) -> str:
        text = to_text(value)
        if any(sign in text for sign in self._signs):
            # Replacing in the JSON text itself could cut through a number or an escape.
            text = to_text(self._data(json.loads(text)))
        return storable(text)

    def _data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True).encode


def storable(text: str) -> str:
    """UTF-8 has no half of a surrogate pair. Inside JSON, the escape reads back as that character."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _escaped(text: str) -> str:
    return to_text(text)[1:-1]
