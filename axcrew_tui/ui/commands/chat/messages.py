"""From a typed message to a running task: its inputs are settled on the way."""

import asyncio
from functools import partial
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.run.inputs import check_inputs
from axcrew_tui.ui.commands.chat import prompts
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.panes.chat.pane import ChatPane
from axcrew_tui.ui.panes.composer import Composer
from axcrew_tui.ui.state.live_session import LiveSession, can_run
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask

Request = tuple[str, dict[str, Any]]


class MessageCommands:
    def __init__(self, host: Host, chat: ChatPane, composer: Composer) -> None:
        self._host, self._chat, self._composer = host, chat, composer
        self._waiting: set[Session] = set()  # those with a message that waits for a resume

    def send(self, typed: str) -> None:
        """A message that cannot be sent goes back into the box."""
        session = self._host.session
        if asked := session.question:
            try:
                asked.answer(
                    asked.question.read(typed.removeprefix("/") if typed.startswith("//") else typed)
                )
            except CrewError as error:
                self._host.warn(str(error))
                self._composer.restore(typed)
            return
        if can_run(session) and session.is_resuming and session not in self._waiting:
            self._waiting.add(session)
            self._host.attempt(self._send_once_resumed(session, typed))
            return

        async def send_or_restore(session: LiveSession) -> None:
            before = session.activity.task_id
            text: str | None = typed.removeprefix("/") if typed.startswith("//") else typed
            try:
                if prompts.is_prompt(session, typed):
                    text = await prompts.message_for(self._host, self._chat, session, typed)
                if text is not None:
                    await self._send((text, {}), session)
            finally:
                if session.activity.task_id == before and self._composer.is_running:
                    self._composer.restore(typed)

        if not self._host.start_job(session, send_or_restore):
            self._composer.restore(typed)

    async def _send_once_resumed(self, session: LiveSession, typed: str) -> None:
        host, before = self._host, session.conversation
        host.app.notify("Your message is sent once the conversation has been read.", timeout=3)
        assert session.job
        job = session.job
        await asyncio.wait([job])
        self._waiting.remove(session)
        is_resumed = not job.cancelled() and session.conversation is not before
        if is_resumed and host.session is session and not session.question:
            self.send(typed)
        else:
            self._composer.restore(typed)

    def do_retry(self) -> None:
        session = self._host.session
        if request := session.activity.last_request:
            self._host.start_job(session, partial(self._send, request, is_retry=True))

    def do_inputs(self) -> None:
        self._host.start_job(self._host.session, partial(self._send, ("", {}), always_form=True))

    async def _send(
        self, request: Request, session: LiveSession, *, always_form: bool = False, is_retry: bool = False
    ) -> None:
        if not await self._host.ready(session):
            return
        if always_form or not _is_complete(session, request):
            from axcrew_tui.ui.dialogs.inputs import InputsForm

            form = InputsForm(session, request[0])
            if await ask(self._host.app, form) is None:
                return
            request = form.request
        await session.run(*request, is_retry=is_retry)


def _is_complete(session: LiveSession, request: Request) -> bool:
    try:
        check_inputs(session.runner.wiring(session.conversation), *request)
    except CrewError:
        return False
    return True
