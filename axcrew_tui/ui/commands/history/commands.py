"""Looking at what has happened: steps, past moments, the history, recordings and comparisons."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.pane import Pane
from axcrew_tui.ui.panes.trace.pane import TracePane
from axcrew_tui.ui.state.live_session import can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.snapshot import Snapshot, moment_at
from axcrew_tui.ui.state.timeline import TaskLog
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.clipboard import copy_text

_SETTLE_SECONDS = 0.04  # a held key passes over many steps
_SETTLE_PER_EVENT = 1e-5  # in a long task, making a moment would slow the next key


class HistoryCommands:
    def __init__(self, host: Host, trace: TracePane, followers: Sequence[Pane]) -> None:
        """`followers` show the moment of the step that is selected in the trace."""
        self._host, self._trace, self._followers = host, trace, followers
        self._visited: set[Session] = set()
        self._travel: asyncio.Task[None] | None = None

    def follow_trace(self) -> None:
        session = self._host.session

        async def travel(task: str, step: str) -> None:
            if log := session.timeline.tasks.get(task):
                await asyncio.sleep(_SETTLE_SECONDS + _SETTLE_PER_EVENT * len(log.events))
                if task not in session.timeline.tasks:  # a new conversation has begun
                    return
                earlier = session.timeline.events_before(task)
                with suppress(CrewError):  # the inspector says why the record cannot be read
                    moment = await in_thread(lambda: moment_at(log.recording(session.store), step, earlier))
                    self._visited.add(session)
                    self._show(session, moment)

        if self._travel:
            self._travel.cancel()
        if place := self._trace.looked_at:
            self._travel = asyncio.create_task(travel(*place))
        else:
            while self._visited:
                self._show(self._visited.pop(), None)

    async def copy_curl(self, task: TaskLog, step: str) -> None:
        host, store, found = self._host, self._host.session.store, task.steps.by_id[step]

        def write() -> tuple[str, str]:
            from axcrew_tui.engine.debug.curl import as_curl, request_as_seen

            if found.started.kind != "model":
                raise CrewError("input", "Only a model call can be copied as curl.")
            session = host.session
            variables = session.runner.variables if can_run(session) else None
            return as_curl(request_as_seen(task.recording(store), found), variables)

        try:
            command, note = await in_thread(write)
        except CrewError as error:
            host.warn(str(error))
        else:
            copy_text(host.app, command, f"It is a curl command. {note}")

    async def do_history(self, text: str) -> None:
        from axcrew_tui.ui.dialogs.history import History

        host, store = self._host, self._host.session.store
        crews = [session.crew for session in host.sessions if session.crew]
        crews += [each.attachment.crew for each in host.sessions if isinstance(each, ProgramSession)]
        if task := await ask(host.app, History(store, crews, text)):
            await host.open_recording(lambda: store.recording(task))

    async def do_export(self) -> None:
        from axcrew_tui.ui.dialogs.export import export_task

        host, session = self._host, self._host.session
        if shown := self._trace.shown_task:
            await export_task(host.app, shown.started.task, session.recording_of)
        else:
            host.app.notify("There is no task to export yet.")

    async def do_test(self, name: str) -> None:
        from axcrew_tui.engine.debug.saved_tests import save_test

        host, session = self._host, self._host.session
        if shown := self._trace.shown_task:
            saved = await in_thread(lambda: save_test(session.recording_of(shown.started.task), name.strip()))
            host.tell(str(saved), session)
        else:
            host.app.notify("There is no task to save yet.")

    async def do_compare(self, names: str) -> None:
        from axcrew_tui.ui.dialogs.comparison import show_comparison

        session, shown, named = self._host.session, self._trace.shown_task, names.split()
        logs = dict(session.timeline.tasks)

        def load(task: str) -> Recording:
            return logs[task].recording(session.store) if task in logs else session.store.recording(task)

        def pair() -> list[Recording]:
            tasks = [*named, *([shown.started.task] if shown and len(named) < 2 else [])]
            if shown and not named:
                earlier = shown.started.forked_from or session.task_before(shown.started.task)
                tasks = [earlier, *tasks] if earlier else tasks
            if len(tasks) != 2:
                hint = "Choose them in the history, with Ctrl+G."
                raise CrewError("input", "Comparing needs two tasks.", hint)
            return [load(task) for task in tasks]

        await show_comparison(self._host.app, *await in_thread(pair))

    def _show(self, session: Session, moment: Snapshot | None) -> None:
        if session.visited is not moment:
            session.visited = moment
            for pane in self._followers:
                if pane.is_running:
                    pane.redraw()
