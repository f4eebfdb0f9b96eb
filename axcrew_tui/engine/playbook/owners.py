"""Whose playbook a file is. Its name cannot tell: agents are renamed, and two can come to one name."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.document import DocumentError, read_document
from axcrew_tui.engine.config.schema import AgentConfig

OWNER_KEY = "learntBy"


class Owner(NamedTuple):
    """An agent, as a playbook's file names it."""

    crew: str  # its file, from the project's folder; for a crew that was built in Python, its name
    agent: str
    fingerprint: str = ""  # a hash of its signature and instructions, which a new name leaves as it is
    has_file: bool = True

    @classmethod
    def of(cls, crew: CrewDefinition, agent: AgentConfig) -> "Owner":
        place = crew.path.relative_to(crew.folder).as_posix() if crew.path else crew.stem
        text = agent.definition or agent.prompt or agent.description
        return cls(place, agent.name, text and _hash(agent.signature, text), bool(crew.path))

    @classmethod
    def from_data(cls, data: Any) -> "Owner | None":
        match data:
            case {"crewFile": str(crew), "agent": str(agent)} | {"crew": str(crew), "agent": str(agent)}:
                return cls(crew, agent, str(data.get("job", "")), "crewFile" in data)
        return None

    def to_data(self) -> dict[str, str]:
        return {
            "crewFile" if self.has_file else "crew": self.crew,
            "agent": self.agent,
            "job": self.fingerprint,
        }

    @property
    def stem(self) -> str:
        return Path(self.crew).stem if self.has_file else self.crew

    @property
    def file_name(self) -> str:
        return f"{safe(f'{self.stem}.{self.agent}')}.json"

    @property
    def spare_file_name(self) -> str:
        """For when another agent has the usual one."""
        return f"{self.file_name.removesuffix('.json')}.{_hash(self.crew, self.agent)}.json"

    def __str__(self) -> str:
        return f"{self.agent} of {self.crew}" if self.has_file else f"{self.agent} of a crew built in Python"


@dataclass(frozen=True, slots=True)
class PlaybookFile:
    path: Path
    owner: Owner | None  # None: written by hand, by ax-crew or by release 0.1
    has_own_bullets: bool

    @property
    def has_bullets(self) -> bool:
        return self.has_own_bullets or private_examples_of(self.path).exists()

    @property
    def is_renamed(self) -> bool:
        """Someone has copied or moved it, and so given it to the agent that its name says."""
        names = (self.owner.file_name, self.owner.spare_file_name) if self.owner else ()
        return bool(names) and folded(self.path.name) not in map(folded, names)


def playbook_files(folder: Path) -> list[PlaybookFile]:
    found = ((path, version_of(path)) for path in sorted(folder.glob("*.json")))
    return [_playbook_file(path, version) for path, version in found if version]


def private_examples_of(playbook: Path) -> Path:
    return playbook.parent / ".history" / f"{playbook.name}.examples"


def agents_in(crew_file: Path) -> frozenset[str] | None:
    """The names in that file as it is now, and none where it is gone. None where it cannot be read."""
    version = version_of(crew_file)
    return _agents_in(crew_file, version) if version else frozenset()


def version_of(path: Path) -> tuple[int, ...] | None:
    """It changes when the file does."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def is_same_file(one: Path, other: Path) -> bool:
    return one == other or bool(version_of(one) and version_of(other) and one.samefile(other))


def safe(name: str) -> str:
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name)


def folded(name: str) -> str:
    """Names that are equal so are one file on macOS or Windows, where the project may be cloned."""
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=4096)
def _playbook_file(path: Path, _version: object) -> PlaybookFile:
    match _read(path):
        case {"sections": dict(sections)} as data:
            return PlaybookFile(path, Owner.from_data(data.get(OWNER_KEY)), any(sections.values()))
    return PlaybookFile(path, None, False)  # the agent whose name it has reports what is wrong with it


@lru_cache(maxsize=256)
def _agents_in(path: Path, _version: object) -> frozenset[str] | None:
    match _read(path):
        case {"crew": list(agents)}:
            return frozenset(str(agent.get("name")) for agent in agents if isinstance(agent, dict))
    return None


def _read(path: Path) -> Any:
    try:
        return read_document(path) if path.is_file() else None
    except DocumentError:
        return None


def _hash(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=4).hexdigest()
