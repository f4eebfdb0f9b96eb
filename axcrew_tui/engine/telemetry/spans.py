"""Events as spans: one for a task, and below it one for each step."""

from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.usage import Cost, Usage
from axcrew_tui.engine.telemetry.content import Content
from axcrew_tui.engine.telemetry.conventions import request_attributes, step_attributes


@dataclass(slots=True)
class _Task:
    identity: dict[str, str]
    spans: dict[str, Span] = field(default_factory=dict)  # those still open, by step; "" is the task's own
    charges: dict[str, tuple[Usage, Cost]] = field(default_factory=dict)  # by step, over its attempts


class Spans:
    def __init__(self, tracer: Tracer, content: Content | None) -> None:
        self._tracer, self._content = tracer, content
        self._tasks: dict[str, _Task] = {}

    def observe(self, event: events.Event) -> None:
        if type(event) is events.OutputDelta:  # most events
            return
        if isinstance(event, events.TaskStarted):
            self._start_task(event)
        elif task := self._tasks.get(event.task):
            self._observe(event, task)

    def close(self) -> None:
        for task in self._tasks.values():
            self._end_task(task, Failure("cancelled", "Telemetry stopped first."))
        self._tasks.clear()

    def _observe(self, event: events.Event, task: _Task) -> None:
        span = task.spans.get(event.step)
        match event:
            case events.StepStarted():
                self._start_step(event, task)
            case events.StepFinished() if span:
                if self._content and not event.error and span.is_recording():
                    span.set_attributes(self._content.of_result(event))
                task.charges.pop(event.step, None)
                self._end(task.spans.pop(event.step), event.error)
            case events.ModelCharged() if span:
                _charge(event, task, span)
            case events.ModelRetried() if span:
                span.add_event(
                    "axcrew.retry", {"error.type": event.error.kind, "axcrew.attempt": event.attempt}
                )
            case events.TaskFinished():
                self._end_task(self._tasks.pop(event.task), event.error)

    def _start_task(self, event: events.TaskStarted) -> None:
        """Listeners run in the caller's context, so its current span becomes the parent."""
        task = _Task({"gen_ai.conversation.id": event.conversation, "axcrew.task.id": event.task})
        attributes = task.identity | {"gen_ai.operation.name": "invoke_workflow"}
        task.spans[""] = self._tracer.start_span("invoke_workflow", attributes=attributes)
        self._tasks[event.task] = task

    def _start_step(self, event: events.StepStarted, task: _Task) -> None:
        attributes: dict[str, Any] = step_attributes(event) | task.identity | {"axcrew.step.id": event.step}
        if mark := event.stage:
            attributes |= {"axcrew.stage.key": mark.key, "axcrew.stage.form": mark.form}
            attributes |= {"axcrew.stage.number": mark.number} if mark.number else {}
        if event.kind == "model":
            attributes |= request_attributes(event.request)
        name = f"{attributes['gen_ai.operation.name']} {attributes.get('gen_ai.request.model', event.name)}"
        parent = task.spans.get(event.step.parent) or task.spans[""]
        kind = SpanKind.CLIENT if event.kind == "model" else SpanKind.INTERNAL
        span = task.spans[event.step] = self._tracer.start_span(
            name, set_span_in_context(parent), kind, attributes
        )
        if self._content and span.is_recording():
            span.set_attributes(self._content.of_request(event))

    def _end_task(self, task: _Task, error: Failure | None) -> None:
        for span in reversed(task.spans.values()):
            self._end(span, error)

    def _end(self, span: Span, error: Failure | None) -> None:
        if error:  # its message may quote what was said
            span.set_attribute("error.type", error.kind)
            span.set_status(
                StatusCode.ERROR, self._content.scrubber.text(error.message) if self._content else None
            )
        span.end()


def _charge(event: events.ModelCharged, task: _Task, span: Span) -> None:
    usage, cost = task.charges.get(event.step, (Usage(), Cost()))
    usage, cost = task.charges[event.step] = usage + (event.usage or Usage()), cost + event.cost
    span.set_attributes(
        {
            "gen_ai.request.stream": event.streamed,
            "axcrew.cost.usd": float(cost.total),
            "axcrew.cost.complete": cost.complete,
        }
    )
    if event.usage:
        span.set_attributes(
            {
                "gen_ai.usage.input_tokens": usage.prompt,
                "gen_ai.usage.output_tokens": usage.completion,
                "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write,
                "gen_ai.usage.reasoning.output_tokens": usage.reasoning,
            }
        )
