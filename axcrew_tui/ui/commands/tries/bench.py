"""The tries at one step: its form, its screen, and what the user does with a try."""

from dataclasses import replace

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.debug.tries import Prompt, Tries, Variant
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.dialogs.tries.form import Draft, TryForm
from axcrew_tui.ui.dialogs.tries.screen import TriesScreen, Wish
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask


class Bench:
    """A subclass knows where the task came from: it runs the tries, and takes one up."""

    _tries: Tries  # once it has been shown

    def __init__(
        self, host: Host, panes: MainPanes, session: Session, recording: Recording, step: str
    ) -> None:
        self._host, self._panes, self._owner = host, panes, session
        self.recording, self._step = recording, step
        self.taken: Variant | None = None  # the last that a fork went on from
        self._has_run, self._times = False, "3"
        self._drafts: dict[
            Prompt, Draft
        ] = {}  # of forms that were closed, by the prompt that they opened with

    async def _runner(self) -> Runner | None:
        """As things are now. None if the user backs out."""
        raise NotImplementedError

    async def _run_due(self) -> None:
        raise NotImplementedError

    async def _go_on(self, screen: TriesScreen, variant: Variant, chosen: Try) -> None:
        raise NotImplementedError

    async def _write(self, runner: Runner, variant: Variant) -> None:
        raise NotImplementedError

    async def show(self) -> None:
        self._require_idle()
        if not self._has_run:
            if not (runner := await self._runner()):
                return
            self._tries = await in_thread(lambda: Tries(runner, self.recording, self._step))
            await self._edit(runner, None)
        if self._has_run:
            screen = TriesScreen(self._tries, self.taken or self._tries.variants[0], self._grant)
            self._host.app.call_later(self._host.app.push_screen, screen)

    def _require_idle(self) -> None:
        if self._owner.is_busy:
            hint = "Let it end, or stop it with Esc."
            raise CrewError("input", f"{self._owner.name} is still running, so no step can be tried.", hint)

    async def _grant(self, screen: TriesScreen, wish: Wish) -> None:
        variant = screen.variant
        if wish == "stop":
            self._owner.cancel()
        elif not (runner := await self._runner()):
            return
        elif wish == "edit":
            if added := await self._edit(runner, variant):
                screen.choose(added[0])
        elif wish == "more":
            draft = self._draft_of(runner, variant)
            draft = draft if variant else replace(draft, prompt=self._tries.recorded)
            screen.choose(self._add(runner, draft)[0])
        elif variant:
            await (
                self._write(runner, variant)
                if wish == "write"
                else self._go_on(screen, variant, screen.chosen)
            )

    def _draft_of(self, runner: Runner, variant: Variant | None) -> Draft:
        if variant:
            return Draft(variant.prompt, [variant.endpoint.label], self._times)
        return Draft(self._tries.start, [self._tries.own_model(runner)], self._times)

    async def _edit(self, runner: Runner, variant: Variant | None) -> list[Variant]:
        tries, start, added = self._tries, self._draft_of(runner, variant), list[Variant]()
        at_hand = await in_thread(lambda: tries.models_at_hand(runner))
        draft = self._drafts.pop(start.prompt, start)
        form = TryForm(tries, draft, at_hand, lambda filled: added.extend(self._add(runner, filled)))
        if not await ask(self._host.app, form) and form.draft != start:
            self._drafts[start.prompt] = form.draft
        return added

    def _add(self, runner: Runner, draft: Draft) -> list[Variant]:
        """Those that are added while others run follow them."""
        tries, pane = self._tries, self._panes.current
        if not (was_running := tries.is_running):
            self._require_idle()
        added = tries.add(runner, draft.prompt, draft.models, draft.count)
        self._has_run, self._times = True, draft.times
        if not was_running:
            self._host.begin(self._owner, self._run_due)
            assert self._owner.job
            self._owner.job.add_done_callback(lambda _: tries.stop())  # it may be stopped before its start
            self._panes.bring_forward(pane)  # nothing of this shows in the chat
        return added
