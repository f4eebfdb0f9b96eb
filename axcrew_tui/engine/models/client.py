"""One model call: its attempts, a context that overflows, and settings that the model refuses."""

import asyncio
import json
import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.providers import LOCAL
from axcrew_tui.engine.core.events import ModelRetried, RequestShortened, Warned
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.models import parameters
from axcrew_tui.engine.models.attempt import Attempt
from axcrew_tui.engine.models.context import describe_loss, shorten, size_of
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.keys import require_key as require_key
from axcrew_tui.engine.models.keys import with_fresh_key
from axcrew_tui.engine.models.limits import TOKENS_PRICED, Estimate, TaskLimits
from axcrew_tui.engine.models.local import LocalModels
from axcrew_tui.engine.models.outgoing import prepare
from axcrew_tui.engine.models.quirks import Quirks
from axcrew_tui.engine.models.transports import Transports

LONGEST_WAIT_SECONDS = 120
FIRST_WAIT_SECONDS = 0.5


class ModelClient:
    def __init__(
        self,
        variables: Mapping[str, str],
        local: LocalModels,
        functions: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        """`functions` are those that an `apiKey` may name."""
        self.transports = Transports(variables)
        self.local = local
        self._functions = functions or {}
        self._quirks: defaultdict[tuple[str, str, str], Quirks] = defaultdict(Quirks)

    def describe(self, endpoint: Endpoint, request: ModelRequest, agent: str) -> ModelRequest:
        """The request with where it goes and how, so that its record says all that was sent."""
        quirks = self._quirks[endpoint.url, endpoint.model, agent]
        return parameters.describe(endpoint, request, quirks.to_address())

    async def complete(
        self,
        endpoint: Endpoint,
        request: ModelRequest,
        step: Step,
        limits: TaskLimits,
        encoder: RequestEncoder,
        *,
        is_trial: bool = False,
    ) -> Message:
        """A trial has another playbook than its agent's, so no later run will need its prompt."""
        require_key(endpoint)
        if not endpoint.prices.known and (cap := limits.stated_cap):
            _guard_unpriced(endpoint, cap, step)
        direct = parameters.goes_direct(endpoint, request)
        quirks = self._quirks[endpoint.url, endpoint.model, step.agent]
        room = quirks.room[1] if quirks.room and quirks.room[0] is request.messages[0] else None
        retries = 0
        while True:
            transport = await self.transports.get(direct=direct)
            target = await self._reach(endpoint, step)
            encoder = encoder if direct else RequestEncoder()  # litellm may change what it is given
            lessons = quirks.count
            outgoing = prepare(target, request, encoder, quirks, direct=direct)
            target, body = outgoing.endpoint, outgoing.body
            messages = quirks.shown(_fit(target, request, body, room, step), target)
            outgoing.fill(encoder, request.system, request.with_nearest(messages))
            aliases = encoder.aliases
            try:
                async with limits.attempt(step.id, estimate_of(target, request, messages, step)):
                    if endpoint.provider is not LOCAL:
                        return await Attempt(target, request, step, aliases).make(transport, body)
                    async with self.local.slot_of(target) as slot:
                        await slot.prepare(transport, body, request, step, saves=not is_trial)
                        return await Attempt(target, request, step, aliases).make(transport, body)
            except Fault as fault:
                error = fault.explain(target)
                if fault.kind == "context":
                    smaller = size_of(messages) * 6 // 10
                    if size_of(shorten(request.messages, smaller)) >= size_of(messages):
                        raise error from fault
                    room, quirks.room = smaller, (request.messages[0], smaller)
                elif quirks.count > lessons and fault.status and not fault.is_transient:
                    continue  # a parallel call has learnt something since this one left
                elif (warning := quirks.learn(fault, target, body, messages)) is not None:
                    if warning:
                        step.emit(Warned, warning)
                else:
                    retries += 1
                    backoff = min(FIRST_WAIT_SECONDS * 2 ** (retries - 1), 30) * random.uniform(0.75, 1.25)
                    wait = backoff if fault.retry_after is None else fault.retry_after
                    exhausted = retries > target.config.options.max_retries or wait > LONGEST_WAIT_SECONDS
                    if exhausted or not fault.is_transient:
                        raise error from fault
                    step.emit(ModelRetried, retries, error.failure, wait)
                    await asyncio.sleep(wait)

    async def read_ahead(self, endpoint: Endpoint, request: ModelRequest, step: Step) -> None:
        """Has the embedded model read a request whose last message is yet to come."""
        transport, encoder = await self.transports.get(direct=True), RequestEncoder()
        target = await self.local.reach(endpoint, step)
        outgoing = prepare(target, request, encoder, Quirks(), direct=True)
        outgoing.fill(encoder, request.system, request.messages)
        async with self.local.slot_of(target) as slot:
            await slot.read_ahead(transport, outgoing.body, request, step)

    async def _reach(self, endpoint: Endpoint, step: Step) -> Endpoint:
        if endpoint.provider is LOCAL:
            return await self.local.reach(endpoint, step)
        return await with_fresh_key(endpoint, self._functions) if endpoint.key_function else endpoint


def _guard_unpriced(endpoint: Endpoint, cap: str, step: Step) -> None:
    """A server that takes no key sends no bill, and OpenRouter states each call's cost."""
    if endpoint.provider.states_cost:
        return
    message = f"{cap} cannot hold, as the price of {endpoint.label} is not known."
    if endpoint.key or endpoint.key_function or endpoint.secrets or endpoint.is_own:
        raise CrewError("limit", message, "State it under the agent's `price`, or leave the cap out.")
    step.emit(Warned, message)


def estimate_of(
    endpoint: Endpoint, request: ModelRequest, messages: tuple[Message, ...], step: Step
) -> Estimate:
    characters = size_of(messages) + sum(map(len, request.instructions.values()))
    cost = endpoint.prices.cost(Usage(characters // 4, TOKENS_PRICED))
    last = messages[-1].role if messages else ""  # a program may send only a system prompt
    kind = f"{step.agent} {endpoint.model} {last}"  # a call and an answer differ in size
    most = endpoint.config.ai.max_tokens or (endpoint.facts or {}).get("max_output_tokens")
    return Estimate(kind, cost.prompt, cost.completion / TOKENS_PRICED, most)


def _fit(
    endpoint: Endpoint, request: ModelRequest, body: dict[str, Any], room: int | None, step: Step
) -> tuple[Message, ...]:
    """A provider says when a prompt is too long, so the first guess is generous. Ollama doesn't."""
    tokens, silent = parameters.context_tokens(endpoint), endpoint.provider.silent_context
    room = room or (tokens and tokens * 4)
    if silent and tokens:
        fixed = request.system + request.nearest + json.dumps(body.get("tools", ""))
        text = "".join(str(message.content) for message in request.messages)
        bytes_per_character = len(text.encode(errors="replace")) / max(len(text), 1)
        prompt_bytes = (tokens - min(body.get("max_tokens", tokens), tokens // 4)) * 3
        room = max(int((prompt_bytes - len(fixed)) / max(bytes_per_character, 1)), 1)
    if not room or (messages := shorten(request.messages, room)) is request.messages:
        return request.messages
    if silent and size_of(messages) > room:
        raise CrewError(
            "context",
            f"The message is too long for the {tokens} tokens that {endpoint.label} is given.",
            "Shorten it, or raise providerArgs.contextTokens.",
        )
    if tuple(messages) != request.messages:
        step.emit(RequestShortened, room)
        loss = describe_loss(request.messages, messages)
        step.emit(
            Warned, f"The conversation outgrew the context of {endpoint.label}, which did not see {loss}."
        )
    return tuple(messages)
