"""A task's progress on standard error: its calls as they end, and one live line in a terminal."""

import shutil
import sys
from time import monotonic

import click

from axcrew_tui.cli.stage_progress import StageProgress
from axcrew_tui.cli.terminal import tell, warn
from axcrew_tui.engine.core import events
from axcrew_tui.text.display import amount, duration, one_line


class ProgressPrinter:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._live = ""
        self._shown_at = 0.0
        self._paused = 0  # while a question is on screen, nothing may draw over it
        self._streams: dict[str, str] = {}  # by each step that is writing, the end of its text
        self._calls: dict[str, str] = {}
        self._said: set[str] = set()
        self._stages = StageProgress()
        self._staged: set[str] = set()  # the running functions that are stages

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.OutputDelta() | events.ThinkingDelta():
                if self._is_terminal:
                    self._write(event)
            case events.Warned() if event.message not in self._said:
                self._said.add(event.message)
                self._clear()
                warn(event.message)
            case events.ToolAwaited():
                self._clear()
                tell(f"Waiting for {event.name} to finish, as it may have effects. Ctrl+C again leaves it.")
            case events.ModelRetried():
                self._streams.pop(event.step, None)
                self._clear()
                when = f" in {duration(event.wait_seconds)}" if event.wait_seconds else ""
                warn(f"{event.error.message} Trying again{when}.")
            case events.ReplyRejected() if self._is_terminal:
                self._keep(one_line(f"{self._who(event)} · reply rejected: {event.reason}"))
            case events.Progress():
                self._progress(event)
            case events.StepStarted(kind="group") if self._is_terminal:
                self._keep(self._stages.start(event))
            case events.StepFinished(kind="group") if self._is_terminal:
                self._keep(self._stages.finish(event))
            case events.StepStarted(kind="model") if self._is_terminal and not self._streams:
                self._announce(event, f"{self._who(event)} is waiting for {event.name}…")
            case events.StepFinished(kind="model"):
                self._streams.pop(event.step, None)
            case events.StepStarted(kind="tool") if self._is_terminal:
                who = self._stages.place_of(event.step) if event.stage else f"{self._who(event)} · "
                self._calls[event.step] = f"{who}{event.name} {one_line(event.request, 80)}"
                self._announce(event, self._calls[event.step])
            case events.StepStarted(kind="tool") if event.stage:
                self._staged.add(event.step)
            case events.StepFinished() if event.step in self._staged:  # its error is the task's
                self._staged.remove(event.step)
            case events.StepFinished() if event.step in self._calls:
                outcome = event.error.message if event.error else event.result
                line = f"{self._calls.pop(event.step)} → {one_line(outcome, 80)}"
                if event.error or not self._stages.is_one_of_many(event.step):
                    self._keep(line)
            case events.StepFinished(kind="tool") if event.error and event.error.kind == "tool":
                warn(one_line(f"{event.name} failed, and {event.agent} was told: {event.error.message}", 400))
            case events.HandedOff() if self._is_terminal:
                self._calls.pop(event.step, None)
                self._keep(f"{self._who(event)} hands off to {event.target}")
            case events.StepPaused():
                self._paused += 1
                self._clear()
            case events.StepResumed():
                self._paused -= 1
            case events.TaskFinished():
                self._clear()

    def _who(self, event: events.Event) -> str:
        return self._stages.place_of(event.step) + event.agent

    def _write(self, event: events.OutputDelta | events.ThinkingDelta) -> None:
        """Of several streams at once, the line follows the oldest."""
        self._streams[event.step] = text = (self._streams.get(event.step, "") + event.text)[-300:]
        if next(iter(self._streams)) == event.step and self._is_due():
            self._show(f"{self._who(event)}: ", one_line(text, 300))

    def _announce(self, event: events.Event, line: str) -> None:
        self._show(line, at_once=not self._stages.is_one_of_many(event.step))

    def _keep(self, line: str) -> None:
        if line:
            self._clear()
            click.secho(one_line(line, 400), dim=True, err=True)

    def _is_due(self) -> bool:
        return monotonic() - self._shown_at > 0.05

    def _progress(self, event: events.Progress) -> None:
        if self._is_terminal:
            whole = amount(event.total, event.unit)
            share = f" {event.done / event.total:.0%} of {whole}" if event.total else "…"
            self._show(event.label + share, at_once=not event.done)
            return
        if event.unit == "tokens":  # a log gains nothing from a line for each prompt
            return
        line = f"{event.label}: {event.done * 10 // event.total * 10}%" if event.total else f"{event.label}…"
        if line not in self._said:
            self._said.add(line)
            click.echo(one_line(line), err=True)

    def _show(self, head: str, tail: str = "", *, at_once: bool = False) -> None:
        if not self._is_terminal or self._paused or not (at_once or self._is_due()):
            return
        from rich.cells import cell_len, set_cell_size

        width = shutil.get_terminal_size().columns - 1
        head = f"{one_line(head)} " if tail else one_line(head)
        while tail and cell_len(head + tail) > width:
            tail = tail[8:]
        self._live, self._shown_at = set_cell_size(head + tail, width).rstrip(), monotonic()
        click.echo("\r\x1b[K" + click.style(self._live, dim=True), err=True, nl=False)

    def _clear(self) -> None:
        if self._live:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._live = ""
