"""One conversation's events as rows. All of this runs on the writer's thread."""

import os
from dataclasses import replace
from functools import partial

from axcrew_tui.engine.events import Event, OutputDelta, StepLogged, TaskFinished, TaskStarted, ThinkingDelta
from axcrew_tui.engine.record.checkpoint import Checkpoint
from axcrew_tui.engine.record.codec import Encoder
from axcrew_tui.engine.record.writer import Writer
from axcrew_tui.engine.secrets import Scrubber, storable

Piece = OutputDelta | ThinkingDelta | StepLogged
LONGEST_TITLE = 200


class Rows:
    def __init__(self, writer: Writer, scrubber: Scrubber, crew: str, conversation: str) -> None:
        self._execute, self._scrubber = writer.execute, scrubber
        self._crew, self._conversation = crew, conversation
        self._encoder = Encoder(
            scrubber, partial(writer.execute, "INSERT OR IGNORE INTO shared VALUES (?, ?)")
        )

    def start_task(self, event: TaskStarted, before: Checkpoint) -> None:
        checkpoint, title = before.encode(self._encoder), self._title(event)
        self._execute(
            "INSERT INTO conversations VALUES (?, ?, ?, 0, 1, '', '', NULL)"
            " ON CONFLICT (id) DO UPDATE SET tasks = tasks + 1",
            *(self._conversation, self._crew, title),
        )
        self._move_on(before.active_agent, checkpoint, event.at, event.task)
        self._execute(
            "INSERT OR IGNORE INTO tasks (id, conversation, agent, purpose, title, started_at, pid, before)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(
                event.task,
                self._conversation,
                storable(event.agent),
                event.purpose,
                title,
                event.at,
                os.getpid(),
                checkpoint,
            ),
        )
        self.add(event, event.at)

    def finish_task(self, event: TaskFinished, after: Checkpoint, at: float) -> None:
        checkpoint = after.encode(self._encoder)
        self._encoder.keep_only(after.histories.values())
        self._move_on(after.active_agent, checkpoint, at)
        self._execute(
            "UPDATE tasks SET status = ?, seconds = ?, after = ? WHERE id = ?",
            *(event.status, event.seconds, checkpoint, event.task),
        )
        self.add(event, at)

    def save(self, now: Checkpoint, at: float) -> None:
        self._move_on(now.active_agent, now.encode(self._encoder), at)

    def add(self, event: Event, at: float) -> None:
        kind, data = type(event).__name__, self._encoder.event(event)
        self._execute(
            "INSERT INTO events (task, step, agent, type, at, data) VALUES (?, ?, ?, ?, ?, ?)",
            *(event.task, event.step, storable(event.agent), kind, at, data),
        )

    def add_joined(self, pieces: list[Piece], at: float) -> None:
        streams: dict[tuple[type, str], list[Piece]] = {}
        for piece in pieces:
            streams.setdefault((type(piece), getattr(piece, "field", "")), []).append(piece)
        for stream in streams.values():
            self.add(replace(stream[0], text="".join(piece.text for piece in stream)), at)

    def _move_on(self, agent: str, checkpoint: str, at: float, unfinished_task: str | None = None) -> None:
        """A checkpoint is whole, so of two processes the later one wins and nothing is mixed."""
        self._execute(
            "UPDATE conversations SET active_agent = ?, checkpoint = ?, updated_at = ?, unfinished_task = ?"
            " WHERE id = ?",
            *(storable(agent), checkpoint, at, unfinished_task, self._conversation),
        )

    def _title(self, event: TaskStarted) -> str:
        texts = (value for value in event.inputs.values() if isinstance(value, str))
        text = self._scrubber.text(event.message or next(texts, ", ".join(event.inputs)))
        return storable(" ".join(text.lstrip()[:LONGEST_TITLE].split()))
