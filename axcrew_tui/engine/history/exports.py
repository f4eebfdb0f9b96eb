"""One task as one JSON file, with a line for each event and each shared value, in the codec's form."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache
from itertools import chain
from math import inf
from pathlib import Path, PureWindowsPath
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import decode_text, user_path, write_atomically
from axcrew_tui.engine.base.secrets import secrets_in, storable, to_text
from axcrew_tui.engine.base.variables import load_variables
from axcrew_tui.engine.config.definition import is_bundled, project_folder
from axcrew_tui.engine.config.discovery import EXPORT_FORMAT, is_export
from axcrew_tui.engine.core.events import (
    Event,
    ModelRetried,
    StepFinished,
    StepStarted,
    TaskFinished,
    TaskStarted,
)
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.shown_examples import without_examples
from axcrew_tui.engine.core.stored_names import stored_name
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.codec import Encoder, History
from axcrew_tui.engine.history.data_secrets import DataSecrets
from axcrew_tui.engine.history.database import crew_file
from axcrew_tui.engine.history.decoder import Decoder
from axcrew_tui.engine.history.later import in_passing
from axcrew_tui.engine.history.ratings import rating_data, rating_from, scrubbed
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.redactions import START, Redactions, stand_in
from axcrew_tui.engine.history.scrubbing import RecordScrubber
from axcrew_tui.engine.history.store import Store

VERSION = 2
LARGEST_FILE = 256_000_000
LARGEST_UNFOLDED = 1_000_000_000  # shared values nest, so a small file could stand for a huge one
_LEAST_SIZE = 1000  # what even a tiny value counts for, as each takes time
_LARGEST_NUMBER = 10**11  # as a time, it is still a date
_STEP = re.compile(r"([0-9]{1,9}(\.[0-9]{1,9})*)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|([-+.\deE]+)')  # a string, or a number
_FOLDER_IN_TRACEBACK = re.compile(r'(?<=File ")[^"\n]*[/\\]')
_hints = cache(get_type_hints)


def write_export(recording: Recording, file: str | Path, secrets: Iterable[str] = ()) -> None:
    """`secrets` are hidden, beside those of the crew's variables and those in the task's own data."""
    path = user_path(file)
    with writing_export(path, is_export):
        text = _export_text(recording, path, _scrubber_for(recording, secrets))
        _reopened(text, path)
        write_atomically(path, text)


def as_exported(recording: Recording, path: Path, secrets: Iterable[str] = ()) -> Recording:
    """The task as an export holds it, for another form of file."""
    return _reopened(_export_text(recording, path, _scrubber_for(recording, secrets)), path)


@contextmanager
def writing_export(path: Path, is_ours: Callable[[Path], bool]) -> Iterator[None]:
    """Only an earlier export or an empty file is overwritten."""
    try:
        if path.exists() and not (path.is_file() and (is_ours(path) or not path.stat().st_size)):
            raise CrewError("input", f"{path} exists, and is not an exported task.", "Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise CrewError("input", f"{path} cannot be written: {error.strerror}.") from error


def read_export(path: Path) -> Recording:
    try:
        if path.stat().st_size > LARGEST_FILE:
            message = f"{path} is over {LARGEST_FILE // 10**6} MB, which is too large to open."
            raise CrewError("input", message)
        if not is_export(path):
            raise CrewError("input", f"{path} is not an exported task.", "`axcrew-tui export` writes one.")
        return _with_our_salt(_recording(decode_text(path.read_bytes()), path))
    except OSError as error:
        raise CrewError("input", f"{path} cannot be read: {error.strerror}.") from error
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = str(error)[:200] if isinstance(error, ValueError) else "a part is missing or malformed"
        raise CrewError("input", f"{path} is damaged: {reason}.", "Export the task again.") from error


def names_a_file(task: str | Path) -> bool:
    path = user_path(task)
    return isinstance(task, Path) or path.is_file() or bool(path.suffix)


def open_recording(task: str | Path) -> Recording:
    """A task in the user's history, or an exported file with the ratings that the user has given it since."""
    if not names_a_file(task):
        return Store().recording(str(task))
    recording = read_export(user_path(task))
    with suppress(CrewError):  # a file opens without the history
        added = [each for each in Store().task_ratings(recording.id) if each not in recording.ratings]
        recording = replace(recording, ratings=(*recording.ratings, *added))
    return recording


def _with_our_salt(recording: Recording) -> Recording:
    """So only what was recorded here is put back: a file from elsewhere cannot ask for a key by its name."""
    before = recording.before
    if not before.redactions.are_present:
        return recording
    redactions = replace(before.redactions, salt=Store().salt())
    return replace(recording, before=replace(before, redactions=redactions))


def _secrets_near(crew: str) -> Iterator[str]:
    """An earlier release, or a variable that was set later, may have left some in the record."""
    variables: Mapping[str, str] = os.environ
    with suppress(CrewError):
        variables = load_variables(project_folder(Path(crew) if crew else None))
    return secrets_in(variables)


def _secrets_in_data(recording: Recording) -> Iterable[str]:
    secrets = DataSecrets()
    for state in chain(recording.earlier_states(), [recording.before.state]):
        secrets.in_state(state)
    for history in recording.before.histories.values():
        secrets.in_messages(history)
    for event in in_passing(recording.events):
        secrets.in_event(event)
    return secrets.found


class _ExportScrubber(RecordScrubber):
    """It hides a number too, where that is a whole secret: `--state api_key=12345678` gives one."""

    def json_text(self, text: str) -> str:
        if self._shows_in(text):
            text = _JSON_TOKEN.sub(
                lambda match: f'"{match[0]}"' if match[1] in self._names else match[0], text
            )
        return super().json_text(text)


def _reopened(text: str, path: Path) -> Recording:
    try:
        if len(text.encode()) > LARGEST_FILE:
            raise ValueError(f"it would be over the limit of {LARGEST_FILE // 10**6} MB")
        return _recording(text, path)
    except (ValueError, RecursionError) as error:
        message = f"{path} was not written, as it could not be opened again: {str(error)[:200]}."
        raise CrewError(
            "input", message, "The task is still in the history, for `show` and `replay`."
        ) from error


def _scrubber_for(recording: Recording, secrets: Iterable[str]) -> RecordScrubber:
    salt = recording.before.redactions.salt or Store().salt()
    hidden = [*secrets, *_secrets_near(recording.crew), *_secrets_in_data(recording)]
    scrubber = _ExportScrubber(hidden, lambda name, form: stand_in(name, form, salt))
    for event in in_passing(recording.events):
        scrubber.learn_from(event)
    return scrubber


def _export_text(recording: Recording, path: Path, scrubber: RecordScrubber) -> str:
    shared: dict[str, str] = {}
    encoder = Encoder(scrubber, shared.setdefault)
    head: dict[str, Any] = {
        "format": EXPORT_FORMAT,
        "version": VERSION,
        "task": recording.id,
        "crew": _portable_crew(recording.crew, path),
        "crewName": recording.crew_name,
    }
    if recording.before.redactions.are_bare:
        head["firstVersion"] = 1
    if recording.ratings:
        head["ratings"] = [scrubbed(rating_data(each), scrubber) for each in recording.ratings]
    pieces = [f'"before":{recording.before.encode(encoder)},\n"events":[']
    pieces += _rows(
        (f'"{event.step}",{scrubber.json(event.agent)},"{stored_name(type(event))}"', encoder.event(event))
        for event in (_portable(recording, event) for event in in_passing(recording.events))
    )
    pieces += ['\n],\n"shared":[', *_rows((f'"{key}"', text) for key, text in shared.items()), "\n]}\n"]
    return "".join(
        ["{", *(f'"{name}":{storable(to_text(value))},\n' for name, value in head.items()), *pieces]
    )


def _rows(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """An array on each line, in pieces, so that a long value is not copied for each."""
    for number, (start, value) in enumerate(rows):
        yield from (f"{',' if number else ''}\n[{start},", value, "]")


def _portable(recording: Recording, event: Event) -> Event:
    """With its request, and without this machine's folders and the examples that other tasks gave."""
    if type(event) is StepStarted and event.kind == "model":
        return replace(event, request=without_examples(event.request or recording.load_request(event.step)))
    if isinstance(event, StepFinished | TaskFinished | ModelRetried) and (error := event.error):
        return replace(event, error=replace(error, traceback=_FOLDER_IN_TRACEBACK.sub("", error.traceback)))
    return event


def _portable_crew(crew: str, export: Path) -> str:
    if not crew:
        return "python:"
    if is_bundled(Path(crew)):
        return f"bundled:{Path(crew).stem}"
    try:
        return f"file:{Path(os.path.relpath(crew, export.resolve().parent)).as_posix()}"
    except ValueError:  # it is on another drive
        return f"file:{Path(crew).name}"


def _local_crew(key: str, export: Path) -> str:
    kind, _, name = key.partition(":")
    if PureWindowsPath(name).anchor or "\0" in name:
        raise ValueError("its crew's path is not relative")
    return os.path.normpath(export.resolve().parent / name) if kind == "file" else crew_file(key)


def _recording(text: str, path: Path) -> Recording:
    document = json.loads(text)
    if document["version"] > VERSION:
        message = f"{path} was written by a newer axcrew-tui (this one reads format {VERSION})."
        raise CrewError("input", message, "Upgrade axcrew-tui.")
    shared = _Shared(document["shared"])
    decoder = Decoder(shared.load, _check_record)
    before = Checkpoint.decode(to_text(document["before"]), decoder)
    events = decoder.events(document["task"], document["events"])
    for step in decoder.model_steps:
        decoder.request(step)  # a damaged one is found now, and not in the middle of a replay
    shared.room = inf  # a huge event is put together again each time
    parts = (before.active_agent, before.state, before.histories, document["crewName"])
    types = (str, dict[str, Any], dict[str, History], str)
    if not (all(map(_fits, parts, types)) and all(isinstance(event, Event) for event in in_passing(events))):
        raise ValueError("a part has the wrong type")
    if not (events and isinstance(events[0], TaskStarted)):
        raise ValueError("the task has no start")
    are_bare = document.get("firstVersion", document["version"]) == 1
    before = replace(before, redactions=Redactions(decoder.has_stand_ins or START in text, are_bare))
    crew = _local_crew(document["crew"], path)
    recording = Recording(
        crew, document["crewName"], "interrupted", before, events, decoder.request, load_head=decoder.head
    )
    ratings = tuple(rating_from(recording.id, each) for each in document.get("ratings", ()))
    for rating in ratings:
        _check_record(rating)
    recording = replace(recording, ratings=ratings)
    return replace(recording, status=end.status) if (end := recording.finished) else recording


def _check_record(record: Any) -> None:
    """The records inside it have been checked already."""
    kind = type(record).__name__
    for name, hint in _hints(record.__class__).items():
        if not _fits(getattr(record, name), hint):
            raise ValueError(f"the {name} of a {kind} is not valid")
    if isinstance(record, Event) and not _STEP.fullmatch(record.step):
        raise ValueError(f"the step of a {kind} is not valid")
    if isinstance(record, StepStarted | StepFinished) and not record.step:
        raise ValueError(f"a {kind} has no step")
    if isinstance(record, StepFinished) and not record.error:
        hint = {
            "tool": Any,
            "model": Message,
        }.get(record.kind, dict[str, Any])
        if not _fits(record.result, hint):
            raise ValueError(f"the result of step {record.step} is not valid")


def _fits(value: Any, hint: Any) -> bool:
    if not _adapter(hint).validator.isinstance_python([value], strict=True):
        return False
    if hint is Any or type(value) not in (int, float, Decimal):
        return True
    # pydantic takes a Decimal for a float, though the two cannot be added.
    return (type(value) is Decimal) == (hint is Decimal) and abs(value) < _LARGEST_NUMBER


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    """For a list of one, since a dataclass by itself takes no config."""
    return TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True))


class _Shared:
    """The shared values of a file, up to a limit on how much they unfold to."""

    def __init__(self, rows: Iterable[tuple[str, Any]]) -> None:
        self._values = dict(rows)
        self._sizes = {key: max(len(to_text(value)), _LEAST_SIZE) for key, value in self._values.items()}
        self.room: float = LARGEST_UNFOLDED

    def load(self, digest: str) -> Any:
        self.room -= self._sizes[digest]
        if self.room < 0:
            raise ValueError(f"its shared values unfold to too much, over {LARGEST_UNFOLDED // 10**6:,} MB")
        return self._values[digest]
