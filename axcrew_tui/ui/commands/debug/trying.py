"""Trying a change at a model step: its form, its screen, and what the user does with a try."""

from dataclasses import replace

from rich.text import Text

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.debug.tries import Prompt, Tries, Variant, model_step
from axcrew_tui.engine.debug.tries_fork import fork_from
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.engine.debug.tries_saving import plan_write_back
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.tries.form import Draft, TryForm
from axcrew_tui.ui.dialogs.tries.screen import TriesScreen, Wish
from axcrew_tui.ui.dialogs.tries.write_back import WriteBackDialog
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.eval_results import letter_of
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.widgets.asking import ask

_MOST_KEPT = 20  # steps whose tries can be opened again


class Trying:
    """The tries of the steps that were tried last."""

    def __init__(self, host: Host, panes: MainPanes) -> None:
        self._host, self._panes = host, panes
        self._benches: dict[tuple[str, str], _Bench] = {}

    async def open(self, task: str, at: str) -> None:
        host, shown = self._host, self._host.session
        owner = shown.runs_in(host.sessions)
        if owner.is_busy:
            raise CrewError("input", "The crew is still working.", "Let the task end, or stop it with Esc.")
        recording = await in_thread(lambda: shown.recording_of(task))
        step = await in_thread(lambda: model_step(recording, at))
        if not (session := await host.ready(owner)):
            return
        key = task, step.id
        if step.finished and step.finished.source == "tried":  # back to the tries that this fork came from
            key = (
                came_from if (came_from := (recording.started.forked_from, step.id)) in self._benches else key
            )
        bench = self._benches.pop(key, None)
        if bench is None or not bench.tries.variants:
            tries = await in_thread(lambda: Tries(session.runner, recording, step.id))
            bench = _Bench(host, self._panes, session, tries, bench.drafts if bench else {})
        self._benches = dict([*self._benches.items(), (key, bench)][-_MOST_KEPT:])
        await bench.show()


class _Bench:
    """The tries at one step, and what can be done with them."""

    def __init__(
        self, host: Host, panes: MainPanes, session: LiveSession, tries: Tries, drafts: dict[Prompt, Draft]
    ) -> None:
        self._host, self._panes, self._session, self.tries = host, panes, session, tries
        self.drafts = drafts  # of forms that were closed, by the prompt that they opened with
        self._times = "3"
        self._taken: Variant | None = None  # the last that a fork went on from

    async def show(self) -> None:
        if variants := self.tries.variants or await self._edit(None):
            screen = TriesScreen(self.tries, self._taken or variants[0], self._grant)
            self._host.app.call_later(self._host.app.push_screen, screen)

    async def _grant(self, screen: TriesScreen, wish: Wish) -> None:
        variant = screen.variant
        if wish == "stop":
            self._session.cancel()
        elif not await self._host.ready(self._session):  # the crew's file may have been saved
            return
        elif wish == "edit":
            if added := await self._edit(variant):
                screen.choose(added[0])
        elif wish == "more":
            draft = self._draft_of(variant)
            screen.choose(self._run(draft if variant else replace(draft, prompt=self.tries.recorded))[0])
        elif wish == "write" and variant:
            await self._write(variant)
        elif variant:
            await self._go_on(screen, variant, screen.chosen)

    def _draft_of(self, variant: Variant | None) -> Draft:
        if variant:
            return Draft(variant.prompt, [variant.endpoint.label], self._times)
        return Draft(self.tries.start, [self.tries.own_model(self._session.runner)], self._times)

    async def _edit(self, variant: Variant | None) -> list[Variant]:
        tries, start, added = self.tries, self._draft_of(variant), list[Variant]()
        at_hand = await in_thread(lambda: tries.models_at_hand(self._session.runner))
        draft = self.drafts.pop(start.prompt, start)
        form = TryForm(tries, draft, at_hand, lambda filled: added.extend(self._run(filled)))
        if not await ask(self._host.app, form) and form.draft != start:
            self.drafts[start.prompt] = form.draft
        return added

    def _run(self, draft: Draft) -> list[Variant]:
        """Those that are added while others run follow them."""
        session, tries, pane = self._session, self.tries, self._panes.current
        was_running = tries.is_running
        if session.is_busy and not was_running:
            raise CrewError("input", "The crew is still working.", "Try again in a moment.")
        added = tries.add(session.runner, draft.prompt, draft.models, draft.count)
        self._times = draft.times
        if not was_running:
            self._host.start_job(session, lambda live: tries.run(live.runner, live.recorder))
            assert session.job
            session.job.add_done_callback(lambda _: tries.stop())  # it may be stopped before its start
            self._panes.bring_forward(pane)  # nothing of this shows in the chat
        return added

    async def _go_on(self, screen: TriesScreen, variant: Variant, chosen: Try) -> None:
        host, session, tries = self._host, self._session, self.tries
        letter = letter_of(tries.variants.index(variant))
        told = (
            f"A fork takes this reply at step {tries.step.id}, and goes on live, so tools run. "
            f"For the rest of that task, {tries.agent} keeps the prompt and the model of {letter}."
        )
        question = Question(f"Go on from {letter}?", Text(told), ["Go on", "Cancel"])
        if await ask(host.app, question.as_sheet()) != "Go on":
            return
        await session.stop()
        fork = await in_thread(lambda: fork_from(session.runner, tries, variant, chosen))
        self._taken = variant
        screen.dismiss()
        host.open(session)
        host.tell(f"Going on from try {letter}. /try {tries.step.id} opens the tries again.", session)
        host.start_job(session, lambda live: live.run_fork(fork))

    async def _write(self, variant: Variant) -> None:
        host, session, tries, notes = self._host, self._session, self.tries, list[str]()
        while True:
            plan = await in_thread(lambda: plan_write_back(session.runner, tries, variant))
            if not await ask(host.app, WriteBackDialog(plan, tries.agent, notes)):
                return
            if not plan.file.has_changed:
                break
            notes = [
                f"{plan.file.path.name} was saved meanwhile, so nothing was written. This is the new diff."
            ]
        await in_thread(plan.file.save)
        host.app.notify(f"Wrote the {' and '.join(plan.parts)} to {plan.file.path.name}.")
        await host.refresh(session)
