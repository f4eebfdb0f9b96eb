"""The progress file: every result that was paid for, so that a run which starts again pays for none twice."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from axcrew_tui.engine.base.folders import data_folder

FORMAT_VERSION = 3  # a file of another is not read


def digest(*parts: Any) -> str:
    return blake2b(json.dumps(parts, default=_described).encode(), digest_size=16).hexdigest()


def _described(value: Any) -> Any:
    """The same in the next process, which an address is not."""
    if code := getattr(value, "__code__", None):
        constants = [item for item in code.co_consts if isinstance(item, str | int | float)]
        return code.co_qualname, code.co_code.hex(), code.co_names, constants
    return type(value).__qualname__ if callable(value) else str(value)


class ResultCache:
    """Results by key, in a file. Where that cannot be written they stay in memory, and `warn` is told."""

    def __init__(self, key: str, warn: Callable[[str], None], *, fresh: bool) -> None:
        self._path, self._warn = data_folder() / "progress" / f"{key}.v{FORMAT_VERSION}.db", warn
        self._is_ours = True
        try:
            try:
                self._open(fresh)
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    raise
                self._path.unlink()  # it is damaged
                self._open(fresh)
        except (OSError, sqlite3.Error) as error:
            self._do_without(error)

    def get(self, key: str) -> Any:
        return json.loads(text) if (text := self.get_text(key)) else None

    def put(self, key: str, value: Any) -> None:
        self.put_text(key, json.dumps(value, default=str))

    def get_text(self, key: str) -> str:
        found = self._db.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        return str(found[0]) if found else ""

    def put_text(self, key: str, text: str) -> None:
        try:
            self._db.execute("REPLACE INTO results VALUES (?, ?)", (key, text))
        except sqlite3.Error as error:
            self._db.close()
            self._do_without(error)

    def close(self, *, keep: bool) -> None:
        keep = keep and bool(self._db.execute("SELECT 1 FROM results").fetchone())
        self._db.close()
        if self._is_ours and not keep:
            with suppress(OSError):
                self._path.unlink()

    def _open(self, fresh: bool) -> None:
        self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        self._path.touch(0o600)
        self._connect(str(self._path), "DELETE FROM results;" if fresh else "")

    def _connect(self, path: str, then: str = "") -> None:
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            self._db.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA cache_size = -256;"
                f"CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT); {then}"
            )
        except sqlite3.Error:
            self._db.close()
            raise

    def _do_without(self, error: Exception) -> None:
        cause = "the same run is going on elsewhere" if "locked" in str(error) else f"{self._path}: {error}"
        self._warn(f"This run cannot be resumed if it stops ({cause}).")
        self._is_ours = False
        self._connect(":memory:")
