"""A recording as JSON."""

from dataclasses import asdict
from typing import Any

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.event_json import event_to_json, to_json
from axcrew_tui.engine.core.events import TaskFinished
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.history.ratings import rating_data
from axcrew_tui.engine.history.recording import Recording


def task_report(
    task: str,
    conversation: str,
    agent: str,
    end: TaskFinished | None,
    state: dict[str, Any],
    metrics: Metrics,
) -> dict[str, Any]:
    """The object of `run --json`."""
    return {
        "taskId": task or None,
        "conversationId": conversation or None,
        "agent": agent or None,
        "outputs": end.outputs if end else {},
        "state": state,
        "metrics": metrics.report(),
        **_error(end.error if end else None),
    }


def whole_task(recording: Recording) -> dict[str, Any]:
    """A model step's request is left out, as each is as long as its history."""
    started, end, metrics = recording.started, recording.finished, Metrics()
    for event in recording.events:
        metrics.observe(event)
    top = recording.steps.top
    agent, state = (end or (top[-1].started if top else started)).agent, recording.state_after()
    return {
        **task_report(recording.id, started.conversation, agent, end, state, metrics),
        "status": recording.status,
        "crew": recording.crew_name,
        "message": started.message,
        "inputs": started.inputs,
        "forkedFrom": started.forked_from or None,
        "forkedAt": started.forked_at or None,
        "ratings": list(map(rating_data, recording.ratings)),
        "steps": list(map(_step, recording.steps.in_order())),
    }


def whole_step(recording: Recording, step: StepNode) -> dict[str, Any]:
    details = {"request": to_json(recording.request_of(step)), "events": list(map(event_to_json, step.notes))}
    return _step(step) | details


def _step(step: StepNode) -> dict[str, Any]:
    started, end, totals = step.started, step.finished, step.totals
    return {
        "id": step.id,
        "kind": started.kind,
        "name": step.name,
        "agent": started.agent,
        **({"stage": asdict(started.stage)} if started.stage else {}),
        "isEdited": started.is_edited,
        "source": end.source if end else None,
        "seconds": end.seconds if end else None,
        "totalTokens": totals.tokens,
        "estimatedCostUSD": (totals.cost or Cost()).to_data()["estimatedCostUSD"],
        **({} if started.kind == "model" else {"request": started.request}),
        "result": to_json(end.result) if end else None,
        **_error(end.error if end else None),
    }


def _error(failure: Failure | None) -> dict[str, Any]:
    return {"error": failure.to_data()} if failure else {}
