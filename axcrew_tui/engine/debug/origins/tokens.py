"""The dates, ids and numbers in a text, and the leaves of structured data."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from axcrew_tui.engine.base.figures import GROUPED, NAME, NUMBER, plain_spellings

Path = tuple[str | int, ...]

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?i:{'|'.join(MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
DATE = (
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])"
    rf"|{_DAY} (?:of )?{_MONTH},? [0-9]{{4}}\b|{_MONTH} {_DAY},? [0-9]{{4}}\b"
)
# The pattern of a word takes a plain one too, so that no token starts in the middle of another.
TOKEN = re.compile(
    r"(?P<url>https?://[^\s<>\"')\]]{1,2000}(?<![.,;:!?*]))"
    rf"|(?P<date>{DATE})"
    r"|(?P<time>T?[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?![0-9])|[0-9]{1,4}/[0-9]{1,2}/[0-9]{2,4})"
    r"|(?P<code>[0-9]{1,40}(?:-?[A-Za-z]{1,40}-?[0-9]|-[0-9]{1,40}-[0-9])[A-Za-z0-9-]{0,200})"
    rf"|(?P<number>(?:(?<![\w.,)%-])[-−])?(?:{GROUPED}|{NUMBER}))"
    rf"|\\[nt]|(?P<word>{NAME})"
)
_WELL_FORMED = re.compile(
    r"[0-9]+(?:[.,][0-9]+)?"
    r"|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?"
    r"|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?"
)
_MAY_BE_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,]")
_LONGEST_PARSED = 1_000_000


def day_of(date: str) -> tuple[int, ...]:
    """The year, month and day of a text that fits DATE."""
    numbers = [int(each) for each in re.findall("[0-9]+", date)]
    if month := re.search("|".join(MONTHS), date.lower()):
        return numbers[1], MONTHS.index(month[0]) + 1, numbers[0]
    return tuple(numbers)


def values_of(number: str) -> list[Decimal]:
    """What a number may stand for, the likeliest first. Nothing for 1.2.3 or 4,5,6, which are several."""
    digits = "".join(number.lstrip("-−").split())
    if not _WELL_FORMED.fullmatch(digits):
        return []
    spellings = plain_spellings(digits) if _MAY_BE_GROUPED.match(digits) else [digits.replace(",", ".")]
    return [Decimal(f"-{each}" if number[0] in "-−" else each) for each in spellings]


def as_data(value: Any) -> Any:
    """A text that holds JSON is read as that, as a tool or a model often gives it so."""
    if isinstance(value, str) and value[:1] in ("{", "[") and len(value) < _LONGEST_PARSED:
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def leaves(value: Any, path: Path = (), *, with_keys: bool = False) -> Iterator[tuple[Path, Any]]:
    """In their order, without the bytes of attachments."""
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        value = as_data(value)
        if isinstance(value, dict):
            for key, inner in reversed(value.items()):
                if key != "data" or "mimeType" not in value:
                    pending.append(((*path, key), inner))
                if with_keys:
                    pending.append(((*path, key), key))
        elif isinstance(value, list | tuple):
            pending += [((*path, at), value[at]) for at in reversed(range(len(value)))]
        elif value is not None:
            yield path, value


def leaf_text(leaf: Any) -> str:
    if isinstance(leaf, float):
        return f"{Decimal(repr(leaf)):f}"
    return json.dumps(leaf) if isinstance(leaf, bool) else str(leaf)
