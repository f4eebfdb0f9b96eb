"""Asking the user something in the middle of a task."""

import asyncio
import json
import sys
from concurrent.futures import Future
from typing import Any

import click

from axcrew_tui.engine.base.browser import open_in_browser
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.threads import DaemonThreads
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.question_fields import QuestionField
from axcrew_tui.engine.core.questions import AskUser, Question, Reply
from axcrew_tui.engine.run.approval import Always, Answer, ApprovalRequest, UseRecorded, nobody_to_ask


def _someone_is_there() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


class _Keyboard:
    """A read cannot be cancelled, so one that a withdrawn question has left serves the next."""

    def __init__(self) -> None:
        self._reading: Future[bytes] | None = None

    async def line(self) -> bytes:
        """Empty at the end of the input."""
        if self._reading is None or self._reading.done():
            self._reading = DaemonThreads().submit(self._read)
        return await asyncio.shield(asyncio.wrap_future(self._reading))

    def _read(self) -> bytes:
        # Unbuffered: a thread left waiting on the buffered stream would hold its lock at exit.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            return keyboard.readline()


_KEYBOARD = _Keyboard()


async def _read_line(question: str) -> str | None:
    click.echo(f"\r\x1b[K{printable(question)} ", err=True, nl=False)
    line = await _KEYBOARD.line()
    return line.decode(errors="replace").strip() if line else None


async def _prompt(question: str) -> str:
    return await _read_line(question) or ""


async def _letter(question: str) -> str:
    return (await _prompt(question)).lower()[:1]


async def confirm(question: str) -> bool:
    """False where nobody is there to ask."""
    return _someone_is_there() and (await _prompt(f"{question} [y/N]")).lower() in ("y", "yes")


async def ask_approval(request: ApprovalRequest) -> Answer:
    if not _someone_is_there():
        raise nobody_to_ask(request)
    arguments = json.dumps(request.arguments, ensure_ascii=False, indent=2)
    call = f"{request.agent} wants to call {request.tool.name}"
    call += f" with {arguments}" if request.arguments else ""
    if request.repeat:
        choices = "[r]un it, [u]se the recorded result," if request.has_recorded else "[r]un it"
        answer = await _letter(f"{call}\n{request.repeat.warning}\nDo you {choices} or [D]eny it?")
        return UseRecorded() if answer == "u" else answer == "r"
    answer = await _letter(f"{call}\nAllow it [o]nce, [a]lways, [e]dit, or [D]eny?")
    while answer == "e" and (typed := await _prompt("Arguments as JSON (nothing denies):")):
        try:
            return request.check(json_or_text(typed))
        except CrewError as error:
            click.echo(printable(str(error)), err=True)
    return Always() if answer == "a" else answer in ("o", "y")


def user_at_terminal() -> AskUser | None:
    return _ask_user if _someone_is_there() else None


async def _ask_user(question: Question) -> Reply:
    heading = f"{question.asker} asks: {question.message}"
    if question.wants_text:
        return await _read_answer(heading, question)
    if question.url:
        if is_agreed := await confirm(f"{heading}\n{question.url}\nOpen it in your browser?"):
            open_in_browser(question.url)
            if question.is_sign_in:
                click.echo("Waiting for the sign-in…", err=True)
        return is_agreed
    if not await confirm(f"{heading}\n{'Answer it?' if question.fields else 'Do you agree?'}"):
        return None
    values: dict[str, Any] = {}
    for field in question.fields:
        while field.name not in values:
            if (typed := await _read_line(_label(field))) is None:
                return None
            try:
                values[field.name] = field.read(typed)
            except CrewError as error:
                click.echo(printable(str(error)), err=True)
    return values


async def _read_answer(heading: str, question: Question) -> str | None:
    """Asks until the answer fits. None at the end of the input."""
    lines = [heading]
    for number, choice in enumerate(question.choices, 1):
        lines.append(f"  {number}. {choice}" if question.is_numbered else f"  - {choice}")
    while (typed := await _read_line("\n".join([*lines, "Answer:"]))) is not None:
        try:
            return question.read(typed)
        except CrewError as error:
            lines = [str(error)]
    return None


def _label(field: QuestionField) -> str:
    label = f"{field.title} ({field.note})" if field.note else field.title
    if field.kind == "boolean":
        label += ", yes or no"
    elif field.choices:
        label += "".join(f"\n  {number}. {each}" for number, each in enumerate(field.choices, 1))
        label += "\nAny of them, between commas" if field.kind == "array" else "\nOne of them"
    default = ", ".join(field.labels_of(field.default))
    return f"{label} [{default}]:" if default else f"{label}:"
