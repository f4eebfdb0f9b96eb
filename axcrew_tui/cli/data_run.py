"""Running `eval` or `train` from a command: its progress on standard error, and how it ended."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from time import monotonic

import click

from axcrew_tui.cli.eval_output import print_report, styled, width
from axcrew_tui.cli.options import ModelOptions
from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.questions import confirm
from axcrew_tui.cli.running import running
from axcrew_tui.cli.terminal import FAILED, exit_code, print_json, report_error, stdout_to_stderr, tell, warn
from axcrew_tui.engine.base.errors import Failure, failure_of
from axcrew_tui.engine.core import events
from axcrew_tui.engine.evals.ablation import Estimate
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.text import reports as wording
from axcrew_tui.text.eval_reports import chance_note, failed_gates


class DataCommand:
    store: Store  # open while the work runs

    def __init__(self, crew: str, options: ModelOptions, *, as_json: bool) -> None:
        self._crew, self._options, self._as_json = crew, options, as_json
        self._report: Report | None = None
        self._is_terminal = sys.stderr.isatty()
        self._print_notice = ProgressPrinter()
        self._questions = self._lessons_told = 0
        self._shown_at = 0.0

    def execute(self, work: Callable[[Runner], Awaitable[Report]], min_score: float | None = None) -> int:
        """Do the work, print the outcome whatever it is, and return the exit code."""
        try:
            with stdout_to_stderr():
                report = asyncio.run(self._run(work))
        except (Exception, KeyboardInterrupt) as error:
            return self._fail(failure_of(error))
        if self._as_json:
            print_json(report.to_data(), indent=2)
        else:
            print_report(report)
        if report.is_declined:
            tell("No bullet was left out. Pass --yes to go on without being asked.")
            return FAILED
        if report.run and not self._as_json and any(each.scores.failures for each in report.variants):
            command = f"axcrew-tui results {report.run.id} --row {report.unit.upper()}"
            tell(f"To see a row whole: {command}. `show`, `fork` and `compare` take its tasks.")
        if note := chance_note(report, min_score):
            warn(note)
        faults = failed_gates(report, min_score)
        for fault in faults:
            tell(fault, "error", "red")
        return FAILED if faults else 0

    def observe(self, report: Report) -> None:
        if report.is_resumed and not self._report:
            tell("Going on from where this run stopped. Pass --fresh to start over.")
        self._report = report
        if report.lesson_count > self._lessons_told:
            self._lessons_told = report.lesson_count
            self._clear()
            for line in wording.lesson(report.lessons[-1], report.unit):
                click.echo(styled(line), err=True)
        if not self._is_terminal:
            if report.done * 10 // report.total > (report.done - 1) * 10 // report.total:
                tell(" ".join(wording.plain(wording.progress(report, 0)).split()))
        elif not self._questions and (
            not self._shown_at or not report.done or monotonic() - self._shown_at > 0.05
        ):
            self._shown_at = monotonic()
            click.echo("\r\x1b[K" + styled(wording.progress(report, width() - 1)), err=True, nl=False)

    async def confirm_ablation(self, estimate: Estimate) -> bool:
        self._clear()
        tell(wording.estimate_text(estimate))
        return self._options.yes or await confirm("Go on?")

    async def _run(self, work: Callable[[Runner], Awaitable[Report]]) -> Report:
        bus = events.EventBus()
        bus.subscribe(self._hear)
        options = self._options
        try:
            async with running(self._crew, options.for_engine(), bus, debug=options.debug) as opened:
                runner, _, self.store = opened
                return await work(runner)
        finally:
            self._clear()

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.Warned | events.ModelRetried) or (
            isinstance(event, events.Progress) and event.unit == "bytes"
        ):
            self._clear()
            self._print_notice(event)
        elif isinstance(event, events.StepPaused | events.StepResumed):
            self._questions += 1 if isinstance(event, events.StepPaused) else -1

    def _clear(self) -> None:
        if self._is_terminal and not self._questions:
            self._shown_at = 0
            click.echo("\r\x1b[K", err=True, nl=False)

    def _fail(self, failure: Failure) -> int:
        if self._as_json:
            so_far = self._report.to_data() if self._report else {}
            print_json(so_far | {"score": None, "error": failure.to_data()}, indent=2)
        report_error(failure)
        if self._options.debug and failure.traceback:
            tell(failure.traceback)
        if self._report and self._report.scores.rows:
            tell(wording.RESUMABLE)
        return exit_code(failure)
