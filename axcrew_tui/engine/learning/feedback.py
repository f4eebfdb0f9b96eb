"""From a rating to lessons: who is taught, and what changes in each one's playbook."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, get_args

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber, storable
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.rating import Rating, Strategy
from axcrew_tui.engine.core.traces import AgentCall, Trace
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.learning.answers import is_same_answer, right_answer, stated_in
from axcrew_tui.engine.learning.json_replies import in_form_of, json_reply
from axcrew_tui.engine.learning.lesson import Lesson, Outcome
from axcrew_tui.engine.learning.past import Past
from axcrew_tui.engine.learning.reruns import Reruns
from axcrew_tui.engine.learning.scores import note_verdicts
from axcrew_tui.engine.learning.teaching import Teaching
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import TaskRequest

__all__ = ["Lesson", "Outcome", "learn", "rated_call"]
LONGEST_COMMENT = 10_000


def rated_call(trace: Trace, rating: Rating) -> AgentCall:
    if rating.strategy not in get_args(Strategy):
        hint = suggest(rating.strategy, get_args(Strategy))
        raise CrewError("input", f"There is no strategy '{rating.strategy}'.", hint)
    if len(rating.comment) > LONGEST_COMMENT:
        raise CrewError("input", f"The comment is longer than the limit of {LONGEST_COMMENT:,} characters.")
    if rating.is_good is None and rating.answer is None and not rating.comment.strip():
        raise CrewError("input", "Feedback needs a thumb, a comment or the right answer.")
    call = trace.at(rating.step) if rating.step else trace.answer
    if call is None:
        steps = ", ".join(f"{call.step} ({call.agent})" for call in trace.calls)
        raise CrewError(
            "input", f"Task {rating.task} has no agent step {rating.step}.", f"It has: {steps or 'none'}."
        )
    return call


async def learn(
    runner: Runner,
    trace: Trace,
    rating: Rating,
    recorder: Recorder | None = None,
    turn: AbstractAsyncContextManager[object] | None = None,
    *,
    on_example: Callable[[Lesson], object] = lambda _: None,
    stop: asyncio.Event | None = None,
    past: Past | None = None,
) -> Outcome:
    """One task, which a `recorder` keeps. The rating and its example are saved before `turn` is awaited.

    Once `stop` is set, it returns with the example alone.
    """
    answer = rated_call(trace, rating)
    rating, says_more = _completed(runner, trace, answer, rating)
    past = past or (Past.of(recorder.store, runner.crew) if recorder else Past())
    mark_learnt = recorder.keep_rating(rating) if recorder else None
    past.note(rating)
    metrics, reruns = Metrics(), Reruns(runner)
    request = TaskRequest(answer.agent, rating.comment, purpose="lesson")
    task = reruns.open_task(request, metrics.observe, recorder, rating.task)
    teaching = Teaching(runner, task, reruns, past, trace, rating, says_more, on_example)

    async def work() -> dict[str, Any]:
        await teaching.keep_first_example()
        async with AsyncExitStack() as stack:
            with _until(stop, deadline):
                await stack.enter_async_context(turn or nullcontext())
                await teaching.study_if_allowed()
            await teaching.keep_rules()
        return {}

    error, is_stopped = None, False
    try:
        async with asyncio.timeout(None) as deadline:
            error = (await task.complete(work())).error
    except TimeoutError:
        is_stopped = True
    lessons = tuple(teaching.lessons.values())
    unsaved = [
        each.agent
        for each in lessons
        if each.is_kept and not runner.agents[each.agent].playbook_store.is_saved
    ]
    if mark_learnt and not (error or is_stopped or unsaved or teaching.lacks_key):  # `--retry` is for those
        mark_learnt()
        for lesson in lessons:
            note_verdicts(runner.agents[lesson.agent], lesson.check.verdicts)
    notes = [*teaching.notes, *(f"{agent} has autoPersist off, so this is not saved." for agent in unsaved)]
    return Outcome(lessons, tuple(notes), metrics.total.cost, error, is_stopped)


def _completed(runner: Runner, trace: Trace, call: AgentCall, rating: Rating) -> tuple[Rating, bool]:
    """With its step and its right answer, and whether its comment says more than that answer."""
    comment = storable(Scrubber(runner.secrets()).text(rating.comment))
    answer, says_more = rating.answer, bool(comment.strip())
    if agent := runner.agents.get(call.agent):
        if answer is not None:
            answer = right_answer(agent.signature, answer)
            answer = in_form_of(call.outputs, answer) if trace.started.is_attached else answer
            if rating.is_good is False and is_same_answer(answer, call.outputs):
                if not says_more:
                    hint = "Give the answer that it should have given, or only a comment."
                    raise CrewError("input", f"That is what {call.agent} answered.", hint)
                answer = None  # the words were right, so the comment is about what it did
        if says_more and not rating.is_good:
            stated = stated_in(comment, agent.signature, call.outputs)
            if not (trace.started.is_attached and json_reply(call.outputs)):  # then it would lack the form
                answer, says_more = answer or stated.answer or None, stated.says_more
    return replace(rating, comment=comment, step=call.step, answer=answer), says_more


@contextmanager
def _until(stop: asyncio.Event | None, deadline: asyncio.Timeout) -> Iterator[None]:
    async def watch() -> None:
        await (stop or asyncio.Event()).wait()
        deadline.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
