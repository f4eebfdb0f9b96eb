"""Anthropic's Messages protocol. What each model takes comes from the price list."""

import json
from typing import Any

from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.protocols import (
    THINKING_TOKENS,
    Json,
    Post,
    chunk_of,
    chunks_of,
    in_order,
    media_of,
    parts_of,
    schema_of,
    system_parts,
    thinking_of,
    tool_choice_of,
    url_of,
    usage_of,
    without_none,
)

UNLISTED_MAX_TOKENS = 32_000  # the protocol requires a limit, and every current model takes this one
_SMALLEST_BUDGET = 1024
# A history with tool calls needs a list of tools, also after a handoff to an agent that has none.
_NO_TOOLS = {"tools": [{"name": "none", "input_schema": {"type": "object"}}], "tool_choice": {"type": "none"}}


def post(endpoint: Endpoint, body: Json) -> Post:
    facts, sent = endpoint.facts, body["messages"]
    limit = body.get("max_tokens") or facts.get("max_output_tokens") or UNLISTED_MAX_TOKENS
    thinking, effort = _thinking(facts, body, limit)
    schema = schema_of(body)
    output = {"effort": effort, "format": schema and {"type": "json_schema", "schema": _unbounded(schema)}}
    request = {
        "model": endpoint.model,
        "max_tokens": limit,
        "stream": body.get("stream"),
        "system": [_block(part) for part in system_parts(sent)] or None,
        "messages": _turns(sent),
        "stop_sequences": [stop for stop in body.get("stop", ()) if stop.strip()] or None,
        "thinking": thinking,
        "output_config": without_none(output) or None,
    }
    is_thinking = thinking and thinking["type"] != "disabled"
    if facts.get("supports_sampling_params", True) and not is_thinking:
        request |= {name: body.get(name) for name in ("temperature", "top_p", "top_k")}
    if tools := body.get("tools"):
        request["tools"] = [_tool(**tool["function"]) for tool in tools]
        choice, forced = tool_choice_of(body)
        if choice == "none":
            request["tool_choice"] = {"type": "none"}
        elif choice and not is_thinking:  # a thinking model cannot be made to call
            request["tool_choice"] = {"type": "tool", "name": forced} if forced else {"type": "any"}
    elif any("tool_calls" in message for message in sent):
        request |= _NO_TOOLS
    headers = {"anthropic-version": "2023-06-01"} | ({"x-api-key": endpoint.key} if endpoint.key else {})
    path = "messages" if endpoint.url.partition("?")[0].endswith("/v1") else "v1/messages"
    return Post(url_of(endpoint.url, path), headers, without_none(request))


def _thinking(facts: Json, body: Json, limit: int) -> tuple[Json | None, str | None]:
    """The `thinking` parameter, and the effort."""
    effort, budget = thinking_of(body, facts)
    adaptive = {"type": "adaptive"} | ({"display": "summarized"} if body.get("reasoning_summary") else {})
    if not (effort or budget):
        # Such a model thinks and bills for it anyway, but shows nothing unless it is asked.
        thinks = facts.get("thinking_on_by_default") or facts.get("thinking_always_on")
        return adaptive if thinks and "display" in adaptive else None, None
    if effort == "none":
        if facts.get("supports_between_tools_thinking"):
            return {"type": "between_tools"}, None
        can_stop = facts.get("thinking_on_by_default") and not facts.get("thinking_always_on")
        return {"type": "disabled"} if can_stop else None, None
    if facts.get("supports_adaptive_thinking") and not (budget and facts.get("supports_legacy_thinking")):
        effort = effort or next(
            (e for e in ("xhigh", "high", "medium") if budget >= THINKING_TOKENS[e]), "low"
        )
        if effort == "xhigh" and not facts.get("supports_xhigh_reasoning_effort"):
            effort = "high"
        return adaptive, "low" if effort == "minimal" else effort
    budget = max(min(budget or THINKING_TOKENS[str(effort)], limit - 1), _SMALLEST_BUDGET)
    if budget >= limit or _goes_on_from_unsigned_call(body["messages"]):
        return None, None
    return {"type": "enabled", "budget_tokens": budget}, None


def _goes_on_from_unsigned_call(sent: list[Json]) -> bool:
    """With a budget, a turn must have begun with signed thinking. One that another model began has none."""
    first_reply = None
    for message in reversed(sent):
        if message["role"] == "assistant":
            if "tool_calls" not in message:
                break
            first_reply = message
    return first_reply is not None and "thinking_blocks" not in first_reply


def _tool(name: str, description: str, parameters: Json) -> Json:
    return {"name": name, "description": description, "input_schema": parameters}


def _unbounded(schema: Any) -> Any:
    """Its structured output refuses bounds. The instructions state them, and the reply is checked."""
    if not isinstance(schema, dict):
        return [_unbounded(each) for each in schema] if isinstance(schema, list) else schema
    bounds = ("minimum", "maximum") if schema.get("type") == "number" else ()
    return {key: _unbounded(value) for key, value in schema.items() if key not in bounds}


def _turns(sent: list[Json]) -> list[Json]:
    turns: list[Json] = []
    for message in sent:
        if message["role"] == "system":
            continue
        if message["role"] == "assistant":
            role, blocks = "assistant", _reply_blocks(message)
        else:
            role, blocks = "user", [_block(part) for part in parts_of(message)]
        if message["role"] == "tool":
            blocks = [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks}]
            if "cache_control" in message:
                blocks[0]["cache_control"] = message["cache_control"]
        if turns and turns[-1]["role"] == role:  # the results of parallel calls must share one turn
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks or [{"type": "text", "text": "…"}]})
    return turns


def _reply_blocks(message: Json) -> list[Json]:
    thoughts = message.get("thinking_blocks", ())
    if "order" not in message:
        return [*thoughts, *map(_block, parts_of(message)), *map(_tool_use, message.get("tool_calls", ()))]
    return [
        _tool_use(item) if kind == "call" else {"type": "text", "text": item} if kind == "text" else item
        for kind, item in in_order(message, thoughts)
    ]


def _tool_use(call: Json) -> Json:
    function = call["function"]
    arguments = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call["id"], "name": function["name"], "input": arguments}


def _block(part: Json) -> Json:
    if part["type"] == "text":
        return part
    media_type, data = media_of(part)
    source = {"type": "base64", "media_type": media_type, "data": data}
    block = {
        "type": "image" if part["type"] == "image_url" else "document",
        "source": source if media_type else {"type": "url", "url": data},
    }
    return block | without_none({"cache_control": part.get("cache_control")})


class _Translator:
    def __init__(self) -> None:
        self._usage: Json = {}  # the end of a stream restates only what has changed

    def __call__(self, event: Json) -> Json:
        match event.get("type"):
            case "content_block_delta":
                return chunk_of(_delta(event["delta"], event["index"]))
            case "content_block_start":
                return chunk_of(_opening(event["content_block"], event["index"]))
            case "message_start":
                return self._counted({}, event["message"])
            case "message_delta":
                return self._counted(
                    chunk_of(_refusal(event["delta"]), event["delta"].get("stop_reason")), event
                )
            case "message":
                deltas = [_opening(block, index) for index, block in enumerate(event["content"])]
                return self._counted(chunks_of([*deltas, _refusal(event)], event["stop_reason"]), event)
        return event  # an error, or nothing

    def _counted(self, chunk: Json, event: Json) -> Json:
        usage = self._usage = self._usage | without_none(event.get("usage") or {})
        read, written = usage.get("cache_read_input_tokens", 0), usage.get("cache_creation_input_tokens", 0)
        prompt = usage.get("input_tokens", 0) + read + written
        thought = usage.get("output_tokens_details", {}).get("thinking_tokens", 0)
        return chunk | {"usage": usage_of(prompt, usage.get("output_tokens", 0), read, written, thought)}


def translator() -> _Translator:
    return _Translator()


def _refusal(ending: Json) -> Json:
    details = ending.get("stop_details") or {}
    return {"refusal": details.get("explanation")} if details.get("type") == "refusal" else {}


def _opening(block: Json, index: int) -> Json:
    match block["type"]:
        case "text":
            return {"content": block["text"]}
        case "tool_use":
            function = {"name": block["name"], "arguments": block.get("input")}
            return {"tool_calls": [{"index": index, "id": block["id"], "function": function}]}
        case "thinking" | "redacted_thinking":
            return {"reasoning": block.get("thinking", ""), "thinking_blocks": [block]}
    return {}


def _delta(delta: Json, index: int) -> Json:
    match delta["type"]:
        case "text_delta":
            return {"content": delta["text"]}
        case "input_json_delta":
            return {"tool_calls": [{"index": index, "function": {"arguments": delta["partial_json"]}}]}
        case "thinking_delta" | "signature_delta":
            return {"reasoning": delta.get("thinking"), "thinking_blocks": [delta | {"type": "thinking"}]}
    return {}
