"""Which figures, ids and names in a reply a conversation does not hold."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from datetime import date

from axcrew_tui.engine.base.figures import (
    CODE_OR_NUMBERING,
    GROUPED,
    NUMBER,
    WORD,
    as_whole_word,
    is_id,
    readings,
)
from axcrew_tui.engine.config.document import json_or_text

# Not the pieces of an id such as rm-63p2, but those of usd45 and 2027-01-02t11:20.
_GIVEN_NUMBER = re.compile(rf"(?<![0-9])(?:(?<![0-9][a-z])|(?<=[0-9]t)){NUMBER}(?![0-9])(?![a-su-z][0-9])")
_WORD_IN_A_SENTENCE = re.compile(r"(?<=\w )[^\W\d_]{3,}")
_GROUPED = re.compile(GROUPED)
_PERCENTAGE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?%")
_AFTERNOON = re.compile(r"(?<![0-9:])(1[3-9]|2[0-3]):[0-5][0-9]")
_STEM = 5  # letters, so that a plural is the same word
_LONGEST_COUNTED = 1_000_000


class Sources:
    """Text that a model was given. `results` are those of it whose lists the model may count."""

    def __init__(self, texts: Iterable[str], results: Iterable[str] = ()) -> None:
        self._text, self._results = "\n".join(texts).casefold(), results

    def holds(self, value: str) -> bool:
        pattern = as_whole_word(re.escape(value.casefold()))
        return value.casefold() in self._text and bool(re.search(pattern, self._text))

    def holds_stem(self, word: str) -> bool:
        return word.casefold()[:_STEM] in self._text

    def missing_names(self, reply: str) -> list[str]:
        words = _WORD_IN_A_SENTENCE.findall(CODE_OR_NUMBERING.sub("", reply))
        return [word for word in dict.fromkeys(words) if word.istitle() and word.casefold() not in self._text]

    def missing_figures(self, reply: str) -> list[str]:
        """Ids and numbers. A number may also round a given one, be it as a percentage, or count a list."""
        words = dict.fromkeys(WORD.findall(CODE_OR_NUMBERING.sub("", reply)))
        ids = [word for word in words if is_id(word) and word.casefold() not in self._text]
        if not (numbers := [word for word in words if word[0].isdigit()]):
            return ids
        known = {value for word in set(_GIVEN_NUMBER.findall(self._text)) for value in _values_given(word)}
        known |= {value * 100 for value in known if value < 1}
        known |= {float(number) / 100 for number in _PERCENTAGE.findall(self._text)}
        known |= {int(hour) - 12 for hour in _AFTERNOON.findall(self._text)}
        known |= {count for result in self._results for count in _counts(result)}
        if str((today := date.today()).year) in numbers:  # a chat template tells the date
            known |= {today.year, today.month, today.day}
        ordered, spelt = sorted(known), set(WORD.findall(self._text))
        for grouped in _GROUPED.findall(reply):  # such as 45 000
            if _is_among("".join(grouped.split()), ordered):
                spelt.update(grouped.split())
        return ids + [number for number in numbers if not (number in spelt or _is_among(number, ordered))]


def _values_given(word: str) -> list[float]:
    """Commas may also part the cells of a row, and points those of a date."""
    cells = word.split(",") if "," in word else word.split(".") if word.count(".") > 1 else []
    return [value for text in (word, *cells) for value, _ in readings(text)]


def _is_among(number: str, ordered: list[float]) -> bool:
    def rounds_one(value: float, places: int) -> bool:
        half = 0.5001 / 10**places
        return bisect_left(ordered, value - half) < bisect_right(ordered, value + half)

    if values := readings(number):
        return any(rounds_one(*reading) for reading in values)
    return all(rounds_one(float(part), 0) for part in re.split("[.,]", number))


def _counts(result: str) -> list[int]:
    """The length of each list in a JSON result, or the lines of any other."""
    value = json_or_text(result) if len(result) < _LONGEST_COUNTED else result
    if isinstance(value, str):
        return [len(value.splitlines())] if "\n" in value else []
    counts, pending = [], [value]
    for item in pending:
        if isinstance(item, list):
            counts.append(len(item))
        if isinstance(item, list | dict):
            pending += item.values() if isinstance(item, dict) else item
    return counts
