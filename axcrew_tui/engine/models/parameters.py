"""An agent's `ai`, `options` and `providerArgs` as the parameters of a request."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.messages import ModelRequest
from axcrew_tui.engine.models.protocols import media_of, without_none
from axcrew_tui.engine.models.providers import LOCAL, OPENAI
from axcrew_tui.engine.models.wire import Wire
from axcrew_tui.engine.signature import parse_signature

# Ollama silently cuts a prompt to its own small default, so we state a size and keep within it.
OLLAMA_CONTEXT_TOKENS = 16384
_GEMINI = ("gemini", "vertex_ai")
_ONLY_FOR = {
    ("options", "code_execution"): _GEMINI,
    ("options", "google_search_retrieval"): _GEMINI,
    ("options", "search_parameters"): ("xai",),
    ("provider_args", "resource_name"): ("azure",),
    ("provider_args", "deployment_name"): ("azure",),
    ("provider_args", "version"): ("azure",),
    ("provider_args", "project_id"): ("vertex_ai",),
    ("provider_args", "region"): ("vertex_ai", "bedrock"),
    ("provider_args", "referer"): ("openrouter",),
    ("provider_args", "title"): ("openrouter",),
}


def idle_settings(endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """The keys that are set but mean nothing to this provider."""
    for (section, name), routes in _ONLY_FOR.items():
        if getattr(getattr(endpoint.config, section), name) and endpoint.provider.route not in routes:
            yield f"{to_camel(section)}.{to_camel(name)}", f"has no effect on {endpoint.provider.title}."
    if endpoint.config.ai.top_k is not None and _is_openai(endpoint):
        yield "ai.topK", "has no effect on OpenAI."


def is_streamed(endpoint: Endpoint) -> bool:
    return False not in (endpoint.config.ai.stream, endpoint.config.options.stream)


def searches(endpoint: Endpoint) -> bool:
    """A provider's own search has a fee that no token count shows."""
    options, route = endpoint.config.options, endpoint.provider.route
    if route == "xai":
        return options.search_parameters is not None and options.search_parameters.get("mode") != "off"
    return route in _GEMINI and options.google_search_retrieval not in (None, False)


def context_tokens(endpoint: Endpoint) -> int | None:
    unlisted = OLLAMA_CONTEXT_TOKENS if endpoint.provider.route == "ollama_chat" else None
    return endpoint.config.provider_args.context_tokens or endpoint.facts.get("max_input_tokens") or unlisted


def goes_direct(endpoint: Endpoint, request: ModelRequest) -> bool:
    if endpoint.model.startswith("responses/") or endpoint.provider.protocol is None:
        return False
    facts = endpoint.facts
    if endpoint.provider.protocol != "openai":
        # litellm guesses how an unlisted model thinks, and knows Gemini's own tools.
        is_guess = not facts and _effort(endpoint)
        return not (is_guess or any(_provider_tools(endpoint)) or needs_download(endpoint, request))
    if not endpoint.is_own:
        return True
    # OpenAI's chat protocol refuses tools while a recent model reasons; litellm moves those to Responses.
    effort = _effort(endpoint) or facts.get("default_reasoning_effort")
    reasons_with_tools = request.tools and facts.get("supports_reasoning") and effort != "none"
    return facts.get("mode") != "responses" and not (_is_openai(endpoint) and reasons_with_tools)


def marks_cache(endpoint: Endpoint, *, direct: bool) -> bool:
    provider = endpoint.provider
    return "claude" in endpoint.model and (
        provider.protocol != "openai" or not direct or provider.route == "openrouter"
    )


def needs_download(endpoint: Endpoint, request: ModelRequest) -> bool:
    """Gemini wants the type of a file, which a URL doesn't tell."""
    if endpoint.provider.protocol != "gemini":
        return False
    lists = (message.content for message in request.messages if not isinstance(message.content, str))
    return any(part["type"] != "text" and not media_of(part)[0] for parts in lists for part in parts)


def settings_of(endpoint: Endpoint, request: ModelRequest, *, direct: bool) -> dict[str, Any]:
    """What an OpenAI-shaped request says of how to answer."""
    ai, options, route = endpoint.config.ai, endpoint.config.options, endpoint.provider.route
    budget = options.thinking_token_budget
    exact_budget = isinstance(budget, int) and route in ("anthropic", "bedrock", *_GEMINI)
    parameters = {
        "max_completion_tokens" if _is_openai(endpoint) else "max_tokens": ai.max_tokens,
        "temperature": ai.temperature,
        "top_p": ai.top_p,
        "top_k": None if _is_openai(endpoint) else ai.top_k,
        "presence_penalty": ai.presence_penalty,
        "frequency_penalty": ai.frequency_penalty,
        "stop": ai.stop_sequences or None,
        "reasoning_effort": ai.effort if exact_budget else _effort(endpoint),
        "thinking": {"type": "enabled", "budget_tokens": budget} if exact_budget else None,
        "response_format": _response_format(endpoint, request, direct),
        "search_parameters": _snake_keys(options.search_parameters) if route == "xai" else None,
        "num_ctx": context_tokens(endpoint) if route == "ollama_chat" else None,
    }
    return without_none(parameters)


def body_of(endpoint: Endpoint, request: ModelRequest, wire: Wire, *, direct: bool) -> dict[str, Any]:
    """All of an OpenAI-shaped request but its model and messages."""
    body = settings_of(endpoint, request, direct=direct) | {"stream": is_streamed(endpoint)}
    if body["stream"]:
        body["stream_options"] = {"include_usage": True}
        if endpoint.provider is LOCAL:
            body["return_progress"] = True
    if tools := [*wire.tools(request.tools), *_provider_tools(endpoint)]:
        body["tools"] = tools
    return body


def _is_openai(endpoint: Endpoint) -> bool:
    return endpoint.provider.route == OPENAI.route and endpoint.is_own


def _effort(endpoint: Endpoint) -> str | None:
    budget = endpoint.config.options.thinking_token_budget
    if isinstance(budget, int):
        return endpoint.config.ai.effort or (
            "low" if budget <= 5000 else "medium" if budget <= 10000 else "high"
        )
    return endpoint.config.ai.effort or ("high" if budget == "highest" else budget)


def _provider_tools(endpoint: Endpoint) -> Iterator[dict[str, Any]]:
    if endpoint.provider.route in _GEMINI:
        if endpoint.config.options.code_execution:
            yield {"codeExecution": {}}
        if searches(endpoint):
            yield {"googleSearch": {}}  # the successor of googleSearchRetrieval, which current models refuse


def _response_format(endpoint: Endpoint, request: ModelRequest, direct: bool) -> dict[str, Any] | None:
    signature = parse_signature(request.signature)
    if signature.is_plain or (endpoint.facts and not endpoint.facts.get("supports_response_schema")):
        return None
    is_repair = request.repair and direct and endpoint.provider.protocol == "openai"
    if request.tools and not (_is_openai(endpoint) or is_repair):
        return None  # some servers stop calling tools once a format is set
    if any(_provider_tools(endpoint)):
        return None
    if request.may_decline:
        if endpoint.provider.route == "anthropic":
            return None  # it takes only a few optional fields
        signature = signature.with_decline()
    wants_strict = endpoint.provider is not LOCAL and endpoint.provider.route in (
        "openai",
        "azure",
        "anthropic",
    )
    strict = signature.strict_output_schema() if wants_strict else None
    if not strict and endpoint.provider.route == "anthropic":
        return None  # its structured output cannot hold a free-form `json` field
    schema = {"name": "outputs", "strict": bool(strict), "schema": strict or signature.output_schema()}
    return {"type": "json_schema", "json_schema": schema}


def _snake_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {to_snake(key): _snake_keys(inner) for key, inner in value.items()}
    return [_snake_keys(inner) for inner in value] if isinstance(value, list) else value


def describe(endpoint: Endpoint, request: ModelRequest) -> ModelRequest:
    """The request with where it goes and how, so that its record says all that was sent."""
    settings = settings_of(endpoint, request, direct=goes_direct(endpoint, request))
    address = {
        "provider": endpoint.provider.name,
        "model": endpoint.model,
        "url": endpoint.url.partition("?")[0],
        "keyName": endpoint.key_name,
    }
    return replace(request, settings=settings, address=address)
