"""The thread that writes the store, in batches."""

import asyncio
import logging
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from time import monotonic
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.history.database import BUSY_SECONDS, connect, explain, is_busy
from axcrew_tui.engine.history.writer_lock import FORGETTING, WriterLock

GATHER_SECONDS = 0.05  # how long a job waits for others, unless someone waits for it
BLOCKING_SECONDS = 0.005  # the longest that the event loop waits for a commit: a small part of a frame
PATIENCE_SECONDS = 2  # and the longest that a task does
MOST_PENDING = 50_000  # jobs kept for a store that may come back


class Writer:
    """A queue of jobs, which call `execute` in a transaction on its thread. If that fails, they run again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._jobs: SimpleQueue[Callable[[], object] | threading.Event | None] = SimpleQueue()
        self._hurry, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._database: sqlite3.Connection | None = None
        self._pending: list[Callable[[], object]] = []
        self._deletions = 0
        self._is_settled = True  # nothing was submitted since the last wait
        self._awaited = self._when_written(), 0.0  # the latest commit that was asked for, and when
        self._overdue: threading.Event | None = None
        self.writer_lock = WriterLock(path)
        self.salt = b""  # the store's, for the jobs
        self.era = 0  # changes whenever rows that were written may be gone
        self._failure: CrewError | None = None
        self._is_reported = self._has_given_up = False
        self.on_failure: list[Callable[[], object]] = []  # called on the writer's thread

    def submit(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)
        self._is_settled = False
        if self._thread is None:
            with self._lock:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._run, name="axcrew-store", daemon=True)
                    self._thread.start()

    def execute(self, statement: str, *parameters: Any) -> sqlite3.Cursor:
        assert self._database
        return self._database.execute(statement, parameters)

    def flush(self) -> None:
        self._when_written().wait(0 if self._failure else BUSY_SECONDS)  # reading needs no lock

    async def settle(self) -> None:
        """A flush for the event loop. A store that is slow or failing is not waited for again."""
        if self._failure or (self._overdue and not self._overdue.is_set()):
            return
        if not self._is_settled:
            self._is_settled, self._awaited = True, (self._when_written(), monotonic())
        written, since = self._awaited
        written.wait(max(since + BLOCKING_SECONDS - monotonic(), 0))  # cheaper than waking the loop
        while not written.is_set():
            if monotonic() > since + PATIENCE_SECONDS:
                self._overdue = written
                return
            await asyncio.sleep(BLOCKING_SECONDS)

    def _when_written(self) -> threading.Event:
        written = threading.Event()
        if self._thread:
            self._jobs.put(written)
            self._hurry.set()
        else:
            written.set()
        return written

    def close(self) -> None:
        with self._lock:
            if self._thread:
                self._jobs.put(None)
                self._hurry.set()
                self._thread.join()
                self._thread = None

    def take_failure(self) -> CrewError | None:
        """Each spell of failures is handed out once."""
        failure = self._failure
        if failure is None or self._is_reported:
            return None
        self._is_reported = True
        return failure

    def _run(self) -> None:
        while self._write_batch():
            pass
        self._disconnect()
        self.writer_lock.leave()

    def _write_batch(self) -> bool:
        self._hurry.wait(GATHER_SECONDS)  # before the first job, whose coming would cost a wake of its own
        batch = [self._jobs.get()]
        self._hurry.clear()
        batch += [self._jobs.get() for _ in range(self._jobs.qsize())]
        if not self._has_given_up:
            self._pending += filter(callable, batch)
        if self._pending:
            self._commit()
        for job in batch:
            if isinstance(job, threading.Event):
                job.set()
        return None not in batch

    def _commit(self) -> None:
        try:
            self._database = self._database or connect(self._path)
            self.writer_lock.announce()
            with self._database:
                self._begin()
                deletions, self.salt = self.execute("SELECT count, salt FROM deletions, salt").fetchone()
                self.era += deletions != self._deletions
                self._deletions = deletions
                for job in self._pending:
                    _perform(job)
        except Exception as error:
            self._disconnect()
            self.era += 1
            self._failure = explain(error, self._path, "saved")
            if len(self._pending) > MOST_PENDING:  # later rows would refer to these, so none may follow
                self._has_given_up = True
                self._pending.clear()
            if not self._is_reported:
                for notify in tuple(self.on_failure):
                    notify()
        else:
            self._pending.clear()
            self._failure, self._is_reported = None, False

    def _begin(self) -> None:
        """A deletion may hold the file for long, but it ends by itself, so it is waited for."""
        was_forgetting = False
        while True:
            try:
                self.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                is_forgetting = self.writer_lock.is_anyone(FORGETTING)
                if not (is_busy(error) and (is_forgetting or was_forgetting)):
                    raise
                was_forgetting = is_forgetting
            else:
                return

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None


def _perform(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception as error:
        if type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError):  # not the job's fault
            raise
        logging.getLogger("axcrew_tui").exception("An event could not be recorded")
