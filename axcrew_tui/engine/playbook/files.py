"""A playbook on disk. Its file gets committed, so examples, which hold users' words, are kept apart."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import MAX_FILE_BYTES, write_atomically
from axcrew_tui.engine.base.gc import without_collecting
from axcrew_tui.engine.config.document import MAX_VALUES, DocumentError, check_size, read_document
from axcrew_tui.engine.config.problems import dotted, explain
from axcrew_tui.engine.playbook.changes import Change
from axcrew_tui.engine.playbook.journal import Journal
from axcrew_tui.engine.playbook.owners import OWNER_KEY, Owner, version_of
from axcrew_tui.engine.playbook.playbook import EMPTY, FORMAT_VERSION, Bullet, Playbook

_CORRUPT = "It is left as it is. Fix it, or move it away to start with an empty one."


class PlaybookFiles:
    """The playbook's file, and that of its private examples, which has the same format."""

    def __init__(self, path: Path) -> None:
        self.path, self.journal = path, Journal(path)
        self._private: tuple[object, Playbook] = None, EMPTY  # it may be long, so it is read only once
        self._shared: dict[str, Bullet] = {}  # the examples in the playbook's own file

    @property
    def version(self) -> object:
        return self.path, version_of(self.path), version_of(self.journal.examples)

    def read(self) -> tuple[Playbook, Owner | None]:
        playbook, owner = read_playbook(self.path)
        self._shared, hidden = playbook.private, self._read_private()
        if not hidden.private:
            return playbook, owner
        sections = playbook.without(hidden.private).sections
        for name, bullets in hidden.sections.items():
            sections[name] = [*sections.get(name, ()), *bullets]
        return playbook.with_sections(sections), owner

    def save(self, playbook: Playbook, changes: list[Change], owner: Owner | None, *, shares: bool) -> None:
        """All or nothing. An example that came in the playbook's own file stays there until it changes."""
        apart: dict[str, list[Bullet]] = {}
        for key, bullet in {} if shares else playbook.private.items():
            if key not in self._shared or self._shared[key].content != bullet.content:
                apart.setdefault(bullet.section, []).append(bullet)
        hidden = EMPTY.with_sections(apart)
        rest = playbook.without(hidden.private).sections
        public = playbook.with_sections(
            {name: each for name, each in rest.items() if each or name not in apart}
        )
        text, before = self._text(public, owner), self._read_private()
        with self.journal.adding(changes):
            if apart:
                self._write_private(hidden)
            try:
                write_atomically(self.path, text)
            except BaseException:
                self._write_private(before)
                raise
            self._write_private(hidden)
        self._shared = public.private

    def remove(self, is_unwanted: Callable[[Bullet], bool]) -> None:
        """Takes examples out, and leaves no trace of them."""
        hidden = self._read_private()
        with self.journal.writing():
            self._write_private(hidden.without(b.id for b in hidden.bullets() if is_unwanted(b)))
            if self.path.exists():
                public, owner = read_playbook(self.path)
                if unwanted := [bullet.id for bullet in public.bullets() if is_unwanted(bullet)]:
                    write_atomically(self.path, self._text(public.without(unwanted), owner))

    def _read_private(self) -> Playbook:
        if (version := version_of(self.journal.examples)) != self._private[0]:
            with without_collecting():
                self._private = version, read_playbook(self.journal.examples)[0] if version else EMPTY
        return self._private[1]

    def _write_private(self, hidden: Playbook) -> None:
        path = self.journal.examples
        if hidden.sections == self._private[1].sections:
            return
        if hidden.private:
            write_atomically(path, self._readable(hidden.model_dump_json(by_alias=True)), 0o600)
        else:
            path.unlink(missing_ok=True)
        self._private = version_of(path), hidden

    def _text(self, playbook: Playbook, owner: Owner | None) -> str:
        data = playbook.to_data() | ({OWNER_KEY: owner.to_data()} if owner else {})
        return self._readable(json.dumps(data, ensure_ascii=False, indent=2) + "\n")

    def _readable(self, text: str) -> str:
        """Raises where it could not be read again."""
        try:
            if len(text.encode(errors="replace")) > MAX_FILE_BYTES:
                raise DocumentError(f"is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB.")
            if sum(map(text.count, ",[{")) > MAX_VALUES:  # each value follows one of those
                check_size(json.loads(text))
        except DocumentError as error:
            hint = "Nothing was changed. `axcrew-tui forget --older-than AGE` removes old examples."
            raise CrewError("input", f"With this change, {self.path} {error}", hint) from error
        return text


def read_playbook(path: Path) -> tuple[Playbook, Owner | None]:
    try:
        data = read_document(path)
        check_size(data)
    except DocumentError as error:
        raise CrewError("config", f"{path} {error}", _CORRUPT) from error
    owner = Owner.from_data(data.pop(OWNER_KEY, None)) if isinstance(data, dict) else None
    return parse_playbook(data, str(path)), owner


def parse_playbook(data: Any, source: str) -> Playbook:
    try:
        playbook = Playbook.from_data(data)
    except ValidationError as error:
        key, message = next(explain(error, Playbook))
        cause = f"{dotted(key) or 'it'} {message}"
        raise CrewError("config", f"{source} is not a playbook: {cause}", _CORRUPT) from error
    if playbook.version > FORMAT_VERSION:
        raise CrewError("config", f"{source} has format {playbook.version}, from a newer release.", _CORRUPT)
    return playbook
