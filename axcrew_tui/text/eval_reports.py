"""The scores of a run in words: its variants, their verdicts, its failures and its gates."""

from collections.abc import Mapping
from typing import Any

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.traces import cut
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.results import Detail, Miss, Result, RunInfo
from axcrew_tui.engine.evals.scores import Scores, VariantReport
from axcrew_tui.engine.evals.scoring import DIFFERS
from axcrew_tui.engine.evals.stats import Comparison, Interval
from axcrew_tui.engine.grading.calls import call_text
from axcrew_tui.text.display import as_text, duration, money, one_line
from axcrew_tui.text.reports import Line, Tone, percent, some

VERDICT_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "unclear": "warning"}
_LONGEST_VALUE = 2000
_MARGIN = 12


def score_text(score: float | None) -> str:
    return "not graded" if score is None else percent(score)


def interval_text(interval: Interval) -> str:
    return f"{percent(interval[0])}–{percent(interval[1])}"


def verdict_text(comparison: Comparison) -> str:
    points = f"{comparison.gap * 100:.2g}" if comparison.gap < 0.1 else f"{comparison.gap * 100:.0f}"
    gap = "1 point" if points == "1" else f"{points} points"
    if comparison.verdict != "unclear":
        return f"{comparison.verdict} by {gap}"
    if comparison.rows_needed is None:
        return "unclear: the answers that failed or were not graded could change it"
    rows = f"about {comparison.rows_needed:,} rows"
    if not comparison.difference:
        return f"unclear: the same score; {rows} would show a gap of {gap}"
    return f"unclear: {gap} {'up' if comparison.difference > 0 else 'down'}; {rows} would settle it"


def summary(report: Report) -> Line:
    scores, facts = report.scores, []
    judging = sum((variant.judge_cost for variant in report.variants), Cost())
    cost = f"cost {money(report.cost)}" + (f", of which the judge {money(judging)}" if judging.total else "")
    repeats = report.run.repeats if report.run else 1
    if report.run and len(report.variants) > 1:
        size = f"{len(report.variants)} variants on {some(report.run.rows, 'row')}"
        return [
            (size + (f", {repeats} times each" if repeats > 1 else ""), "heading"),
            (f" · {cost}", "muted"),
        ]
    counted: VariantReport | Scores = report.variants[0] if report.variants else scores
    right = f"{counted.passed:,} of {some(counted.rows, 'held-out row' if report.curve else 'row')} right"
    facts.append(right + (f" all {repeats} times" if repeats > 1 else ""))
    if failed := scores.errors - scores.ungraded:
        facts.append(f"{failed:,} failed")
    if scores.ungraded:
        facts.append(f"{scores.ungraded:,} not graded")
    facts.append(cost)
    if report.variants:
        facts.append(f"95% interval {interval_text(report.interval)}")
    return [(f"Score {percent(report.score)}", "heading"), (f" · {' · '.join(facts)}", "muted")]


def verdicts(report: Report) -> list[Line]:
    first = one_line(report.variants[0].name)
    return [
        [
            (f"{one_line(variant.name)} against {first}: ", "plain"),
            (verdict_text(each), VERDICT_TONES[each.verdict]),
        ]
        for variant, each in zip(report.variants, report.comparisons(), strict=True)
        if each
    ]


def against_baseline(report: Report) -> list[Line]:
    return [
        [
            (f"{_against(report, variant)}, on {some(each.rows, 'row')}: ", "plain"),
            (verdict_text(each), VERDICT_TONES[each.verdict]),
        ]
        for variant in report.variants
        if (each := variant.baseline)
    ]


def _against(report: Report, variant: VariantReport) -> str:
    return (
        f"{one_line(variant.name)} against the baseline"
        if len(report.variants) > 1
        else "Against the baseline"
    )


def variant_table(report: Report) -> list[tuple[str, ...]]:
    """The head, and a row for each variant. Time and calls are those of an average row."""
    table = [("Variant", "Score", "95% interval", "Errors", "Cost", "Time", "Tool calls", "Verdict")]
    for variant, comparison in zip(report.variants, report.comparisons(), strict=True):
        score = percent(variant.score), interval_text(variant.interval), f"{variant.scores.errors:,}"
        usage = money(variant.cost), duration(variant.seconds), f"{variant.tool_calls:.1f}"
        verdict = verdict_text(comparison) if comparison else "the one to beat"
        table.append((one_line(variant.name), *score, *usage, verdict))
    return [row if len(report.variants) > 1 else row[:-1] for row in table]


def worst_rows(report: Report, most: int) -> tuple[list[tuple[str, Miss]], int]:
    """Some failures, each with its variant's name where there are several, and how many more there are.

    The worst come first, and a row's repeats count once.
    """
    groups = [(each.name, each.scores, each.rows - each.passed) for each in report.variants]
    groups = groups or [("", report.scores, report.scores.rows - report.scores.passed)]
    listed: list[tuple[str, Miss]] = []
    for name, scores, _ in groups:
        by_line: dict[int, Miss] = {}
        for miss in sorted(scores.failures, key=lambda miss: miss.score or 0):
            by_line.setdefault(miss.line, miss)
        shown = list(by_line.values())[: max(most // len(groups), 1)]
        listed += [(name if len(groups) > 1 else "", miss) for miss in shown]
    return listed, sum(count for *_, count in groups) - len(listed)


def difference(miss: Miss) -> tuple[str, str]:
    """The expected and the actual text, of the outputs that are at fault."""
    wanted = miss.expected or miss.rejected or {}
    named_by_checks = [name for name, _ in miss.checks]
    names = named_by_checks if named_by_checks and wanted.keys() >= set(named_by_checks) else list(wanted)
    is_named = len(wanted or miss.outputs) > 1
    expected = _values({name: wanted[name] for name in names}, named=is_named)
    got = _values(
        {name: miss.outputs[name] for name in names or miss.outputs if name in miss.outputs}, named=is_named
    )
    return f"not {expected}" if miss.rejected and not miss.expected else expected, got


def inputs_text(inputs: Mapping[str, Any]) -> str:
    return _values(inputs, named=len(inputs) > 1)


def reasons(miss: Miss) -> str:
    """What the expected and the actual text do not show by themselves."""
    said = [f"{name}: {reason}" for name, reason in miss.checks if reason != DIFFERS]
    return "\n".join(filter(None, [miss.error, *said]))


def failures(report: Report, most: int, *, with_tasks: bool = False) -> list[Line]:
    listed, rest = worst_rows(report, most)
    lines: list[Line] = []
    for variant, miss in listed:
        facts = variant, score_text(miss.score), f"task {miss.task}" if with_tasks and miss.task else ""
        lines.append([(f"{report.unit.title()} {miss.line}", "heading"), (_after_dots(*facts), "muted")])
        expected, got = difference(miss)
        lines += _labelled("Input", cut(inputs_text(miss.inputs), _LONGEST_VALUE), "plain")
        lines += _labelled("Expected", cut(expected, _LONGEST_VALUE), "good")
        lines += _labelled("Got", cut(got, _LONGEST_VALUE), "bad")
        lines += _labelled("Why", cut(reasons(miss), _LONGEST_VALUE), "warning")
    return [*lines, [(f"… and {rest:,} more", "muted")]] if rest else lines


def whole_row(run: RunInfo, results: list[tuple[Result, Detail]]) -> list[Line]:
    """One row in each variant and repeat, with nothing cut."""
    first, row = results[0]
    earlier = (f"{each['role']}: {as_text(each.get('content') or '')}" for each in row.history)
    lines: list[Line] = [[(f"{run.unit.title()} {first.line}", "heading")]]
    lines += _labelled("Earlier", "\n".join(earlier), "muted")
    lines += _labelled("Input", inputs_text(row.inputs), "plain")
    lines += _labelled("Expected", _values(row.expected, named=True), "good")
    lines += _labelled("Rejected", _values(row.rejected or {}, named=True), "plain")
    lines += _labelled("Rubric", row.rubric, "good")
    for result, detail in results:
        repeat = f"repeat {result.repeat + 1}" if run.repeats > 1 else ""
        facts = (
            repeat,
            score_text(result.score),
            duration(result.seconds),
            money(result.cost),
            f"task {result.task}",
        )
        lines += [
            [],
            [(one_line(run.variants[result.variant].name), "heading"), (_after_dots(*facts), "muted")],
        ]
        lines += _labelled(
            "Got", _values(detail.outputs, named=True), "plain" if result.score == 1 else "bad"
        )
        lines += _labelled("Calls", "\n".join(map(call_text, detail.calls)), "plain")
        failed = (f"{name}: {reason}" for name, reason in result.failed if reason != detail.judge_reason)
        lines += _labelled("Why", "\n".join([result.error, *failed]), "warning")
        judged = f"{detail.judge_reason} (task {result.judge_task})" if result.judge_task else ""
        lines += _labelled("Judge", judged, "plain")
    return lines


def failed_gates(report: Report, min_score: float | None, option: str = "--min-score") -> list[str]:
    """Why the run does not pass `min_score` or its baseline. Nothing where it does."""
    faults = []
    if report.ungraded and (report.baseline or min_score is not None):
        faults.append(f"The judge failed to grade {some(report.ungraded, 'answer')}, so the run cannot pass.")
    for variant in report.variants:
        if min_score is not None and variant.score < min_score:
            whose = f" of {variant.name}" if len(report.variants) > 1 else ""
            faults.append(f"The score {variant.score:g}{whose} is under {option} {min_score:g}.")
        if variant.baseline and variant.baseline.verdict == "worse":
            failed = variant.scores.errors - variant.scores.ungraded
            cause = f", with {some(failed, 'error')}" if failed else ""
            faults.append(f"{_against(report, variant)}: {verdict_text(variant.baseline)}{cause}.")
    return faults


def chance_note(report: Report, min_score: float | None) -> str:
    """For a bar that a crew whose answers vary would clear in one run and miss in the next."""
    intervals = (variant.interval for variant in report.variants if 0 < variant.score < 1)
    if min_score is None or not any(low < min_score < high for low, high in intervals):
        return ""
    return (
        f"--min-score {min_score:g} is inside the 95% interval. If the answers vary, an unchanged crew can "
        "both pass and fail it. --repeat steadies the score, and --baseline fails only on a real drop."
    )


def _after_dots(*facts: str) -> str:
    return "".join(f" · {one_line(fact)}" for fact in facts if fact)


def _labelled(label: str, text: str, tone: Tone) -> list[Line]:
    lines = printable(text).strip().splitlines()
    return [
        [(f"  {'' if at else label}".ljust(_MARGIN), "muted"), (line, tone)] for at, line in enumerate(lines)
    ]


def _values(values: Mapping[str, Any], *, named: bool) -> str:
    return "\n".join(
        f"{name}: {as_text(value)}" if named else as_text(value) for name, value in values.items()
    )
