"""A report in words, for the commands and the app alike. Each gives the tones its own colours."""

from collections.abc import Iterable
from typing import Literal

from axcrew_tui.engine.evals.ablation import Estimate
from axcrew_tui.engine.evals.report import Report, RowLesson
from axcrew_tui.text.display import money, one_line

Tone = Literal["plain", "heading", "muted", "accent", "good", "bad", "warning"]
Line = list[tuple[str, Tone]]
_SIGNS: dict[str, Tone] = {"+": "good", "-": "bad", "~": "muted"}
_CURVE_WIDTH = 24
RESUMABLE = "Run the same command again to go on from here."


def plain(line: Line) -> str:
    return "".join(text for text, _ in line)


def percent(score: float) -> str:
    """Only a perfect score reads as 100%."""
    return f"{min(score, 0.999) if score < 1 else 1:.1%}".replace(".0%", "%")


def bar(share: float, width: int, tone: Tone = "accent") -> Line:
    filled = int(share * width)
    return [("━" * filled, tone), ("─" * (width - filled), "muted")]


def progress(report: Report, width: int) -> Line:
    figures = f"  {report.done:,}/{report.total:,} · cost {money(report.cost)}"
    label, share = f"{report.phase}  ", report.done / (report.total or 1)
    return [(label, "plain"), *bar(share, max(width - len(label + figures), 0)), (figures, "muted")]


def estimate_text(estimate: Estimate) -> str:
    rows, bullets = estimate.rows, estimate.bullets
    cost = f"about {money(estimate.cost)}" if estimate.cost.complete else "unknown"
    runs = f"{some(rows, 'row')} × {some(bullets, 'bullet')} = {some(rows * bullets, 'more run')}"
    return f"Leaving out each bullet takes {runs}. Cost: {cost}."


def effects(report: Report) -> list[Line]:
    lines: list[Line] = [[("Points that each bullet earns", "heading")]] if report.effects else []
    is_crew = len({effect.agent for effect in report.effects}) > 1
    for effect in sorted(report.effects, key=lambda effect: -effect.gain):
        tone: Tone = "good" if effect.gain > 0 else "bad" if effect.gain < 0 else "muted"
        gain = f"{effect.gain * 100:+.1f}" if effect.gain else "0"
        whose = f"{one_line(effect.agent)}: " if is_crew else ""
        lines.append([(f"{gain:>6}  ", tone), (whose, "muted"), (one_line(effect.content, 600), "plain")])
    return lines


def curve(report: Report) -> list[Line]:
    heading = f"{'Epoch':<7}{'Held out':<{_CURVE_WIDTH + 7}}{'Training':>10}{'Bullets':>9}"
    lines: list[Line] = [[(heading, "heading")]] if report.curve else []
    for epoch in report.curve:
        training = "" if epoch.training is None else percent(epoch.training)
        is_worse = epoch.validation < report.curve[0].validation
        lines.append(
            [
                (f"{epoch.number or 'start':<7}", "muted"),
                *bar(epoch.validation, _CURVE_WIDTH, "bad" if is_worse else "good"),
                (f"{percent(epoch.validation):>7}", "plain"),
                (f"{training:>10}{epoch.bullets:>9,}", "muted"),
                ("  ← kept" if report.changes and epoch.number == report.best_epoch else "", "accent"),
            ]
        )
    return lines


def lesson(told: RowLesson, unit: str) -> list[Line]:
    heading = f"{unit.title()} {told.line} · {one_line(told.agent)}  "
    return [[(heading, "accent"), (one_line(told.diagnosis, 300), "muted")], *_diff(told.diff, told.notes)]


def verdict(report: Report) -> list[Line]:
    """What became of the playbooks, once training has ended."""
    if report.best_epoch is None:
        return []
    start = report.curve[0].validation
    if not report.changes:
        best = max(epoch.validation for epoch in report.curve[1:])
        if best < start:
            fall = f"the held-out rows fell from {percent(start)} to {percent(best)}"
            return [[(f"Not kept: {fall}. The playbook is unchanged.", "warning")]]
        if report.lesson_count and report.curve[-1].bullets != report.curve[0].bullets:
            same = f"the held-out rows stayed at {percent(start)}"
            return [[(f"Not kept: {same}. The playbook is unchanged.", "warning")]]
        return [[("Nothing was learnt. The playbook is unchanged.", "plain")]]
    lines: list[Line] = []
    for agent, change in report.changes.items():
        move = f" · held out {percent(start)} → {percent(report.score)}"
        lines.append([(f"Kept in the playbook of {one_line(agent)}", "heading"), (move, "muted")])
        lines += _diff(change.lines(), change.notes)
    return lines


def paragraphs(*blocks: list[Line]) -> list[Line]:
    return [line for block in blocks if block for line in ([], *block)][1:]


def _diff(lines: Iterable[tuple[str, str]], notes: Iterable[str]) -> list[Line]:
    signed: list[Line] = [
        [(f"{sign} ", _SIGNS[sign]), (one_line(text, 700), _SIGNS[sign])] for sign, text in lines
    ]
    return signed + [[("  ", "plain"), (one_line(note, 700), "warning")] for note in notes]


def some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
