"""Reading an answer: the words, numbers and ids that it holds."""

import re

_SIGNS = str.maketrans("’‐‑–", "'---", "*`")
_ID = re.compile(r"(?<!\w)(?:[a-z]{1,5}[-_]?)\d[a-z\d]*(?!\w)|(?<!\w)[a-z]{2}-[a-z]\d\w*")
_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_LIST_MARK = re.compile(r"^\s*\d[.)]\s", re.MULTILINE)
_NUMBER_WORDS = {
    3: "three",
    4: "four",
    5: "five",
    6: "six",
    7: "seven",
    8: "eight",
    9: "nine",
    10: "ten",
    11: "eleven",
    12: "twelve",
    13: "thirteen",
    14: "fourteen",
}


def plain(text: str) -> str:
    """In lower case, without Markdown's emphasis, the numbers of a list or typographic signs."""
    return " ".join(_LIST_MARK.sub("", text.translate(_SIGNS)).lower().split())


def holds(text: str, wanted: str | float) -> bool:
    """A text must stand as whole words, and a number as a whole number: 4 is not in 14, 4.5 or BK-4Q."""
    if isinstance(wanted, str):
        return bool(re.search(rf"(?<!\w){re.escape(plain(wanted))}(?!\w)", plain(text)))
    return wanted in _numbers(text) or (wanted in _NUMBER_WORDS and holds(text, _NUMBER_WORDS[wanted]))


def unsourced(answer: str, sources: str) -> list[str]:
    """The ids and numbers in the answer that are not in the sources."""
    ids = set(_ID.findall(plain(answer))) - set(_ID.findall(plain(sources)))
    numbers = _numbers(answer) - _numbers(sources)
    return [*sorted(each.upper() for each in ids), *(f"{number:.15g}" for number in sorted(numbers))]


def _numbers(text: str) -> set[float]:
    return {float(found.replace(",", "")) for found in _NUMBER.findall(_ID.sub(" ", plain(text)))}
