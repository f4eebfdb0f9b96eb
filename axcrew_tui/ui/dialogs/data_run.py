"""Training or ablation as it goes on: its progress, cost, curve, lessons and failures."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from rich.text import Text
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Button, Static

from axcrew_tui.engine.base.errors import Failure, failure_of
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core import events
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.scores import MOST_LISTED
from axcrew_tui.text import eval_reports
from axcrew_tui.text import reports as wording
from axcrew_tui.text.display import one_line
from axcrew_tui.text.reports import Line, Tone
from axcrew_tui.ui.dialogs.dialog import Dialog
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.hints import in_the_app
from axcrew_tui.ui.widgets.theme import Palette, palette_of

_POLL_SECONDS = 0.2
_WIDEST_MARGIN = 12


class RunDialog(Dialog[None]):
    CLOSING_HINT = "Esc stops"
    AUTO_FOCUS = "#details"
    DEFAULT_CSS = """
    RunDialog #frame { width: 110; height: 36; }
    RunDialog #body { height: 1fr; }
    RunDialog #details { height: 1fr; margin-top: 1; scrollbar-gutter: stable; scrollbar-size-vertical: 1; }
    """

    def __init__(self, heading: str, stop: Callable[[], None]) -> None:
        super().__init__(heading, ["Stop", "Copy"])
        self._stop = stop
        self._report, self._notice = Report(), ""
        self._has_ended, self._drawn_width = False, 0
        self._failure: Failure | None = None
        self._status, self._details = Static(), Static()
        self._drawn: list[Line] = []

    def body(self) -> Iterable[Widget]:
        yield self._status
        yield VerticalScroll(self._details, id="details")

    def on_mount(self) -> None:
        self.call_after_refresh(self._draw)
        self.set_interval(_POLL_SECONDS, self._draw)

    async def follow(self, work: Callable[[], Awaitable[Report]]) -> None:
        try:
            self._report = await work()
        except (Exception, asyncio.CancelledError) as error:
            self._failure = failure_of(error)
        self._has_ended = True

    def observe(self, report: Report) -> None:
        self._report, self._notice = report, ""

    def hear(self, event: events.Event) -> None:
        self._notice = notice_of(event) or self._notice

    async def action_dismiss(self, result: None = None) -> None:
        if self._has_ended:
            self.dismiss()
        else:
            self._stop()

    def pressed(self, button: str) -> None:
        if button == "Copy":
            lines = wording.paragraphs([eval_reports.summary(self._report)], self._drawn)
            copy_text(self.app, "\n".join(map(wording.plain, lines)))
        else:
            self.call_later(self.action_dismiss)

    def _draw(self) -> None:
        report, width = self._report, max(self._details.size.width, 20)
        if self._has_ended and (button := self.query(Button).first()).label != "Close":
            button.label = "Close"
            button.refresh(layout=True)
            self.query_one("#frame").border_subtitle = Dialog.CLOSING_HINT
        self._status.update(self._text(self._status_lines(width), width))
        lessons = [line for told in reversed(report.lessons) for line in wording.lesson(told, report.unit)]
        details = wording.paragraphs(
            failure_lines(self._failure, report),
            wording.curve(report),
            wording.verdict(report),
            wording.effects(report),
            [[(one_line(warning, 400), "warning")] for warning in report.warnings],
            lessons and [[("Lessons, the latest first", "heading")], *lessons],
            eval_reports.failures(report, MOST_LISTED),
        )
        if (details, width) != (self._drawn, self._drawn_width):
            self._drawn, self._drawn_width = details, width
            self._details.update(self._text(details, width))

    def _status_lines(self, width: int) -> list[Line]:
        report = self._report
        if self._has_ended and not self._failure:
            tone: Tone = "good" if report.score == 1 else "accent"
            return [eval_reports.summary(report), wording.bar(report.score, width, tone)]
        if not report.total:
            return [[("Not started", "heading") if self._has_ended else (f"{report.phase}…", "plain")]]
        resumed = "Resumed from where it stopped" if report.is_resumed else ""
        note = one_line(self._notice, width - 1) or resumed
        so_far = "" if report.curve or not report.scores.rows else f"{wording.percent(report.score)} so far"
        return [wording.progress(report, width), [(" · ".join(filter(None, [so_far, note])), "muted")]]

    def _text(self, lines: list[Line], width: int) -> Text:
        """A long line wraps under its text, and not under its sign or figure."""
        palette = palette_of(self.app.current_theme)
        drawn = []
        for line in lines:
            text = styled(line, palette)
            if text.cell_len > width:
                margin = len(line[0][0]) if len(line[0][0]) <= _WIDEST_MARGIN else 0
                pieces = text[margin:].wrap(self.app.console, width - margin)
                text = text[:margin] + Text("\n" + " " * margin).join(pieces)
            drawn.append(text)
        return Text("\n").join(drawn)


def styled(line: Line, palette: Palette) -> Text:
    styles: dict[Tone, str] = {
        "plain": palette.text,
        "heading": f"bold {palette.text}",
        "muted": palette.muted,
        "accent": palette.accent,
        "good": palette.success,
        "bad": palette.error,
        "warning": palette.warning,
    }
    return Text.assemble(*((part, styles[tone]) for part, tone in line))


def notice_of(event: events.Event) -> str:
    """Why a run is waiting, if this event tells."""
    if type(event) is events.Progress and event.unit == "bytes":
        return event.label + (f" {event.done / event.total:.0%}" if event.total else "…")
    if type(event) is events.ToolAwaited:
        return f"Waiting for {event.name} to finish. Esc again leaves it."
    if type(event) is events.ModelRetried:
        return f"Trying again: {event.error.message}"
    return ""


def failure_lines(failure: Failure | None, report: Report) -> list[Line]:
    if failure is None:
        return []
    tone: Tone = "warning" if failure.kind == "cancelled" else "bad"
    lines: list[Line] = [[(line, tone)] for line in printable(failure.message).split("\n")]
    hints = [one_line(in_the_app(failure), 600), wording.RESUMABLE if report.scores.rows else ""]
    return lines + [[(hint, "muted")] for hint in hints if hint]
