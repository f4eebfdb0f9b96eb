"""Finding tasks and conversations, and bringing them back."""

import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.places import FILE, crew_key, place_of
from axcrew_tui.engine.core.conversation import Conversation, new_id
from axcrew_tui.engine.core.events import Event, TaskFinished
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.history import tasks as task_table
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.database import connect, executor, explained
from axcrew_tui.engine.history.projects import Projects
from axcrew_tui.engine.history.ratings import ratings_of
from axcrew_tui.engine.history.reader import Reader
from axcrew_tui.engine.history.recovery import recover
from axcrew_tui.engine.history.source import TaskSource
from axcrew_tui.engine.history.tasks import TaskSummary
from axcrew_tui.engine.history.writer import Writer
from axcrew_tui.engine.history.writer_lock import FORGETTING, WriterLock

if TYPE_CHECKING:
    from axcrew_tui.engine.core.traces import Trace
    from axcrew_tui.engine.history.forgetting import ExamplesOf
    from axcrew_tui.engine.history.recording import Recording

_INTERRUPTED = Failure("cancelled", "The program ended before this task did.")


class ConversationSummary(NamedTuple):
    id: str
    title: str  # the start of its first message, on one line
    updated_at: float  # seconds since the epoch
    tasks: int
    active_agent: str  # empty: the crew's stages or entry


class Store:
    """The history, usable from any thread. Reading raises CrewError where its file is unusable."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_folder() / "history.sqlite"
        self.writer = Writer(self.path)

    def conversations(self, crew: CrewDefinition, limit: int = 200) -> list[ConversationSummary]:
        if not self._exists():
            return []
        self._follow(crew)
        with self._reading() as database:
            rows = database.execute(
                "SELECT id, title, updated_at, tasks, active_agent FROM conversations"
                " WHERE crew = ? ORDER BY updated_at DESC LIMIT ?",
                (crew_key(crew), limit),
            )
            return [ConversationSummary(*row) for row in rows]

    def restore(self, source: TaskSource, conversation: str) -> Conversation:
        """By id, by the start of one, or "last"."""
        found = self._find_conversation(source.crew, conversation)
        with self._reading() as database:
            text, task = database.execute(
                "SELECT checkpoint, unfinished_task FROM conversations WHERE id = ?", (found,)
            ).fetchone()
            reader = Reader(database)
            saved = Checkpoint.decode(text, reader.decoder)
            if task:
                staged = bool(source.crew.config.stages) and not saved.active_agent
                saved = recover(saved, reader.events(task), reader.decoder.request, staged=staged)
            saved = reader.with_redactions(saved, found)
        return saved.with_secrets(source).conversation(source, found)

    def before(self, source: TaskSource, task: str) -> Conversation:
        """A new conversation that stands where that task's stood when it began."""
        return self.recording(task).before.with_secrets(source).conversation(source, new_id())

    def tasks(
        self,
        *,
        text: str = "",
        crew: CrewDefinition | None = None,
        crew_name: str = "",
        status: str = "",
        rating: bool | None = None,
        since: float = 0,
        lessons: bool = False,
        limit: int = 200,
        offset: int = 0,
    ) -> list[TaskSummary]:
        """Newest first. Each word of `text` must start a word of the task. `since` is a `time.time()`.

        With `crew` and `crew_name`, a task may have either.
        """
        if not self._exists():
            return []
        if crew:
            self._follow(crew)
        wanted = task_table.Filter(
            text, crew_key(crew) if crew else "", status, rating, since, lessons, crew_name
        )
        with self._reading() as database:
            return task_table.summaries(database, wanted, limit, offset)

    def recording(self, task: str) -> "Recording":
        """By id, by the start of one, or "last": the current project's newest that is no lesson or row."""
        if not self._exists():
            raise task_table.no_such_task(task)
        self._follow()
        with self._reading() as database:
            reader = Reader(database)
            found = reader.recording(task_table.find(database, task), reader.later_requests(self.path))
            ratings = tuple(rating for rating, _ in ratings_of(executor(database), found.id, "task"))
        return replace(found, earlier_states=partial(self._earlier_states, found.id), ratings=ratings)

    def relatives(self, task: str, forked_from: str) -> list[str]:
        """The other tasks that forks join to this one, at any distance."""
        if not self._exists():
            return []
        with self._reading() as database:
            forks = database.execute("SELECT id, forked_from FROM tasks WHERE forked_from != ''").fetchall()
        joined = defaultdict(list)
        for fork, original in [*forks, (task, forked_from or task)]:
            joined[fork].append(original)
            joined[original].append(fork)
        family = [task]
        for member in family:
            family += [other for other in dict.fromkeys(joined[member]) if other not in family]
        return family[1:]

    def trace(self, task: str) -> "Trace":
        return self.recording(task).trace()

    def traces(self, tasks: list[str]) -> Iterator["Trace | None"]:
        return (each.trace() if each else None for each in self.recordings(tasks))

    def recordings(self, tasks: list[str]) -> Iterator["Recording | None"]:
        """By whole ids; None where not recorded. Neighbours in a conversation read its history once."""
        if not self._exists():
            yield from (None for _ in tasks)
            return
        query = "SELECT conversation FROM tasks WHERE id = ?"
        with self._reading() as database:
            reader, latest = Reader(database), None
            for task in tasks:
                conversation = database.execute(query, (task,)).fetchone()
                if conversation != latest:
                    reader, latest = Reader(database), conversation
                yield reader.recording(task, reader.decoder.request) if conversation else None

    def delete(self, tasks: Iterable[str], examples_of: "ExamplesOf" = lambda _: set()) -> int:
        """Each is named as for `recording`. If one is unknown or running, none is deleted."""
        wanted = list(tasks)
        if wanted and not self._exists():
            raise task_table.no_such_task(wanted[0])
        return self.forget(lambda database: {task_table.find(database, task) for task in wanted}, examples_of)

    def prune(self, older_than_seconds: float, examples_of: "ExamplesOf" = lambda _: set()) -> int:
        """Deletes the tasks that started that long ago, unless they still run."""
        query = f"SELECT id FROM tasks WHERE started_at < ? AND {task_table.STATUS} != 'running'"
        moment = time.time() - older_than_seconds
        return self.forget(
            lambda database: {task for (task,) in database.execute(query, (moment,))}, examples_of
        )

    def ratings(self, crew: CrewDefinition) -> list[tuple[Rating, bool]]:
        """Oldest first, each with whether it has been learnt from."""
        if not self._exists():
            return []
        self._follow(crew)
        with self._reading() as database:
            return ratings_of(executor(database), crew_key(crew))

    def task_ratings(self, task: str) -> list[Rating]:
        """By its whole id, oldest first."""
        if not self._exists():
            return []
        with self._reading() as database:
            return [rating for rating, _ in ratings_of(executor(database), task, "task")]

    def events(self, conversation_id: str, latest: int = -1) -> Iterator[Event]:
        """Task by task, or of the `latest` so many. Only `recording` has the requests to a model."""
        if not self._exists():
            return
        with self._reading() as database:
            tasks = database.execute(
                "SELECT id, agent, status, started_at FROM tasks WHERE conversation = ?"
                " ORDER BY number DESC LIMIT ?",
                (conversation_id, latest),
            ).fetchall()
            reader = Reader(database)
            for task, agent, status, started_at in reversed(tasks):
                yield from reader.events(task)
                if status == "running":
                    (at,) = database.execute("SELECT max(at) FROM events WHERE task = ?", (task,)).fetchone()
                    yield TaskFinished(task, ROOT, agent, "cancelled", {}, _INTERRUPTED, at - started_at)

    def last_run(self) -> str:
        """The current project's newest of `eval`."""
        self._follow()
        with self._reading() as database:
            return Projects(executor(database)).last_run()

    def select(
        self, query: str, *values: object, crew: CrewDefinition | None = None, flush: bool = True
    ) -> Iterator[Any]:
        """For a module that has tables of its own. `crew` is followed if it has moved.

        Without `flush` it does not wait for pending writes, and may miss them."""
        if not self._exists(flush=flush):
            return
        if crew:
            self._follow(crew)
        with self._reading() as database:
            yield from database.execute(query, values)

    def salt(self) -> bytes:
        """What its stand-ins for secrets are keyed with. Any, where there is no history to read."""
        with suppress(CrewError):
            if self._exists():
                with self._reading() as database:
                    return bytes(database.execute("SELECT salt FROM salt").fetchone()[0])
        return os.urandom(16)

    def close(self) -> None:
        """Waits for pending writes. Raises CrewError for a failure that no warning has reported."""
        self.writer.close()
        if error := self.writer.take_failure():
            raise error

    def _find_conversation(self, crew: CrewDefinition, wanted: str) -> str:
        if wanted == "last":
            return self._last_conversation(crew)
        owners: dict[str, str] = {}
        if wanted and self._exists():
            self._follow(crew)
            with self._reading() as database:
                query = "SELECT id, crew FROM conversations WHERE id >= ?1 AND id < ?1 || char(1114111)"
                owners = dict(database.execute(query, (storable(wanted),)))
        key = crew_key(crew)
        own = [found for found, owner in owners.items() if owner == key]
        own = own or [found for found, owner in owners.items() if _is_gone(owner)]  # so it can be taken over
        if len(own) == 1 or wanted in own:
            return min(own, key=len)
        if own:
            message = f"{len(own)} conversations start with '{wanted}', such as {own[0]} and {own[1]}."
            raise CrewError("input", message, "Give more of the id.")
        if owners:
            found, owner = owners.popitem()
            other = owner.partition(":")[2]
            message = f"Conversation {found} belongs to the crew {other}, not to {crew.name}."
            raise CrewError("input", message, "Continue it with that crew.")
        hint = "Give its id, or 'last' for the newest."
        raise CrewError("input", f"There is no conversation '{wanted}'.", hint)

    def _last_conversation(self, crew: CrewDefinition) -> str:
        if not (newest := self.conversations(crew, 1)):
            raise CrewError("input", f"{crew.name} has no conversation to continue yet.")
        if crew_key(crew).startswith(FILE):
            return newest[0].id
        with self._reading() as database:
            if found := Projects(executor(database)).last_conversation(crew_key(crew)):
                return found
        message = f"{crew.name} has no conversation to continue in this project."
        raise CrewError("input", message, f"Its newest elsewhere is {newest[0].id}.")

    def _earlier_states(self, task: str) -> Iterator[dict[str, Any]]:
        with self._reading() as database:
            yield from Reader(database).earlier_states(task)

    def _follow(self, crew: CrewDefinition | None = None) -> None:
        """Where that crew or the current project has moved, what it had comes along."""
        with self._opened("read") as database:
            execute = executor(database)
            if statements := Projects(execute).changes([crew_key(crew)] if crew else []):
                with suppress(sqlite3.OperationalError), database:  # one that can't be written is still read
                    execute("BEGIN IMMEDIATE")
                    for statement in statements:
                        execute(*statement)

    def forget(
        self,
        choose: Callable[[sqlite3.Connection], set[str]],
        examples_of: "ExamplesOf",
        runs: Sequence[str] = (),
    ) -> int:
        """Deletes the tasks that `choose` finds, and those runs of `eval`."""
        from axcrew_tui.engine.history.forgetting import forget

        if not self._exists():
            return 0
        self.writer.writer_lock.clear_stale()
        self._follow()
        writer_lock = WriterLock(self.path, FORGETTING)
        with self._opened("changed") as database:
            writer_lock.announce()
            try:
                return forget(database, choose, examples_of, runs)
            finally:
                writer_lock.leave()

    def _exists(self, *, flush: bool = True) -> bool:
        if flush:
            self.writer.flush()
        with explained(self.path, "read"):
            return self.path.exists()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._opened("read") as database:
            database.execute("BEGIN")  # one view, whatever others write meanwhile
            yield database

    @contextmanager
    def _opened(self, action: str) -> Iterator[sqlite3.Connection]:
        with explained(self.path, action), closing(connect(self.path)) as database:
            database.create_function("is_alive", 1, cache(self.writer.writer_lock.is_alive))
            yield database


def _is_gone(crew: str) -> bool:
    return crew.startswith(FILE) and not place_of(crew)
