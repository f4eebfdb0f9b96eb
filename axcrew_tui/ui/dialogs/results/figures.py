"""The variants side by side: score, interval, verdict, cost, latency and tool calls."""

from collections.abc import Sequence
from itertools import zip_longest
from math import ceil, floor
from textwrap import wrap
from typing import NamedTuple

from rich.text import Text

from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.stats import Comparison, Interval
from axcrew_tui.text.display import duration, money, one_line
from axcrew_tui.text.reports import percent
from axcrew_tui.ui.dialogs.results.columns import Columns, variant_colour
from axcrew_tui.ui.state.eval_results import letter_of
from axcrew_tui.ui.widgets.theme import Palette


class Standing(NamedTuple):
    """A variant's figures at one moment."""

    name: str
    is_scored: bool
    score: float
    interval: Interval
    cost: Cost
    seconds: float
    tool_calls: float
    comparison: Comparison | None


def standings(report: Report) -> list[Standing]:
    return [
        Standing(
            v.name,
            v.scores.rows > v.scores.ungraded,
            v.score,
            v.interval,
            v.cost,
            v.seconds,
            v.tool_calls,
            comparison,
        )
        for v, comparison in zip(report.variants, report.comparisons(), strict=False)
    ]


def figures(
    variants: Sequence[Standing],
    columns: Columns,
    palette: Palette,
    *,
    is_compact: bool,
) -> Text:
    shown, room, lines = [variants[index] for index in columns.variants], columns.room, list[Text]()

    def add(label: str, cells: Sequence[Sequence[Text]]) -> None:
        """A cell may have several lines."""
        for number, row in enumerate(zip_longest(*cells)):
            title = Text("" if number else label, palette.muted)
            lines.append(columns.line(title, (cell or Text() for cell in row)))

    def wrapped(text: str, style: str) -> list[Text]:
        return [Text(line, style) for line in wrap(text, room)]

    first, last = columns.variants[0], columns.variants[-1]
    paging = f"← {letter_of(first)}–{letter_of(last)} of {len(variants)} →"
    names = [_name(index, variants[index].name, room, palette) for index in columns.variants]
    add(paging if len(shown) < len(variants) else "", names)
    add("Score", [[_score(each, palette)] for each in shown])
    to_beat = variants[0].score if len(variants) > 1 and variants[0].is_scored else None
    bars = (_bar(variants[i], to_beat, room, variant_colour(palette, i), palette) for i in columns.variants)
    add("95% interval", [[bar] for bar in bars])
    if len(variants) > 1:
        add("Verdict", [wrapped(*_verdict(each.comparison, palette)) for each in shown])
    facts = {
        "Cost": [money(each.cost) for each in shown],
        "Latency": [duration(each.seconds) for each in shown],
        "Tool calls": [f"{each.tool_calls:.1f}".removesuffix(".0") for each in shown],
    }
    if is_compact:
        joined = list(map(" · ".join, zip(*facts.values(), strict=True)))
        rest = list(map(" · ".join, zip(facts["Latency"], facts["Tool calls"], strict=True)))
        fits = max(map(len, joined)) <= room
        facts = (
            {"Cost, latency, calls": joined} if fits else {"Cost": facts["Cost"], "Latency, tool calls": rest}
        )
    for label, values in facts.items():
        pairs = zip(values, shown, strict=True)
        add(label, [wrapped(value if each.is_scored else "–", palette.text) for value, each in pairs])
    return Text("\n", no_wrap=True).join(lines)


def _name(index: int, name: str, room: int, palette: Palette) -> list[Text]:
    """A crew and its model take a line each, where one is too short."""
    colour, name = variant_colour(palette, index), one_line(name)
    badge = Text(f" {letter_of(index)} ", f"bold {palette.background} on {colour}")
    beside = room - len(badge) - 1
    first, second = name, ""
    if len(name) > beside:
        first, _, second = name.partition(" · " if " · " in name else "/")
    lines = [Text.assemble(badge, " ", (_end_of(first, beside), f"bold {colour}"))]
    return [*lines, Text(_end_of(second, room), colour)] if second else lines


def _end_of(name: str, room: int) -> str:
    """Long names often differ only at their ends."""
    name = name if len(name) <= room else name.rpartition("/")[2]
    return name if len(name) <= room else f"…{name[1 - room :]}"


def _score(variant: Standing, palette: Palette) -> Text:
    if not variant.is_scored:
        return Text("–", palette.muted)
    low, high = variant.interval
    interval = f"  {floor(low * 100)}–{ceil(high * 100)}%"
    return Text.assemble((percent(variant.score), f"bold {palette.text}"), (interval, palette.muted))


def _bar(variant: Standing, to_beat: float | None, width: int, colour: str, palette: Palette) -> Text:
    """From 0 to 100%, with a tick at the score to beat."""

    def place(share: float) -> int:
        return round(share * (width - 1))

    marks = [("─", palette.line)] * width
    if variant.is_scored:
        low, high = map(place, variant.interval)
        marks[low : high + 1] = [("━", colour)] * (high + 1 - low)
        if to_beat is not None:
            marks[place(to_beat)] = "┿" if low <= place(to_beat) <= high else "┼", variant_colour(palette, 0)
        marks[place(variant.score)] = "●", colour
    return Text.assemble(*marks)


def _verdict(comparison: Comparison | None, palette: Palette) -> tuple[str, str]:
    if comparison is None:
        return "the one to beat", palette.muted
    if not comparison.rows:
        return "–", palette.muted
    if comparison.verdict == "unclear":
        if comparison.rows_needed is None:
            return "unclear: not all graded", palette.warning
        more = comparison.rows_needed - comparison.rows
        return f"unclear: about {more:,} more row{'' if more == 1 else 's'}", palette.warning
    colour = palette.success if comparison.verdict == "better" else palette.error
    return f"{comparison.verdict} by {comparison.gap * 100:.3g} points", f"bold {colour}"
