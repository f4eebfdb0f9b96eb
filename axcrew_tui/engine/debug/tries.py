"""Trying changes at one model step: only that step runs, several times, and no tool does."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from axcrew_tui.engine.base.errors import CrewError, Failure, failure_of
from axcrew_tui.engine.config.providers import LOCAL, PROVIDERS
from axcrew_tui.engine.core.events import Event
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.debug.dependence import last_model_call
from axcrew_tui.engine.debug.edits import edited_request
from axcrew_tui.engine.debug.fork import find_step
from axcrew_tui.engine.debug.tries_replies import Try, grouped
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.redactions import Restorer
from axcrew_tui.engine.models.embedded.locations import is_ready as is_downloaded
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.keys import require_key
from axcrew_tui.engine.run.agent import Agent, definition_part
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import Task, TaskRequest
from axcrew_tui.engine.signature import parse_signature

MOST_TIMES, MOST_MODELS = 50, 8
_MOST_OFFERED = 4
_AT_ONCE = 10  # for each provider


@dataclass(frozen=True, slots=True)
class Prompt:
    """What can be edited at the step. A stand-in for a secret in it is replaced when it is sent."""

    definition: str
    message: str | None  # the last one. None where it has attachments, and so stays as it is.


@dataclass(eq=False)
class Variant:
    """One prompt on one model, with its tries."""

    prompt: Prompt
    endpoint: Endpoint
    request: ModelRequest
    tries: list[Try] = field(default_factory=list)

    @property
    def groups(self) -> list[list[Try]]:
        return grouped(self.tries)

    @property
    def cost(self) -> Cost:
        return sum((each.cost for each in self.tries), Cost())


class Tries:
    """The tries at one step of a recorded task. `changes` counts up whenever one of them moves on."""

    def __init__(self, runner: Runner, recording: Recording, at: str) -> None:
        self.recording, self.step = recording, model_step(recording, at)
        self.agent, self._request = self.step.started.agent, recording.request_of(self.step)
        self.file_definition = self._agent(runner).definition
        self.is_of_program = recording.started.is_attached
        instructions, last = self._request.instructions, self._request.messages[-1].content
        # Once the user has replaced the whole system prompt, the definition is no part of its own.
        self._part = (
            "edited" if "edited" in instructions else "system" if self.is_of_program else "definition"
        )
        self.has_definition = self._part == "definition"
        ending = definition_part("", parse_signature(self._request.signature))
        definition = instructions.get(self._part, "").removesuffix(ending if self.has_definition else "")
        self.recorded = Prompt(definition.strip(), last if isinstance(last, str) else None)
        restorer = self.restorer(runner)
        self.original = Try.recorded(self.step, self._request, restorer.put_back)
        is_current = restorer.put_back(self.recorded.definition) == self.file_definition
        self.start = self.recorded  # what an editor opens with
        if self.has_definition and not (is_current or self.step.started.is_edited):
            self.start = replace(self.recorded, definition=self.file_definition)
        self.variants: list[Variant] = []
        self.changes = 0

    @property
    def cost(self) -> Cost:
        return sum((variant.cost for variant in self.variants), Cost())

    @property
    def is_running(self) -> bool:
        return bool(self._due())

    @property
    def message_title(self) -> str:
        return "Tool result" if self._request.messages[-1].role == "tool" else "Message"

    def restorer(self, runner: Runner) -> Restorer:
        return Restorer(self.recording.before.redactions, runner)

    def own_model(self, runner: Runner) -> str:
        """The one that answered, unless the crew has moved on to another."""
        labels = [endpoint.label for endpoint in self._agent(runner).endpoints]
        return self.step.name if self._request.model or self.step.name in labels else labels[0]

    def models_at_hand(self, runner: Runner) -> list[str]:
        """A few to offer: its own, those that were tried, the crew's, and each provider's that is set up."""
        endpoints, agent = [each.endpoint for each in reversed(self.variants)], self._agent(runner)
        for each in runner.agents.values():
            with suppress(CrewError):
                endpoints += [end for end in each.endpoints if _endpoint(agent, end.label).url == end.url]
        for provider in PROVIDERS:
            has_key = any(map(runner.variables.get, provider.key_names))
            is_ready = is_downloaded(provider.default_model) if provider is LOCAL else has_key
            if is_ready and provider.default_model and all(each.provider != provider for each in endpoints):
                with suppress(CrewError):
                    endpoints.append(agent.endpoint_for(f"{provider.name}/{provider.default_model}"))
        labels = [self.own_model(runner), *(each.label for each in endpoints if not each.missing)]
        return list(dict.fromkeys(labels))[:_MOST_OFFERED]

    def add(
        self, runner: Runner, prompt: Prompt, models: Sequence[str] = (), times: int = 3
    ) -> list[Variant]:
        """Tries for `run` to make. A variant that is there already gets more. Bad input adds nothing."""
        if not 1 <= times <= MOST_TIMES:
            raise CrewError("input", f"A step can be tried from 1 to {MOST_TIMES} times at once.")
        if len(models) > MOST_MODELS:
            raise CrewError("input", f"A step can be tried on up to {MOST_MODELS} models at once.")
        agent = self._agent(runner)
        prompt = replace(prompt, definition=prompt.definition.strip())
        request = self._request_for(runner, prompt)
        endpoints = [_endpoint(agent, model) for model in models or [self.own_model(runner)]]
        for endpoint in endpoints:
            require_key(endpoint)
        added = []
        for endpoint in {endpoint.label: endpoint for endpoint in endpoints}.values():
            same = (each for each in self.variants if (each.prompt, each.endpoint) == (prompt, endpoint))
            if (variant := next(same, None)) is None:
                sent = replace(request, model="" if endpoint in agent.endpoints else endpoint.label)
                if self.is_of_program and not sent.model:  # its own model gets nothing that it did not send
                    sent = replace(sent, address=endpoint.address)
                else:
                    sent = runner.models.describe(endpoint, sent, agent.name)
                variant = Variant(prompt, endpoint, sent)
                self.variants.append(variant)
            variant.tries += [Try(variant.request) for _ in range(times)]
            added.append(variant)
        self.changes += 1
        return added

    async def run(self, runner: Runner, recorder: Recorder | None = None) -> None:
        """Until none is due. Each try keeps its own failure, and cancelling this stops them all."""
        try:
            while due := self._due():
                await self._run_as_task(runner, recorder, due)
        finally:
            self.stop()

    def stop(self) -> None:
        for _, each in self._due():
            each.fail(failure_of(asyncio.CancelledError()))
        self.changes += 1

    def _due(self) -> list[tuple[Variant, Try]]:
        return [(variant, each) for variant in self.variants for each in variant.tries if not each.has_ended]

    async def _run_as_task(
        self, runner: Runner, recorder: Recorder | None, due: list[tuple[Variant, Try]]
    ) -> None:
        conversation, by_step = runner.new_conversation(), dict[str, Try]()
        if recorder:
            recorder.watch(conversation, aside=True, rated_task=self.recording.id)

        def observe(event: Event) -> None:
            if each := by_step.get(event.step):
                each.observe(event)
                self.changes += 1

        title = f"Tries at step {self.step.id} of task {self.recording.id}."
        limits = runner.crew.config.limits.model_copy(update={"max_calls": len(due)})
        task = runner.open_task(
            TaskRequest(self.agent, title, purpose="try"), conversation, [observe], limits
        )
        parent = task.root.child()
        # A local server answers in turn, and the wait must not count as a try's time.
        providers = {variant.endpoint.provider.name: variant.endpoint.provider for variant, _ in due}
        turns = {
            name: asyncio.Semaphore(1 if each.is_local else _AT_ONCE) for name, each in providers.items()
        }

        async def make(variant: Variant, each: Try, step: Step) -> None:
            by_step[step.id] = each
            try:
                async with turns[variant.endpoint.provider.name]:
                    await _ask(runner, task, variant, step)
            except Exception as error:
                each.fail(failure_of(error))
                self.changes += 1

        async def make_all(_: object) -> dict[str, Any]:
            async with asyncio.TaskGroup() as group:
                for variant, each in due:
                    group.create_task(make(variant, each, parent.child()))
            return {}

        end = await task.complete(task.gate.run(parent, "agent", self.agent, dict[str, Any](), make_all))
        for _, each in due:
            each.fail(end.error or Failure("cancelled", "It did not run."))

    def _agent(self, runner: Runner) -> Agent:
        if self.agent not in runner.agents:
            message = f"Step {self.step.id} is a call of {self.agent}, who is not in {runner.crew.name}."
            raise CrewError("input", message, "Only a step of the crew's own agents can be tried.")
        return runner.agents[self.agent]

    def _request_for(self, runner: Runner, prompt: Prompt) -> ModelRequest:
        settings = self._request.settings if self.is_of_program else {}  # in a crew, each model has its own
        request: ModelRequest = replace(self._request, settings=settings, address={})
        if (text := prompt.definition) != self.recorded.definition:
            text = definition_part(text, parse_signature(request.signature)) if self.has_definition else text
            request = replace(
                request, instructions={self._part: ""} | request.instructions | {self._part: text}
            )
        if prompt.message is not None and self.recorded.message is not None:
            request = edited_request("model", request, "", None, {"message": prompt.message})
        restorer = self.restorer(runner)
        request = restorer.put_back(request)
        restorer.live(request, f"The prompt of step {self.step.id}", "run the task again")
        return request


def model_step(recording: Recording, at: str) -> StepNode:
    """That step, an agent's last model call, or the one that asked for a tool. Without `at`, the last."""
    steps = recording.steps
    step = find_step(recording, at) if at else None
    if step and step.kind == "tool":
        found = last_model_call(steps.by_id.get(step.id.parent), step.id.number) if step.caller else None
    else:
        under = (each for each in reversed(steps.in_order()) if each.id.is_at_or_under(at))
        found = next((each for each in under if each.kind == "model"), None)
        if step and step.kind == "agent":
            found = next((each for each in reversed(step.children) if each.kind == "model"), found)
    if found is None:
        where = f"Step {at}" if at else f"Task {recording.id}"
        raise CrewError("input", f"{where} has no model call to try.", "Choose a model's step.")
    return found


def _endpoint(agent: Agent, model: str) -> Endpoint:
    return next((each for each in agent.endpoints if each.label == model), None) or agent.endpoint_for(model)


async def _ask(runner: Runner, task: Task, variant: Variant, step: Step) -> Message:
    send = partial(runner.models.complete, variant.endpoint, step=step, limits=task.gate.limits)
    perform = partial(send, encoder=RequestEncoder(), is_trial=True)
    return await task.gate.run(step, "model", variant.endpoint.label, variant.request, perform)
