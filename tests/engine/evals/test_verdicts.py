"""Whether intervals and verdicts are honest, by seeded simulation and against known values."""

from itertools import product
from random import Random

import pytest

from axcrew_tui.engine.evals.baseline import Baseline, row_ids
from axcrew_tui.engine.evals.stats import compare, compare_unpaired, interval, p_value

TRIALS = 1000
DIFFICULTIES = {  # each gives a row's chance to be right
    "even": lambda random: 0.5,
    "easy": lambda random: 0.9,
    "mixed": lambda random: random.betavariate(1, 0.5),
}


def scores(random, chances, repeats=1):
    return [sum(random.random() < chance for _ in range(repeats)) / repeats for chance in chances]


def share_of(trial, trials=TRIALS):
    random = Random(15)
    share = sum(trial(random) for _ in range(trials)) / trials
    print(f"{share:.1%}", end=" ")
    return share


@pytest.mark.parametrize(
    ("difficulty", "rows", "repeats", "variants"),
    [
        ("even", 8, 1, 2),
        ("even", 50, 1, 2),
        ("even", 200, 1, 2),
        ("easy", 50, 1, 2),
        ("mixed", 30, 3, 2),
        ("mixed", 50, 5, 2),
        ("even", 40, 1, 4),
    ],
)
def test_equal_variants_are_rarely_called_different(difficulty, rows, repeats, variants):
    def is_wrong(random):
        chances = [DIFFICULTIES[difficulty](random) for _ in range(rows)]
        first, *others = (scores(random, chances, repeats) for _ in range(variants))
        return any(each.verdict != "unclear" for each in compare(first, others))

    assert share_of(is_wrong) <= 0.06


def test_repeats_that_agree_are_not_more_rows():
    """Each variant knows its own rows, so five repeats say little more than one."""

    def is_wrong(random):
        first, second = (scores(random, [random.betavariate(0.2, 0.1) for _ in range(30)], 5) for _ in "ab")
        return compare(first, [second])[0].verdict != "unclear"

    assert share_of(is_wrong) <= 0.06


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_drop_from_90_to_60_on_50_rows_is_caught(repeats):
    def is_caught(random):
        first, second = (scores(random, [chance] * 50, repeats) for chance in (0.9, 0.6))
        return compare(first, [second])[0].verdict == "worse"

    assert share_of(is_caught) >= 0.9


def test_the_rows_that_it_asks_for_mostly_settle_it():
    (first,) = compare([1] * 6 + [0] * 2 + [1] * 22, [[0] * 6 + [1] * 2 + [1] * 22])
    assert first.verdict == "unclear"

    def is_settled(random):
        differences = random.choices([-1, 1, 0], [6, 2, 22], k=first.rows_needed)
        return p_value(differences) <= 0.05

    assert 0.75 <= share_of(is_settled, 300) <= 0.92


@pytest.mark.parametrize(
    ("rows", "verdict"), [(1, "unclear"), (5, "unclear"), (6, "better"), (100, "better")]
)
def test_the_same_gain_on_every_row_takes_six_rows(rows, verdict):
    for old, new in ((0, 1), (0.5, 0.51)):
        (found,) = compare([old] * rows, [[new] * rows])
        assert (found.verdict, found.rows_needed) == (verdict, 6 if verdict == "unclear" else None)


def test_no_difference_is_unclear_and_so_is_no_row():
    (same,), (empty,) = compare([1, 0, 1], [[1, 0, 1]]), compare([1], [[None]])
    assert (same.verdict, same.p_value, same.rows_needed) == ("unclear", 1, 200)
    assert (empty.verdict, empty.rows) == ("unclear", 0)


def test_the_p_value_is_that_of_flipping_every_sign():
    random = Random(2)
    for _ in range(30):
        sizes = [random.randint(-6, 6) for _ in range(7)] + [6]
        sums = [sum(map(int.__mul__, signs, sizes)) for signs in product((1, -1), repeat=8)]
        expected = sum(abs(each) >= abs(sum(sizes)) for each in sums) / len(sums)
        assert p_value([size / 6 for size in sizes]) == pytest.approx(expected)


def test_an_interval_is_wilsons_for_right_or_wrong_rows():
    assert interval([1] * 8 + [0] * 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert interval([1] * 10) == pytest.approx((0.7225, 1), abs=1e-4)
    low, high = interval([0.5] * 3)
    assert low < 0.25 < 0.75 < high


@pytest.mark.parametrize(("rows", "repeats"), [(5, 5), (30, 1), (30, 5)])
def test_an_interval_covers_the_true_score(rows, repeats):
    def covers(random):
        low, high = interval(scores(random, [DIFFICULTIES["mixed"](random) for _ in range(rows)], repeats))
        return low <= 2 / 3 <= high

    assert share_of(covers) >= 0.93


@pytest.mark.parametrize(("then", "now"), [(1, 5), (5, 1)])
def test_a_baseline_with_other_repeats_is_not_worse_by_chance(then, now):
    keys = range(25)

    def is_wrong(random):
        earlier = dict(zip(row_ids(keys), scores(random, [0.9] * 25, then), strict=True))
        found = Baseline("", 0.9, 25, then, earlier).compare(keys, scores(random, [0.9] * 25, now), now)
        return found.verdict != "unclear"

    assert share_of(is_wrong, 500) <= 0.05


def test_totals_alone_show_only_a_larger_drop():
    verdicts = [compare_unpaired(0.9, 50, score, 50).verdict for score in (0.6, 0.8, 1)]
    assert verdicts == ["worse", "unclear", "better"]


def test_copies_of_a_row_are_not_more_rows():
    keys = [row for row in range(10) for _ in range(5)]

    def is_wrong(random):
        first, second = ([drawn[key] for key in keys] for drawn in (scores(random, [0.5] * 10) for _ in "ab"))
        return compare(first, [second], keys)[0].verdict != "unclear"

    assert share_of(is_wrong, 300) <= 0.06
    assert interval([float(key < 8) for key in keys], keys) == interval([1] * 8 + [0] * 2)
    assert compare([1, 1, 1, 0], [[0, 0, 0, 0]], [7, 7, 7, 8])[0].difference == -0.75


def test_an_interval_allows_for_a_rare_miss_among_like_scores():
    def covers(random):
        low, high = interval([0.9 * score for score in scores(random, [0.9] * 20)])
        return low <= 0.81 <= high

    assert share_of(covers) >= 0.95
