"""Thumbs in the app: the rating, the lesson in the background, and what its card offers."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from textual.app import App

from axcrew_tui.engine.base.errors import CrewError, failure_of
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.events import Event, TaskStarted
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.traces import Trace, shortened
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.debug.repeats import Repeats
from axcrew_tui.engine.grading.roles import teacher_model
from axcrew_tui.engine.learning.feedback import Lesson, Outcome, learn, rated_call
from axcrew_tui.engine.learning.scores import rescore
from axcrew_tui.engine.playbook.example import values_text
from axcrew_tui.engine.signature import field_text
from axcrew_tui.ui.dialogs.rating import RatingDialog
from axcrew_tui.ui.panes.playbook.editing import edit_bullet
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.transcript.lessons import Comparison, LessonCard, ScoreCard
from axcrew_tui.ui.transcript.widget import Transcript
from axcrew_tui.ui.widgets.asking import ask


class Lessons:
    """The lessons of one session. `changed` is called when a playbook may have changed."""

    def __init__(
        self,
        app: App[Any],
        session: LiveSession | ProgramSession,
        chat: Transcript,
        changed: Callable[[], None],
    ) -> None:
        self._app, self._session, self._chat, self._changed = app, session, chat, changed
        self._source = session.teaching if isinstance(session, ProgramSession) else session
        self._in_turn = asyncio.Lock()  # each lesson sees what the one before has taught
        self._running: dict[LessonCard, tuple[asyncio.Task[Any], asyncio.Event]] = {}  # with its stop
        self.cards: list[LessonCard] = []
        self._edits: defaultdict[LessonCard, list[tuple[str, str]]] = defaultdict(list)  # agent, change id

    async def rate(self, task: str, step: str, is_good: bool, comment: str | None) -> None:
        """With a `comment` of None, the user is asked for one, and for the right answer."""
        rating, trace = Rating(task, is_good, comment or "", step), await self._session.trace_of(task)
        call = rated_call(trace, rating)
        if comment is None:
            agent = self._source.runner.agents.get(call.agent)
            dialog = RatingDialog(
                f"{'Good' if is_good else 'Bad'} answer of {call.agent}",
                values_text(shortened(call.inputs)),
                agent.signature if agent and not is_good else None,
                call.outputs or {},
                prompt="What was good about it?" if is_good else "What should it do next time?",
                asks_whom=len({each.agent for each in trace.behind(call)}) > 1,
            )
            if (told := await ask(self._app, dialog)) is None:
                return
            rating = replace(rating, answer=told.answer, comment=told.comment, strategy=told.strategy)
        self._chat.mark_rated(task, call.step, is_good)
        card = LessonCard(rating)
        self.cards.append(card)
        self._chat.add(card)
        await self.relearn(card)

    async def relearn(self, card: LessonCard) -> None:
        session, stop, task = self._session, asyncio.Event(), asyncio.current_task()
        assert task
        card.begin()
        self._chat.redraw(card)
        session.lessons.add(task)
        self._running[card] = task, stop

        def show_example(lesson: Lesson) -> None:
            card.so_far.append(lesson)
            self._show(card)

        try:
            trace = await session.trace_of(card.rating.task)
            with self._giving_way(trace, stop):
                card.outcome = await learn(
                    self._source.runner,
                    trace,
                    card.rating,
                    self._source.recorder,
                    self._in_turn,
                    on_example=show_example,
                    stop=stop,
                )
        except BaseException as error:
            card.outcome = Outcome(tuple(card.so_far), (), Cost(), failure_of(error))
            if not isinstance(error, Exception):
                raise
        finally:
            session.lessons.discard(task)
            del self._running[card]
            self._chat.redraw(card)
        self._show(card)

    @contextmanager
    def _giving_way(self, trace: Trace, stop: asyncio.Event) -> Iterator[None]:
        """A local model does one thing at a time, and the user's next message goes first."""
        runner = self._source.runner

        def is_local(names: Iterable[str], *, or_teacher: bool = False) -> bool:
            agents = [runner.agents[name] for name in names if name in runner.agents]
            teachers = [runner.resolve(teacher_model(each.config)) for each in agents if or_teacher]
            return any(each.provider.is_local for each in (*(agent.endpoint for agent in agents), *teachers))

        def hear(event: Event) -> None:
            if type(event) is not TaskStarted or event.purpose not in ("message", "again"):
                return
            first = [event.agent, *self._session.recipients]
            if is_local(runner.agents if event.is_attached else runner.crew.called_by(first, handoffs=True)):
                stop.set()

        needs_it = is_local({call.agent for call in trace.calls}, or_teacher=True)
        with ExitStack() as stack:
            if needs_it:
                stack.callback(self._session.events.subscribe(hear))
            yield

    def _show(self, card: LessonCard) -> None:
        for lesson in card.changed:
            self._session.selected_agent = lesson.agent
            edits = lesson.change.edits
            self._session.new_bullets |= {e.after.id for e in edits if e.after and e.kind != "counted"}
        self._chat.redraw(card)
        self._changed()

    async def undo(self, card: LessonCard) -> None:
        """With the edits that were made from its card. A check that still runs is stopped first."""
        if card in self._running:
            task, stop = self._running[card]
            stop.set()
            await asyncio.wait([task])
        made = [(each.agent, change.id) for each in card.changed for change in each.changes if change.edits]
        try:
            for agent, change_id in reversed(made + self._edits[card]):
                playbook_store = self._source.runner.agents[agent].playbook_store
                history = playbook_store.history()
                if change_id in {change.id for change in history} - {change.undoes for change in history}:
                    await playbook_store.undo(change_id)
            card.is_undone = True
            self._app.notify("The lesson is undone.", timeout=3)  # its card may be out of view
        finally:
            self._chat.redraw(card)
            self._changed()

    async def rescore(self, agent: str) -> None:
        card = ScoreCard(agent)
        self._chat.add(card)

        def advance(done: int, total: int) -> None:
            card.progress = done, total
            self._chat.redraw(card)

        try:
            async with self._in_turn:
                card.result = await rescore(self._source.runner, agent, self._source.recorder, advance)
        except BaseException as error:
            card.error = failure_of(error)
            if not isinstance(error, Exception):
                raise
        finally:
            self._chat.redraw(card)
            self._changed()

    async def edit(self, card: LessonCard) -> None:
        for lesson in card.changed:
            playbook_store = self._source.runner.agents[lesson.agent].playbook_store
            for edit in lesson.change.edits:
                if edit.after is None or edit.kind == "counted":
                    continue
                bullet = playbook_store.load().get(edit.after.id)
                change = await edit_bullet(self._app, playbook_store, bullet) if bullet else None
                if change and change.edits:
                    self._edits[card].append((lesson.agent, change.id))
                    self._chat.add_notice("\n".join(f"{sign} {text}" for sign, text in change.lines()))
        self._changed()

    async def again(self, card: LessonCard, session: LiveSession) -> None:
        """The same message from the same start, beside the conversation, which stays as it is."""
        trace = await session.trace_of(card.rating.task)
        branch = await in_thread(lambda: session.store.before(session.runner, card.rating.task))
        if session.recorder:
            session.recorder.watch(branch, aside=True)
        started = trace.started
        repeats = await in_thread(
            lambda: Repeats(session.runner, session.store, session.store.recording(card.rating.task))
        )
        end = await session.runner.run(
            branch,
            started.message_to_repeat,
            started.inputs,
            purpose="again",
            find_repeat=repeats,
            again_of=started.task,
        )
        if end.error:
            return
        before, again = rated_call(trace, card.rating), session.traces.by_task[end.task]
        same = [call for call in again.calls if call.agent == before.agent and call.outputs]
        after = again.answer if before is trace.answer or not same else same[-1]
        if after is None:
            raise CrewError("internal", "The task gave no answer.")
        self._chat.add(Comparison(_text(before.outputs) or before.error, _text(after.outputs)))


def _text(outputs: dict[str, Any] | None) -> str:
    values = outputs or {}
    if len(values) == 1:
        return field_text(*values.values())
    return "\n".join(f"{name}: {field_text(value)}" for name, value in values.items())
