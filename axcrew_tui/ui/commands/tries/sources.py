"""How tries run and are taken up, for a crew's task and for an attached program's."""

from collections.abc import Awaitable, Callable
from functools import partial

from rich.text import Text

from axcrew_tui.engine.attach.playback import Playback
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.debug.edits import result_text
from axcrew_tui.engine.debug.fork import Alteration
from axcrew_tui.engine.debug.tries import Variant
from axcrew_tui.engine.debug.tries_fork import fork_from
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.engine.debug.tries_saving import plan_write_back
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.debug_log import write_to_log_file
from axcrew_tui.engine.run.observers import Observers
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.commands.tries.bench import Bench
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.tries.screen import TriesScreen
from axcrew_tui.ui.dialogs.tries.write_back import WriteBackDialog
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.eval_results import letter_of
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.widgets.asking import ask

StartProgram = Callable[[ProgramSession, Playback], Awaitable[None]]


class CrewBench(Bench):
    _owner: LiveSession

    async def _runner(self) -> Runner | None:
        return self._owner.runner if await self._host.ready(self._owner) else None

    async def _run_due(self) -> None:
        await self._tries.run(self._owner.runner, self._owner.recorder)

    async def _go_on(self, screen: TriesScreen, variant: Variant, chosen: Try) -> None:
        host, session, tries = self._host, self._owner, self._tries
        letter = letter_of(tries.variants.index(variant))
        told = (
            f"A fork takes this reply at step {tries.step.id}, and goes on live, so tools run. "
            f"For the rest of that task, {tries.agent} keeps the prompt and the model of {letter}."
        )
        question = Question(f"Go on from {letter}?", Text(told), ["Go on", "Cancel"])
        if await ask(host.app, question.as_sheet()) != "Go on":
            return
        await session.stop()
        fork = await in_thread(partial(fork_from, session.runner, tries, variant, chosen))
        self.taken = variant
        screen.dismiss()
        host.open(session)
        host.tell(f"Going on from try {letter}. /try {tries.step.id} opens the tries again.", session)
        host.start_job(session, lambda live: live.run_fork(fork))

    async def _write(self, runner: Runner, variant: Variant) -> None:
        host, tries, notes = self._host, self._tries, list[str]()
        while True:
            plan = await in_thread(partial(plan_write_back, runner, tries, variant))
            name = plan.file.path.name
            if not await ask(host.app, WriteBackDialog(plan, tries.agent, notes)):
                return
            if not plan.file.has_changed:
                break
            notes = [f"{name} was saved meanwhile, so nothing was written. This is the new diff."]
        await in_thread(plan.file.save)
        host.app.notify(f"Wrote the {' and '.join(plan.parts)} to {name}.")
        await host.refresh(self._owner)


class ProgramBench(Bench):
    """The program does not run for a try, and has no file that a change could be written to."""

    _owner: ProgramSession

    def __init__(
        self,
        host: Host,
        panes: MainPanes,
        session: ProgramSession,
        recording: Recording,
        step: str,
        start_program: StartProgram,
    ) -> None:
        super().__init__(host, panes, session, recording, step)
        self._start_program, self._attachment = start_program, session.attachment

    async def _runner(self) -> Runner:
        from axcrew_tui.engine.attach.tries import runner_for_tries

        return await in_thread(
            partial(runner_for_tries, self._attachment, self.recording, self._owner.options())
        )

    async def _run_due(self) -> None:
        async with await self._runner() as runner:
            with Observers(self._attachment, self._owner.store, write_to_log_file, False) as observers:
                await self._tries.run(runner, observers.recorder)

    async def _go_on(self, screen: TriesScreen, variant: Variant, chosen: Try) -> None:
        change = Alteration(result_text("model", "", chosen.reply))
        playback = await in_thread(partial(Playback, self.recording, self._step, change))
        await self._owner.stop()
        self.taken = variant
        screen.dismiss()
        await self._start_program(self._owner, playback)
