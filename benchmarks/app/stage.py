"""What a job runs in: an empty project and data folder, and the scripted provider in our own process."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.app import texts
from benchmarks.app.terminal import ENTER, Terminal
from tests.support import protocols
from tests.support.provider import ScriptedProvider

CREW = "crews/team.json"
READY = "To Helper"  # the title of the message box, once the crew has been read


@dataclass
class Stage:
    folder: Path
    provider: ScriptedProvider
    sent: dict[int, float] = field(default_factory=dict)  # when each marked chunk left the provider

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def write(self, name: str, content: Any) -> None:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def write_crew(
        self, helper: dict[str, Any] | None = None, *others: Any, file: str = CREW, **keys: Any
    ) -> None:
        """`helper` has the keys of the first agent."""
        defaults = {"provider": "openai", "apiURL": f"{self.provider.url}/v1", "ai": {"model": "scripted"}}
        defaults["price"] = {"input": 0.01, "output": 0.1}
        self.write(
            file, {"defaults": defaults, "crew": [{"name": "Helper", **(helper or {})}, *others], **keys}
        )

    def app(self, *arguments: str) -> Terminal:
        return self._start(str(Path(sys.executable).with_name("axcrew-tui")), *arguments)

    def baseline(self) -> Terminal:
        return self._start(
            sys.executable, str(Path(__file__).with_name("baseline.py")), f"{self.provider.url}/v1"
        )

    @contextmanager
    def ready_app(self, *arguments: str) -> Iterator[Terminal]:
        with self.app(CREW, *arguments) as terminal:
            terminal.settled(terminal.shown(READY) - 0.001)
            yield terminal

    def _start(self, *command: str) -> Terminal:
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "AXCREW_HOME": str(self.home)}
        variables |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        return Terminal(command, self.folder, variables)


def send(terminal: Terminal, message: str = "Please begin") -> float:
    """Says when Enter was pressed."""
    terminal.shown(message, terminal.paste(message))
    return terminal.press(ENTER)


@contextmanager
def staged() -> Iterator[Stage]:
    encode = protocols.encode

    def encode_and_note(protocol: str, event: Any) -> bytes:
        data: bytes = encode(protocol, event)
        if len(data) < 1000 and (mark := texts.MARK.search(data)):
            stage.sent.setdefault(int(mark[1]), time.monotonic())
        return data

    with (
        tempfile.TemporaryDirectory() as folder,
        closing(ScriptedProvider()) as provider,
        mock.patch.object(protocols, "encode", encode_and_note),
    ):
        stage = Stage(Path(folder), provider)
        stage.write_crew()
        yield stage
