"""Where a conversation stands after a task that never ended, worked out from the steps that were saved."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.core.conversation import MAIN
from axcrew_tui.engine.core.events import Event, HandedOff, ReplyRejected, StateChanged
from axcrew_tui.engine.core.messages import Message, ModelRequest, ToolCall, tool_message, with_arguments
from axcrew_tui.engine.core.tool import tool_name
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.history.checkpoint import Checkpoint
from axcrew_tui.engine.history.codec import History

_NOT_FINISHED = "Error: the program ended before this call finished. It may or may not have taken effect."
_NOT_ANSWERED = "(The program ended before I answered.)"


def recover(
    before: Checkpoint, events: Iterable[Event], request_of: Callable[[str], ModelRequest], *, staged: bool
) -> Checkpoint:
    """The model then knows what it asked for and what came of it, so that it repeats no side effect."""
    active_agent, state, histories = before.active_agent, dict(before.state), dict(before.histories)
    exact, tree = dict(before.exact), StepTree()
    for event in events:
        tree.observe(event)
        if type(event) is StateChanged:
            event.apply_to(state)
            if not event.deleted:
                exact[event.key] = event.exact
    inherited = ""  # the stage that has just handed off
    for turn in _remembered_turns(tree.top):
        owner = (inherited or turn.started.name) if staged else MAIN  # of the history that it writes to
        steps = turn.run_children
        handoff = next(filter(None, (step.last_note(HandedOff) for step in steps)), None)
        inherited = owner if handoff else ""
        if handoff and not staged:
            active_agent = handoff.target
        if model_calls := [at for at, step in enumerate(steps) if step.kind == "model"]:
            asked, *calls = steps[model_calls[-1] :]
            histories[owner] = _close(request_of(asked.id).messages, asked, calls)
    return replace(before, active_agent=active_agent, state=state, histories=histories, exact=exact)


def _remembered_turns(steps: list[StepNode]) -> Iterator[StepNode]:
    """Also those in groups of stages, but not those in a forEach, whose items have histories of their own."""
    for step in steps:
        if step.kind == "agent":
            yield step
        elif step.started.stage and step.started.stage.form != "forEach":
            yield from _remembered_turns(step.run_children)


def _close(history: History, asked: StepNode, calls: list[StepNode]) -> History:
    agent, end = asked.started.agent, asked.finished
    reply: Message | None = end.result if end and not asked.last_note(ReplyRejected) else None
    if reply and reply.tool_calls:
        steps = {call.id: _step_of(call, calls) for call in reply.tool_calls}
        results = (tool_message(agent, key, _result(step)) for key, step in steps.items())
        edits = {key: step.started.request for key, step in steps.items() if step and step.started.is_edited}
        history = (*history, with_arguments(reply, edits), *results)
    elif reply and str(reply.content).strip():
        return (*history, reply)
    return (*history, Message("assistant", _NOT_ANSWERED, agent))


def _step_of(call: ToolCall, unmatched: list[StepNode]) -> StepNode | None:
    named = [step for step in unmatched if tool_name(step.name) == call.name]
    if not named:
        return None
    step = next((step for step in named if step.started.request == call.arguments), named[0])
    unmatched.remove(step)
    return step


def _result(step: StepNode | None) -> Any:
    end = step.finished if step else None
    if end is None:
        return _NOT_FINISHED
    return f"Error: {end.error.message}" if end.error else end.result
