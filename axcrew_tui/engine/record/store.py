"""Finding conversations, and bringing them back."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from axcrew_tui.engine.ace.rating import Rating
from axcrew_tui.engine.ace.traces import Trace, Traces
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.discovery import bundled_crews
from axcrew_tui.engine.conversation import Conversation, new_id
from axcrew_tui.engine.errors import CrewError, Failure
from axcrew_tui.engine.events import Event, StepStarted, TaskFinished
from axcrew_tui.engine.folders import data_folder
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.record.checkpoint import Checkpoint
from axcrew_tui.engine.record.codec import Decoder
from axcrew_tui.engine.record.database import ASIDE, connect, crew_key, explain
from axcrew_tui.engine.record.recovery import recover
from axcrew_tui.engine.record.writer import Writer
from axcrew_tui.engine.runner import Runner
from axcrew_tui.engine.secrets import storable

_EVENTS = "SELECT task, step, agent, type, data FROM events WHERE task = ?"
_INTERRUPTED = Failure("cancelled", "The program ended before this task did.")


class ConversationSummary(NamedTuple):
    id: str
    title: str  # the start of its first message, on one line
    updated_at: float  # seconds since the epoch
    tasks: int
    active_agent: str  # empty: the crew's stages or entry


class Store:
    """Reading raises CrewError where the file is unusable. It works from any thread."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_folder() / "history.sqlite"
        self.writer = Writer(self.path)

    def conversations(self, crew: CrewDefinition, limit: int = 200) -> list[ConversationSummary]:
        if not self._exists():
            return []
        with self._reading() as database:
            rows = database.execute(
                "SELECT id, title, updated_at, tasks, active_agent FROM conversations"
                " WHERE crew = ? ORDER BY updated_at DESC LIMIT ?",
                (crew_key(crew), limit),
            )
            return [ConversationSummary(*row) for row in rows]

    def restore(self, runner: Runner, conversation: str) -> Conversation:
        """By id, by the start of one, or "last"."""
        found = self._find(runner.crew, conversation)
        with self._reading() as database:
            text, task = database.execute(
                "SELECT checkpoint, unfinished_task FROM conversations WHERE id = ?", (found,)
            ).fetchone()
            saved = Checkpoint.decode(text, Decoder(database, requests=False))
            if task:
                staged = bool(runner.crew.config.stages) and not saved.active_agent
                saved = recover(
                    saved, _events(database, task), partial(_request, database, task), staged=staged
                )
        return saved.conversation(runner, found)

    def before(self, runner: Runner, task: str) -> Conversation:
        """A new conversation that stands where that task's stood when it began."""
        self.writer.flush()
        with self._reading() as database:
            row = database.execute("SELECT before FROM tasks WHERE id = ?", (task,)).fetchone()
            if row is None:
                raise CrewError("input", f"Task {task} is not in the history.")
            return Checkpoint.decode(row[0], Decoder(database, requests=False)).conversation(runner, new_id())

    def find_task(self, wanted: str) -> tuple[str, str]:
        """By id, by the start of one, or "last". Gives its id, and its crew's path or bundled name."""
        rows: list[tuple[str, str]] = []
        if wanted and self._exists():
            query = (
                "SELECT t.id, crew FROM tasks t JOIN conversations c ON c.id = conversation"
                " WHERE purpose != 'lesson'"
            )
            with self._reading() as database:
                rows = (
                    database.execute(f"{query} ORDER BY number DESC LIMIT 1")
                    if wanted == "last"
                    else database.execute(
                        f"{query} AND t.id >= ?1 AND t.id < ?1 || char(1114111) LIMIT 2", (storable(wanted),)
                    )
                ).fetchall()
        if len(rows) > 1:
            message = f"Several tasks start with '{wanted}', such as {rows[0][0]} and {rows[1][0]}."
            raise CrewError("input", message, "Give more of the id.")
        if not rows:
            raise CrewError(
                "input", f"There is no task '{wanted}'.", "Give the taskId of `run --json`, or 'last'."
            )
        kind, _, crew = rows[0][1].removeprefix(ASIDE).partition(":")
        if kind == "python":
            raise CrewError(
                "input", f"Task {rows[0][0]} belongs to a crew that was built in Python, with no file."
            )
        return rows[0][0], str(bundled_crews().get(crew, crew) if kind == "bundled" else crew)

    def trace(self, task: str) -> Trace:
        traces = Traces()
        if self._exists():
            with self._reading() as database:
                for event in _events(database, task):
                    traces.observe(event)
        if task not in traces.by_task:
            raise CrewError("input", f"Task {task} is not in the history.")
        return traces.by_task[task]

    def ratings(self, crew: CrewDefinition) -> list[tuple[Rating, bool]]:
        """Oldest first, each with whether it has been learnt from."""
        if not self._exists():
            return []
        query = (
            "SELECT task, is_good, comment, step, strategy, is_learnt FROM ratings WHERE crew = ? ORDER BY at"
        )
        with self._reading() as database:
            return [
                (Rating(task, bool(is_good), comment, step, strategy), bool(is_learnt))
                for task, is_good, comment, step, strategy, is_learnt in database.execute(
                    query, (crew_key(crew),)
                )
            ]

    def events(self, conversation_id: str) -> Iterator[Event]:
        """Task by task. A model step's request is None here; `request` has it."""
        if not self._exists():
            return
        with self._reading() as database:
            tasks = database.execute(
                "SELECT id, agent, status, started_at FROM tasks WHERE conversation = ? ORDER BY number",
                (conversation_id,),
            )
            for task, agent, status, started_at in tasks:
                yield from _events(database, task)
                if status == "running":
                    (at,) = database.execute("SELECT max(at) FROM events WHERE task = ?", (task,)).fetchone()
                    yield TaskFinished(task, "", agent, "cancelled", {}, _INTERRUPTED, at - started_at)

    def request(self, task: str, step: str) -> ModelRequest:
        """Exactly what a model step was asked."""
        self.writer.flush()
        with self._reading() as database:
            return _request(database, task, step)

    def close(self) -> None:
        """Waits for pending writes. Raises CrewError for a failure that no warning has reported."""
        self.writer.close()
        if error := self.writer.take_failure():
            raise error

    def _find(self, crew: CrewDefinition, wanted: str) -> str:
        if wanted == "last":
            if newest := self.conversations(crew, 1):
                return newest[0].id
            raise CrewError("input", f"{crew.name} has no conversation to continue yet.")
        owners: dict[str, str] = {}
        if wanted and self._exists():
            with self._reading() as database:
                query = "SELECT id, crew FROM conversations WHERE id >= ?1 AND id < ?1 || char(1114111)"
                owners = dict(database.execute(query, (storable(wanted),)))
        key = crew_key(crew)
        own = [found for found, owner in owners.items() if owner == key]
        if len(own) == 1 or wanted in own:
            return min(own, key=len)
        if own:
            message = f"{len(own)} conversations start with '{wanted}', such as {own[0]} and {own[1]}."
            raise CrewError("input", message, "Give more of the id.")
        if owners:
            found, owner = owners.popitem()
            message = (
                f"Conversation {found} belongs to the crew {owner.partition(':')[2]}, not to {crew.name}."
            )
            raise CrewError("input", message, "Continue it with that crew.")
        raise CrewError(
            "input", f"There is no conversation '{wanted}'.", "Give its id, or 'last' for the newest."
        )

    def _exists(self) -> bool:
        self.writer.flush()
        try:
            return self.path.exists()
        except OSError as error:
            raise explain(error, self.path, "read") from error

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self.path)) as database:
                database.execute("BEGIN")  # one view, whatever others write meanwhile
                yield database
        except (sqlite3.Error, OSError, ValueError) as error:
            raise explain(error, self.path, "read") from error


def _events(database: sqlite3.Connection, task: str) -> Iterator[Event]:
    decoder = Decoder(database, requests=False)
    return filter(
        None, (decoder.event(*row) for row in database.execute(f"{_EVENTS} ORDER BY number", (task,)))
    )


def _request(database: sqlite3.Connection, task: str, step: str) -> ModelRequest:
    row = database.execute(f"{_EVENTS} AND step = ? AND type = 'StepStarted'", (task, step)).fetchone()
    event = row and Decoder(database, requests=True).event(*row)
    if isinstance(event, StepStarted) and isinstance(event.request, ModelRequest):
        return event.request
    raise CrewError("input", f"Task {task} has no model step {step}.")
