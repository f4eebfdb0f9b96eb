"""Taking the examples of forgotten tasks out of every playbook on this computer."""

import asyncio
import json
import re
from collections.abc import Collection
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import write_private
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.playbook.changes import Change, Edit
from axcrew_tui.engine.playbook.files import PlaybookFiles
from axcrew_tui.engine.playbook.playbook import Bullet

_ORIGIN = re.compile(r'"(?:task|lesson)"\s*:\s*"([^"]+)"')


def remember_place(playbook: Path) -> None:
    """A task does not tell where its crew keeps playbooks, so each one with examples is listed."""
    place = json.dumps(str(playbook.absolute()))
    note = _places_folder() / blake2b(place.encode(), digest_size=8).hexdigest()
    with suppress(CrewError, OSError):  # then there is no history to forget from either
        if not note.exists():
            write_private(note, place)


def forget_examples(tasks: Collection[str]) -> set[str]:
    """Gives their ids, also of those that only the changes still held."""
    listed = (Path(json.loads(note.read_text())) for note in _places_folder().glob("[!.]*"))
    here = (each for folder in (Path.cwd(), data_folder()) for each in folder.glob("playbooks/*.json"))
    every = {*listed, *(path for path in here if PlaybookFiles(path).journal.examples.exists())}
    return {key for path in sorted(every) for key in asyncio.run(_forget_in(PlaybookFiles(path), tasks))}


async def _forget_in(files: PlaybookFiles, tasks: Collection[str]) -> set[str]:
    gone: set[str] = set()

    def kept(bullet: Bullet | None) -> Bullet | None:
        if (
            bullet
            and bullet.is_private
            and any(str(bullet.noted(key)) in tasks for key in ("task", "lesson"))
        ):
            gone.add(bullet.id)
            return None
        return bullet

    def cleaned(change: Change) -> Change:
        sides = ((edit, {"before": kept(edit.before), "after": kept(edit.after)}) for edit in change.edits)
        # An example that a forgotten one replaced is lost with it, as no undo could place it again.
        edits = [edit.model_copy(update=both) for edit, both in sides if both["after"] or _stays(edit, both)]
        return change.model_copy(update={"edits": edits})

    if not _tasks_named_in(files) & set(tasks):  # so that a corrupt one elsewhere stops nothing
        return gone
    async with files.journal.locked():
        changes = files.journal.changes()
        revised = [each for old in changes if (each := cleaned(old)).edits or not old.edits]
        files.remove(lambda bullet: not kept(bullet))
        if gone:
            files.journal.rewrite(revised)
    return gone


def _tasks_named_in(files: PlaybookFiles) -> set[str]:
    named: set[str] = set()
    for path in (files.path, files.journal.examples, files.journal.path):
        with files.journal.writing(), suppress(FileNotFoundError, NotADirectoryError):
            named.update(_ORIGIN.findall(path.read_text("utf-8", errors="replace")))
    return named


def _stays(edit: Edit, both: dict[str, Bullet | None]) -> bool:
    return edit.after is None and both["before"] is not None


def _places_folder() -> Path:
    return data_folder() / "playbook-places"
