"""Textual's driver for Unix terminals, with a reader of our own and a writer that outlives the terminal."""

import os
import re
import signal
import sys
from codecs import getincrementaldecoder
from collections.abc import Iterator
from contextlib import suppress
from select import select
from typing import IO, Any

from textual import events
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from axcrew_tui.ui.widgets import textual_private
from axcrew_tui.ui.widgets.keyboard import OrderedKeysApp
from axcrew_tui.ui.widgets.textual_private import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser

_POLL_SECONDS = 0.1
_UNFINISHED = re.compile(r"\x1b(\[[\d;:]*)?\Z")
_COMPOSED = re.compile(r"\x1b\[[\d:]*;[\d:]*;(\d{1,7}(?::\d{1,7})+)u")  # text, in kitty's keyboard protocol


class InputParser:
    """A parser of keys and pastes. Textual's own passes on as keys any sequence of over 32 characters, such
    as an input method's phrase, and whatever follows an escape character in a paste."""

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._held = ""
        self._paste: list[str] | None = None

    def feed(self, text: str) -> Iterator[Message]:
        text, self._held = self._held + text, ""
        while text:
            if self._paste is None:
                keys, started, text = text.partition(BRACKETED_PASTE_START)
                if started:
                    self._paste = []
                elif unfinished := _UNFINISHED.search(keys):
                    keys, self._held = keys[: unfinished.start()], unfinished[0]
                if keys := _COMPOSED.sub(_composed_text, keys):
                    yield from self._parser.feed(keys)
                continue
            pasted, ended, text = text.partition(BRACKETED_PASTE_END)
            if ended:
                yield events.Paste("".join([*self._paste, pasted]).replace("\0", ""))
                self._paste = None
            else:  # the closing mark may have been cut in two
                self._paste.append(pasted[: -len(BRACKETED_PASTE_END)])
                self._held = pasted[-len(BRACKETED_PASTE_END) :]

    def tick(self) -> Iterator[Message]:
        """When nothing has come for a while: a lone escape character is the Esc key."""
        if self._held and self._paste is None:
            held, self._held = self._held, ""
            yield from [events.Key("escape", held)] if held == "\x1b" else self._parser.feed(held)
        yield from self._parser.tick()


def _composed_text(sequence: re.Match[str]) -> str:
    codes = map(int, sequence[1].split(":"))
    return "".join(chr(code) for code in codes if ord(" ") <= code <= sys.maxunicode)


class _Output:
    """A file that ignores errors. One would end Textual's writing thread, and leave the app waiting."""

    def __init__(self, file: IO[str]) -> None:
        self._file, self.fileno = file, file.fileno

    def write(self, text: str) -> None:
        with suppress(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._file.flush()


class TerminalDriver(LinuxDriver):
    def __init__(self, app: OrderedKeysApp[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._precedence = app.precedence
        textual_private.wrap_output(self, _Output)

    def run_input_thread(self) -> None:
        parser, decode = InputParser(), getincrementaldecoder("utf-8")("replace").decode
        while not self.exit_event.is_set():
            if not select([self.fileno], [], [], _POLL_SECONDS)[0]:
                messages = parser.tick()
            elif data := self._read():
                messages = parser.feed(decode(data))
            else:  # the terminal has closed, which signals only the leader of its session
                os.kill(os.getpid(), signal.SIGHUP)
                return
            for message in messages:
                if isinstance(message, events.Key):
                    self._precedence.begin()
                self.process_message(message)

    def _read(self) -> bytes:
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
