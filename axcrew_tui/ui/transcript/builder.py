"""Turns events into entries. Nothing here draws."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.text.display import as_text, duration, one_line
from axcrew_tui.text.lessons import playbook_added
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.groups import Item
from axcrew_tui.ui.transcript.messages import (
    Ending,
    ErrorCard,
    Notice,
    ProgressLine,
    RunLine,
    Stopped,
    UserMessage,
)
from axcrew_tui.ui.transcript.running_agent import RunningAgent
from axcrew_tui.ui.transcript.staging import Staging
from axcrew_tui.ui.transcript.steps import AgentCall, Call, Handoff, ToolCall, mark_of, traceback_of


@dataclass(slots=True)
class _Task:
    first_entry: int
    staging: Staging
    steps: StepTree = field(default_factory=StepTree)
    agents: dict[str, RunningAgent] = field(default_factory=dict)  # those still running, by step
    calls: dict[str, Call] = field(default_factory=dict)
    waiting: dict[str, Notice] = field(default_factory=dict)
    is_attached: bool = False  # a run of a program, in which each turn has its own message


class Builder:
    """The entries of a conversation, which grow with each event."""

    def __init__(self, past: Iterable[events.Event] = ()) -> None:
        self.root = Entry()
        self.last_answer: AgentCall | None = None
        self.retryable: Ending | None = None
        self.first_changed = 0  # of the root's children, by the latest event
        self._tasks: dict[str, _Task] = {}
        self._calls: dict[str, dict[str, Call]] = {}  # by task and step, also of the tasks that have ended
        self._answers: dict[str, AgentCall] = {}  # of the tasks with stages
        self._unseen: set[str] = set()  # tasks that a card or a dialog reports
        self._progress: ProgressLine | None = None
        for event in past:
            self.apply(event)

    def prepend(self, older: "Builder") -> None:
        older._offer_retry(None)
        self._calls |= older._calls
        self._answers |= older._answers
        self.last_answer = self.last_answer or older.last_answer
        entries, self.root.children = [*older.root.children, *self.root.children], []
        for entry in entries:
            self.root.add(entry)

    def entry_of(self, task: str, step: StepId) -> Entry | None:
        """A model call has no entry. It goes by the first call that it asked for, or else by its answer."""
        calls = self._calls.get(task, {})
        if own := calls.get(step) or calls.get(step.parent.child(step.number + 1)):
            return own
        agent = calls.get(step.parent)
        return agent.answer[0] if isinstance(agent, AgentCall) and agent.answer else agent

    def answer_around(self, task: str, step: StepId) -> AgentCall | None:
        calls = map(self._calls.get(task, {}).get, step.lineage())
        return next((call for call in calls if isinstance(call, AgentCall)), self._answers.get(task))

    def apply(self, event: events.Event) -> bool:
        """False where the event is not one that the chat shows."""
        task = self._tasks.get(event.task)
        parent = task.agents.get(task.steps.caller_of(event.step)) if task else None
        self.first_changed = task.first_entry if task else len(self.root.children)
        if parent and type(event) is events.OutputDelta:
            self._end_progress()
            parent.write(event.field, event.text)
            return True
        if task:
            task.steps.observe(event)
        match event:
            case events.ThinkingDelta() if parent:
                self._end_progress()
                parent.think(event.text)
            case events.TaskStarted(purpose="lesson" | "row" | "judge" | "try"):
                self._unseen.add(event.task)
                return False
            case events.Event() if event.task in self._unseen:
                if isinstance(event, events.TaskFinished):
                    self._unseen.discard(event.task)
                return False
            case events.TaskStarted():
                self._start_task(event)
            case events.StepStarted() if task:
                self._start_step(event, task, parent)
            case events.StepFinished() if task:
                self._finish_step(event, task, parent)
            case events.ModelCharged() if parent:
                pass  # the tree has the new figures, and they are drawn
            case events.ModelRetried() if parent:
                retry = f"Attempt {event.attempt} failed, retrying in {duration(event.wait_seconds)}"
                parent.void_reply(f"{retry}: {one_line(event.error.message)}")
            case events.ReplyRejected() if parent:
                parent.void_reply(f"Reply rejected: {one_line(event.reason)}")
            case events.StepLogged() | events.ToolProgressed() | events.HandedOff() if task:
                self._update_tool(event, task, parent)
            case events.StepPaused(reason="approval" | "question") if task:
                wanted = "approval" if event.reason == "approval" else "answer"
                holder = parent.entry if parent else task.staging.holder_of_notice(event.step)
                waits = f"{one_line(event.name)} waits for your {wanted}"
                task.waiting[event.step] = Notice(waits, "warning", is_branch=holder is not self.root)
                holder.add(task.waiting[event.step])
            case events.StepResumed() if task and event.step in task.waiting:
                task.waiting.pop(event.step).is_void = True
            case events.TaskFinished():
                self._end_progress()
                if task:  # else it was cleared away
                    self._finish_task(event, self._tasks.pop(event.task))
            case events.Progress():
                self._show_progress(event)
            case events.Warned():
                (parent.entry if parent else self.root).add(
                    Notice(event.message, "warning", is_branch=bool(parent))
                )
            case _:
                return False
        return True

    def _start_task(self, event: events.TaskStarted) -> None:
        self._tasks[event.task] = _Task(len(self.root.children), Staging(event, self.root))
        self._calls[event.task] = self._tasks[event.task].calls
        self._offer_retry(None)
        inputs = {name: _input_text(value) for name, value in event.inputs.items()}
        if event.purpose == "again":
            self.root.add(
                Notice("Trying again with the new playbook. The conversation itself stays as it is.")
            )
        elif event.forked_from:
            origin = f"task {event.forked_from[:8]}"
            fork = f"A fork of {origin} at step {event.forked_at}."
            self.root.add(Notice(fork if event.forked_at else f"It goes on from {origin}."))
        if event.is_attached:
            self._tasks[event.task].is_attached = True
            self.root.add(RunLine(event.message if event.inputs["command"] else ""))
        else:
            self.root.add(UserMessage(event.message, inputs))

    def _start_step(self, event: events.StepStarted, task: _Task, parent: RunningAgent | None) -> None:
        step = task.steps.by_id[event.step]
        if event.kind == "model":
            if parent:
                parent.start_reply()
                parent.entry.mark = mark_of(step) or parent.entry.mark
                if task.is_attached and event.request and event.step.number == 1:
                    _tell_of_playbook(parent, event.request)
            return
        call: Call
        if event.kind == "agent":
            if task.is_attached and not parent and (message := event.request.get("message")):
                self.root.add(UserMessage(str(message), {}))
            call = AgentCall(step, is_delegated=parent is not None)
            task.agents[event.step] = RunningAgent(call, event.signature)
        elif event.kind == "group":
            call = task.staging.group_for(step)
        else:
            call = ToolCall(event.name, event.request)
        call.mark, call.place = mark_of(step), (event.task, event.step)
        call.number = "" if isinstance(call, Item) else event.step
        task.calls[event.step] = call
        if parent:
            parent.call(call)
        else:
            task.staging.place(call, event.step)

    def _update_tool(self, event: events.Event, task: _Task, parent: RunningAgent | None) -> None:
        call = task.calls.get(event.step)
        if not isinstance(call, ToolCall):
            return
        if isinstance(event, events.StepLogged):
            call.log(event.text)
        elif isinstance(event, events.ToolProgressed):
            share = f"{event.done / event.total:.0%}" if event.total else f"{event.done:g}"
            call.progress = one_line(f"{share} {event.message}")
        elif isinstance(event, events.HandedOff) and parent:
            call.is_void = parent.has_handed_off = True
            parent.entry.add(Handoff(event.target))

    def _finish_step(self, event: events.StepFinished, task: _Task, parent: RunningAgent | None) -> None:
        if event.kind == "model":
            self._end_progress()
            if parent and event.source in ("answered", "edited"):  # a model call has no entry of its own
                parent.entry.mark = "edited"
        if call := task.calls.get(event.step):
            call.mark = call.mark if event.source == "ran" else event.source
            call.finish(event.result, event.error, event.seconds)
        if agent := task.agents.pop(event.step, None):
            if event.error:
                agent.break_off()
            elif not agent.has_handed_off:
                agent.answer(event.result or {})
                if parent is None and task.staging.is_staged:
                    task.staging.note_answer(agent.entry, event.result or {})
                elif parent is None:
                    self.last_answer = agent.entry

    def _finish_task(self, event: events.TaskFinished, task: _Task) -> None:
        for agent in task.agents.values():
            agent.break_off()
        for call in task.calls.values():
            if call.status == "running":
                call.status = "stopped"
            elif call.failure and call.failure == event.error:
                call.leave_failure_to_the_task()
        if event.status == "done" and task.staging.is_staged:
            if answer := task.staging.conclude(event.outputs, task.steps):
                self.last_answer = self._answers[event.task] = answer
        elif event.status == "cancelled":
            self._offer_retry(Stopped(event.task))
        elif event.status == "failed":
            failure = event.error or Failure("internal", "The task failed.")
            card = ErrorCard(event.task, failure, has_step=bool(task.calls))
            if failure.traceback:
                card.add(traceback_of(failure))
            self._offer_retry(card)

    def _offer_retry(self, ending: Ending | None) -> None:
        if self.retryable:
            self.retryable.action = None
        self.retryable = ending
        if ending:
            self.root.add(ending)

    def _show_progress(self, event: events.Progress) -> None:
        if self._progress is None:
            self._progress = ProgressLine()
            self.root.add(self._progress)
        self._progress.title = one_line(event.label)
        self._progress.done, self._progress.total = event.done, event.total
        self._progress.unit = event.unit

    def _end_progress(self) -> None:
        if self._progress:
            self._progress.is_void = True
            self._progress = None


def _input_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_input_text, value))
    if isinstance(value, dict) and "mimeType" in value:
        return str(value.get("filename") or value["mimeType"])
    return as_text(value)


def _tell_of_playbook(agent: RunningAgent, request: ModelRequest) -> None:
    """The program's author did not write that part of the prompt."""
    if added := playbook_added(request):
        agent.entry.add(Notice(f"Added to its system prompt: {added}.", is_branch=True))
