"""Asking the user something in the middle of a task."""

import json
import sys

import click

from axcrew_tui.display import json_or_text, printable
from axcrew_tui.engine.approval import (
    Always,
    Answer,
    ApprovalRequest,
    UseRecorded,
    nobody_to_ask,
)
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.threads import in_thread


def _someone_is_there() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


async def _prompt(question: str) -> str:
    click.echo(f"\r\x1b[K{printable(question)} ", err=True, nl=False)
    # Unbuffered: a thread left waiting on the buffered stream would hold its lock at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:  # noqa: ASYNC230
        return (await in_thread(keyboard.readline)).decode(errors="replace").strip()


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
        answer = (await _prompt(f"{call}\n{request.repeat.warning}\nDo you {choices} or [D]eny it?")).lower()[
            :1
        ]
        return UseRecorded() if answer == "u" else answer == "r"
    answer = (await _prompt(f"{call}\nAllow it [o]nce, [a]lways, [e]dit, or [D]eny?")).lower()[:1]
    while answer == "e" and (typed := await _prompt("Arguments as JSON (nothing denies):")):
        try:
            return request.check(json_or_text(typed))
        except CrewError as error:
            click.echo(printable(str(error)), err=True)
    return Always() if answer == "a" else answer in ("o", "y")
