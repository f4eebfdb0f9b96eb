"""How sure a score is, and whether two scores differ.

The unit is the row: neither its repeats nor its copies in the file ever count as more rows.
`keys` has the same number for a row and its copies.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil, erfc, fsum, gcd, hypot, sqrt
from operator import add
from typing import Any, Literal

Verdict = Literal["better", "worse", "unclear"]
Interval = tuple[float, float]
RowScores = Sequence[float | None]  # None: the row has none
LEVEL = 0.05  # how often equal variants may be called different
FEWEST_ROWS = 6  # that must differ for a verdict at that level
SMALL_GAP = 0.05  # the difference to plan for, where none was seen
_Z = 1.959964  # of 95%
_Z_POWER = 0.841621  # of the 80% chance to find a difference that is there
_MOST_COUNTED = 60  # rows that differ; beyond that, the normal curve is as good as counting
_STEPS = 60  # in the largest difference, so that halves to sixths stay exact


@dataclass(frozen=True, slots=True)
class Comparison:
    """One set of scores against those to beat."""

    verdict: Verdict
    difference: float
    rows: int  # those that were compared
    p_value: float | None  # None where the rows could not be paired
    # Where it is unclear: about how many rows in all would show the `gap`. None if grades are what it lacks.
    rows_needed: int | None = None

    @property
    def gap(self) -> float:
        return abs(self.difference) or SMALL_GAP

    def to_data(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "difference": self.difference,
            "pValue": self.p_value,
            "rowsNeeded": self.rows_needed,
        }


def interval(scores: RowScores, keys: Sequence[int] = ()) -> Interval:
    """Wilson's, at 95%. Scores between 0 and 1 vary less than right-or-wrong ones, which narrows it."""
    keyed = [(key, score) for key, score in _keyed(scores, keys) if score is not None]
    if not keyed:
        return 0.0, 1.0
    rows = len(keyed) ** 2 / sum(count * count for count in Counter(key for key, _ in keyed).values())
    mean = fsum(score for _, score in keyed) / len(keyed)
    widest = mean * (1 - mean)
    if widest < 1e-12:
        return wilson(mean, rows)
    seen = fsum((score - mean) ** 2 for _, score in keyed) / len(keyed)
    # A few made-up rows of 0 and 1 stand for the rare miss that a handful of like scores has not met.
    spread = (rows * seen + _Z**2 * (0.5 - widest)) / (rows + _Z**2)
    return wilson(mean, rows * widest / min(spread, widest))


def wilson(mean: float, rows: float) -> Interval:
    middle = (mean * rows + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * sqrt(max(mean * (1 - mean), 0) * rows + _Z**2 / 4) / (rows + _Z**2)
    return round(max(middle - half, 0.0), 6), round(min(middle + half, 1.0), 6)


def compare(
    first: RowScores, others: Sequence[RowScores], keys: Sequence[int] = (), risk: float = LEVEL
) -> list[Comparison]:
    """Each of `others` against `first`, row by row. A row that either lacks is left out.

    By Holm's rule, the chance of any false verdict stays at `risk` however many variants there are.
    """
    differences = [_differences(first, other, keys) for other in others]
    p_values = list(map(p_value, differences))
    levels, may_differ = {}, True
    for rank, index in enumerate(sorted(range(len(others)), key=p_values.__getitem__)):
        level = risk / (len(others) - rank)
        may_differ = may_differ and p_values[index] <= level
        levels[index] = level, may_differ
    return [_comparison(each, p_values[index], *levels[index]) for index, each in enumerate(differences)]


def compare_unpaired(old: float, old_rows: int, new: float, new_rows: int) -> Comparison:
    """Two scores whose rows are not known, by Newcombe's interval of their difference."""
    (old_low, old_high), (new_low, new_high) = wilson(old, old_rows), wilson(new, new_rows)
    found = Comparison("unclear", round(new - old, 9), new_rows, None)
    if old - new > hypot(old - old_low, new_high - new):
        return replace(found, verdict="worse")
    if new - old > hypot(new - new_low, old_high - old):
        return replace(found, verdict="better")
    variance = max(old * (1 - old) + new * (1 - new), found.gap)
    return replace(found, rows_needed=_about((_Z + _Z_POWER) ** 2 * variance / found.gap**2, new_rows))


def p_value(differences: Iterable[float]) -> float:
    """The sign-flip test: how often so large a sum would come about if each row's sign were a coin's toss.

    It holds for any number of rows and any scores. For right-or-wrong rows it is McNemar's exact test.
    """
    signed = [each for each in differences if each]
    if not signed:
        return 1.0
    if len(signed) > _MOST_COUNTED:
        excess = max(abs(fsum(signed)) - min(map(abs, signed)), 0)
        return erfc(excess / sqrt(2 * fsum(each * each for each in signed)))
    largest = max(map(abs, signed))
    steps = [round(each / largest * _STEPS) for each in signed]
    unit = gcd(*steps)
    ways = [1]  # by the sum of the sizes that get a plus
    for size in (abs(step) // unit for step in steps):
        ways = list(map(add, ways + [0] * size, [0] * size + ways))
    smaller_side = (len(ways) - 1 - abs(sum(steps)) // unit) // 2
    return min(2 * sum(ways[: smaller_side + 1]) / sum(ways), 1.0)


def _keyed(scores: RowScores, keys: Sequence[int]) -> Iterable[tuple[int, float | None]]:
    return zip(keys or range(len(scores)), scores, strict=True)


def _differences(first: RowScores, other: RowScores, keys: Sequence[int]) -> list[float]:
    """One for a row and its copies, as heavy as they are, so that their mean is that of all rows."""
    sums, rows = defaultdict[int, float](float), 0
    for (key, old), new in zip(_keyed(first, keys), other, strict=True):
        if old is not None and new is not None:
            sums[key] += new - old
            rows += 1
    return [round(each * len(sums) / rows, 12) for each in sums.values()]


def _comparison(differences: list[float], p: float, level: float, is_different: bool) -> Comparison:
    rows = len(differences)
    found = Comparison("unclear", round(fsum(differences) / rows, 9) if rows else 0.0, rows, p)
    if is_different:
        return replace(found, verdict="better" if found.difference > 0 else "worse")
    from statistics import NormalDist

    gap, sizes = found.gap, [abs(each) for each in differences if each]
    step = min(sizes, default=1.0)
    square = max(fsum(size * size for size in sizes) / (rows or 1), gap * step)
    margin = NormalDist().inv_cdf(1 - level / 2) * sqrt(square) + _Z_POWER * sqrt(max(square - gap**2, 0))
    return replace(found, rows_needed=_about((margin / gap) ** 2 + 2 * step / gap, rows))


def _about(needed: float, rows: int) -> int:
    """More than there are, and rounded up to two figures."""
    count = max(ceil(needed), rows + 1)
    unit: int = 10 ** max(len(str(count)) - 2, 0)
    return ceil(count / unit) * unit
