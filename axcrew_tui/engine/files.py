"""Reading the files that users save, and writing ours."""

import json
import os
import tempfile
from pathlib import Path

from axcrew_tui.engine.errors import CrewError


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes())


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data))


def describe_read_error(error: OSError | UnicodeDecodeError) -> str:
    if isinstance(error, OSError):
        return f"cannot be read: {error.strerror}."
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"line {line} is not Unicode text. Save the file as UTF-8."


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step, readable by its owner alone."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(handle, "w", encoding="utf-8", newline="\n") as file:
                file.write(text)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise CrewError("setup", f"{path} cannot be written: {error.strerror}.") from error
