"""An agent's `ai` and `options` as the parameters of a request, and the way that the request takes."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from pydantic.alias_generators import to_camel

from axcrew_tui.engine.config.providers import PROVIDERS, Provider
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.own_tools import own_tools, search_settings, searches
from axcrew_tui.engine.models.protocols import THINKING_TOKENS, media_of, schema_of, without_none
from axcrew_tui.engine.signature import parse_signature

_OWN_SETTINGS = dict.fromkeys(setting for provider in PROVIDERS for setting in provider.own_settings)
_ANY_SERVER = Provider("", "", "", output_format="strict")
_SAMPLING = ("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty", "stop")
_NO_TOOLS_IN_CHAT = re.compile(r"gpt-(5\.([4-9]|\d\d)|[6-9])")  # while they reason


def idle_settings(endpoint: Endpoint) -> Iterator[tuple[str, str]]:
    """The keys that are set but mean nothing to this provider."""
    message = f"has no effect on {endpoint.provider.title}."
    for setting in _OWN_SETTINGS:
        section, name = setting.split(".")
        if getattr(getattr(endpoint.config, section), name) and setting not in endpoint.provider.own_settings:
            yield f"{to_camel(section)}.{to_camel(name)}", message
    if endpoint.config.ai.top_k is not None and "top_k" in _service(endpoint).refuses:
        yield "ai.topK", message


def is_streamed(endpoint: Endpoint) -> bool:
    return False not in (endpoint.config.ai.stream, endpoint.config.options.stream)


def context_tokens(endpoint: Endpoint) -> int | None:
    stated = endpoint.config.provider_args.context_tokens or endpoint.facts.get("max_input_tokens")
    return stated or endpoint.provider.silent_context or None


def goes_direct(endpoint: Endpoint, request: ModelRequest) -> bool:
    provider = endpoint.provider
    if provider.protocol in ("anthropic", "gemini"):
        # litellm guesses how an unlisted model thinks, and knows Gemini's own tools.
        is_guess = not endpoint.facts and _effort(endpoint)
        return not (is_guess or own_tools(endpoint) or needs_download(endpoint, request))
    return provider.protocol is not None


def goes_to_responses(endpoint: Endpoint, request: ModelRequest, habits: Collection[str]) -> bool:
    """Whether a provider that has both of OpenAI's protocols is asked in the newer one."""
    provider, facts = endpoint.provider, endpoint.facts
    if provider.protocol != "openai":
        return False
    if "responses" in habits or endpoint.needs_responses or searches(endpoint):
        return True
    if "no_responses" in habits or not provider.has_responses:
        return False
    if facts.get("mode") == "responses" or _links_file(request):
        return True
    if (_effort(endpoint) or facts.get("default_reasoning_effort")) == "none":
        return False
    if provider.is_imitated and endpoint.is_own and facts.get("supports_reasoning"):
        return True  # only there does it show its reasoning, and keep it from one call to the next
    return bool(request.tools and _NO_TOOLS_IN_CHAT.match(endpoint.model))


def needs_download(endpoint: Endpoint, request: ModelRequest) -> bool:
    """Gemini wants the type of a file, which a URL doesn't tell."""
    return endpoint.provider.protocol == "gemini" and any(not media_of(part)[0] for part in _media(request))


def settings_of(endpoint: Endpoint, request: ModelRequest, *, direct: bool) -> dict[str, Any]:
    """What an OpenAI-shaped request says of how to answer."""
    ai, service = endpoint.config.ai, _service(endpoint)
    budget = endpoint.config.options.thinking_token_budget
    exact_budget = isinstance(budget, int) and service.takes_budget
    parameters = {
        service.limit_name: ai.max_tokens,
        "temperature": ai.temperature,
        "top_p": ai.top_p,
        "top_k": None if "top_k" in service.refuses else ai.top_k,
        "presence_penalty": ai.presence_penalty,
        "frequency_penalty": ai.frequency_penalty,
        "stop": ai.stop_sequences or None,
        "reasoning_effort": ai.effort if exact_budget else _effort(endpoint),
        "thinking": {"type": "enabled", "budget_tokens": budget} if exact_budget else None,
        "response_format": _response_format(endpoint, request, direct),
        "search_parameters": search_settings(endpoint),
        "num_ctx": context_tokens(endpoint) if service.silent_context else None,
    }
    return _program_settings(endpoint, request) | without_none(parameters)


def _program_settings(endpoint: Endpoint, request: ModelRequest) -> dict[str, Any]:
    """What an attached program asked for, as far as this model takes it. Its settings name its protocol."""
    asked, service, facts = request.settings, _service(endpoint), endpoint.facts
    if "protocol" not in asked:
        return {}
    settings = {name: asked.get(name) for name in _SAMPLING if name not in service.refuses}
    if isinstance(limit := asked.get("max_tokens"), int):
        settings[service.limit_name] = min(limit, facts.get("max_output_tokens") or limit)
    if facts.get("supports_reasoning") and asked.get("reasoning_effort") in (*THINKING_TOKENS, "none"):
        settings["reasoning_effort"] = asked["reasoning_effort"]
    if request.tools and asked.get("tool_choice") != "auto":
        settings["tool_choice"] = asked.get("tool_choice")
    takes_format = not facts or facts.get("supports_response_schema")
    shape = asked.get("response_format")
    if isinstance(shape, dict) and shape.get("type") != "text" and takes_format:
        fits = not request.tools or service.formats_beside_tools
        enforced = {"type": "json_object"} if service.output_format == "object" else shape
        settings["response_format"] = enforced if fits else None
    return without_none(settings)


def describe(endpoint: Endpoint, request: ModelRequest, notes: dict[str, str] | None = None) -> ModelRequest:
    """The request with where it goes and how, so that its record says all that was sent."""
    settings = request.settings
    if "protocol" not in settings:
        settings = settings_of(endpoint, request, direct=goes_direct(endpoint, request))
    elif schema := schema_of(
        settings
    ):  # a program's prompt need not state it, and not every model is held to it
        text = (
            f"Your final answer is only JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}"
        )
        request = replace(request, instructions=request.instructions | {"reply format": text})
    return replace(request, settings=settings, address=endpoint.address | (notes or {}))


def _service(endpoint: Endpoint) -> Provider:
    """The profile of whoever really answers."""
    return _ANY_SERVER if endpoint.provider.is_imitated and not endpoint.is_own else endpoint.provider


def _media(request: ModelRequest) -> list[dict[str, Any]]:
    lists = [message.content for message in request.messages if isinstance(message.content, list)]
    return [part for parts in lists for part in parts if part["type"] != "text"]


def _links_file(request: ModelRequest) -> bool:
    """OpenAI's chat protocol takes no URL of a file."""
    return any("://" in part.get("file", {}).get("file_id", "") for part in _media(request))


def _effort(endpoint: Endpoint) -> str | None:
    budget = endpoint.config.options.thinking_token_budget
    if isinstance(budget, int):
        return endpoint.config.ai.effort or (
            "low" if budget <= 5000 else "medium" if budget <= 10000 else "high"
        )
    return endpoint.config.ai.effort or ("high" if budget == "highest" else budget)


def _response_format(endpoint: Endpoint, request: ModelRequest, direct: bool) -> dict[str, Any] | None:
    signature, service = parse_signature(request.signature), _service(endpoint)
    if signature.is_plain or (endpoint.facts and not endpoint.facts.get("supports_response_schema")):
        return None
    is_repair = request.repair and direct and endpoint.provider.protocol in ("openai", "responses")
    if (request.tools and not (service.formats_beside_tools or is_repair)) or own_tools(endpoint):
        return None
    if service.output_format == "object":
        return {"type": "json_object"}
    if request.may_decline:
        if service.most_unions:
            return None  # every output would be optional
        signature = signature.with_decline()
    strict = signature.strict_output_schema() if service.output_format != "schema" else None
    if strict and service.most_unions and _unions(strict) > service.most_unions:
        return None
    if not strict and service.output_format == "strict_only":
        return None  # it cannot hold a free-form `json` field
    schema = {"name": "outputs", "strict": bool(strict), "schema": strict or signature.output_schema()}
    return {"type": "json_schema", "json_schema": schema}


def _unions(schema: dict[str, Any]) -> int:
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), schema.get("items")]
    return int("anyOf" in schema) + sum(_unions(each) for each in inner if each)
