"""Recorded answers as rows for `eval` and `train`."""

import json
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.chat_form import to_dict
from axcrew_tui.engine.core.conversation import MAIN
from axcrew_tui.engine.core.traces import AgentCall, Trace
from axcrew_tui.engine.evals.columns import COMMENT, REJECTED
from axcrew_tui.engine.evals.row_checks import CALLS, HISTORY
from axcrew_tui.engine.grading.calls import Call, CallLog
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store


def rated_rows(store: Store, crew: CrewDefinition, agent: str = "") -> list[dict[str, Any]]:
    """The answers of one agent, or with no `agent` those that ended a task.

    A thumbs-up makes its outputs the expected ones. A thumbs-down gives its right answer, or else
    `_rejected`, unless the same inputs also have a good answer. A comment gives `_comment`, and a follow-up
    gets `_history`.
    """
    rows: dict[str, dict[str, Any]] = {}
    ratings = [rating for rating, _ in store.ratings(crew)]
    for rating, recording in zip(ratings, store.recordings([rating.task for rating in ratings]), strict=True):
        if recording is None:  # forgotten before it was rated, or an answer that a program brought along
            continue
        trace = recording.trace()
        call = trace.at(rating.step)
        if not (call and call.outputs) or (call.agent != agent if agent else call is not trace.answer):
            continue
        inputs = call.inputs if agent else _inputs_of(recording, trace)
        asked = inputs | _history_of(recording, call)
        row = rows.setdefault(json.dumps(asked, sort_keys=True, default=str), asked)
        if rating.answer:
            for name in (REJECTED, *(call.outputs.keys() - inputs.keys())):
                row.pop(name, None)
            row |= rating.answer
        elif rating.is_good:
            row.pop(REJECTED, None)
            row |= call.outputs
        elif rating.is_good is False and not _expects_other(row, call.outputs):
            for name in call.outputs.keys() - inputs.keys():
                row.pop(name, None)
            row[REJECTED] = call.outputs
        if rating.comment:
            row[COMMENT] = rating.comment
    return list(rows.values())


def row_of(recording: Recording) -> dict[str, Any]:
    """A row that expects this task's answer and its calls again."""
    trace, end = recording.trace(), recording.finished
    if not (end and end.outputs):
        raise CrewError("input", f"Task {recording.id} has no answer to expect.")
    row = _inputs_of(recording, trace)
    row |= {name: value for name, value in end.outputs.items() if name not in row}
    if calls := _calls_of(recording):
        row[CALLS] = calls
    return row | (_history_of(recording, trace.answer) if trace.answer else {})


def _inputs_of(recording: Recording, trace: Trace) -> dict[str, Any]:
    """With the message under the name of the first input that it filled, which may be a function's."""
    started = recording.started
    for step in recording.steps.runs if started.stages and started.message else ():
        given = step.started.request if step.kind in ("agent", "tool") and not step.caller else {}
        if name := next((name for name, value in given.items() if value == started.message), None):
            return {name: started.message} | started.inputs
    return (trace.calls[0].inputs if trace.calls and not started.stages else {}) | started.inputs


def _calls_of(recording: Recording) -> list[Call | str]:
    """Those that an agent made, and that worked. A sub-agent is never asked in the same words twice."""
    log, steps = CallLog(), recording.steps
    for step in steps.runs:
        has_worked = steps.by_id[step.id] is step and step.finished and not step.finished.error
        if has_worked and (step.caller or step.kind == "agent"):
            log.observe(step.started)
    agents = {step.name for step in steps.runs if step.kind == "agent"}
    return [call if call["arguments"] and call["name"] not in agents else call["name"] for call in log.calls]


def _history_of(recording: Recording, call: AgentCall) -> dict[str, Any]:
    """What that agent had heard before its task, as a row's column. A sub-agent starts fresh."""
    if recording.steps.by_id[call.step].caller:
        return {}
    histories = recording.before.histories
    earlier = histories.get(call.agent) or histories.get(MAIN, ())
    if recording.started.is_in_history:
        earlier = earlier[:-1]
    plain = (
        replace(each, model="", private={}, tool_calls=tuple(replace(c, private={}) for c in each.tool_calls))
        for each in earlier
    )
    messages = [{key: value for key, value in to_dict(each).items() if key != "agent"} for each in plain]
    return {HISTORY: messages} if messages else {}


def _expects_other(row: dict[str, Any], outputs: dict[str, Any]) -> bool:
    return bool(row.keys() & outputs.keys()) and not row.items() >= outputs.items()
