"""The text of a signature as tokens that know their place."""

import re
from typing import NamedTuple

from axcrew_tui.engine.signature.errors import SignatureError, shown

# A word may hold the signs of `date-time`, `c++` and `c#`.
_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
      | (?P<number>-?[0-9]{1,30}(?:\.[0-9]+)?(?![\w.]))
      | (?P<word>\w(?:[\w+\#.]|-(?!>))*+)
      | ->|\S""",
    re.VERBOSE | re.DOTALL,
)
# Any other backslash stays, so that a pattern may say \d as well as \\d.
_ESCAPE = re.compile(r"""\\([\\"'])""")


class Token(NamedTuple):
    kind: str  # quoted, number, word, end, or the sign itself
    text: str
    position: int


class Tokens:
    def __init__(self, text: str) -> None:
        self._text = text
        self._ahead = [Token("end", "", len(text.rstrip()))]
        self._ahead += reversed([self._token(match) for match in _TOKEN.finditer(text)])

    def _token(self, match: re.Match[str]) -> Token:
        text = _ESCAPE.sub(r"\1", match[0][1:-1]) if match.lastgroup == "quoted" else match[0]
        token = Token(match.lastgroup or text, text, match.start())
        if token.kind in ('"', "'"):
            raise self.error(token, "This quote is never closed.")
        return token

    @property
    def next(self) -> Token:
        return self._ahead[-1]

    def take(self, *kinds: str) -> Token | None:
        return self._ahead.pop() if self.next.kind in kinds else None

    def expect(self, wanted: str, *kinds: str) -> Token:
        if token := self.take(*kinds):
            return token
        found = "the end" if self.next.kind == "end" else shown(self.next.text)
        raise self.error(self.next, f"Expected {wanted}, found {found}.")

    def error(self, token: Token, cause: str) -> SignatureError:
        before = self._text[: token.position]
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        place = f"Line {line}, column {column}" if "\n" in self._text.rstrip() else f"Column {column}"
        return SignatureError(f"{place}: {' '.join(cause.split())}")
