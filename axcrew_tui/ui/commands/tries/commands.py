"""The command that tries a change at a step, and the tries that it can open again."""

from typing import TYPE_CHECKING

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.live_session import can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session

if TYPE_CHECKING:
    from axcrew_tui.ui.commands.tries.bench import Bench
    from axcrew_tui.ui.commands.tries.sources import StartProgram

_MOST_KEPT = 20  # steps whose tries can be opened again


class TryCommands:
    def __init__(self, host: Host, panes: MainPanes, start_program: "StartProgram") -> None:
        self._host, self._panes, self._start_program = host, panes, start_program
        self._benches: dict[tuple[str, str], Bench] = {}  # by task and step

    async def do_try(self, typed: str) -> None:
        from axcrew_tui.engine.debug.tries import model_step

        trace, shown, typed = self._panes.trace, self._host.session, typed.strip()
        if not typed:
            trace.start_at_the_outcome()
        if not (chosen := trace.selected):
            self._host.app.notify("There is no step to try yet.")
            return
        task, cursor = chosen
        recording = await in_thread(lambda: shown.recording_of(task))
        step = (await in_thread(lambda: model_step(recording, typed or cursor))).id
        came_from = self._benches.get((recording.started.forked_from, step))
        if came_from and came_from.taken and recording.started.forked_at == step:
            task = came_from.recording.id  # back to the tries that this fork went on from
        bench = self._benches.pop((task, step), None) or self._bench_for(shown, recording, step)
        self._benches = dict([*self._benches.items(), ((task, step), bench)][-_MOST_KEPT:])
        await bench.show()

    def _bench_for(self, shown: Session, recording: Recording, step: str) -> "Bench":
        from axcrew_tui.ui.commands.tries.sources import CrewBench, ProgramBench

        if isinstance(shown, ProgramSession):
            return ProgramBench(self._host, self._panes, shown, recording, step, self._start_program)
        if recording.started.is_attached:
            message = "A step of an attached program can be tried only in the app that ran it."
            raise CrewError("input", message, "Run the program again, or fork this run with F7.")
        if not can_run(owner := shown.runs_in(self._host.sessions)):
            raise CrewError("input", owner.refusal)
        return CrewBench(self._host, self._panes, owner, recording, step)
