"""The hidden folder beside a playbook, which git ignores: its changes, its lock and what else is private."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from pydantic import ValidationError

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import write_atomically
from axcrew_tui.engine.playbook.changes import Change
from axcrew_tui.engine.playbook.origins import change_without_comments
from axcrew_tui.engine.playbook.owners import private_examples_of

LOCK_SECONDS = 20


class Journal:
    def __init__(self, playbook: Path) -> None:
        self.playbook = playbook
        self.unreadable = 0  # lines that `changes` had to skip
        self.folder = playbook.parent / ".history"
        self.path = self.folder / f"{playbook.name}l"  # .jsonl
        self.examples = private_examples_of(playbook)
        self.scores = self.folder / f"{playbook.name}.scores"

    def make_folder(self) -> None:
        if not (self.folder / ".gitignore").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.with_suffix(".lock"), thread_local=False)
        try:
            self.make_folder()
            async with asyncio.timeout(LOCK_SECONDS):
                while not lock.is_locked:
                    try:
                        lock.acquire(blocking=False)
                    except Timeout:
                        await asyncio.sleep(0.02)
        except TimeoutError:
            message = f"Another program keeps {self.playbook} locked."
            raise CrewError("setup", message, "Retry later.") from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            yield
        finally:
            lock.release()

    def changes(self) -> list[Change]:
        try:
            lines = self.path.read_bytes().splitlines()
        except FileNotFoundError:
            return []
        except OSError as error:
            raise CrewError("setup", f"{self.path} cannot be read: {error.strerror}.") from error
        changes, self.unreadable = [], 0
        for line in filter(bytes.strip, lines):
            try:
                changes.append(Change.model_validate_json(line))
            except ValidationError:  # a crash cut it short
                self.unreadable += 1
        return changes

    @contextmanager
    def adding(self, changes: list[Change]) -> Iterator[None]:
        """They stay only if the block saves the playbook. They go first, so that each change has its undo."""
        with self.writing():
            if self._has_comments():
                self.rewrite(self.changes())
            with self.path.open("ab", buffering=0) as file:
                length = file.seek(0, os.SEEK_END)
                try:
                    if any(edit.is_private for change in changes for edit in change.edits):
                        self.path.chmod(0o600)
                    line = _as_lines(changes).encode()
                    if file.write(line) != len(line):
                        raise OSError(0, "the disk is full")
                    yield
                except BaseException:
                    file.truncate(length)
                    raise

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unwritable(error) from error

    def rewrite(self, changes: list[Change]) -> None:
        with self.writing():
            write_atomically(self.path, _as_lines(changes))

    def move_to(self, other: "Journal") -> None:
        """With what is beside it, which goes first, so that a move that is cut short can be done again."""
        with other.writing():
            for old, new in (
                (self.path, other.path),
                (self.examples, other.examples),
                (self.scores, other.scores),
            ):
                if old.exists():
                    old.replace(new)
            self.playbook.replace(other.playbook)

    def _has_comments(self) -> bool:
        """Release 0.1 wrote that key in each line's source. An example has one too, further on."""
        if not self.path.exists():
            return False
        with self.path.open("rb") as file:
            return b'"comment":' in next(filter(bytes.strip, file), b"").partition(b'"edits":')[0]

    def _unwritable(self, error: OSError) -> CrewError:
        message = f"{self.playbook} cannot be saved: {error.strerror}."
        return CrewError("setup", message, "Nothing was changed.")


def _as_lines(changes: list[Change]) -> str:
    bare = map(change_without_comments, changes)
    return "".join(
        f"\n{each.model_dump_json(by_alias=True, exclude={'source': {'comment'}})}" for each in bare
    )
