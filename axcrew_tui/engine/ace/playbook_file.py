"""Where an agent's playbook is kept."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from axcrew_tui.engine.ace.playbook import Playbook
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.document import DocumentError, read_document
from axcrew_tui.engine.config.problems import dotted, explain
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.errors import CrewError

_EMPTY = Playbook.model_construct(sections={})


class PlaybookFile:
    def __init__(self, crew: CrewDefinition, agent: AgentConfig) -> None:
        persistence = agent.ace.persistence
        name = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", f"{crew.stem}.{agent.name}.json")
        relative = Path(persistence.playbook_path or f"playbooks/{name}").expanduser()
        self.path = crew.writable_folder / relative
        self._shipped = crew.folder / relative  # differs only for a bundled crew
        self._initial = persistence.initial_playbook
        self._read: tuple[object, Playbook] | None = None

    def load(self) -> Playbook:
        """The saved playbook as it is now, else the initial one. Raises if it is corrupt."""
        path = next((path for path in (self.path, self._shipped) if path.exists()), None)
        stat = path.stat() if path else None
        stamp = stat and (path, stat.st_mtime_ns, stat.st_size, stat.st_ino)
        if self._read is None or self._read[0] != stamp:
            self._read = stamp, self._parse(path)
        return self._read[1]

    def _parse(self, path: Path | None) -> Playbook:
        try:
            data: Any = read_document(path) if path else self._initial
            return Playbook.model_validate(data) if path or data else _EMPTY
        except DocumentError as error:
            reason = str(error)
        except ValidationError as error:
            key, message = next(explain(error, Playbook))
            reason = f"is not a playbook: {dotted(key) or 'it'} {message}"
        source = path or "ace.persistence.initialPlaybook"
        raise CrewError("config", f"{source} {reason}", "Until it is fixed, the agent works without it.")
