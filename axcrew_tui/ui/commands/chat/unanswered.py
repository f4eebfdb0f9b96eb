"""The question at which a conversation was left, once it is opened again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.events import Event, StepStarted
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.open_question import OpenQuestion


async def ask_again(host: Host, session: LiveSession, past: Sequence[Event]) -> None:
    """Nothing runs until it is answered. The answer resumes the task."""
    store, task = session.store, session.activity.task_id
    if not any(each.task == task and type(each) is StepStarted and each.name == ASK_USER for each in past):
        return
    from axcrew_tui.engine.debug.unanswered import answering, unanswered_in, was_resumed

    def find() -> OpenQuestion | None:
        with suppress(CrewError):  # a record that cannot be read has no question to offer
            if (found := unanswered_in(store.recording(task))) and not was_resumed(store, task):
                return OpenQuestion(found.question, answer, is_from_earlier=True)
        return None

    def answer(text: str) -> None:
        host.start_job(session, partial(go_on, text))

    async def go_on(text: str, session: LiveSession) -> None:
        before = session.conversation
        try:
            if await host.ready(session):
                recording = await in_thread(lambda: store.recording(task))
                await session.run_fork(answering(session.runner, recording, text))
        finally:
            if session.activity.task_id == task and session.conversation is before:  # it never began
                session.question = question

    session.question = question = await in_thread(find)
