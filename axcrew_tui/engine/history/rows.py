"""One conversation's events as rows. All of this runs on the writer's thread."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.events import Event, ModelCharged, StateChanged, TaskFinished, TaskStarted
from axcrew_tui.engine.core.stored_names import stored_name
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.codec import Encoder, RequestHeads
from axcrew_tui.engine.history.database import ASIDE
from axcrew_tui.engine.history.redactions import without_names
from axcrew_tui.engine.history.scrubbing import RecordScrubber
from axcrew_tui.engine.history.search import index_task, note_words
from axcrew_tui.engine.history.tasks import COST, cost_of
from axcrew_tui.engine.history.writer import Writer

Piece = events.OutputDelta | events.ThinkingDelta | events.StepLogged
Transient = events.Progress | events.ToolProgressed
LONGEST_TITLE = 200
_ADD_TASK = (
    "UPDATE SET tasks = tasks + 1, updated_at = excluded.updated_at, active_agent = excluded.active_agent,"
    " checkpoint = excluded.checkpoint, unfinished_task = excluded.unfinished_task, crew = excluded.crew"
)
_AS_OLD_AS_ITS_ORIGINAL = (
    "INSERT OR IGNORE INTO old_conversations SELECT ? FROM tasks"
    " WHERE id = ? AND conversation IN old_conversations"
)


def joined(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """One step's pieces, as one for each of its streams."""
    streams: dict[tuple[type, str], list[Piece]] = {}
    for piece in pieces:
        streams.setdefault((type(piece), getattr(piece, "field", "")), []).append(piece)
    return (replace(each[0], text="".join(piece.text for piece in each)) for each in streams.values())


class RowWriter:
    def __init__(
        self,
        writer: Writer,
        scrubber: RecordScrubber,
        crew_key: str,
        crew_name: str,
        conversation: str,
        rests: dict[int, RequestHeads],
        *,
        aside: bool,
    ) -> None:
        self._writer, self._execute, self._scrubber = writer, writer.execute, scrubber
        self._crew, self._crew_name = crew_key, storable(crew_name)
        self._conversation, self._prefix = conversation, ASIDE if aside else ""
        self._state: dict[str, Any] = {}
        self._purpose: events.Purpose = "message"
        self._encoders: dict[int, Encoder] = {}
        self._rests = rests  # by era, for all of a crew's conversations

    @property
    def _encoder(self) -> Encoder:
        """An encoder counts on the rows that it wrote, so it lasts for one era."""
        era = self._writer.era
        if era not in self._encoders:
            share = partial(self._execute, "INSERT OR IGNORE INTO shared VALUES (?, ?)")
            if era not in self._rests:
                self._rests.clear()
            self._encoders = {era: Encoder(self._scrubber, share, self._rests.setdefault(era, {}))}
        return self._encoders[era]

    def start_task(self, event: TaskStarted, before: Checkpoint, rated_task: str, folder: str) -> None:
        self._state = dict(before.state)
        self._purpose = event.purpose
        checkpoint, title = before.encode(self._encoder), self._title(event)
        conversation = {
            "id": self._conversation,
            "crew": self._prefix + self._crew,
            "title": title,
            "updated_at": event.at,
            "tasks": 1,
            "active_agent": storable(before.active_agent),
            "checkpoint": checkpoint,
            "unfinished_task": event.task,
        }
        self._insert("conversations", conversation, on_conflict=_ADD_TASK)
        task = {
            "id": event.task,
            "conversation": self._conversation,
            "crew": self._crew,
            "crew_name": self._crew_name,
            "agent": storable(event.agent),
            "purpose": event.purpose,
            "started_at": event.at,
            "owner": self._writer.writer_lock.name,
            "forked_from": event.forked_from,
            "rated_task": rated_task,
            "title": title,
            "before": checkpoint,
        }
        self._insert("tasks", task, on_conflict="NOTHING")
        self._execute("INSERT OR IGNORE INTO origins VALUES (?, ?)", event.task, folder)
        if event.forked_from:
            self._execute(_AS_OLD_AS_ITS_ORIGINAL, self._conversation, event.forked_from)
        self.add(event, event.at)

    def finish_task(self, event: TaskFinished, after: Checkpoint, at: float) -> None:
        self.add(event, at)
        if self._purpose not in events.OF_DATA:
            index_task(self._execute, event.task)
        checkpoint = after.encode(self._encoder)
        self._encoder.keep_only(after.histories.values())
        self._move_on(after.active_agent, checkpoint, at)
        query = "UPDATE tasks SET status = ?, seconds = ?, after = ? WHERE id = ?"
        self._execute(query, event.status, event.seconds, checkpoint, event.task)

    def save(self, now: Checkpoint, at: float) -> None:
        self._move_on(now.active_agent, now.encode(self._encoder), at)

    def add(self, event: Event, at: float) -> None:
        if type(event) is StateChanged:
            event.apply_to(self._state)
        self._scrubber.learn_from(event, self._state)
        kind, data = stored_name(type(event)), self._encoder.event(event)
        query = "INSERT INTO events (task, step, agent, type, at, data) VALUES (?, ?, ?, ?, ?, ?)"
        self._execute(query, event.task, event.step, storable(event.agent), kind, at, data)
        # A teacher's inputs repeat the rated task and the whole playbook.
        is_repeat = self._purpose == "lesson" and type(event) is events.StepStarted
        if not (is_repeat or self._purpose in events.OF_DATA):  # which no search lists
            note_words(self._execute, event, self._scrubber)
        if type(event) is ModelCharged:
            self._charge(event)

    def add_joined(self, pieces: list[Piece], at: float) -> None:
        for piece in joined(pieces):
            self.add(piece, at)

    def _charge(self, event: ModelCharged) -> None:
        so_far = self._execute(f"SELECT {COST} FROM tasks WHERE id = ?", event.task).fetchone()
        cost, tokens = cost_of(*so_far) + event.cost, event.usage.total if event.usage else 0
        query = f"UPDATE tasks SET ({COST}) = (?, ?, ?), tokens = tokens + ? WHERE id = ?"
        self._execute(query, str(cost.prompt), str(cost.completion), cost.complete, tokens, event.task)

    def _move_on(self, agent: str, checkpoint: str, at: float) -> None:
        """A checkpoint is whole, so of two processes the later one wins and nothing is mixed."""
        changes = "active_agent = ?, checkpoint = ?, updated_at = ?, unfinished_task = NULL"
        query = f"UPDATE conversations SET {changes} WHERE id = ?"
        self._execute(query, storable(agent), checkpoint, at, self._conversation)

    def _insert(self, table: str, row: dict[str, object], *, on_conflict: str) -> None:
        names, marks = ", ".join(row), ", ".join("?" * len(row))
        query = f"INSERT INTO {table} ({names}) VALUES ({marks}) ON CONFLICT (id) DO {on_conflict}"
        self._execute(query, *row.values())

    def _title(self, event: TaskStarted) -> str:
        texts = (value for value in event.inputs.values() if isinstance(value, str))
        text = without_names(self._scrubber.text(event.message or next(texts, ", ".join(event.inputs))))
        return storable(" ".join(text.lstrip()[:LONGEST_TITLE].split()))
