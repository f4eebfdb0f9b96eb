"""Asking the user in the middle of a task: whether a tool may run, and an agent's or a server's question."""

import asyncio

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.questions import Question, Reply
from axcrew_tui.engine.core.step import current_step
from axcrew_tui.engine.run.approval import Answer, ApprovalRequest
from axcrew_tui.engine.tools.read_only import load_marks, mark_of, save_marks
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.open_question import OpenQuestion
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask


class Approvals:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def approve(self, session: LiveSession, request: ApprovalRequest) -> Answer:
        from axcrew_tui.ui.dialogs.approval import ReadOnly, ask_approval

        crew = session.runner.crew
        mark = mark_of(request.agent, request.tool, is_function=request.is_function)
        if mark in load_marks(crew):  # since its task began
            return True
        answer = await ask_approval(self._host.app, session.name, request)
        if answer is None:
            session.cancel()
            await asyncio.sleep(0)  # lets the cancellation arrive here
            return False
        if not isinstance(answer, ReadOnly):
            return answer
        try:
            save_marks(crew, [*load_marks(crew), mark])
        except CrewError as error:
            self._host.warn(f"You will be asked again next time. {error}")
        else:
            self._host.app.notify(
                f"{one_line(request.tool.name)} is marked read-only. /readonly undoes that."
            )
        return True

    async def ask_user(self, session: Session, question: Question) -> Reply:
        from axcrew_tui.ui.dialogs.user_question import ask_question

        if question.wants_text:
            return await self._ask_above_the_box(session, question)
        step = current_step.get()
        is_of_task = bool(step and step.task)  # and not of a tool or a server that is tried by itself
        reply = await ask_question(self._host.app, session.name, question, stops_task=is_of_task)
        if reply is None and is_of_task:
            session.cancel()
            await asyncio.sleep(0)
        return reply

    async def _ask_above_the_box(self, session: Session, question: Question) -> str:
        host = self._host
        answered: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def answer(text: str) -> None:
            if not answered.done():
                answered.set_result(text)

        session.question = OpenQuestion(question, answer)
        host.redraw()
        if session is not host.session:
            host.app.notify(f"{one_line(session.name)} has a question for you. Open it in the Crews pane.")
        try:
            return await answered
        finally:
            session.question = None
            host.app.call_later(host.redraw)

    async def do_readonly(self) -> None:
        from axcrew_tui.ui.dialogs.read_only import ReadOnlyList

        host, crew = self._host, self._host.session.crew
        if crew is None or not (marks := load_marks(crew)):
            host.app.notify("You have marked no tool of this crew. A question about a tool offers it.")
        elif chosen := await ask(host.app, ReadOnlyList(crew.name, marks)):
            save_marks(crew, [mark for mark in load_marks(crew) if mark != chosen])
            host.app.notify(f"From the next task on, {one_line(chosen)} may have effects again.")
