"""Hands a source's events to the store. This is the part that runs on the event loop, so it does little."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar
from weakref import WeakValueDictionary

from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.config.places import crew_key
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.events import Event
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.codec import RequestHeads
from axcrew_tui.engine.history.projects import current_folder, note_place
from axcrew_tui.engine.history.ratings import add_rating
from axcrew_tui.engine.history.redactions import stand_in
from axcrew_tui.engine.history.rows import Piece, RowWriter, Transient
from axcrew_tui.engine.history.scrubbing import RecordScrubber
from axcrew_tui.engine.history.source import TaskSource
from axcrew_tui.engine.history.store import Store

AnyEvent = TypeVar("AnyEvent", bound=Event)
_CHANGEABLE: dict[type, str] = {  # a function or the caller holds these too, and may change them
    events.TaskStarted: "inputs",
    events.TaskFinished: "outputs",
    events.StepStarted: "request",
    events.StepFinished: "result",
}


class _Watched:
    def __init__(self, conversation: Conversation, rows: RowWriter, rated_task: str) -> None:
        self.conversation, self.rows, self.rated_task = conversation, rows, rated_task
        self.on_change: events.Listener | None = None  # the state holds it only weakly
        self.task = ""
        self.changes = 0  # between tasks

    def save(self, change: int, now: Checkpoint, at: float) -> None:
        """On the writer's thread. Of a burst of changes, only the last is stored."""
        if change == self.changes:
            self.rows.save(now, at)


class Recorder:
    def __init__(self, store: Store, source: TaskSource) -> None:
        self.store, self._writer, self._source = store, store.writer, source
        self._watched: WeakValueDictionary[str, _Watched] = WeakValueDictionary()
        self._running: dict[str, tuple[_Watched, defaultdict[str, list[Piece]]]] = {}  # pieces by step
        self._loop: asyncio.AbstractEventLoop | None = None
        self._rests: dict[int, RequestHeads] = {}
        self._is_open, self._has_started = True, False
        self.latest_message = ""  # this source's latest such task, whatever others record meanwhile
        self._folder, self._crew = current_folder(), crew_key(source.crew)
        self._writer.on_failure.append(self._warn_soon)
        source.events.settlers.append(self._settle)
        self._unsubscribe = source.events.subscribe(self._observe)

    def watch(self, conversation: Conversation, *, aside: bool = False, rated_task: str = "") -> None:
        """One that is `aside` is not offered for resuming. A lesson names the task that it is about."""
        if (known := self._watched.get(conversation.id)) and known.conversation is conversation:
            return
        crew = self._crew, self._source.crew.name
        rows = RowWriter(self._writer, self._scrubber, *crew, conversation.id, self._rests, aside=aside)
        watched = _Watched(conversation, rows, rated_task)
        conversation.watcher = self._watched[conversation.id] = watched
        watched.on_change = partial(self._save_change, conversation.id)
        conversation.state.watchers.add(watched.on_change)

    def keep_rating(self, rating: Rating) -> Callable[[], None]:
        """Returns what marks it as learnt from, unless a later rating of that step has replaced it."""
        scrubber, at = Scrubber(self._source.secrets()), time.time()
        place = (rating.task, rating.step, self._crew, at)
        self._loop = asyncio.get_running_loop()
        self._writer.submit(partial(add_rating, self._writer.execute, rating, self._crew, at, scrubber))
        learnt = "UPDATE ratings SET is_learnt = 1 WHERE task = ? AND step = ? AND crew = ? AND at = ?"
        return partial(self._execute, learnt, *place)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._unsubscribe()
            self._source.events.settlers.remove(self._settle)
            self._writer.on_failure.remove(self._warn_soon)

    @cached_property
    def _scrubber(self) -> RecordScrubber:
        writer = self._writer  # it is used in the writer's jobs, when the salt is known
        return RecordScrubber(self._source.secrets(), lambda name, form: stand_in(name, form, writer.salt))

    def _execute(self, statement: str, *values: object) -> None:
        self._writer.submit(partial(self._writer.execute, statement, *values))

    async def _settle(self) -> None:
        """What led to a call or an answer must survive a kill."""
        if len(self._running) > 1:
            await asyncio.sleep(0)  # tasks that are ready to run share the commit
        await self._writer.settle()

    def _observe(self, event: Event) -> None:
        if running := self._running.get(event.task):
            if isinstance(event, Piece):
                running[1][event.step].append(event)
            elif not isinstance(event, Transient):
                self._record(detached(event), *running)
        elif isinstance(event, events.TaskStarted):
            self._start_task(detached(event))

    def _start_task(self, event: events.TaskStarted) -> None:
        if watched := self._watched.get(event.conversation):
            self._loop, watched.task = asyncio.get_running_loop(), event.task
            self._running[event.task] = watched, defaultdict(list)
            before = Checkpoint.of(watched.conversation)
            if event.purpose == "message":
                self.latest_message = event.task
            if not self._has_started:
                self._has_started = True
                self._writer.submit(partial(note_place, self._writer.execute, self._crew))
            self._writer.submit(
                partial(watched.rows.start_task, event, before, watched.rated_task, self._folder)
            )

    def _record(self, event: Event, watched: _Watched, pieces: dict[str, list[Piece]]) -> None:
        rows, now = watched.rows, time.time()
        for step in list(pieces) if isinstance(event, events.TaskFinished) else (event.step,):
            if step in pieces:
                self._writer.submit(partial(rows.add_joined, pieces.pop(step), now))
        if isinstance(event, events.TaskFinished):
            del self._running[event.task]
            watched.task = ""
            self._writer.submit(partial(rows.finish_task, event, Checkpoint.of(watched.conversation), now))
            return
        self._writer.submit(partial(rows.add, event, now))

    def _save_change(self, conversation: str, event: Event) -> None:
        watched = self._watched.get(conversation) if self._is_open else None
        if watched and watched.task:
            self._observe(replace(event, task=watched.task))
        elif watched:
            watched.changes += 1
            self._writer.submit(
                partial(watched.save, watched.changes, Checkpoint.of(watched.conversation), time.time())
            )

    def _warn_soon(self) -> None:
        if self._loop:
            with suppress(RuntimeError):  # the loop has ended, so `Store.close` will tell
                self._loop.call_soon_threadsafe(self._warn, context=Context())

    def _warn(self) -> None:
        if self._is_open and (error := self._writer.take_failure()):
            self._source.events.emit(events.Warned("", ROOT, "", str(error)))


def detached(event: AnyEvent) -> AnyEvent:
    name = _CHANGEABLE.get(type(event))
    if name and isinstance(value := getattr(event, name), dict | list):
        copy = snapshot(value)  # text where it holds itself
        return event if isinstance(copy, str) else replace(event, **{name: copy})
    return event
