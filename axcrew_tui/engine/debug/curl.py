"""A recorded model call as a shell command. The key stays a variable."""

import json
import re
import shlex
from dataclasses import replace
from typing import Any, NamedTuple

from axcrew_tui.engine.config.schema import ModelConfig
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import RequestShortened, StepFinished
from axcrew_tui.engine.models.context import shorten
from axcrew_tui.engine.models.endpoint import Endpoint, split_model
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.models.parameters import marks_cache, needs_download
from axcrew_tui.engine.models.protocols import protocol_named
from axcrew_tui.engine.models.providers import LOCAL, Provider, find_provider
from axcrew_tui.engine.models.wire import Wire
from axcrew_tui.engine.record.recording import RecordedStep, Recording

# Where a provider with a protocol of its own also takes OpenAI's, beside its address.
_COMPATIBLE_PATHS = {
    "gemini": "/openai",
    "ollama_chat": "/v1",
    "azure": "/openai/v1",
    "mistral": "",
    "deepseek": "",
    "openai": "",
}
_KEY = "KEY"  # stands in until the header is written with the variable
_COHERE = "https://api.cohere.ai/compatibility/v1"


class Curl(NamedTuple):
    command: str
    note: str  # how it differs from the call that was made


def request_as_seen(recording: Recording, step: RecordedStep) -> ModelRequest:
    """With the history cut as it was for the model."""
    request: ModelRequest = recording.request_of(step)
    for note in reversed(step.notes):
        if isinstance(note, StepFinished):  # of an earlier run
            break
        if isinstance(note, RequestShortened):
            return replace(request, messages=tuple(shorten(request.messages, note.room)))
    return request


def as_curl(request: ModelRequest) -> Curl:
    provider, model, url, key_name = _target(request)
    endpoint = Endpoint(
        provider, model, url, key_name, ModelConfig.model_validate({}), _KEY if key_name else ""
    )
    protocol = None if needs_download(endpoint, request) else provider.protocol
    body: dict[str, Any] = dict(request.settings)
    body.pop("num_ctx", None)
    marks = bool(protocol) and marks_cache(endpoint, direct=True)
    body["messages"] = Wire().messages(request.system, request.messages, endpoint.label, mark_cache=marks)
    if request.tools:
        body["tools"] = Wire().tools(request.tools)
    note = ""
    if protocol is None:
        endpoint = replace(endpoint, url=_compatible_url(provider, url))
        note = (
            f"It goes to the OpenAI-compatible endpoint of {provider.title}, which may ignore some settings."
        )
    post = protocol_named(protocol or "openai").post(endpoint, body)
    address = shlex.quote(post.url)
    if provider is LOCAL:
        address = '"$MODEL_URL/chat/completions"'
        note = "The embedded model has no lasting address: set MODEL_URL to that of a server of yours."
    parts = [f"curl -sS --url {address}", "-H 'Content-Type: application/json'"]
    variable = key_name if re.fullmatch(r"[A-Za-z_]\w*", key_name, re.ASCII) else "API_KEY"
    for name, value in post.headers.items():
        is_key = value.removeprefix("Bearer ") == _KEY
        header = f"{name}: {value}"
        parts.append(
            f'-H "{header.replace(_KEY, "$" + variable)}"' if is_key else f"-H {shlex.quote(header)}"
        )
    # On standard input, as a long prompt would not fit in an argument.
    parts.append(f"--data-binary @- <<'JSON'\n{json.dumps(post.body, indent=2)}\nJSON\n")
    return Curl(" \\\n  ".join(parts), note)


def _target(request: ModelRequest) -> tuple[Provider, str, str, str]:
    address = request.address
    try:
        own = find_provider(address.get("provider", ""))
    except ValueError as error:
        raise CrewError("input", "The record does not say where this call went.") from error
    provider, model = split_model(request.model) if request.model else (own, address.get("model", ""))
    model = model.removeprefix("responses/")
    if provider.route == own.route:
        return provider, model, address.get("url", ""), address.get("keyName", "")
    return provider, model, provider.url, next(iter(provider.key_names), "")


def _compatible_url(provider: Provider, url: str) -> str:
    if provider.route == "cohere_chat" and url == provider.url:
        return _COHERE
    if url and provider.route in _COMPATIBLE_PATHS:
        return url.removesuffix(_COMPATIBLE_PATHS[provider.route]) + _COMPATIBLE_PATHS[provider.route]
    raise CrewError("input", f"{provider.title} has no endpoint that a plain curl command can call.")
