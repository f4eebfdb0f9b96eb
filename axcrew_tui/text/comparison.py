"""Two tasks side by side, in words, for the command and the app alike."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.debug.compare import paired
from axcrew_tui.engine.debug.replay import Difference
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.display import as_text, count, duration, money, one_line
from axcrew_tui.text.reports import Line, Tone

SIGNS: dict[str, Tone] = {"-": "bad", "+": "good"}  # of the first task, and of the second
_MOST_ROWS, _LONGEST_VALUE = 60, 600
_BEFORE_A_DIFFERENCE = 80  # characters


class Pair(NamedTuple):
    name: str
    texts: tuple[str, ...]  # the first task's and the second's
    is_same: bool


def difference_lines(difference: Difference | None) -> list[Line]:
    if difference is None:
        return [[("Every step is the same.", "good")]]
    head: Line = [
        (f"They part at step {difference.step}", "accent"),
        (f": {one_line(difference.summary)}", "plain"),
    ]
    diff = ["…" if line.startswith("@@") else line for line in difference.diff[1:]]
    signs, texts = [line[:1] for line in diff[:_MOST_ROWS]], [line[1:] for line in diff[:_MOST_ROWS]]
    gone, new = ([at for at, sign in enumerate(signs) if sign == wanted] for wanted in "-+")
    for one, other in zip(gone, new, strict=False):
        texts[one], texts[other] = _where_they_part(texts[one], texts[other])
    lines: list[Line] = [
        [(f"{sign} {_cut(text)}", SIGNS.get(sign, "muted"))] for sign, text in zip(signs, texts, strict=True)
    ]
    if len(diff) > _MOST_ROWS:
        lines.append([(f"… {len(diff) - _MOST_ROWS:,} more lines", "muted")])
    return [head, *lines]


def task_label(task: Recording) -> str:
    return task.id[:8] + (" (fork)" if task.started.forked_from else "")


def side_by_side(first: Recording, second: Recording) -> Iterator[tuple[str, list[Pair]]]:
    """The outputs, the state and the cost, each under its heading."""
    spent = _spent(second)
    groups = {
        "Outputs": paired(_outputs(first), _outputs(second)),
        "State": paired(first.state_after(), second.state_after()),
        "Cost": ((key, value, spent[key]) for key, value in _spent(first).items()),
    }
    for heading, rows in groups.items():
        pairs = [
            Pair(
                one_line(key),
                tuple(map(_cut, _where_they_part(_value(one), _value(other)))),
                bool(one == other),
            )
            for key, one, other in islice(rows, _MOST_ROWS + 1)
        ]
        if len(pairs) > _MOST_ROWS:
            pairs[-1] = Pair("… and more", ("", ""), is_same=True)
        if pairs:
            yield heading, pairs


def _outputs(task: Recording) -> dict[str, Any]:
    if (end := task.finished) is None:
        return {"status": task.status}
    return {"error": end.error.message} if end.error else end.outputs


def _spent(task: Recording) -> dict[str, str]:
    metrics = Metrics()
    for event in task.events:
        metrics.observe(event)
    total, end = metrics.total, task.finished
    return {
        "money": money(total.cost),
        "tokens": count(total.usage.total),
        "calls": f"{total.requests} model · {total.function_calls} tool",
        "time": duration(end.seconds) if end else "–",
    }


def _value(value: Any) -> str:
    return "–" if value is ... else as_text(value)


def _where_they_part(one: str, other: str) -> tuple[str, str]:
    """Without a long start that they share, or the cut would hide their difference."""
    shared = sum(1 for _ in takewhile(bool, map(str.__eq__, one, other)))
    if one == other or shared < _LONGEST_VALUE - _BEFORE_A_DIFFERENCE:
        return one, other
    start = shared - _BEFORE_A_DIFFERENCE
    return f"…{one[start:]}", f"…{other[start:]}"


def _cut(text: str) -> str:
    return printable(text[:_LONGEST_VALUE]) + ("…" if len(text) > _LONGEST_VALUE else "")
