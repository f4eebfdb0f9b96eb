"""An attached program at the shell: it has the terminal, and we write only to standard error."""

import asyncio
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

import click

from axcrew_tui.cli import INTERRUPTED
from axcrew_tui.cli.options import ModelOptions
from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.questions import confirm
from axcrew_tui.cli.terminal import FAILED, report_error, tell, warn
from axcrew_tui.engine.attach.attachment import Attachment, AttachOptions
from axcrew_tui.engine.attach.playback import Playback, command_of
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.base.threads import DaemonThreads
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.events import (
    Event,
    ModelCharged,
    Progress,
    StepStarted,
    TaskFinished,
    TaskStarted,
    Warned,
)
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.debug.fork import Alteration
from axcrew_tui.engine.history.exports import open_recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.observers import Observers
from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.text.lessons import playbook_added

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def playback_of(task: str, at: str, result: str | None, arguments: str | None) -> Playback:
    alteration = Alteration(result, None if arguments is None else json_or_text(arguments))
    return Playback(open_recording(task), at, alteration)


def run(
    command: Sequence[str], options: ModelOptions, playback: Playback | None, renames: Sequence[str]
) -> int:
    """Gives the exit code."""
    return asyncio.run(_run(command, options, playback, renames))


async def _run(
    command: Sequence[str], options: ModelOptions, playback: Playback | None, renames: Sequence[str]
) -> int:
    asyncio.get_running_loop().set_default_executor(DaemonThreads())
    given = options.for_engine()
    if playback:
        command = command or await _agreed_command(playback)
        given = playback.with_recorded_model(given)
    attachment = Attachment(
        command, AttachOptions(given.model, given.budget, given.confirm_download), playback
    )
    for each in renames:
        old, _, new = each.partition("=")
        attachment.agents.rename(old, new)
    if playback:
        await _agree_to_tools(playback, options.yes)
    is_replay, printer = playback is not None and not playback.at, _Printer(attachment)
    attachment.events.subscribe(printer)
    with ExitStack() as stack:
        store = None if is_replay else Store()
        if store:
            stack.callback(_close, store)
        if recorder := stack.enter_context(Observers(attachment, store, tell, options.debug)).recorder:
            recorder.watch(attachment.conversation)
        _stop_on_signals(attachment, stack)
        end = await attachment.run()
    names = [each.name for each in attachment.agents.by_found_name.values()]
    for old, _, new in (each.partition("=") for each in renames):
        if names and new.strip() not in names:
            warn(f"No agent of this run is named {old}. Its agents are: {', '.join(names[:20])}.")
    return _report(attachment, end, printer.cost)


async def _agreed_command(playback: Playback) -> list[str]:
    """A recording may come from anyone, so not even --yes runs its command."""
    if command := command_of(playback.recording):
        line = shlex.join(command)
        shown = line if line.isprintable() else ascii(command)
        if not await confirm(f"The recording's command is: {shown}\nRun it?"):
            message = f"The recording's command was not run: {shown}"
            raise CrewError("approval", message, "If you trust it, put it after --.")
    return command


async def _agree_to_tools(playback: Playback, yes: bool) -> None:
    """A replay is a test, and so goes on where nobody can be asked."""
    if not (tools := playback.tools_run_again):
        return
    notice = f"The program will really run these tools again: {', '.join(tools)}."
    if yes or not (playback.at or (sys.stdin.isatty() and sys.stderr.isatty())):
        warn(notice)
    elif not await confirm(f"{notice} Go on?"):
        raise CrewError("approval", notice, "Nothing was run. To agree, add --yes.")


def _stop_on_signals(attachment: Attachment, stack: ExitStack) -> None:
    """A terminal's Ctrl+C reaches the program too, and then it is for the program to end or not."""
    loop = asyncio.get_running_loop()

    def on_signal(number: int, _: object) -> None:
        if not (number == signal.SIGINT and attachment.command and _is_in_foreground()):
            loop.call_soon_threadsafe(attachment.stop)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is not signal.SIG_IGN:
            stack.callback(signal.signal, number, signal.signal(number, on_signal))


def _is_in_foreground() -> bool:
    with suppress(OSError, AttributeError):
        return os.tcgetpgrp(0) == os.getpgrp()
    return False


class _Printer:
    """Warnings, a download's progress, and the addresses for a program that is started elsewhere."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._progress = attachment, ProgressPrinter()
        self._warned: set[str] = set()
        self._taught: set[str] = set()
        self.cost = Cost()

    def __call__(self, event: Event) -> None:
        if type(event) is ModelCharged:
            self.cost += event.cost
        elif type(event) is Warned and event.message not in self._warned:
            self._warned.add(event.message)
            warn(event.message)
        elif type(event) is StepStarted and event.kind == "model" and event.agent not in self._taught:
            if added := playbook_added(event.request):
                self._taught.add(event.agent)
                tell(f"Added to the system prompt of {one_line(event.agent)}: its playbook, with {added}.")
        elif type(event) is Progress and event.unit == "bytes":
            self._progress(event)
        elif type(event) is TaskStarted and not self._attachment.command:
            for name, address in self._attachment.addresses.items():
                print(f"export {name}={address}", flush=True)
            tell("Listening. Start your program with these variables. Ctrl+C ends the task.")


def _report(attachment: Attachment, end: TaskFinished, cost: Cost) -> int:
    playback, code = attachment.playback, attachment.exit_code
    if playback and playback.difference:
        for line in str(playback.difference).splitlines():
            click.secho(printable(line), fg=_COLOURS.get(line[:1]), err=True)
    elif end.error and end.error.kind not in ("tool", "cancelled"):
        report_error(replace(end.error, message=Scrubber(attachment.secrets()).text(end.error.message)))
    calls = f"{attachment.calls} model call{'' if attachment.calls == 1 else 's'}"
    if not playback or playback.at:
        if attachment.calls:
            tell(f"Recorded {calls}, {cost_label(cost)}. See the steps with: axcrew-tui show {end.task}")
    elif end.status != "cancelled":
        tell(f"{playback.recording.id}: {'differs' if playback.difference else f'same, in {calls}'}")
    if playback and playback.difference:
        return FAILED
    if code is not None:
        return code
    return {"done": 0, "cancelled": INTERRUPTED}.get(end.status, FAILED)


def _close(store: Store) -> None:
    try:
        store.close()
    except CrewError as error:  # the program's own outcome stands
        warn(str(error))
