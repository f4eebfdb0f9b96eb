"""Recorded answers as rows for `eval` and `train`."""

import json
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.chat_form import to_dict
from axcrew_tui.engine.core.conversation import MAIN
from axcrew_tui.engine.core.traces import AgentCall
from axcrew_tui.engine.evals.columns import COMMENT, REJECTED
from axcrew_tui.engine.evals.row_checks import CALLS, HISTORY
from axcrew_tui.engine.grading.calls import Call, CallLog
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store


def rated_rows(store: Store, crew: CrewDefinition, agent: str = "") -> list[dict[str, Any]]:
    """The answers of one agent, or with no `agent` those that ended a task.

    A thumbs-up makes its outputs the expected ones, and so does a right answer. Another thumbs-down gives
    `_rejected`, unless the same inputs also have a good answer.
    A comment gives `_comment`, and a follow-up gets `_history`.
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
        inputs = call.inputs if agent else trace.calls[0].inputs | trace.started.inputs
        asked = inputs | _history_of(recording, call)
        row = rows.setdefault(json.dumps(asked, sort_keys=True, default=str), asked)
        if rating.is_good:
            row.pop(REJECTED, None)
            row |= call.outputs
        elif rating.answer:
            for name in (REJECTED, *(call.outputs.keys() - inputs.keys())):
                row.pop(name, None)
            row |= rating.answer
        elif rating.is_good is False and not _expects_other(row, call.outputs):
            for name in call.outputs.keys() - inputs.keys():
                row.pop(name, None)
            row[REJECTED] = call.outputs
        if rating.comment:
            row[COMMENT] = rating.comment
    return list(rows.values())


def row_of(recording: Recording) -> dict[str, Any]:
    """A row that expects this task's answer and its calls again."""
    trace = recording.trace()
    if not (recording.status == "done" and trace.answer and trace.answer.outputs):
        raise CrewError("input", f"Task {recording.id} has no answer to expect.")
    row = trace.calls[0].inputs | trace.started.inputs | trace.answer.outputs
    if calls := _calls_of(recording):
        row[CALLS] = calls
    return row | _history_of(recording, trace.answer)


def _calls_of(recording: Recording) -> list[Call | str]:
    """Those that worked. A sub-agent is never asked in the same words twice, so it goes by its name alone."""
    log = CallLog()
    steps = recording.steps
    for step in steps.runs:
        if steps.by_id[step.id] is step and step.finished and not step.finished.error:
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
