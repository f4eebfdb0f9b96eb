"""Rows as events and requests again."""

import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axcrew_tui.engine.core.events import Event, StateChanged
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.stored_names import stored_name
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.database import connect, crew_file, explained
from axcrew_tui.engine.history.decoder import Decoder
from axcrew_tui.engine.history.redactions import Redactions
from axcrew_tui.engine.history.tasks import STATUS, no_such_task

if TYPE_CHECKING:
    from axcrew_tui.engine.history.recording import Recording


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

    def events(self, task: str, only: type[Event] | None = None) -> Sequence[Event]:
        query = "SELECT step, agent, type, data FROM events WHERE task = ? AND type GLOB ? ORDER BY number"
        rows = self._database.execute(query, (task, stored_name(only) if only else "*"))
        return self.decoder.events(task, ((*row[:3], self.decoder.parse(row[3])) for row in rows))

    def recording(self, task: str, load_request: Callable[[str], ModelRequest]) -> "Recording":
        from axcrew_tui.engine.history.recording import Recording  # `run` starts sooner without it

        query = f"SELECT crew, crew_name, {STATUS}, before, conversation FROM tasks WHERE id = ?"
        if not (row := self._database.execute(query, (task,)).fetchone()):
            raise no_such_task(task)
        crew, name, status, before, conversation = row
        checkpoint, events = Checkpoint.decode(before, self.decoder), self.events(task)
        checkpoint = self.with_redactions(checkpoint, conversation)
        return Recording(
            crew_file(crew), name, status, checkpoint, events, load_request, load_head=self.decoder.head
        )

    def with_redactions(self, checkpoint: Checkpoint, conversation: str) -> Checkpoint:
        """Once all that goes with it has been read."""
        query = "SELECT ? IN old_conversations, salt FROM salt"
        is_old, salt = self._database.execute(query, (conversation,)).fetchone()
        return replace(checkpoint, redactions=Redactions(self.decoder.has_stand_ins, bool(is_old), salt))

    def earlier_states(self, task: str) -> Iterator[dict[str, Any]]:
        """All that the state held in the tasks that led to this one, also through forks."""
        tasks = self._database.execute(
            "WITH RECURSIVE line (id, number, conversation, original, before) AS ("
            " SELECT id, number, conversation, forked_from, before FROM tasks WHERE id = ?1"
            " UNION SELECT tasks.id, tasks.number, tasks.conversation, tasks.forked_from, tasks.before"
            " FROM tasks, line WHERE tasks.id = line.original OR tasks.number = ("
            "  SELECT max(number) FROM tasks WHERE conversation = line.conversation AND number < line.number)"
            ") SELECT id, before FROM line WHERE id != ?1",
            (task,),
        )
        for earlier, before in tasks.fetchall():
            yield self.decoder.value(self.decoder.parse(before)[1])
            for event in self.events(earlier, StateChanged):
                if type(event) is StateChanged:
                    yield {event.key: event.value}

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
            self._loaded[digest] = self.decoder.parse(shared_text(self._database, digest))
        return self._loaded[digest]
