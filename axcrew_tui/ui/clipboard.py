"""Copying, by both routes: some terminals ignore OSC 52, and a remote shell has no system clipboard."""

from contextlib import suppress
from threading import Thread
from typing import Any

from textual.app import App


def copy_text(app: App[Any], text: str, told: str = "Copied") -> None:
    encodable = text.encode(errors="replace").decode()  # JSON can carry lone surrogates
    app.copy_to_clipboard(encodable)
    # A daemon, so that a clipboard program that hangs holds up neither the screen nor the exit.
    Thread(target=_copy_to_system, args=(encodable,), daemon=True).start()
    app.notify(told, timeout=1.5 + len(told) // 15)


def _copy_to_system(text: str) -> None:
    import pyperclip

    with suppress(pyperclip.PyperclipException, OSError):
        pyperclip.copy(text)
