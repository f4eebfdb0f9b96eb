"""A recorded model call as a shell command. The key stays a variable."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.references import REFERENCE, names_in
from axcrew_tui.engine.base.variables import load_variables
from axcrew_tui.engine.config.providers import LOCAL, find_provider, split_model
from axcrew_tui.engine.core.events import RequestShortened
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.models.address import config_of
from axcrew_tui.engine.models.context import shorten
from axcrew_tui.engine.models.encoder import RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice, resolve_endpoint
from axcrew_tui.engine.models.outgoing import prepare
from axcrew_tui.engine.models.parameters import goes_direct
from axcrew_tui.engine.models.protocols import post_of
from axcrew_tui.engine.models.quirks import Quirks
from axcrew_tui.engine.signature import DEFAULT_SIGNATURE

_SHELL_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Curl(NamedTuple):
    command: str
    note: str  # how it differs from the call that was made


def request_as_seen(recording: Recording, step: StepNode) -> ModelRequest:
    """With the history cut as it was for the model."""
    request: ModelRequest = recording.request_of(step)
    if shortening := step.last_note(RequestShortened):
        return replace(request, messages=tuple(shorten(request.messages, shortening.room)))
    return request


def as_curl(request: ModelRequest, variables: Mapping[str, str] | None = None) -> Curl:
    """`variables` say where another provider is, if the user chose one for this call."""
    request = replace(request, signature=request.signature or DEFAULT_SIGNATURE)
    endpoint, notes = _endpoint(request, variables), []
    provider = endpoint.provider
    if not goes_direct(endpoint, request):
        endpoint = _compatible(endpoint)
        notes.append(
            f"It goes to the OpenAI-compatible endpoint of {provider.title}, which may ignore some settings."
        )
    if provider is LOCAL:
        endpoint = replace(endpoint, url="${MODEL_URL}")
        notes.append("The embedded model has no lasting address: set MODEL_URL to that of a server of yours.")
    elif hidden := names_in(endpoint.url):
        notes.append(f"The record keeps no values from the URL's query: set {', '.join(hidden)}.")
    if endpoint.key_function:
        notes.append(f"Set API_KEY to what {endpoint.key_function} returns.")
    encoder, quirks = RequestEncoder(), Quirks() if request.model else Quirks.of_address(request.address)
    outgoing = prepare(endpoint, request, encoder, quirks, direct=True)
    outgoing.fill(encoder, request.system, request.with_nearest(quirks.shown(request.messages, endpoint)))
    outgoing.body.pop("stream", None)
    post = post_of(outgoing.endpoint, outgoing.body)
    parts = [f"curl -sS --url {_word(post.url)}"]
    parts += [f"-H {_word(f'{name}: {value}')}" for name, value in post.headers.items()]
    # On standard input, as a long prompt would not fit in an argument.
    parts.append(f"--data-binary @- <<'JSON'\n{json.dumps(post.body, indent=2)}\nJSON\n")
    return Curl(" \\\n  ".join(parts), " ".join(notes))


def _endpoint(request: ModelRequest, variables: Mapping[str, str] | None) -> Endpoint:
    """With references in the place of its key and of all else that the record leaves out."""
    address = request.address
    try:
        own, config = find_provider(address.get("provider", "")), config_of(address, request.settings)
    except ValueError as error:
        raise CrewError("input", "The record does not say where this call went.") from error
    provider, model = split_model(request.model) if request.model else (own, address.get("model", ""))
    if provider.route == own.route:
        if model != address.get("model"):
            args = config.provider_args.model_copy(update={"deployment_name": None})
            config = config.model_copy(update={"provider_args": args})
        url = "?".join(filter(None, (address.get("url"), address.get("query"))))
        endpoint = Endpoint(
            provider,
            model,
            url,
            address.get("keyName", ""),
            config,
            key_function=address.get("keyFunction", ""),
            headers=config.provider_args.headers,
        )
    else:
        variables = load_variables(Path.cwd()) if variables is None else variables
        config = config.model_copy(
            update={"provider": own.name, "ai": config.ai.model_copy(update={"model": "-"})}
        )
        endpoint = resolve_endpoint(config, ModelChoice(request.model), variables, None)
    name = endpoint.key_name if _SHELL_NAME.fullmatch(endpoint.key_name) else "API_KEY"
    return replace(endpoint, key=f"${{{name}}}" if endpoint.key_name or endpoint.key_function else "")


def _compatible(endpoint: Endpoint) -> Endpoint:
    provider, path = endpoint.provider, endpoint.provider.compatible_path
    if not endpoint.url or path is None:
        raise CrewError("input", f"{provider.title} has no endpoint that a plain curl command can call.")
    plain = replace(provider, protocol="openai", silent_context=0, own_tools=None, takes_budget=False)
    return replace(endpoint, provider=plain, url=endpoint.url.removesuffix(path) + path)


def _word(text: str) -> str:
    """One word for the shell, in which only our references are expanded."""
    if not REFERENCE.search(text):
        return shlex.quote(text)
    pieces, start = [], 0
    for reference in REFERENCE.finditer(text):
        name, default = reference["name"], reference["default"]
        if _SHELL_NAME.fullmatch(name):
            is_last = reference.end() == len(text) and not default
            fallback = f":-{_escaped(default)}" if default else ""
            pieces += [
                _escaped(text[start : reference.start()]),
                f"${name}" if is_last else f"${{{name}{fallback}}}",
            ]
            start = reference.end()
    return f'"{"".join(pieces)}{_escaped(text[start:])}"'


def _escaped(text: str) -> str:
    """Between double quotes. An interactive shell would look `!` up in its history."""
    return re.sub(r'[\\$`"]', r"\\\g<0>", text).replace("!", "\"'!'\"")
