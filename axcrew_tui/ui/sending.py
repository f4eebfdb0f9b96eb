"""From a typed message to a running task: the model, trust and inputs are settled on the way."""

import asyncio
from typing import Any

from rich.text import Text
from textual.app import App

from axcrew_tui.display import one_line, printable
from axcrew_tui.engine.approval import Answer, ApprovalRequest
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.trust import Reach, unapproved_reach
from axcrew_tui.ui.asking import ask
from axcrew_tui.ui.session import Session
from axcrew_tui.ui.theme import palette_of


class Sender:
    def __init__(self, app: App[Any], trusted: bool) -> None:
        self._app, self._trusted = app, trusted

    async def start(self, session: Session) -> bool:
        """False if the user does not trust the crew."""
        if not session.is_started:
            reach = None if self._trusted else unapproved_reach(session.runner)
            if reach and not await self._ask_trust(session, reach):
                return False
            await session.start()
        return True

    async def request(
        self, session: Session, message: str, *, always_form: bool
    ) -> tuple[str, dict[str, Any]] | None:
        """The message with the other inputs that it needs. None if the user closed the form."""
        plan = session.runner.input_plan(session.conversation)
        if plan.takes_message and not plan.missing and not always_form:
            return message, {}
        from axcrew_tui.ui.dialogs.inputs import InputsForm

        form = InputsForm(session, message)
        return None if await ask(self._app, form) is None else form.request

    async def approve(self, session: Session, request: ApprovalRequest) -> Answer:
        from axcrew_tui.ui.dialogs.approval import ask_approval

        answer = await ask_approval(self._app, session.name, request)
        if answer is None and session.job:
            session.job.cancel()
            await asyncio.Event().wait()  # until the cancellation arrives here
        return False if answer is None else answer

    async def _ask_trust(self, session: Session, reach: Reach) -> bool:
        from axcrew_tui.ui.dialogs.dialog import Question

        palette = palette_of(self._app.current_theme)
        text = Text(f"{one_line(session.label)} will run or use these, with your rights:\n")
        for kind, items in reach.listed.items():
            text.append(f"\n{kind}\n", f"bold {palette.muted}")
            text.append("".join(f"  {printable(item)}\n" for item in items), palette.warning)
        text.append("\nYou are asked again if they change.", palette.muted)
        if await ask(self._app, Question(f"Trust {session.name}?", text, ["Trust", "Cancel"], 1)) != "Trust":
            return False
        try:
            reach.remember()
        except CrewError as error:
            self._app.notify(f"You will be asked again next time. {error}", severity="warning")
        return True
