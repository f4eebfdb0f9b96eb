"""The values that can be picked in an answer, an argument, a result or the state."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple, get_args

from axcrew_tui.engine.base.figures import CODE_OR_NUMBERING, is_id
from axcrew_tui.engine.debug.origins.tokens import TOKEN, Path, leaf_text, leaves

# The best first: what is most often wrong, and least often the same by chance.
Kind = Literal["amount", "id", "number", "date", "quote", "name", "text", "digit", "flag"]

_RANKS = {kind: rank for rank, kind in enumerate(get_args(Kind))}
_KINDS: dict[str | None, Kind] = {"url": "id", "code": "id", "date": "date", "time": "date"}
_QUOTED = re.compile(
    r"\"([^\"\n]{2,80})\"|“([^”\n]{2,80})”|`([^`\n]{2,80})`|\*\*([^*\n]{2,80})\*\*|(?<!\w)'([^'\n]{2,80})'(?!\w)"
)
_CAPITALISED = r"[A-ZÀ-ÖØ-ÞΑ-ΩА-Я][^\W\d_]+(?![\w@]|[-.]\w*[0-9@])"
_NAME = re.compile(rf"(?<![\w@-]){_CAPITALISED}(?:[ -]{_CAPITALISED}){{0,5}}")
_IN_A_SENTENCE = re.compile(r"[\w,;:] $|\($")
_OPENERS = re.compile(r"(?:The|An|Your|Our|My|This|That|In|On|At|For|From|To|If|Dear|Hi|Hello) ")
_SIGN_BEFORE = re.compile(r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|JPY) )$")
_SIGN_AFTER = re.compile(r" ?[€£¥₹%]| (?:USD|EUR|GBP|CHF|JPY)\b")
_LONGEST_WHOLE = 60  # a longer text is prose
_MOST_LEAVES, _MOST_READ = 2000, 50_000


class Candidate(NamedTuple):
    """A value to pick. `start` is its place in the text of the leaf at `path`."""

    text: str
    kind: Kind
    path: Path = ()
    start: int = 0


def values_in(value: Any, limit: int = 200) -> list[Candidate]:
    """The best first, and otherwise in their order. A huge value is read only in its first part."""
    found: dict[tuple[str, Path], Candidate] = {}
    room = _MOST_READ
    for path, leaf in islice(leaves(value), _MOST_LEAVES):
        text = leaf_text(leaf)
        pieces = [] if isinstance(leaf, bool) else list(_in_prose(text[: max(room, _LONGEST_WHOLE)], path))
        room -= len(text)
        if text.strip() and (len(text) <= _LONGEST_WHOLE or not pieces):
            pieces.append(Candidate(text.strip(), "flag" if isinstance(leaf, bool) else "text", path))
        for piece in pieces:
            found.setdefault((piece.text, path), piece)
    return sorted(found.values(), key=lambda each: _RANKS[each.kind])[:limit]


def _in_prose(text: str, path: Path) -> Iterator[Candidate]:
    text = CODE_OR_NUMBERING.sub(lambda match: match[0] if "`" in match[0] else " " * len(match[0]), text)
    taken: set[int] = set()
    for token in TOKEN.finditer(text):
        start, end = token.span()
        kind = _KINDS.get(token.lastgroup, "id" if is_id(token[0]) else None)
        if token.lastgroup == "number":
            before, after = _SIGN_BEFORE.search(text, max(start - 4, 0), start), _SIGN_AFTER.match(text, end)
            start, end = before.start() if before else start, after.end() if after else end
            kind = "amount" if before or after else "number" if end - start > 1 else "digit"
        if kind:
            taken.update(range(start, end))
            yield Candidate(text[start:end], kind, path, start)
    for quoted in _QUOTED.finditer(text):
        group = quoted.lastindex or 0
        yield Candidate(quoted[group], "quote", path, quoted.start(group))
    for name in _NAME.finditer(text):
        opener = _OPENERS.match(name[0])
        start = name.start() + (opener.end() if opener else 0)
        is_name = " " in name[0] or name[0] == text or _IN_A_SENTENCE.search(text, max(start - 2, 0), start)
        if is_name and start not in taken:  # a sentence's first word has a capital anyway
            yield Candidate(text[start : name.end()], "name", path, start)
