"""Reading the files that users save, and writing ours."""

import errno
import json
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from axcrew_tui.engine.base.errors import CrewError

T = TypeVar("T")

MAX_FILE_BYTES = 20_000_000


def user_path(text: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Path's own method raises for a name such as `~draft.json`."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    with path.open("rb") as file:
        return read_stream(file, limit)


def read_stream(stream: BinaryIO, limit: int = MAX_FILE_BYTES) -> str:
    """A pipe or a device has no size to ask for, so the limit is on what is read."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"it is larger than the limit of {limit // 1_000_000} MB")
    return decode_text(data)


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data))


def describe_read_error(error: OSError | UnicodeDecodeError, first_line: int = 1) -> str:
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror}."
    line = error.object.count(b"\n", 0, error.start) + first_line
    return f"line {line} is not Unicode text. Save the file as UTF-8."


def read_saved(path: Path, version: int, read: Callable[[Any], T]) -> T | None:
    """A JSON file of ours, up to this version of its format. None where there is no such file."""
    try:
        saved = json.loads(read_text(path))
        if saved["version"] > version:
            raise ValueError("a newer release wrote it")
        return read(saved)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise CrewError("config", f"{path} cannot be read: {error}.", "Fix or delete it.") from error


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, text, 0o600)
    except OSError as error:
        raise CrewError("setup", f"{path} cannot be written: {error.strerror}.") from error


def write_atomically(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """Replace the file in one step. Without a `mode`, it keeps its own. A link stays a link."""
    path = path.resolve()
    if mode is None and path.exists():
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        mode = stat.S_IMODE(path.stat().st_mode)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666)
        with os.fdopen(handle, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(handle)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
