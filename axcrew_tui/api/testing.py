"""A recorded task, or rows of data, as a test."""

import sys
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from axcrew_tui.api import training
from axcrew_tui.api.crew import Crew
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.rows import Data

_MOST_FAILURES = 10


def assert_replays(
    recording: str | Path, crew: str | Path | Crew = "", *, run_tools: bool = False, accept: bool = False
) -> None:
    """Raise AssertionError, with a diff, if the crew now differs from this exported file or recorded task.

    The options are those of `replay`. What it could not check is given as a warning.
    """
    __tracebackhide__ = True  # for pytest
    from axcrew_tui.engine.debug.testing import run_replay

    caller = sys._getframe(1).f_globals.get("__file__")  # a test trusts the project that it is in
    source, places = crew.definition if isinstance(crew, Crew) else crew, [Path(caller)] if caller else []
    result = run_replay(recording, source, run_tools=run_tools, accept=accept, places=places)
    if result.report.difference:
        text = "\n".join([f"The crew differs from {recording}.", *result.details()])
        raise AssertionError(
            text.replace("Pass --run-tools", "Pass run_tools=True (--run-tools to `replay`)")
        )
    if result.report.unchecked or result.backup:
        warnings.warn("\n".join([f"{recording}: {result.verdict}", *result.details()]), stacklevel=2)


def assert_scores(
    crew: str | Path | Mapping[str, Any] | Crew,
    data: Data,
    min_score: float | None = None,
    *,
    agent: str = "",
    **options: Any,
) -> Report:
    """Raise AssertionError, with the worst rows, under `min_score` or where the run is worse than `baseline`.

    With neither, every row must pass. The options are those of `Crew.evaluate`. A crew that is named here
    records its rows in the user's history, as the command does.
    """
    __tracebackhide__ = True
    from axcrew_tui.text import eval_reports, reports

    if min_score is None and options.get("baseline") is None:
        min_score = 1
    with ExitStack() as stack:
        opened = crew if isinstance(crew, Crew) else stack.enter_context(Crew(crew, store=True))
        report = opened.sync(training.evaluate(opened, agent, data, **options))
    if faults := eval_reports.failed_gates(report, min_score, "min_score"):
        lines = reports.paragraphs(
            [eval_reports.summary(report), *eval_reports.verdicts(report)],
            eval_reports.failures(report, _MOST_FAILURES, with_tasks=bool(opened.store)),
        )
        raise AssertionError("\n".join([*faults, *map(reports.plain, lines), *report.warnings]))
    return report
