"""How one text differs from another, word by word."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]

_TOKEN = re.compile(r"\w+|\s+|.")
_MOST_COMPARED = 4000  # tokens between the first change and the last. Comparing takes their square.


@lru_cache(maxsize=64)
def word_diff(old: str, new: str, context: int) -> tuple[Piece, ...]:
    """Of what is the same, about `context` characters stay on each side of a change."""
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    start = _shared(was, now)
    end = _shared(was[start:][::-1], now[start:][::-1])
    head, tail = "".join(was[:start]), "".join(was[len(was) - end :])
    pieces: list[Piece] = [("same", _ending(head, context))]
    for same, removed, added in _changes(was[start : len(was) - end], now[start : len(now) - end]):
        if len(same) > 2 * context:
            same = _beginning(same, context) + _ending(same, context).removeprefix("…")
        pieces += [("same", same), ("removed", removed), ("added", added)]
    return tuple(piece for piece in (*pieces, ("same", _beginning(tail, context))) if piece[1])


def _shared(was: list[str], now: list[str]) -> int:
    """How many tokens they begin with alike."""
    shorter = min(len(was), len(now))
    return next((at for at in range(shorter) if was[at] != now[at]), shorter)


def _changes(was: list[str], now: list[str]) -> list[list[str]]:
    """Each as what is the same before it, what went and what came. A mere space parts no two changes."""
    if len(was) + len(now) > _MOST_COMPARED:
        return [["", "".join(was), "".join(now)]]
    changes = [["", "", ""]]
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, was, now).get_opcodes():
        old, new = "".join(was[old_start:old_end]), "".join(now[new_start:new_end])
        if kind == "equal" and old.strip():
            changes.append([old, "", ""])
        else:
            changes[-1][1] += old
            changes[-1][2] += new
    return changes


def _beginning(text: str, length: int) -> str:
    return text if len(text) <= length else (text[:length].rpartition(" ")[0] or text[:length]) + "…"


def _ending(text: str, length: int) -> str:
    return text if len(text) <= length else "… " + (text[-length:].partition(" ")[2] or text[-length:])
