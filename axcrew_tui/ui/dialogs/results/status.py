"""How a run stands: its header line, and what went wrong or is awaited."""

import time

from rich.text import Text

from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.text.reports import progress
from axcrew_tui.ui.dialogs.data_run import failure_lines, styled
from axcrew_tui.ui.state.eval_results import EvalResults
from axcrew_tui.ui.widgets.frames import NAME, Bar, spread
from axcrew_tui.ui.widgets.theme import Palette, palette_of


class RunHeader(Bar):
    def __init__(self, results: EvalResults) -> None:
        super().__init__()
        self._results = results

    def render(self) -> Text:
        results, report, palette = self._results, self._results.report, palette_of(self.app.current_theme)
        left = Text.assemble((NAME, f"bold {palette.accent}"), "  ", (one_line(results.title), "bold"))
        right = Text()
        if run := report.run:
            repeats = f" × {run.repeats}" if run.repeats > 1 else ""
            left.append(f" · {run.rows:,} row{'' if run.rows == 1 else 's'}{repeats}", palette.muted)
            if results.is_running:
                right = styled(progress(report, self.size.width // 2)[1:], palette)  # without the phase
            else:
                when = time.strftime("%d %b %H:%M · ", time.localtime(run.started_at))
                right = Text.assemble((when, palette.muted), cost_label(report.cost))
        return spread(left, right, self.size.width)


def remarks(results: EvalResults, palette: Palette) -> Text:
    report = results.report
    lines = failure_lines(results.failure, report)
    for warning in report.warnings:
        way = " Here, press n and tick Judge." if "With --judge" in warning else ""
        lines.append([(one_line(warning, 400) + way, "warning")])
    if results.is_running:
        waiting = "Resumed from where it stopped" if report.is_resumed else "" if report.run else "Starting…"
        lines += [[(one_line(note), "muted")] for note in [results.notice or waiting] if note]
    return Text("\n").join(styled(line, palette) for line in lines)
