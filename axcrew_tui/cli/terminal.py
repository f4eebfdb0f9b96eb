"""What all commands share when they speak to the user."""

import atexit
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

import click

from axcrew_tui.cli import INTERRUPTED
from axcrew_tui.engine.base.errors import Failure

FAILED, BAD_USAGE = 1, 2


def set_up_encoding() -> None:
    """UTF-8, except to a terminal whose locale names its own encoding."""
    if sys.getfilesystemencoding() == "ascii":  # no accent in an argument or a path would survive
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")


def exit_code(failure: Failure) -> int:
    if failure.kind in ("config", "input", "crew_changed"):
        return BAD_USAGE
    return INTERRUPTED if failure.kind == "cancelled" else FAILED


def tell(text: str, label: str = "", colour: str | None = None) -> None:
    """A line for standard error. Outside text in it cannot control the terminal."""
    from axcrew_tui.engine.base.outside_text import printable

    prefix = click.style(f"{label}: ", fg=colour, bold=True) if label else ""
    click.echo(prefix + printable(text), err=True)


def warn(message: str) -> None:
    tell(message, "warning", "yellow")


def report_error(failure: Failure) -> None:
    for line in failure.message.splitlines() if failure.kind == "config" else [failure.message]:
        tell(line, "error", "red")
    if failure.hint:
        tell(failure.hint)


def print_json(value: Any, indent: int | None = None, file: TextIO | None = None) -> None:
    print(json.dumps(value, indent=indent, default=str), file=file, flush=True)


def private_stdout() -> TextIO:
    """Standard output for us alone. What functions, their threads and their programs print goes to stderr."""
    sys.stdout.flush()
    private = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
    os.dup2(2, 1)
    atexit.register(_close_quietly, private)
    return private


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """As `private_stdout`, for a command that prints nothing until the block has ended."""
    sys.stdout.flush()
    own = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(own, 1)
        os.close(own)


def _close_quietly(file: TextIO) -> None:
    with suppress(OSError):  # each write is flushed, so a failure has been reported
        file.close()
