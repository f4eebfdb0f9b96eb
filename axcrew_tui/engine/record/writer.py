"""The thread that writes the store, in batches."""

import logging
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.record.database import BUSY_SECONDS, connect, explain

GATHER_SECONDS = 0.05  # what a kill can lose
MOST_PENDING = 200_000  # statements kept for a store that may come back


class Writer:
    """Jobs run on its thread, and call `execute`. A batch that fails is tried again with the next."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._jobs: SimpleQueue[Callable[[], None] | threading.Event | None] = SimpleQueue()
        self._hurry, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._database: sqlite3.Connection | None = None
        self._pending: list[tuple[str, tuple[Any, ...]]] = []
        self._failure: CrewError | None = None
        self._is_reported = self._has_given_up = False
        self.on_failure: list[Callable[[], None]] = []  # called on the writer's thread

    def submit(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if self._thread is None:
            with self._lock:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._run, name="axcrew-store", daemon=True)
                    self._thread.start()

    def execute(self, statement: str, *parameters: Any) -> None:
        self._pending.append((statement, parameters))

    def flush(self) -> None:
        if self._thread:
            written = threading.Event()
            self._jobs.put(written)
            self._hurry.set()
            written.wait(0 if self._failure else BUSY_SECONDS)  # reading works while writers are locked out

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

    def _write_batch(self) -> bool:
        batch = [self._jobs.get()]
        if callable(batch[0]):
            self._hurry.wait(GATHER_SECONDS)
        self._hurry.clear()
        batch += [self._jobs.get() for _ in range(self._jobs.qsize())]
        for job in batch:
            try:
                if callable(job) and not self._has_given_up:
                    job()
            except Exception:
                logging.getLogger("axcrew_tui").exception("An event could not be recorded")
        if self._pending:
            self._commit()
        for job in batch:
            if isinstance(job, threading.Event):
                job.set()
        return None not in batch

    def _commit(self) -> None:
        try:
            self._database = self._database or connect(self._path)
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                for statement, parameters in self._pending:
                    self._database.execute(statement, parameters)
        except Exception as error:
            self._disconnect()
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

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None
