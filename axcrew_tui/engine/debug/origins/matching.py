"""Finding one value in text and data, however it is spelt there."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from axcrew_tui.engine.base.figures import NUMBER, as_whole_word
from axcrew_tui.engine.debug.origins.tokens import (
    DATE,
    MONTHS,
    TOKEN,
    Path,
    as_data,
    day_of,
    leaf_text,
    leaves,
    values_of,
)

_AMOUNT = re.compile(
    r"([-−]?)(?:[$€£¥₹]|[A-Z]{3} )? ?([0-9][0-9., \u00a0\u202f]{0,80}?) ?(?:[$€£¥₹%]| [A-Z]{3})?"
)
_SEPARATOR = r"[., \u00a0\u202f]?"
_ESCAPE = re.compile(r"\\+(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})")
# Right after a number's first digit: it is in no id, fraction or date.
_STANDS_ALONE = (
    r"(?<![^\\][A-Za-z].)(?<![A-Za-z]-.)(?<![0-9]\..)"
    r"(?<!-[0-9]{2}-.)(?![0-9]{3}-[0-9]{2}-[0-9])(?!(?<=[0-9]{4}-.)[0-9]-[0-9])"
)
_MOST_CLUES = 3
_LONGEST_PATTERN = 200
_AROUND = 120  # characters on each side of a hit, which hold the token that it is in
_SHORTEST_IN_ID = 3  # digits: 1234 may well be from OR-1234, but 12 is not from 2027-01-12

Span = tuple[int, int, bool]  # start, end, and whether it is exact


class Match(NamedTuple):
    """Where a value stands. One that is not exact is rounded, has another sign, or is part of an id."""

    path: Path
    text: str  # of the leaf
    start: int
    end: int
    is_exact: bool

    @property
    def spelling(self) -> str:
        return self.text[self.start : self.end]


class Sought:
    """A value to look for. Words match whole, in any case and across line breaks."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._known: dict[str, Span | None] = {}  # a value that is passed on is met again and again
        self._fields: dict[object, Match | None] = {}
        self._prepare()

    def find(self, value: Any, path: Path = ()) -> Match | None:
        """The first exact match, or else the first. It looks as far along `path` as that holds one."""
        if len(path) == 1 and type(value) is dict and type(leaf := value.get(path[0])) in (int, float, str):
            field = path, type(leaf), leaf  # as stages pass it on
            if field not in self._fields:
                self._fields[field] = self._find_under(leaf, path)
            if match := self._fields[field]:
                return match
        along = [value]
        for key in path:
            try:
                along.append(as_data(along[-1])[key])
            except (LookupError, TypeError):
                break
            if isinstance(as_data(along[-2]), str):  # which was indexed as a list
                along.pop()
                break
        for depth in reversed(range(len(along))):
            if match := self._find_under(along[depth], path[:depth]):
                return match
        return None

    def may_be_in(self, value: Any) -> bool:
        """A quick test, which spares most values the walk through their leaves."""
        text = (value if type(value) is str else repr(value)).lower()
        return all(map(text.__contains__, self._clues))

    def may_be_exactly_in(self, value: Any) -> bool:
        return self.may_be_in(value)

    def _find_under(self, value: Any, path: Path) -> Match | None:
        if not self.may_be_in(value):
            return None
        first = None
        for at, leaf in leaves(value, path, with_keys=True):
            text = leaf if type(leaf) is str else leaf_text(leaf)
            if text not in self._known:
                spans = self._spans(text) if self.may_be_in(text) else ()
                self._known[text] = _best(iter(spans))
            if span := self._known[text]:
                if span[2]:
                    return Match(at, text, *span)
                first = first or Match(at, text, *span)
        return first

    def _prepare(self) -> None:
        self._whole = " ".join(self.text.lower().split())
        self._clues = sorted(re.findall("[a-z0-9]+", self._whole), key=len)[-_MOST_CLUES:]
        words = self._whole[:_LONGEST_PATTERN].split()
        pattern = r"(?:\s|\\[nt])+".join(map(re.escape, words))
        is_whole = len(self._whole) <= _LONGEST_PATTERN
        self._pattern = re.compile(as_whole_word(pattern) if is_whole else pattern, re.IGNORECASE)

    def _spans(self, text: str) -> Iterator[Span]:
        if len(self._whole) <= _LONGEST_PATTERN or self._whole in " ".join(text.lower().split()):
            yield from ((*match.span(), True) for match in self._pattern.finditer(text))


class _Date(Sought):
    def may_be_in(self, value: Any) -> bool:
        text = (value if type(value) is str else repr(value)).lower()
        return self._iso in text or (self._month in text and self._iso[:4] in text)

    def _prepare(self) -> None:
        self._day = day_of(self.text)
        self._iso, self._month = "{:04}-{:02}-{:02}".format(*self._day), MONTHS[(self._day[1] - 1) % 12]

    def _spans(self, text: str) -> Iterator[Span]:
        return ((*match.span(), True) for match in re.finditer(DATE, text) if day_of(match[0]) == self._day)


class _Number(Sought):
    def __init__(self, text: str, values: list[Decimal]) -> None:
        self._values = values
        super().__init__(text)

    def may_be_in(self, value: Any) -> bool:
        return bool(self._digits.search(_unescaped(value)))

    def may_be_exactly_in(self, value: Any) -> bool:
        return bool(self._lone_digits.search(_unescaped(value)))

    def _prepare(self) -> None:
        self._lone_digits = self._whole_part(_STANDS_ALONE)
        is_short = len(str(int(self._values[0].copy_abs()))) < _SHORTEST_IN_ID
        self._digits = self._lone_digits if is_short else self._whole_part("")

    def _whole_part(self, condition: str) -> re.Pattern[str]:
        """Groups may part its digits, and the rest may be rounded. A leading digit makes the search fast."""
        patterns = []
        for whole in {str(int(each.copy_abs())) for each in self._values}:
            digits = "".join(_SEPARATOR + each for each in whole[1:])
            patterns.append(f"{whole[0]}(?<![0-9].){condition}{digits}(?![0-9])")
        if self._values[0] and not -4 <= self._values[0].adjusted() < 16:
            patterns.append("e[-+][0-9]")  # as `repr` writes such a float
        return re.compile("|".join(patterns))

    def _spans(self, text: str) -> Iterator[Span]:
        reached = 0
        for hit in self._digits.finditer(text):
            if hit.end() <= reached:
                continue
            start = max(reached, hit.start() - _AROUND)
            for token in TOKEN.finditer(text, start, hit.end() + 2 * _AROUND):
                if token.end() > hit.start():
                    reached = token.end()
                    yield from self._in_token(token)
                if token.end() >= hit.end():
                    break

    def _in_token(self, token: re.Match[str]) -> Iterator[Span]:
        if token.lastgroup != "number":
            for piece in re.finditer(NUMBER, token[0]):
                if len(piece[0]) >= _SHORTEST_IN_ID and self._values[0] in values_of(piece[0]):
                    yield *token.span(), False
            return
        values = values_of(token[0])
        if values[:1] == self._values[:1]:
            yield *token.span(), True
        elif any(map(self._is_near, values)):
            yield *token.span(), False
        elif not values or re.search(r" |,(?![0-9]{3}(?![0-9]))", token[0]):  # the cells of a row
            for cell in re.finditer("[^, ]+", token[0]):
                if values_of(cell[0])[:1] == self._values[:1]:
                    yield token.start() + cell.start(), token.start() + cell.end(), not values

    def _is_near(self, value: Decimal) -> bool:
        """Only a number with decimals is taken for a rounded one, as a whole one would match too much."""
        own, places = self._values[0].copy_abs(), -int(self._values[0].as_tuple().exponent)
        is_rounded = places > 0 and abs(value.copy_abs() - own) <= Decimal(5).scaleb(-places - 1)
        return is_rounded or any(value.copy_abs() == each.copy_abs() for each in self._values)


def sought(text: str) -> Sought:
    """Numbers, amounts and dates are sought by value. A leading zero makes a code, such as 007."""
    text = text.strip()
    amount = _AMOUNT.fullmatch(text)
    if amount and not re.match("0[0-9]", amount[2]) and (values := values_of(amount[1] + amount[2])):
        return _Number(text, values)
    return _Date(text) if re.fullmatch(DATE, text) else Sought(text)


def _unescaped(value: Any) -> str:
    text = value if type(value) is str else repr(value)
    return _ESCAPE.sub(" ", text) if "\\" in text else text


def _best(spans: Iterator[Span]) -> Span | None:
    first = next(spans, None)
    return first if first is None or first[2] else next((each for each in spans if each[2]), first)
