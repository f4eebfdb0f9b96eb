"""What `eval`, `train` and `results` print of a run."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import click

from axcrew_tui.cli.table import print_table
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.text import eval_reports, reports
from axcrew_tui.text.eval_markdown import markdown

_MOST_FAILURES = 20
_STYLES: dict[reports.Tone, dict[str, Any]] = {
    "plain": {},
    "heading": {"bold": True},
    "muted": {"dim": True},
    "accent": {"fg": "magenta"},
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warning": {"fg": "yellow"},
}


def print_report(report: Report) -> None:
    """In a terminal the scores come last, where the eye is. Elsewhere an evaluation is Markdown."""
    if report.run and not sys.stdout.isatty():
        click.echo(markdown(report, _MOST_FAILURES))
        return
    blocks = (
        eval_reports.failures(report, _MOST_FAILURES, with_tasks=bool(report.run)),
        reports.effects(report),
        reports.curve(report),
        reports.verdict(report),
    )
    print_lines([*reports.paragraphs(*blocks), []] if any(blocks) else [])
    if len(report.variants) > 1:
        table = eval_reports.variant_table(report)
        print_table([row[:-1] for row in table], numbers=range(1, 7))
        click.echo()
        print_lines(eval_reports.verdicts(report))
    print_lines([eval_reports.summary(report), *eval_reports.against_baseline(report)])


def print_lines(lines: Iterable[reports.Line]) -> None:
    """In a terminal, a long value wraps under its own start."""
    for line in lines:
        if len(line) == 2 and line[0][0].startswith("  ") and sys.stdout.isatty():
            (label, label_tone), (text, tone) = line
            for at, piece in enumerate(textwrap.wrap(text, max(width() - len(label), 20)) or [""]):
                click.echo(styled([(" " * len(label) if at else label, label_tone), (piece, tone)]))
        else:
            click.echo(styled(line))


def width() -> int:
    return min(shutil.get_terminal_size((110, 24)).columns, 160)


def styled(line: reports.Line) -> str:
    return "".join(click.style(text, **_STYLES[tone]) for text, tone in line)
