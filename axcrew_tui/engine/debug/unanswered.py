"""The question at which a recorded task ended, and resuming that task with the answer."""

from contextlib import suppress
from dataclasses import dataclass

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import StepStarted
from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.questions import ASK_USER, Question
from axcrew_tui.engine.debug.fork import Fork
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.runner import Runner


@dataclass(frozen=True, slots=True)
class Unanswered:
    started: StepStarted  # of the call of AskUser
    question: Question


def unanswered_in(recording: Recording) -> Unanswered | None:
    """Of several, the one that failed the task, or else the first that was asked."""
    if recording.status in ("done", "running") or recording.started.is_program:
        return None
    ending = recording.finished.error if recording.finished else None
    found = []
    for step in recording.steps.runs:
        end, started = step.finished, step.started
        is_open = end is None or (end.error is not None and end.error.kind in ("question", "cancelled"))
        if is_open and step.kind == "tool" and started.name == ASK_USER:
            with suppress(CrewError):  # its arguments were no question
                found.append(Unanswered(started, Question.of_call(started.agent, started.request)))
                if end and end.error and ending and ending.message.endswith(end.error.message):
                    return found[-1]
    return next(iter(found), None)


def answering(runner: Runner, recording: Recording, text: str) -> Fork:
    """The resumed task, in which the open question gets this answer. Raises if the text is none."""
    recording.started.require_repeatable()
    if not (unanswered := unanswered_in(recording.with_secrets(runner))):
        hint = "To replace a step's result, name the step with --at STEP."
        raise CrewError("input", f"Task {recording.id} has no open question.", hint)
    answer, was = unanswered.question.read(text), unanswered.started

    fork = Fork(runner, recording, "")
    fork.first.add(was.step)

    async def give(pending: Pending) -> Decision:
        if (pending.step, pending.name, pending.request) != (was.step, was.name, was.request):
            return None
        fork.conversation.hooks.remove(give)  # a later message may lead to the same question
        return UseResult(answer)

    fork.conversation.hooks.append(give)
    return fork


def was_resumed(store: Store, task: str) -> bool:
    for other in store.relatives(task, ""):
        with suppress(CrewError):  # it was forgotten
            started = store.recording(other).started
            if (started.forked_from, started.forked_at) == (task, ""):
                return True
    return False
