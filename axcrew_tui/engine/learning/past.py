"""The ratings and recordings that came before a lesson."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store

MOST_READ = 50  # of the latest ratings with no example, as each is read from the history for a lesson


class Past:
    """Where earlier ratings and the recordings of their tasks are found."""

    def __init__(
        self, read: Callable[[str], Recording] | None = None, stored: Callable[[], Iterable[Rating]] = list
    ) -> None:
        self._read, self._stored = read, stored
        self._noted: dict[tuple[str, str], Rating] = {}

    @classmethod
    def of(cls, store: Store, crew: CrewDefinition) -> Self:
        if not crew.agents:  # an attached program, which the history knows by a name that others may have too
            return cls(store.recording)
        return cls(store.recording, lambda: [rating for rating, _ in store.ratings(crew)])

    def note(self, rating: Rating) -> None:
        """For a program that stores none."""
        self._noted.pop((rating.task, rating.step), None)
        self._noted = dict([*self._noted.items(), ((rating.task, rating.step), rating)][-MOST_READ:])

    def ratings(self) -> list[Rating]:
        """Oldest first."""
        with suppress(CrewError):  # a history that cannot be read stops no lesson
            return list(self._stored()) or list(self._noted.values())
        return []

    def recording(self, task: str) -> Recording | None:
        with suppress(CrewError):  # it is forgotten, or ran on another computer
            return self._read(task) if self._read and task else None
        return None
