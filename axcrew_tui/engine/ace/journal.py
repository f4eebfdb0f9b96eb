"""A playbook's files: the playbook, and in a hidden folder beside it, its history and its lock."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from axcrew_tui.engine.ace.changes import Change
from axcrew_tui.engine.ace.playbook import Playbook
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.files import write_atomically

LOCK_SECONDS = 20


class Journal:
    def __init__(self, playbook: Path) -> None:
        self._playbook = playbook
        self._folder = playbook.parent / ".history"
        self._path = self._folder / f"{playbook.name}l"  # .jsonl

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._path.with_suffix(".lock"), thread_local=False)
        try:
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / ".gitignore").write_text("*\n")
            async with asyncio.timeout(LOCK_SECONDS):
                while not lock.is_locked:
                    try:
                        lock.acquire(blocking=False)
                    except Timeout:
                        await asyncio.sleep(0.02)
        except TimeoutError:
            raise CrewError(
                "setup", f"Another program keeps {self._playbook} locked.", "Retry later."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            yield
        finally:
            lock.release()

    def changes(self) -> list[Change]:
        try:
            lines = self._path.read_bytes().splitlines()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise CrewError("setup", f"{self._path} cannot be read: {error.strerror}.") from error
        changes = []
        for line in lines:
            with suppress(ValidationError):  # a line that a crash cut short
                changes.append(Change.model_validate_json(line))
        return changes

    def save(self, playbook: Playbook, changes: list[Change]) -> None:
        """Both or neither. The history goes first, so that no change is ever without its undo."""
        try:
            with self._path.open("ab", buffering=0) as file:
                length = file.seek(0, os.SEEK_END)
                try:
                    line = b"".join(b"\n" + each.model_dump_json(by_alias=True).encode() for each in changes)
                    if file.write(line) != len(line):
                        raise OSError(0, "the disk is full")
                    write_atomically(
                        self._playbook, json.dumps(playbook.to_data(), ensure_ascii=False, indent=2) + "\n"
                    )
                except BaseException:
                    file.truncate(length)
                    raise
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> CrewError:
        return CrewError(
            "setup", f"{self._playbook} cannot be saved: {error.strerror}.", "Nothing was changed."
        )
