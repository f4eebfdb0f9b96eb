"""Where a conversation stands after a task that never ended, worked out from the steps that were saved."""

import json
from collections.abc import Callable, Iterable

from axcrew_tui.engine.conversation import MAIN
from axcrew_tui.engine.events import Event, ReplyRejected, StateChanged, StepFinished, StepStarted
from axcrew_tui.engine.models.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.record.checkpoint import Checkpoint
from axcrew_tui.engine.record.codec import History
from axcrew_tui.engine.tools.tool import tool_name

_NOT_FINISHED = "Error: the program ended before this call finished. It may or may not have taken effect."
_NOT_ANSWERED = "(The program ended before I answered.)"


def recover(
    before: Checkpoint, events: Iterable[Event], request_of: Callable[[str], ModelRequest], *, staged: bool
) -> Checkpoint:
    """The model then knows what it asked for and what came of it, so that it repeats no side effect."""
    active_agent, state, histories = before.active_agent, dict(before.state), dict(before.histories)
    turns: dict[str, list[StepStarted]] = {}  # each top-level agent's steps, from its last model call on
    ends: dict[str, StepFinished] = {}
    for event in events:
        parent = event.step.rpartition(".")[0]
        match event:
            case StateChanged(deleted=True):
                state.pop(event.key, None)
            case StateChanged():
                state[event.key] = event.value
            case StepStarted() if not parent:
                if turns and not staged:  # it was handed the conversation
                    active_agent = event.name
                turns[event.step] = []
            case StepStarted() if parent in turns:
                turns[parent] = [event] if event.kind == "model" else [*turns[parent], event]
            case StepFinished():
                ends[event.step] = event
            case ReplyRejected():
                ends.pop(event.step, None)
    for asked, *calls in filter(None, turns.values()):
        history = _close(request_of(asked.step), asked, calls, ends)
        histories[asked.agent if staged else MAIN] = history
    return Checkpoint(active_agent, state, histories)


def _close(
    request: ModelRequest, asked: StepStarted, calls: list[StepStarted], ends: dict[str, StepFinished]
) -> History:
    history = request.messages
    reply: Message | None = ends[asked.step].result if asked.step in ends else None
    if reply and reply.tool_calls:
        calls.sort(key=lambda call: int(call.step.rpartition(".")[2]))
        results = (
            Message("tool", _result(call, calls, ends), asked.agent, call_id=call.id)
            for call in reply.tool_calls
        )
        history = (*history, reply, *results)
    elif reply and str(reply.content).strip():
        return (*history, reply)
    return (*history, Message("assistant", _NOT_ANSWERED, asked.agent))


def _result(call: ToolCall, unmatched: list[StepStarted], ends: dict[str, StepFinished]) -> str:
    named = [step for step in unmatched if tool_name(step.name) == call.name]
    if not named:
        return _NOT_FINISHED
    step = next((step for step in named if step.request == call.arguments), named[0])
    unmatched.remove(step)
    end = ends.get(step.step)
    if end is None:
        return _NOT_FINISHED
    if end.error:
        return f"Error: {end.error.message}"
    return (
        end.result
        if end.result and isinstance(end.result, str)
        else json.dumps(end.result, ensure_ascii=False)
    )
