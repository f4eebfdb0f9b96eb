"""The run whose results are shown: starting one, reopening one, and the screen's wishes."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.core.events import Event
from axcrew_tui.engine.evals.eval_run import EvalOptions
from axcrew_tui.engine.evals.evaluation import evaluate
from axcrew_tui.engine.evals.saved_runs import list_runs, reopen
from axcrew_tui.ui.commands.evals.cells import Cells
from axcrew_tui.ui.commands.evals.commands import ForkTask, RateTask
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.dialogs.data_run import notice_of
from axcrew_tui.ui.dialogs.results.run_form import RunForm
from axcrew_tui.ui.dialogs.results.run_list import RunList
from axcrew_tui.ui.dialogs.results.screen import ResultsScreen, Wish
from axcrew_tui.ui.state.data_files import agent_under_test, located
from axcrew_tui.ui.state.eval_results import EvalResults
from axcrew_tui.ui.state.live_session import LiveSession, can_run
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask


class Runs:
    def __init__(self, host: Host, fork: ForkTask, rate: RateTask) -> None:
        self._host, self._cells = host, Cells(host, fork, rate, self.show)
        self.results: EvalResults | None = None
        self.values: dict[str, str] = {}  # of the form, as it was last sent
        self._session: Session | None = None  # whose job the last run was
        self._screen: ResultsScreen | None = None

    def show(self, results: EvalResults | None = None) -> None:
        """New results take the place of those on screen."""
        if self._screen:
            self._screen.dismiss()
        self.results = results or self.results
        assert self.results
        self._screen = ResultsScreen(self.results, self._host.session.store, self._grant)
        self._host.app.call_later(self._host.app.push_screen, self._screen)

    async def start(self, file: str) -> None:
        """With a `file`, at once and as the crew is; else as the form says."""
        host, session = self._host, self._host.session.runs_in(self._host.sessions)
        if self._is_running():
            return
        if session.is_busy or not can_run(session):
            host.warn("The crew is still working. Esc stops it." if session.is_busy else session.refusal)
            return

        def accept(values: dict[str, str]) -> None:
            self._plan(session, values)
            if not located(values["File"], session).exists():
                raise CrewError("input", f"There is no file {values['File'].strip()}.")

        title = f"Score {' → '.join(session.recipients)}"
        if not (
            values := {"File": file} if file else await ask(host.app, RunForm(title, self.values, accept))
        ):
            return
        self.values = values
        options, others = self._plan(session, values)
        for each in (session, *others):
            if not await host.ready(each, needs_model=not options.models):
                return
        against = [each.crew for each in others if each.crew]
        self._begin(
            session,
            replace(options, against=against),
            EvalResults(f"{title} on {located(values['File'], session).name}"),
        )

    async def reopen(self, run: str) -> None:
        """Without a `run`, the user picks one."""
        host, store = self._host, self._host.session.store
        if self._is_running():
            return
        if not (run or (saved := await in_thread(lambda: list_runs(store)))):
            host.app.notify("There is no earlier run. /eval starts one.")
        elif chosen := run or await ask(host.app, RunList(saved)):
            results = EvalResults("")
            results.observe(await in_thread(lambda: reopen(store, chosen, on_result=results.add)))
            assert results.report.run
            results.title = f"Results of {results.report.run.data}"
            self.show(results)

    def _is_running(self) -> bool:
        if is_running := bool(self.results and self.results.is_running):
            self._host.warn("A run is still going on. F5 shows it.")
        return is_running

    def _plan(self, session: LiveSession, values: Mapping[str, str]) -> tuple[EvalOptions, list[Session]]:
        """With the other crews, which are not yet ready. Raises for values that cannot be used."""

        def typed(name: str) -> str:
            return values.get(name, "").strip()

        if not typed("File"):
            raise CrewError("input", "Name a file.")
        if not re.fullmatch(r"[1-9][0-9]{0,5}", repeats := typed("Repeats") or "1"):
            raise CrewError("input", "Repeats must be a whole number, 1 or more.")
        has_judge = typed("Judge") or typed("Rubric") or typed("Judge's model")
        options = EvalOptions(
            located(typed("File"), session),
            agent_under_test(session),
            store=session.store,
            models=typed("Models").replace(",", " ").split(),
            repeats=int(repeats),
            judge=typed("Rubric") if has_judge else None,
            judge_model=typed("Judge's model"),
        )
        names = filter(None, map(str.strip, re.split(r"[,\n]", typed("Other crews"))))
        return options, [self._crew_named(name, session) for name in names]

    def _crew_named(self, name: str, beside: LiveSession) -> Session:
        """A file, or else a crew of the list, or else a bundled one."""
        files = [located(name, beside), beside.path.parent / name]
        files += [each.path for each in self._host.sessions if name in (each.name, each.path.stem)]
        with suppress(OSError):  # a name that is too long
            name = next((str(file) for file in files if file.is_file()), name)
        return self._host.session_of(resolve_crew(name))

    def _begin(self, session: LiveSession, options: EvalOptions, results: EvalResults) -> None:
        host = self._host
        options = replace(options, on_progress=results.observe, on_result=results.add)

        def hear(event: Event) -> None:
            if notice := notice_of(event):
                results.tell(notice)

        def end(_: asyncio.Task[None]) -> None:
            unsubscribe()
            results.end()
            if self._screen and self._screen.is_answered:
                host.app.notify(
                    f"The run has {'stopped' if results.failure else 'ended'}. F5 shows its results."
                )

        if host.start_job(session, lambda _: results.follow(lambda: evaluate(session.runner, options))):
            assert session.job
            unsubscribe, results.is_running, self._session = session.events.subscribe(hear), True, session
            session.job.add_done_callback(end)
            self.show(results)

    async def _grant(self, screen: ResultsScreen, wish: Wish) -> None:
        assert self.results
        if wish == "stop":
            if self._session and self.results.is_running:
                self._session.cancel()
        elif wish == "new":
            await self.start("")
        elif wish == "runs":
            await self.reopen("")
        else:
            await self._cells.grant(screen, self.results, wish)
