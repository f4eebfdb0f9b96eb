"""Which project a task is of, and following a project that has moved."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.config.definition import project_folder
from axcrew_tui.engine.config.places import FILE, Place, moves, path_of, place_of
from axcrew_tui.engine.history.database import ASIDE, Execute


def current_folder() -> str:
    try:
        return storable(str(Path.cwd().resolve()))
    except OSError:  # it was deleted
        return ""


class Projects:
    def __init__(self, execute: Execute) -> None:
        self._execute = execute
        self._places: dict[str, Place] = {
            crew: json.loads(place) for crew, place in execute("SELECT crew, place FROM places")
        }
        self._crew_folders = {project_folder(path_of(crew)) for crew in self._places}
        self._around = cache(self._project_around)
        self.current = self._around(current_folder())

    def last_task(self) -> str:
        rows = self._execute(
            "SELECT id, crew, folder FROM tasks LEFT JOIN origins ON task = id"
            " WHERE purpose IN ('message', 'again') ORDER BY number DESC"
        )
        if task := self._first_of_ours(rows):
            return task
        message = f"There is no task of the project in {self.current}, so 'last' names none."
        raise CrewError("input", message, "`axcrew-tui history` lists the tasks of all projects: give an id.")

    def last_run(self) -> str:
        """Of `eval`."""
        rows = self._execute(
            "SELECT id, crew, (SELECT folder FROM eval_results JOIN origins USING (task) WHERE run = id)"
            " FROM eval_runs ORDER BY rowid DESC"
        )
        if run := self._first_of_ours(rows):
            return run
        message = f"There is no run of the project in {self.current}, so 'last' names none."
        raise CrewError("input", message, "`axcrew-tui results` lists the runs of all projects: give an id.")

    def last_conversation(self, crew: str) -> str:
        """Every project has the bundled crews, and its own conversations with them."""
        rows = self._execute(
            "SELECT conversations.id, conversations.crew, folder FROM conversations"
            " JOIN tasks ON conversation = conversations.id LEFT JOIN origins ON task = tasks.id"
            " WHERE conversations.crew = ? ORDER BY updated_at DESC",
            crew,
        )
        return self._first_of_ours(rows)

    def changes(self, crews: Iterable[str]) -> list[tuple[str, ...]]:
        """Statements, with their values, that give these crews and this project's what they had before."""
        statements: list[tuple[str, ...]] = [
            _note(crew, now)
            for crew, then in self._places.items()
            if "seen" in then
            if (now := place_of(crew))
        ]
        for old, new in moves(self._places, crews, [self.current]).items():
            for table in ("conversations", "tasks", "ratings", "eval_runs"):
                statements.append((f"UPDATE {table} SET crew = ? WHERE crew = ?", new, old))
            statements.append(("UPDATE conversations SET crew = ? WHERE crew = ?", ASIDE + new, ASIDE + old))
            statements += [("DELETE FROM places WHERE crew = ?", old), _note(new, place_of(new))]
            was, now_in = project_folder(path_of(old)), project_folder(path_of(new))
            if not was.exists() or self._places[old].get("folder") == place_of(new).get("folder"):
                statements += [
                    ("UPDATE origins SET folder = ? WHERE folder = ?", str(now_in / inside), folder)
                    for (folder,) in self._execute("SELECT DISTINCT folder FROM origins")
                    if Path(folder).is_relative_to(was) and (inside := Path(folder).relative_to(was))
                ]
        return statements

    def _first_of_ours(self, rows: Iterable[tuple[str, str, str | None]]) -> str:
        """Format 1 did not say where a task was started. Such a one will do, unless its crew is elsewhere."""
        homeless = ""
        is_ours = cache(lambda crew: crew.startswith(FILE) and project_folder(path_of(crew)) == self.current)
        is_elsewhere = cache(lambda crew: crew.startswith(FILE) and bool(place_of(crew)))
        for found, crew, folder in rows:
            if is_ours(crew) or (folder is not None and self._around(folder) == self.current):
                return found
            if folder is None and not homeless and not is_elsewhere(crew):
                homeless = found
        return homeless

    def _project_around(self, name: str) -> Path:
        folder = Path(name)
        if folder in self._crew_folders:
            return folder
        with suppress(OSError, RuntimeError):
            for each in (folder, *folder.parents):
                if each == Path.home():
                    break
                if (each / "crews").is_dir() or (each / "agentConfig.json").is_file():
                    return each
                if (each / ".git").exists():
                    return each if each in self._crew_folders else folder
        return folder


def note_place(execute: Execute, crew: str) -> None:
    """Before a crew's first task in a process."""
    for statement in Projects(execute).changes([crew]):
        execute(*statement)
    if crew.startswith(FILE) and (place := place_of(crew)):
        execute(*_note(crew, place))


def _note(crew: str, place: Place) -> tuple[str, ...]:
    return "INSERT OR REPLACE INTO places VALUES (?, ?)", crew, json.dumps(place)
