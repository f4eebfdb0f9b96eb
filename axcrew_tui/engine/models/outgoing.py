"""A model call as it leaves: its protocol, and its body in OpenAI's chat form."""

import re
from typing import Any, NamedTuple

from axcrew_tui.engine.config.providers import LOCAL
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.models import parameters
from axcrew_tui.engine.models.encoder import Form, RequestEncoder
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.own_tools import own_tools
from axcrew_tui.engine.models.quirks import Quirks

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# How the open models spell their special tokens. The match is the first character.
_SPECIAL_TOKEN = re.compile(
    r"<(?=[|\uff5c][^\s<>]+>|[a-z_]+\|>|/?(?:s|think|tool_call|tool_response)>|(?:bos|eos|(?:start|end)_of_\w+)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|THINK)\])"
)


class Outgoing(NamedTuple):
    endpoint: Endpoint  # with the protocol of this call
    body: dict[str, Any]  # it gets its messages last, as they are cut to the room that the rest leaves
    form: Form

    def fill(self, encoder: RequestEncoder, system: str, messages: tuple[Message, ...]) -> None:
        self.body["messages"] = encoder.messages(system, messages, self.form)
        if self.endpoint.provider is LOCAL:
            self.body.update(
                {key: _as_text(self.body[key]) for key in ("messages", "tools") if key in self.body}
            )


def prepare(
    endpoint: Endpoint, request: ModelRequest, encoder: RequestEncoder, quirks: Quirks, *, direct: bool
) -> Outgoing:
    if direct and parameters.goes_to_responses(endpoint, request, quirks.habits):
        endpoint = endpoint.on_responses
    provider, habits = endpoint.provider, endpoint.provider.habits | quirks.habits
    protocol, is_claude = provider.protocol if direct else None, "claude" in endpoint.model
    body = parameters.settings_of(endpoint, request, direct=direct)
    body.pop("search_parameters", None)  # it becomes tools
    body["stream"] = parameters.is_streamed(endpoint) and "stream" not in quirks.refused
    if body["stream"] and "stream_options" not in provider.refuses:
        body["stream_options"] = {"include_usage": True}
    if body["stream"] and provider is LOCAL:
        body["return_progress"] = True
    functions = encoder.tools(request.tools, plain_keys=is_claude or "plain_keys" in habits)
    if tools := [*functions, *own_tools(endpoint)]:
        body["tools"] = tools
    if protocol not in ("openai", None) and endpoint.config.options.show_thoughts:
        body["reasoning_summary"] = True
    if protocol == "responses":
        body["encrypted_reasoning"] = True
    for name in quirks.refused:
        body.pop(name, None)
    if "reasoning_effort" in body and protocol in ("openai", "responses"):
        _fit_effort(body, endpoint)
    is_new = "new_limit" in habits or (provider.resource_url and endpoint.facts.get("supports_reasoning"))
    if is_new and "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    marks_cache = is_claude and (protocol not in ("openai", "responses") or provider.passes_cache_marks)
    return Outgoing(endpoint, body, Form(endpoint.label, protocol, habits, marks_cache, provider.file_part))


def _as_text(value: Any) -> Any:
    """llama.cpp reads the spelling of a special token as that token, unless a zero-width space breaks it."""
    if isinstance(value, dict):
        return {_as_text(key): _as_text(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return _SPECIAL_TOKEN.sub("\\g<0>\u200b", value) if isinstance(value, str) else value


def _fit_effort(body: dict[str, Any], endpoint: Endpoint) -> None:
    effort = body["reasoning_effort"] = _nearest(body["reasoning_effort"], endpoint.facts)
    if endpoint.provider.has_thinking_switch:
        body["thinking"] = {"type": "disabled" if effort == "none" else "enabled"}
        if effort == "none":
            del body["reasoning_effort"]


def _nearest(effort: str, facts: dict[str, Any]) -> str:
    """Of the efforts that the price list gives the model. A wish to think never becomes `none`."""
    flags = {level: facts.get(f"supports_{level}_reasoning_effort") for level in _EFFORTS}
    usual = (level for level, flag in flags.items() if flag or (flag is None and level in _EFFORTS[:5]))
    is_known = any(flag is not None for flag in flags.values())
    levels = facts.get("reasoning_effort_levels") or (list(usual) if is_known else _EFFORTS)
    if effort in levels:
        return effort
    wanted = _EFFORTS.index(effort)
    thinking = [level for level in _EFFORTS[1:] if level in levels]
    return min(thinking, key=lambda level: abs(_EFFORTS.index(level) - wanted), default=effort)
