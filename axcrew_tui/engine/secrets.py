"""Keeps keys out of what is saved or exported."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from json.encoder import encode_basestring
from typing import Any

HIDDEN = "[redacted]"
SHORTEST = 8  # shorter ones are placeholders such as "ollama", and would match ordinary words
_SECRET_WORD = (
    r"((^|_)(KEY|PASS|PAT|AUTH)|_PWD|APIKEY|TOKEN|SECRET|PASS(W(OR)?D|PHRASE)|AUTHORIZATION|COOKIE)"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}(_?\d+)?$|(^|_)WEBHOOK(_URL)?$")
# With the word further in, as in API_KEY_PROD, the value must look random: TOKEN_URL holds no secret.
_MAYBE_SECRET_NAME = re.compile(rf"{_SECRET_WORD}S?(_|$)|CREDENTIAL")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-][\w+/=-]{19,}")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_WORDS = re.compile(r"[A-Za-z]?[a-z]{1,12}(_[a-z]{1,12})?")
_URL_USER = re.compile(r"://([^/:@\s]*)(?::([^/@\s]+))?@")
# In a URL, a connection string or OTLP's headers.
_SETTING = re.compile(r"(?:^|[?&;,])\s*([\w-]+)=([^&;,#]+)")


def secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    """Plain words are left out: hiding `SORT_KEY=created_at` everywhere would corrupt what is saved."""
    for name, value in variables.items():
        found = [
            secret for pair in ((name, value), *_SETTING.findall(value)) if (secret := _secret_of(*pair))
        ]
        for user, password in _URL_USER.findall(value):
            found += [password] if password else [user] if _RANDOM.fullmatch(user) else []
        yield from (each for each in found if not _WORDS.fullmatch(each))


def _secret_of(name: str, value: str) -> str:
    name = name.upper().replace("-", "_")
    value = re.sub(r"(?i)^(bearer|basic|token)( |%20)", "", value.strip())
    is_secret = _SECRET_NAME.search(name) or (_MAYBE_SECRET_NAME.search(name) and _RANDOM.fullmatch(value))
    return value if is_secret else ""


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        plain = {secret for secret in secrets if len(secret) >= SHORTEST}
        # A tool's result reaches the model as JSON text, so a secret may already be escaped once.
        self._secrets = sorted(plain | set(map(_escaped, plain)), key=len, reverse=True)
        self._in_json = list(map(_escaped, self._secrets))

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        return text

    def json(self, value: Any) -> str:
        text = encode_basestring(value) if type(value) is str else to_text(value)
        if self._shows_in(text):
            # Replacing in the JSON text itself could cut through a number or an escape.
            text = _JSON_STRING.sub(self._string, text)
        return storable(text)

    def _shows_in(self, json_text: str) -> bool:
        return any(map(json_text.__contains__, self._in_json))

    def _string(self, match: re.Match[str]) -> str:
        return to_text(self.text(json.loads(match[0]))) if self._shows_in(match[0]) else match[0]


to_text = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True).encode


def storable(text: str) -> str:
    """UTF-8 has no half of a surrogate pair. Inside JSON, the escape reads back as that character."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _escaped(text: str) -> str:
    return to_text(text)[1:-1]
