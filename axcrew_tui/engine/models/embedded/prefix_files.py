"""The files in which llama.cpp's state after each agent's instructions and tools is kept."""

import json
import os
import time
from hashlib import blake2b
from pathlib import Path

from axcrew_tui.engine.models.embedded.locations import prefixes_folder

MOST_BYTES = 2_000_000_000  # some 27,000 tokens of the default model
_DRAFT_SECONDS = 600  # an older one was left by a kill


def digest(value: object) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()


def path_of(key: str, tokens: list[int]) -> Path:
    """One `key` has other tokens after a lesson, and on another day, as a template writes the date."""
    return prefixes_folder() / f"{key}-{digest(tokens)}.bin"


def find(key: str) -> Path | None:
    for path in prefixes_folder().glob(f"{key}-*.bin"):
        os.utime(path)
        return path
    return None


def clear() -> None:
    for path in prefixes_folder().glob("*"):
        path.unlink(missing_ok=True)


def new_draft() -> Path:
    """Made here, so that it is private before the server writes to it."""
    draft = prefixes_folder() / f"{os.urandom(8).hex()}.draft"
    draft.touch(0o600)
    return draft


def keep(draft: Path, path: Path) -> None:
    """Then removes the files that were used longest ago, until the rest fit the limit."""
    if draft.stat().st_size > MOST_BYTES:
        return
    with draft.open("r+b") as file:
        os.fsync(file.fileno())  # a file of zeros would load, and spoil every answer
    draft.replace(path)
    room, now = MOST_BYTES, time.time()
    for facts, other in sorted(((p.stat(), p) for p in path.parent.iterdir()), key=lambda f: -f[0].st_mtime):
        is_abandoned = other.suffix == ".draft" and now - facts.st_mtime > _DRAFT_SECONDS
        if is_abandoned or facts.st_size > room:
            other.unlink(missing_ok=True)
        else:
            room -= facts.st_size
