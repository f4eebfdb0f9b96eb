"""A session whose source is a recording, so nothing can run or change."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.base.gc import without_collecting
from axcrew_tui.engine.config.places import crew_key
from axcrew_tui.engine.config.stages import all_stages, keyed
from axcrew_tui.engine.core.events import Event, Purpose, StepStarted, TaskFinished
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.history.database import crew_file
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.ui.state.command_table import CREW_COMMANDS, REPLAY
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.snapshot import moment_at
from axcrew_tui.ui.state.written_stages import stages_of


class RecordedSession(Session):
    """A recorded task. Making one goes through all of its events, which can be done off the UI's thread."""

    invitation = "Type / for commands"
    refusal = "This is a recording, so it is read-only."
    badge = "recording"

    @without_collecting()
    def __init__(self, recording: Recording, store: Store) -> None:
        super().__init__(Path(recording.crew), store)
        self._recording, started = recording, recording.started
        # The panes would pass over a lesson or a row of data.
        purpose: Purpose = "again" if started.purpose == "again" else "message"
        past: list[Event] = [replace(started, purpose=purpose), *recording.events[1:]]
        if recording.finished is None:
            failure = Failure("cancelled", "The record ends here.")
            past.append(TaskFinished(started.task, ROOT, started.agent, "cancelled", {}, failure, 0))
        self.past, self.ratings = past, recording.ratings
        for event in past:
            self.activity.observe(event)
            self.timeline.observe(event)
        self.timeline.fold_latest()
        self.timeline.tasks[recording.id].stored = recording
        self.ending = moment_at(recording, "")
        self.metrics = self.ending.metrics
        staged = [stage.agent for _, stage in all_stages(keyed(stages_of(started))) if stage.agent]
        agents = (event.agent for event in past if type(event) is StepStarted and event.kind == "agent")
        if started.is_attached:
            self.invitation = "F7 forks this run, and /replay replays it"
            self.commands, self._agents = (*CREW_COMMANDS, REPLAY), list(dict.fromkeys(agents))
        else:
            self._agents = list(dict.fromkeys([*(staged or [started.agent]), *agents]))

    @property
    def name(self) -> str:
        return self._recording.crew_name

    @property
    def label(self) -> str:
        return f"The recording of {self.name}"

    @property
    def agents(self) -> list[str]:
        return self._agents

    @property
    def addressee(self) -> str:
        return "Read-only recording"

    @property
    def caption(self) -> str:
        return time.strftime("%d %b %Y %H:%M", time.localtime(self._recording.started.at))

    def runs_in(self, sessions: Sequence[Session]) -> Session:
        file, started = self._recording.crew, self._recording.started
        if started.is_attached:
            if own := next((each for each in sessions if each.key and each.name == self.name), None):
                return own
            raise CrewError(
                "input", f"{self.name} is not attached.", "F7 forks this run, and /replay replays it."
            )
        for session in sessions:
            session.read()
            if session.crew and crew_file(crew_key(session.crew)) == file:
                return session
        hint = f"Start the app on it: axcrew-tui {shlex.quote(file)}" if file else ""
        raise CrewError("input", f"This task's crew, {self.name}, is not open.", hint)

    def recording_of(self, task: str) -> Recording:
        return self._recording

    def task_before(self, task: str) -> str:
        """In the history."""
        started = self._recording.started
        same = (each for each in self.store.tasks() if each.conversation == started.conversation)
        return next((each.id for each in same if each.started_at < started.at), "")
