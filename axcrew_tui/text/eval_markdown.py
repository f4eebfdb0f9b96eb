"""A run as Markdown, for a file or the summary page of a CI job."""

import re
from collections.abc import Iterable, Sequence

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.traces import cut
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.text import eval_reports
from axcrew_tui.text.reports import effects, plain

_LONGEST_CELL = 2000
# Inside a word, `_` is no mark. A `$` before a digit starts no formula.
_MARKS = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|\$(?!\d)")


def markdown(report: Report, most_failures: int) -> str:
    """The scores first, as a page is read from its top."""
    blocks = [_table(eval_reports.variant_table(report))]
    blocks += [
        escaped(plain(line))
        for line in (eval_reports.summary(report), *eval_reports.against_baseline(report))
    ]
    listed, rest = eval_reports.worst_rows(report, most_failures)
    rows = [("Variant", report.unit.title(), "Score", "Input", "Expected", "Got", "Why", "Task")]
    for variant, miss in listed:
        texts = (
            eval_reports.inputs_text(miss.inputs),
            *eval_reports.difference(miss),
            eval_reports.reasons(miss),
        )
        rows.append((variant, str(miss.line), eval_reports.score_text(miss.score), *texts, miss.task))
    if listed:
        filled = [column for column in zip(*rows, strict=True) if any(column[1:])]
        blocks.append(_table(list(zip(*filled, strict=True))))
    if rest:
        blocks.append(f"… and {rest:,} more")
    if lines := effects(report):
        gains = [(line[0][0].strip(), plain(line[1:])) for line in lines[1:]]
        blocks += [plain(lines[0]), _table([("Points", "Bullet"), *gains])]
    return "\n\n".join(blocks)


def escaped(text: str) -> str:
    """It reads the same once rendered: nothing in it becomes an image, a tag or the end of a cell."""
    text = _MARKS.sub(r"\\\g<0>", printable(text).strip())
    text = re.sub(r"&(?=#?\w+;)", "&amp;", text).replace("<", "&lt;")
    return "<br>".join(text.splitlines())


def _table(rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    head, *body = (line(escaped(cut(cell, _LONGEST_CELL)) for cell in row) for row in rows)
    return "\n".join([head, line("---" for _ in rows[0]), *body])
