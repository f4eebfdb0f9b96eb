"""Getting a call's reply from a model: by passing the call on, or from another model by our own client."""

import asyncio
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from time import monotonic

import aiohttp

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.attach.call import Call
from axcrew_tui.engine.attach.proxy import ENCODINGS, decompressor, end_to_end, forward
from axcrew_tui.engine.attach.routes import Headers, Route
from axcrew_tui.engine.attach.wire.native import NATIVE
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.base.urls import is_loopback, origin
from axcrew_tui.engine.config.providers import LOCAL, PROVIDERS, split_model
from axcrew_tui.engine.config.schema import ModelConfig
from axcrew_tui.engine.core.events import (
    Event,
    ModelCharged,
    ModelRetried,
    OutputDelta,
    ThinkingDelta,
    Warned,
)
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.models.client import ModelClient, estimate_of
from axcrew_tui.engine.models.connections import Connections
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice, resolve_endpoint
from axcrew_tui.engine.models.faults import Fault
from axcrew_tui.engine.models.homes import tidy_url
from axcrew_tui.engine.models.limits import TaskLimits
from axcrew_tui.engine.models.local import ConfirmDownload, LocalModels
from axcrew_tui.engine.models.reply import LONG_PIECE

_CLOSING_SECONDS = 0.5  # for a provider to end a stream after its finish reason
_LAST_EVENT = re.compile(rb"\[DONE\]|message_stop|response\.(?:completed|incomplete|failed)")
_MOST_DELTAS, _DELTA_SECONDS = 1000, 0.05
_CUT_OFF = {
    "openai": {"finish_reason": "length"},
    "responses": {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
    "anthropic": {"stop_reason": "max_tokens"},
    "gemini": {"finishReason": "MAX_TOKENS"},
}


class PassedOn(CrewError):
    """A provider's error, which the program gets as it came."""


class Relay:
    def __init__(
        self,
        choice: ModelChoice,
        variables: Mapping[str, str],
        holds_replies: Callable[[], bool],
        confirm_download: ConfirmDownload | None,
    ) -> None:
        self._choice, self._variables, self._holds_replies = choice, variables, holds_replies
        self.models = ModelClient(variables, LocalModels(Path.cwd(), confirm_download))
        self._written: dict[str, list[str]] = {}  # by step, the text of another model's reply so far
        self._left_out: set[str] = set()  # the fields that another model did not get
        self._targets: dict[tuple[str, ...], tuple[Endpoint, bool]] = {}
        self._askers: dict[str, Endpoint | None] = {}  # by `Call.asked`: who answers, with its key

    @cached_property
    def connections(self) -> Connections:
        return Connections(self._variables)

    async def close(self) -> None:
        await self.connections.aclose()
        await self.models.transports.close()

    async def prepare(self, step: Step) -> None:
        """Starts the embedded model if it was chosen, as its download may need the user's consent."""
        choice = self._choice
        if choice.model and not choice.api_url and split_model(choice.model)[0] is LOCAL:
            endpoint = resolve_endpoint(ModelConfig.model_construct(), choice, self._variables, None)
            await self.models.local.reach(endpoint, step)

    def target(self, call: Call, other_model: str) -> tuple[Endpoint, bool]:
        """Who answers, and whether it speaks the program's own protocol."""
        key = call.route.name, call.native.protocol, call.native.model, other_model
        if key not in self._targets:
            self._targets[key] = self._resolve(call.route, call.native, other_model)
            if not other_model or call.asked not in self._askers:
                endpoint, is_native = self._resolve(call.route, call.native, "")
                self._askers[call.asked] = _with_key(endpoint, call) if is_native else endpoint
        return self._targets[key]

    def endpoint_of(self, request: ModelRequest) -> Endpoint | None:
        return self._askers.get(request.address.get("asked", ""))

    def _resolve(self, route: Route, native: wire.NativeRequest, other_model: str) -> tuple[Endpoint, bool]:
        choice, model = self._choice, native.model
        if named := other_model or choice.model:
            provider, model = split_model(named, has_url=bool(choice.api_url))
            first = (
                split_model(choice.model, has_url=bool(choice.api_url))[0] if choice.model else route.provider
            )
            choice = replace(choice, model=named) if first.route == provider.route else ModelChoice(named)
            # Few servers but OpenAI's own have the Responses protocol.
            may_lack_it = (
                choice.api_url and native.protocol == "responses" and provider.protocol != "responses"
            )
            if provider.route != route.provider.route or may_lack_it:
                return resolve_endpoint(ModelConfig.model_construct(), choice, self._variables, None), False
        hosts = (each for each in PROVIDERS if each.url and not route.fault)
        host = next((each for each in hosts if origin(each.url) == origin(route.url)), route.provider)
        key_name = "" if route.is_elsewhere else next(iter(host.key_names), "")
        return Endpoint(host, model, route.url, key_name, ModelConfig.model_construct()), True

    async def send(
        self, call: Call, native: wire.NativeRequest, request: ModelRequest, step: Step, limits: TaskLimits
    ) -> tuple[Message, wire.Reply | None]:
        """`native` is the call with its edits. With a `Reply`, the call has the provider's own bytes."""
        endpoint, is_native = self.target(call, request.model)
        try:
            async with asyncio.timeout(0 if call.is_abandoned else None) as patience:
                call.on_abandon = partial(patience.reschedule, 0)
                if not is_native:
                    if native.is_streamed or endpoint.provider.is_local:
                        call.hold()  # it gets the reply whole, which may take longer than it waits
                    return await self._translate(endpoint, request, step, limits), None
                async with _attempt(endpoint, request, step, limits):
                    reply = await self._pass_on(call, native.with_model(endpoint.model), endpoint, step)
        except TimeoutError:
            raise CrewError("cancelled", "The program stopped waiting for this reply.") from None
        except Fault as fault:
            raise fault.explain(endpoint) from None
        finally:
            call.on_abandon = None
        if reply.fault:
            failure = reply.fault.explain(endpoint).failure
            key = call.route.key_in(call.headers, call.native.path)  # of which a program may have many
            raise PassedOn(failure.kind, Scrubber([key]).text(failure.message))
        return replace(reply.message, agent=step.agent, model=endpoint.label), reply

    def observe(self, event: Event) -> None:
        if type(event) is OutputDelta and event.step in self._written:
            self._written[event.step].append(event.text)
        elif type(event) is ModelRetried and event.step in self._written:
            self._written[event.step].clear()

    async def _translate(
        self, endpoint: Endpoint, request: ModelRequest, step: Step, limits: TaskLimits
    ) -> Message:
        """A reply that its length limit has cut is for the program to judge."""
        if left_out := request.settings.get("other", {}).keys() - self._left_out:
            self._left_out |= left_out
            names = ", ".join(
                "the provider's own tools" if each == "tools" else each for each in sorted(left_out)
            )
            step.emit(Warned, f"{endpoint.label} does not get these parts of the request: {names}.")
        described = self.models.describe(endpoint, request, step.agent)
        written = self._written[step.id] = []
        try:
            return await self.models.complete(endpoint, described, step, limits, RequestEncoder())
        except CrewError as error:
            if error.kind != "truncated":
                raise
            protocol = request.settings["protocol"]
            private = {NATIVE: {"protocol": protocol, "ending": _CUT_OFF[protocol]}}
            return Message("assistant", "".join(written), step.agent, model=endpoint.label, private=private)
        finally:
            del self._written[step.id]

    async def _pass_on(
        self, call: Call, native: wire.NativeRequest, endpoint: Endpoint, step: Step
    ) -> wire.Reply:
        is_as_sent = call.is_as_sent and native.body is call.native.body
        body, started = call.body if is_as_sent else native.body, monotonic()
        deltas, reader, first = _Deltas(step), None, 0.0
        is_billed = True
        try:
            headers = _readable(call.headers, is_as_sent=is_as_sent)
            async with await forward(
                self.connections, "POST", call.route, native.path, headers, body
            ) as upstream:
                first, is_billed = monotonic(), upstream.status == 200
                reader = wire.ReplyReader(native, upstream.status, deltas.text.append, deltas.thinking.append)
                await self._read(call, upstream, reader, deltas)
        except (Fault, CrewError) as error:
            is_billed = isinstance(error, Fault) and error.may_be_billed
            raise
        finally:
            reply = reader.finish() if reader else None
            deltas.emit()
            if is_billed:
                _charge(step, endpoint, reply, native.is_streamed, started, first)
        assert reply
        return reply

    async def _read(
        self, call: Call, upstream: aiohttp.ClientResponse, reader: wire.ReplyReader, deltas: "_Deltas"
    ) -> None:
        """The last piece stays here, so that the program's next call cannot come before this one's end."""
        call.open(upstream.status, end_to_end(upstream.headers))
        is_plain = upstream.headers.get("Content-Encoding", "identity").lower() == "identity"
        inflater, stream = None if is_plain else decompressor(), upstream.content
        is_held = self._holds_replies()
        if is_held and call.native.is_streamed and upstream.status == 200:
            call.hold()
        elif call.native.is_streamed and not stream.is_eof():
            await call.pass_on()
        deadline, has_ended = None, False
        try:
            while (data := await _next_piece(stream, deadline)) != b"":
                if data is None:  # the reply has said how it ends, but its connection stays open
                    if has_ended:
                        break
                    deadline = None
                else:
                    was_done, plain = reader.is_done, inflater.decompress(data) if inflater else data
                    call.add(data, plain)
                    reader.feed(plain)
                    if stream.at_eof():
                        break
                    has_ended = has_ended or (reader.is_done and bool(_LAST_EVENT.search(plain)))
                    if reader.is_done and (not was_done or (has_ended and not deadline)):
                        deadline = asyncio.get_running_loop().time() + _CLOSING_SECONDS
                if not (is_held or deadline):
                    await call.pass_on()
                deltas.emit_in_time()
        except (aiohttp.ClientError, OSError, zlib.error):
            if not has_ended:
                call.break_off()


async def _next_piece(stream: aiohttp.StreamReader, deadline: float | None) -> bytes | None:
    """Empty at the end, and None at the deadline."""
    if deadline is None:
        return await stream.readany()
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            return await stream.readany()
    return None


class _Deltas:
    """A reply's text, as one event for all that came at once."""

    def __init__(self, step: Step) -> None:
        self._step, self.text, self.thinking = step, list[str](), list[str]()
        self._count, self._emitted_at = 0, 0.0

    def emit_in_time(self) -> None:
        """The events are kept until the step ends, so a very long reply gets fewer."""
        self._count += 1
        if self._count < _MOST_DELTAS or monotonic() > self._emitted_at + _DELTA_SECONDS:
            self._emitted_at = monotonic()
            self.emit()

    def emit(self) -> None:
        if self.thinking:
            self._step.emit(ThinkingDelta, "".join(self.thinking))
            self.thinking.clear()
        if self.text:
            are_long = sum(map(len, self.text)) >= LONG_PIECE * len(self.text)
            for text in self.text if are_long else ["".join(self.text)]:
                self._step.emit(OutputDelta, "", text)
            self.text.clear()


def _with_key(endpoint: Endpoint, call: Call) -> Endpoint | None:
    """As our own client would call it. None where the program's key may not go there."""
    try:
        call.route.check(call.headers, call.native.path)
    except CrewError:
        return None
    key, url = call.route.key_in(call.headers, call.native.path), tidy_url(endpoint.provider, endpoint.url)
    keyed = replace(endpoint, url=url, key=key, key_name=endpoint.key_name if key else "")
    return keyed.on_responses if call.native.protocol == "responses" else keyed


def _readable(headers: Headers, *, is_as_sent: bool) -> Headers:
    """They ask only for a compression that we can read, and name none for a body that we wrote."""
    kept = []
    for name, value in headers:
        if name.lower() == "accept-encoding":
            known = (each for each in value.split(",") if each.partition(";")[0].strip().lower() in ENCODINGS)
            kept.append((name, ",".join(known).strip() or "identity"))
        elif is_as_sent or name.lower() != "content-encoding":
            kept.append((name, value))
    return kept


def _attempt(
    endpoint: Endpoint, request: ModelRequest, step: Step, limits: TaskLimits
) -> AbstractAsyncContextManager[None]:
    if not (cap := limits.stated_cap):
        return nullcontext()
    if not endpoint.prices.known:
        message = f"{cap} cannot hold, as the price of {endpoint.label} is not known."
        if not is_loopback(endpoint.url):
            raise CrewError(
                "limit", message, "Refresh the prices with `axcrew-tui prices`, or leave the cap out."
            )
        step.emit(Warned, message)
    return limits.attempt(step.id, estimate_of(endpoint, request, request.messages, step))


def _charge(
    step: Step, endpoint: Endpoint, reply: wire.Reply | None, is_streamed: bool, started: float, first: float
) -> None:
    usage, now = reply.usage if reply else None, monotonic()
    cost = endpoint.prices.cost(usage)
    if cost.total and reply and not reply.finish_reason:
        cost = replace(cost, complete=False)
    writing = now - first if first and is_streamed else 0.0
    step.emit(
        ModelCharged, endpoint.provider.name, endpoint.model, usage, cost, is_streamed, writing, now - started
    )
