"""A recorded model call as a shell command. The key stays a variable."""

import json
import re
import shlex
from dataclasses import replace
from typing import Any, NamedTuple

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import RequestShortened, StepFinished
from axcrew_tui.engine.models.context import shorten
from axcrew_tui.engine.models.endpoint import split_model
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.models.protocols import url_of
from axcrew_tui.engine.models.providers import LOCAL, Provider, find_provider
from axcrew_tui.engine.models.wire import Wire
from axcrew_tui.engine.record.recording import RecordedStep, Recording

# Where a provider with a protocol of its own also takes OpenAI's, beside its address.
_COMPATIBLE_PATHS = {
    "anthropic": "/v1",
    "gemini": "/openai",
    "ollama_chat": "/v1",
    "azure": "/openai/v1",
    "mistral": "",
    "deepseek": "",
    "openai": "",
}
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
    body: dict[str, Any] = {"model": model, **request.settings}
    body.pop("num_ctx", None)
    body["messages"] = Wire().messages(
        request.system, request.messages, f"{provider.name}/{model}", mark_cache=False
    )
    if request.tools:
        body["tools"] = Wire().tools(request.tools)
    address, note = _address(provider, url)
    parts = [f"curl -sS --url {address}", "-H 'Content-Type: application/json'"]
    if key_name:
        variable = key_name if re.fullmatch(r"[A-Za-z_]\w*", key_name, re.ASCII) else "API_KEY"
        parts.append(f'-H "Authorization: Bearer ${variable}"')
    # On standard input, as a long prompt would not fit in an argument.
    parts.append(f"--data-binary @- <<'JSON'\n{json.dumps(body, indent=2)}\nJSON\n")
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


def _address(provider: Provider, url: str) -> tuple[str, str]:
    if provider is LOCAL:
        return '"$MODEL_URL/chat/completions"', (
            "The embedded model has no lasting address: set MODEL_URL to that of a server of yours."
        )
    note = ""
    if provider.protocol != "openai":
        note = (
            f"It goes to the OpenAI-compatible endpoint of {provider.title}, which may ignore some settings."
        )
        if provider.route == "cohere_chat" and url == provider.url:
            url = _COHERE
        elif url and provider.route in _COMPATIBLE_PATHS:
            url = url.removesuffix(_COMPATIBLE_PATHS[provider.route]) + _COMPATIBLE_PATHS[provider.route]
        else:
            raise CrewError("input", f"{provider.title} has no endpoint that a plain curl command can call.")
    return shlex.quote(url_of(url, "chat/completions")), note
