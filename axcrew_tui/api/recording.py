"""Where a Python program's tasks are recorded: in memory, or in a store."""

import atexit
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import Event, Listener, StateChanged, TaskStarted
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.recorder import Recorder, detached
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.rows import Piece, Transient, joined
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.learning.past import Past

MOST_IN_MEMORY = 100  # tasks


class InMemory:
    recorder = None

    def __init__(self, crew: CrewDefinition) -> None:
        self._crew, self.past = crew, Past(self.recording)
        self._tasks: dict[str, tuple[Checkpoint, list[Event]]] = {}

    def listeners_for(self, conversation: Conversation) -> list[Listener]:
        """For one task that is about to start."""
        before = Checkpoint.of(conversation)
        events: list[Event] = []

        def keep(event: Event) -> None:
            if type(event) is TaskStarted:
                self._tasks[event.task] = before, events
                if len(self._tasks) > MOST_IN_MEMORY:
                    self._tasks.pop(next(iter(self._tasks)), None)
            events.append(detached(event))

        return [keep]

    def recording(self, task: str) -> Recording:
        kept = self._tasks.get(next(reversed(self._tasks), "") if task == "last" else task)
        if kept is None:
            hint = f"It keeps the latest {MOST_IN_MEMORY}. Give the crew a `store` to keep them all."
            raise CrewError("input", f"This crew remembers no task '{task}'.", hint)

        def load_request(step: str) -> ModelRequest:
            request: ModelRequest = recording.steps.by_id[step].started.request
            return request

        def earlier_states() -> Iterator[dict[str, Any]]:
            for before, events in list(self._tasks.values()):
                yield before.state
                yield from ({each.key: each.value} for each in list(events) if type(each) is StateChanged)

        path = str(self._crew.path.resolve()) if self._crew.path else ""
        events = list(_as_stored(list(kept[1])))
        recording = Recording(path, self._crew.name, "running", kept[0], events, load_request, earlier_states)
        ratings = tuple(each for each in self.past.ratings() if each.task == recording.id)
        recording = replace(recording, ratings=ratings)
        return replace(recording, status=end.status) if (end := recording.finished) else recording

    def close(self) -> None:
        """The tasks stay, so they can be exported afterwards."""


class InStore:
    past = None  # it is the recorder's

    def __init__(self, store: Store, recorder: Recorder) -> None:
        self._store, self.recorder = store, recorder
        atexit.register(self.close)

    def listeners_for(self, conversation: Conversation) -> list[Listener]:
        self.recorder.watch(conversation)
        return []

    def recording(self, task: str) -> Recording:
        return self._store.recording((self.recorder.latest_message or task) if task == "last" else task)

    def close(self) -> None:
        atexit.unregister(self.close)
        try:
            self._store.close()
        except CrewError as error:  # the answers are still good
            logging.getLogger("axcrew_tui").warning("%s", error)


def _as_stored(events: list[Event]) -> Iterator[Event]:
    """With each stream joined, which also lets a key that came in pieces be found."""
    pieces: defaultdict[str, list[Piece]] = defaultdict(list)
    for event in events:
        if isinstance(event, Piece):
            pieces[event.step].append(event)
        elif not isinstance(event, Transient):
            yield from joined(pieces.pop(event.step, ()))
            yield event
