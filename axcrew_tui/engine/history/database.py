"""The store's file: its schema, how it is opened, and its errors in a user's words."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.discovery import bundled_crews

VERSION = 3
ASIDE = (
    "aside-"  # before the crew of a conversation that is not for resuming: a lesson, a second try or a row
)
BUSY_SECONDS = 3.0
NO_THUMB = -1  # `is_good` of a rating that is only a comment
Execute = Callable[..., sqlite3.Cursor]  # takes a statement and its values
# `checkpoint`, `before`, `after` and `data` hold what codec.py writes.
_FORMAT_1 = (
    """CREATE TABLE conversations (
        id TEXT PRIMARY KEY,
        crew TEXT NOT NULL,
        title TEXT NOT NULL,
        updated_at REAL NOT NULL,
        tasks INTEGER NOT NULL,
        active_agent TEXT NOT NULL,
        checkpoint TEXT NOT NULL,
        unfinished_task TEXT  -- the task that started from the checkpoint and has not ended
    ) WITHOUT ROWID""",
    "CREATE INDEX conversations_of_crew ON conversations (crew, updated_at)",
    """CREATE TABLE tasks (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        conversation TEXT NOT NULL,
        crew TEXT NOT NULL,
        crew_name TEXT NOT NULL,
        agent TEXT NOT NULL,
        purpose TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'running',
        started_at REAL NOT NULL,
        seconds REAL,
        owner TEXT NOT NULL,  -- see presence.py
        forked_from TEXT NOT NULL,
        rated_task TEXT NOT NULL,  -- of a lesson
        prompt_cost TEXT NOT NULL DEFAULT '0',
        completion_cost TEXT NOT NULL DEFAULT '0',
        is_cost_complete INTEGER NOT NULL DEFAULT 1,
        tokens INTEGER NOT NULL DEFAULT 0,
        title TEXT NOT NULL,
        before TEXT NOT NULL,
        after TEXT
    )""",
    "CREATE INDEX tasks_of_conversation ON tasks (conversation)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY,
        task TEXT NOT NULL,
        step TEXT NOT NULL,
        agent TEXT NOT NULL,
        type TEXT NOT NULL,
        at REAL NOT NULL,
        data TEXT NOT NULL
    )""",
    "CREATE INDEX events_of_task ON events (task)",
    """CREATE TABLE ratings (
        task TEXT NOT NULL,
        step TEXT NOT NULL,
        crew TEXT NOT NULL,
        at REAL NOT NULL,
        is_good INTEGER NOT NULL,
        comment TEXT NOT NULL,
        strategy TEXT NOT NULL,
        is_learnt INTEGER NOT NULL,
        PRIMARY KEY (task, step)
    )""",
    "CREATE TABLE shared (hash TEXT PRIMARY KEY, data TEXT NOT NULL)",
    # A task's words wait in `new_words` until it ends, and then become one row of `search`, under its number.
    "CREATE TABLE new_words (task TEXT NOT NULL, words TEXT NOT NULL)",
    "CREATE INDEX new_words_of_task ON new_words (task)",
    "CREATE VIRTUAL TABLE search USING fts5 (words, tokenize = ascii, detail = none, columnsize = 0)",
    "CREATE TABLE deletions (count INTEGER NOT NULL)",  # tells writers that shared rows may have gone
    "INSERT INTO deletions VALUES (0)",
)
# Only new tables, so that a file that cannot be written is read with temporary ones.
_TO_FORMAT_2 = (
    "CREATE {temporary} TABLE salt AS SELECT randomblob(16) AS salt",  # see redactions.py
    "CREATE {temporary} TABLE origins (task TEXT PRIMARY KEY, folder TEXT NOT NULL) WITHOUT ROWID",
    "CREATE {temporary} TABLE places (crew TEXT PRIMARY KEY, place TEXT NOT NULL)",  # see places.py
    "INSERT INTO places SELECT crew, json_object('seen', max(started_at)) FROM tasks"
    " WHERE crew LIKE 'file:%' GROUP BY crew",
    # Those of format 1 and their forks, where `[redacted]` may stand for a secret.
    "CREATE {temporary} TABLE old_conversations (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "INSERT INTO old_conversations SELECT id FROM conversations",
)
_TO_FORMAT_3 = (  # see eval_runs.py
    """CREATE {temporary} TABLE eval_runs (
        id TEXT PRIMARY KEY,
        crew TEXT NOT NULL,
        started_at REAL NOT NULL,
        owner TEXT NOT NULL,  -- empty once it has ended
        status TEXT NOT NULL,
        data TEXT NOT NULL
    )""",
    """CREATE {temporary} TABLE eval_results (
        run TEXT NOT NULL,
        row INTEGER NOT NULL,
        variant INTEGER NOT NULL,
        repeat INTEGER NOT NULL,
        task TEXT NOT NULL,
        score REAL,
        data TEXT NOT NULL,
        PRIMARY KEY (run, row, variant, repeat)
    )""",
)
_MIGRATIONS = (_FORMAT_1, _TO_FORMAT_2, _TO_FORMAT_3)  # from each version to the next
_HINTS = {
    sqlite3.SQLITE_BUSY: "Close the program that holds it.",
    sqlite3.SQLITE_FULL: "Free some disk space.",
    sqlite3.SQLITE_IOERR: "Check that the disk has room, or set AXCREW_HOME to another folder.",
    sqlite3.SQLITE_CORRUPT: "Move the file away to start a new history.",
    sqlite3.SQLITE_NOTADB: "Move the file away to start a new history.",
}


def crew_file(key: str) -> str:
    """Empty for a crew that was built in Python."""
    kind, _, name = key.partition(":")
    return str(bundled_crews().get(name, name)) if kind == "bundled" else name if kind == "file" else ""


def connect(path: Path) -> sqlite3.Connection:
    _keep_private(path)
    # Even to read, SQLite makes files beside this one, unless it is told that nothing can change.
    is_frozen = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    address = f"{path.absolute().as_uri()}?mode=ro&immutable=1" if is_frozen else path
    database = sqlite3.connect(
        address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=is_frozen
    )
    try:
        version = _version(database)
        if version > VERSION:
            message = (
                f"{path} was written by a newer axcrew-tui (format {version}; this one reads {VERSION})."
            )
            raise CrewError("config", message, "Upgrade axcrew-tui, or set AXCREW_HOME to another folder.")
        database.execute("PRAGMA synchronous = NORMAL")  # a commit survives a kill, and waits for no disk
        database.execute("PRAGMA secure_delete = ON")  # so that no freed page keeps a forgotten task's words
        if not version:
            _start_log(database)
        if version < VERSION:
            _migrate(database)
    except BaseException:
        database.close()
        raise
    return database


def executor(database: sqlite3.Connection) -> Execute:
    return lambda statement, *values: database.execute(statement, values)


def explain(error: Exception, path: Path, action: str) -> CrewError:
    if isinstance(error, CrewError):
        return error
    reason = getattr(error, "strerror", None) or error
    hint = _HINTS.get(_code(error), "Check that file and its folder, or set AXCREW_HOME to another folder.")
    return CrewError("config", f"The history in {path} cannot be {action}: {reason}.", hint)


@contextmanager
def explained(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, ValueError) as error:
        raise explain(error, path, action) from error


def _keep_private(path: Path) -> None:
    """SQLite gives its WAL the file's mode. A file that exists is not opened: closing it would drop locks."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    if path.is_file() and path.stat().st_mode & 0o077:
        with suppress(OSError):  # not every file system has modes
            path.chmod(path.stat().st_mode & 0o700)


def _start_log(database: sqlite3.Connection) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:  # this one statement doesn't wait for a lock by itself
            if not is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _migrate(database: sqlite3.Connection) -> None:
    def run(temporary: str) -> None:
        for statements in _MIGRATIONS[_version(database) :]:  # none, if another process was first
            for statement in statements:
                database.execute(statement.format(temporary=temporary))

    try:
        with database:
            database.execute("BEGIN IMMEDIATE")
            run("")
            database.execute(f"PRAGMA user_version = {VERSION}")
    except sqlite3.OperationalError as error:
        if _code(error) != sqlite3.SQLITE_READONLY or not _version(database):
            raise
        run("TEMP")


def is_busy(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
