"""A replay in one call, for the command and for test suites."""

import asyncio
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.problems import ConfigError
from axcrew_tui.engine.debug.differences import Difference
from axcrew_tui.engine.debug.replay import ReplayReport, replay
from axcrew_tui.engine.debug.sent_files import require_trusted
from axcrew_tui.engine.history.exports import names_a_file, open_recording, write_export
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.loader import load_named_crew, with_modules
from axcrew_tui.engine.run.runner import Runner

_FROM_PYTHON = "If your program gives the function, pass its `Crew` to `assert_replays`."


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """A replay's report, in words."""

    task: str
    report: ReplayReport
    is_accepting: bool = False
    backup: Path | None = None  # of the file as it was, if that was rewritten

    @property
    def verdict(self) -> str:
        if self.report.difference:
            return "differs, and cannot be accepted" if self.is_accepting else "differs"
        if self.backup:
            return "accepted"
        return "passes, but not all was checked" if self.report.unchecked else "same"

    def details(self) -> Iterator[str]:
        report = self.report
        if report.difference:
            yield from str(report.difference).splitlines()
        if report.accepted:
            yield from str(report.accepted[0]).splitlines()
        if others := report.accepted[1:]:
            yield f"{len(others):,} more {'place differs' if len(others) == 1 else 'places differ'}."
        if report.recorded or report.ran:
            results = "result" if report.recorded == 1 else "results"
            yield f"{report.recorded:,} tool {results} from the recording, {report.ran:,} run for real."
        yield from report.unchecked
        if self.backup:
            yield f"The file as it was is {self.backup}."
        if step := next((each.step for each in report.accepted if each.step), ""):
            yield f"The model's replies are still the recorded ones. For new ones: {self._fork(step)}"
        elif report.difference and self.is_accepting and report.difference.step:
            yield f"The file is unchanged. To record it anew: {self._fork('STEP')}, then export last --test"

    def _fork(self, step: str) -> str:
        return f"axcrew-tui fork {self.task} --at {step}"


def run_replay(
    task: str | Path,
    crew: str | Path | CrewDefinition = "",
    *,
    run_tools: bool = False,
    accept: bool = False,
    places: Sequence[Path] = (),
) -> ReplayResult:
    """`task` is an exported file, or a task in the history. `places` are as for `require_trusted`."""
    is_file = names_a_file(task)
    if accept and not is_file:
        message = "Only a file can be accepted: the history keeps what really happened."
        raise CrewError("input", message, f"Save it first: axcrew-tui export {task} --test")
    recording = open_recording(task)
    recording.started.require_repeatable()
    if not isinstance(crew, CrewDefinition):
        loaded = _load(recording, crew, run_tools, places if is_file and not crew else None)
        if isinstance(loaded, Difference):
            return ReplayResult(str(task), ReplayReport(loaded), accept)
        crew = loaded
    report = _replayed(crew, recording, run_tools=run_tools, accept=accept)
    if not report.update:
        return ReplayResult(str(task), report, accept)
    path, secrets = user_path(task), list(Runner(crew).secrets())
    check = _replayed(crew, report.update)
    if check.difference:
        return ReplayResult(str(task), check, accept)
    backup = _back_up(path)
    write_export(report.update, path, secrets)
    return ReplayResult(str(task), report, accept, backup)


def _replayed(crew: CrewDefinition, recording: Recording, **options: bool) -> ReplayReport:
    with ThreadPoolExecutor(1) as thread:  # so that it also works inside an async test
        return thread.submit(asyncio.run, replay(crew, recording, **options)).result()


def _load(
    recording: Recording, named: str | Path, run_tools: bool, places: Sequence[Path] | None
) -> CrewDefinition | Difference:
    """`places` is None for a crew that the user has named or run."""
    if not (named or recording.crew):
        raise CrewError(
            "input", f"Task {recording.id} was recorded from a crew with no file.", "Name the crew."
        )
    try:
        listed = load_named_crew(named or recording.crew, import_modules=False)
        if places is not None and (listed.config.modules or run_tools):
            require_trusted(listed, places)
        return with_modules(listed)
    except ConfigError as error:
        if not all(each.message.startswith("there is no function ") for each in error.problems):
            raise
        return Difference("", "\n".join(["A function is missing.", *map(str, error.problems), _FROM_PYTHON]))


def _back_up(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(name for name in names if not name.exists())
    try:
        shutil.copy2(path, backup)
    except OSError as error:
        raise CrewError("input", f"{backup} cannot be written: {error.strerror}.") from error
    return backup
