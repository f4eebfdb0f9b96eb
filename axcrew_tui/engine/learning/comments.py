"""What was said with the rating that a lesson came from. It is in the history, and not in the playbook."""

from contextlib import suppress
from functools import cached_property

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.playbook.changes import Source


class Comments:
    """What was said with each rating, for as long as the history has it."""

    def __init__(self, store: Store, crew: CrewDefinition) -> None:
        self._store, self._crew = store, crew

    def of(self, source: Source) -> str:
        with suppress(CrewError):  # it is forgotten, or was given on another computer
            if source.lesson:
                return self._store.recording(source.lesson).started.message.strip()
        with suppress(CrewError):
            if source.task and not source.comment:  # its lesson is gone, or release 0.1 named none
                return self._by_task.get(source.task, "")
        return source.comment

    @cached_property
    def _by_task(self) -> dict[str, str]:
        return {rating.task: rating.comment for rating, _ in self._store.ratings(self._crew)}
