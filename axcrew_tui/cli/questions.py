"""Asking the user something in the middle of a task."""

import sys

import click

from axcrew_tui.display import printable
from axcrew_tui.engine.threads import in_thread


async def confirm(question: str) -> bool:
    """False where nobody is there to ask."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    click.echo(f"\r\x1b[K{printable(question)} [y/N] ", err=True, nl=False)
    # Unbuffered: a thread left waiting on the buffered stream would hold its lock at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:  # noqa: ASYNC230
        answer = await in_thread(keyboard.readline)
    return answer.strip().lower() in (b"y", b"yes")
