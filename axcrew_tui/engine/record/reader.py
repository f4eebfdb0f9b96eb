"""Rows as events and requests again."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axcrew_tui.engine.events import Event
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.record.checkpoint import Checkpoint
from axcrew_tui.engine.record.codec import Decoder
from axcrew_tui.engine.record.database import connect, crew_file, explained
from axcrew_tui.engine.record.tasks import STATUS, no_such_task

if TYPE_CHECKING:
    from axcrew_tui.engine.record.recording import Recording


def shared_text(database: sqlite3.Connection, digest: str) -> str:
    if (text := shared_text_if_any(database, digest)) is None:
        raise sqlite3.DatabaseError("a part of it is missing, or has just been deleted")
    return text


def shared_text_if_any(database: sqlite3.Connection, digest: str) -> str | None:
    row = database.execute("SELECT data FROM shared WHERE hash = ?", (digest,)).fetchone()
    return str(row[0]) if row else None


class Reader:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._loaded: dict[str, Any] = {}  # a value that recurs takes its time and memory once
        self.decoder = Decoder(self._load)

    def events(self, task: str) -> list[Event]:
        query = "SELECT step, agent, type, data FROM events WHERE task = ? ORDER BY number"
        rows = self._database.execute(query, (task,))
        return self.decoder.events(task, ((*row[:3], json.loads(row[3])) for row in rows))

    def recording(self, task: str, load_request: Callable[[str], ModelRequest]) -> "Recording":
        from axcrew_tui.engine.record.recording import Recording  # `run` starts sooner without it

        query = f"SELECT crew, crew_name, {STATUS}, before FROM tasks WHERE id = ?"
        if not (row := self._database.execute(query, (task,)).fetchone()):
            raise no_such_task(task)
        crew, name, status, before = row
        checkpoint = Checkpoint.decode(before, self.decoder)
        return Recording(crew_file(crew), name, status, checkpoint, self.events(task), load_request)

    def later_requests(self, path: Path) -> Callable[[str], ModelRequest]:
        """For when its first connection has closed. It opens one of its own at the first call."""
        lock, first = threading.Lock(), self._database

        def load(step: str) -> ModelRequest:
            with lock, explained(path, "read"):
                if self._database is first:
                    self._database = connect(path)
                    weakref.finalize(lock, self._database.close)  # when `load` is dropped
                return self.decoder.request(step)

        return load

    def _load(self, digest: str) -> Any:
        if digest not in self._loaded:
            self._loaded[digest] = json.loads(shared_text(self._database, digest))
        return self._loaded[digest]
