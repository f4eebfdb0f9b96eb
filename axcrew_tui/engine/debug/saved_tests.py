"""Saving a task as a test: an export in the project's `tests` folder, and a pytest file that replays it."""

import os
import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.config.definition import is_bundled, project_folder
from axcrew_tui.engine.debug.tool_checks import unguarded
from axcrew_tui.engine.history.exports import as_exported, read_export, write_export
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.redactions import without_names

SUFFIX = ".task.json"
_PROGRAM_SUFFIX = ".program.json"  # kept apart, as only the program's own test can replay it
_ATTACHED_SUFFIX = ".attach.json"
_PYTEST_FILE = "test_replays.py"
_PYTEST_TEXT = '''"""Replays each task that is saved in this folder."""

from pathlib import Path

import pytest

from axcrew_tui import assert_replays

TASKS = sorted(Path(__file__).parent.glob("*.task.json"))


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)
def test_replay(task):
    assert_replays(task)
'''


@dataclass(frozen=True, slots=True)
class SavedTest:
    path: Path
    command: str  # replays it from a shell; empty where the crew needs a program's functions
    pytest: str  # a command, or the line to put in a test
    warnings: tuple[str, ...] = ()  # what the test does not guard

    def __str__(self) -> str:
        ways = [f"Run it: {self.command}"] if self.command else []
        return "\n".join([f"Saved {_shown(self.path)}.", *ways, f"In pytest: {self.pytest}", *self.warnings])


def require_replayable(recording: Recording) -> None:
    if not recording.started.is_attached:
        recording.started.require_repeatable()
    if recording.status not in ("done", "failed"):
        message = f"Task {recording.id} is {recording.status}, so it cannot be replayed to an end."
        raise CrewError("input", message)


def save_test(
    recording: Recording, name: str | Path = "", secrets: Iterable[str] = (), *, needs_program: bool = False
) -> SavedTest:
    """`name` is a file, or a bare name in the default folder. No file is overwritten.

    `needs_program` says that the crew has functions which its file does not load.
    """
    require_replayable(recording)
    secrets, crew = list(secrets), Path(recording.crew) if recording.crew else None
    folder = project_folder(None if is_bundled(crew) else crew) / "tests"
    needs_program = needs_program or not crew
    started = recording.started
    suffix = _ATTACHED_SUFFIX if started.is_attached else _PROGRAM_SUFFIX if needs_program else SUFFIX
    if not name:
        stem = _stem_for(as_exported(recording, folder / SUFFIX, secrets))
        paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
        path = next(each for each in paths if not os.path.lexists(each) or _holds(each, recording))
    else:
        path = user_path(name)
        path = folder / path if str(name) == path.name and not path.suffix else path
        path = path if path.suffix == ".json" else path.with_name(path.name + suffix)
        if os.path.lexists(path) and not _holds(path, recording):
            raise CrewError("input", f"{_shown(path)} exists, and is not this task.", "Choose another name.")
    if not path.exists():
        write_export(recording, path, secrets)
    path, shown, warnings = path.absolute(), _shown(path), tuple(unguarded(recording))
    if started.is_attached:
        words = ["axcrew-tui", "attach", "--replay", shown, "--", *(started.inputs["command"] or ["COMMAND"])]
        return SavedTest(path, shlex.join(words), f"subprocess.run({words!r}, check=True)", warnings)
    if needs_program:
        return SavedTest(path, "", f"assert_replays({shown!r}, crew)", warnings)
    runner = path.with_name(_PYTEST_FILE)
    is_run = path.name.endswith(SUFFIX) and _provide(runner)
    pytest = f"pytest {shlex.quote(_shown(runner))}" if is_run else f"assert_replays({shown!r})"
    return SavedTest(path, f"axcrew-tui replay {shlex.quote(shown)}", pytest, warnings)


def _stem_for(exported: Recording) -> str:
    """The crew's name and the message's first words, with no secret among them."""
    started = exported.started
    text = started.message or next((each for each in started.inputs.values() if isinstance(each, str)), "")
    crew = Path(exported.crew).stem or exported.crew_name
    text = "" if started.is_attached else text  # its command
    words = re.findall(r"[^\W_]+", without_names(f"{crew} {text[:500]}").lower())
    return "-".join(words[:7])[:50].rstrip("-") or "task"


def _holds(path: Path, recording: Recording) -> bool:
    with suppress(CrewError):
        return read_export(path).id == recording.id
    return False


def _provide(runner: Path) -> bool:
    """Writes the pytest file unless one is there, and says whether that replays the folder's tasks."""
    with suppress(OSError):
        with suppress(FileExistsError), runner.open("x", encoding="utf-8") as file:
            file.write(_PYTEST_TEXT)
        return f"*{SUFFIX}".encode() in runner.read_bytes()
    return False


def _shown(path: Path) -> str:
    path, here = path.absolute(), Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
