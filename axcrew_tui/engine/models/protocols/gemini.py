"""Gemini's generateContent protocol. What each model takes comes from the price list, or its name."""

import json
import re
from urllib.parse import quote

from axcrew_tui.engine.models.encoder import UNSIGNED
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.protocols import (
    THINKING_TOKENS,
    Json,
    Post,
    Translator,
    chunk_of,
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

BEFORE_3 = re.compile(r"gemma|gemini-([12]\b|exp)")  # these need no signatures, and Gemini's take a budget
_PRIVATE = "provider_specific_fields"  # as litellm names it, which may serve the next call


def post(endpoint: Endpoint, body: Json) -> Post:
    facts, sent, model = endpoint.facts, body["messages"], endpoint.model.removeprefix("models/")
    is_early = bool(BEFORE_3.match(model))
    schema = schema_of(body)
    config = {
        "maxOutputTokens": body.get("max_tokens"),
        "stopSequences": body.get("stop"),
        "responseMimeType": schema and "application/json",
        "responseJsonSchema": schema,
        "thinkingConfig": _thinking(facts, body, model),
    }
    if facts.get("supports_sampling_params", True):
        config |= {
            "temperature": body.get("temperature"),
            "topP": body.get("top_p"),
            "topK": body.get("top_k"),
        }
    if is_early:
        config["presencePenalty"] = body.get("presence_penalty")
        config["frequencyPenalty"] = body.get("frequency_penalty")
    system = [_part(part) for part in system_parts(sent)]
    functions = [_function(**tool["function"]) for tool in body.get("tools", ())]
    turns = _turns(sent, None if is_early else UNSIGNED)
    if not facts.get("supports_system_messages", True):  # Gemma
        turns[0]["parts"][:0], system = system, []
    choice, forced = tool_choice_of(body)
    calling = {
        "mode": "NONE" if choice == "none" else "ANY",
        "allowedFunctionNames": [forced] if forced else None,
    }
    request = {
        "systemInstruction": {"parts": system} if system else None,
        "contents": turns,
        "tools": [{"functionDeclarations": functions}] if functions else None,
        "toolConfig": {"functionCallingConfig": without_none(calling)} if choice else None,
        "generationConfig": without_none(config) or None,
    }
    action = "streamGenerateContent?alt=sse" if body.get("stream") else "generateContent"
    headers = {"x-goog-api-key": endpoint.key} if endpoint.key else {}
    return Post(
        url_of(endpoint.url, f"models/{quote(model, safe='')}:{action}"), headers, without_none(request)
    )


def _thinking(facts: Json, body: Json, model: str) -> Json | None:
    effort, budget = thinking_of(body, facts)
    is_shown = bool(body.get("reasoning_summary") and facts.get("supports_reasoning")) and effort != "none"
    shown = {"includeThoughts": is_shown}
    if not (effort or budget):
        is_off = model.startswith("gemini-2.5-flash-lite")  # until it gets a budget
        return shown if is_shown and not is_off else None
    if model.startswith("gemma"):  # its thinking is on or off
        return shown | {"thinkingLevel": "minimal" if effort in ("none", "minimal") else "high"}
    if BEFORE_3.match(model):
        if effort == "none" and facts.get("supports_none_reasoning_effort", True):
            return shown | {"thinkingBudget": 0}
        return shown | {"thinkingBudget": budget or THINKING_TOKENS.get(str(effort), THINKING_TOKENS["low"])}
    if effort in ("none", "minimal"):
        effort = "minimal" if facts.get("supports_minimal_reasoning_effort") else "low"
    elif effort in ("xhigh", "max"):
        effort = "xhigh" if facts.get("supports_xhigh_reasoning_effort") else "high"
    return shown | ({"thinkingLevel": effort} if effort else {"thinkingBudget": budget})


def _function(name: str, description: str, parameters: Json) -> Json:
    return {"name": name, "description": description, "parametersJsonSchema": parameters}


def _turns(sent: list[Json], unsigned: str | None) -> list[Json]:
    turns: list[Json] = []
    called: dict[str, Json] = {}  # what a result repeats of its call
    last_role = ""
    for message in sent:
        role = message["role"]
        if role == "system":
            continue
        if role == "tool":
            response = {"response": {"output": message["content"]}}
            parts: list[Json] = [{"functionResponse": called[message["tool_call_id"]] | response}]
        else:
            parts = [_part(part) for part in parts_of(message)]
        for index, call in enumerate(message.get("tool_calls", ())):
            private, function = call.get(_PRIVATE, {}), call["function"]
            named = called[call["id"]] = without_none({"name": function["name"], "id": private.get("id")})
            signature = private.get("thought_signature") or (None if index else unsigned)
            asked = named | {"args": json.loads(function["arguments"])}
            parts.append(without_none({"functionCall": asked, "thoughtSignature": signature}))
        parts = parts or [{"text": "…"}]
        if (signatures := message.get(_PRIVATE, {}).get("thought_signatures")) and "text" in parts[-1]:
            parts[-1]["thoughtSignature"] = signatures[0]
        if role == last_role:  # the results of parallel calls must share one turn
            turns[-1]["parts"] += parts
        else:
            turns.append({"role": "model" if role == "assistant" else "user", "parts": parts})
        last_role = role
    return turns


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"text": part["text"]}
    media_type, data = media_of(part)
    return {"inlineData": {"mimeType": media_type, "data": data}}


def translator() -> Translator:
    return _translate


def _translate(event: Json) -> Json:
    if candidates := event.get("candidates"):
        ending = candidates[0].get("finishReason")
        parts = candidates[0].get("content", {}).get("parts") or []
        chunk = chunk_of(_delta(parts), ending)
    elif event.get("promptFeedback", {}).get("blockReason"):
        chunk = chunk_of({}, "content_filter")
    else:
        chunk = dict(event)  # an error, or nothing
    if counts := event.get("usageMetadata"):
        prompt, cached = counts.get("promptTokenCount", 0), counts.get("cachedContentTokenCount", 0)
        # From the total, as the answer's own count may lack the thoughts.
        written = counts.get("totalTokenCount", prompt) - prompt
        chunk["usage"] = usage_of(prompt, written, cached, 0, counts.get("thoughtsTokenCount", 0))
    return chunk


def _delta(parts: list[Json]) -> Json:
    delta: Json = {}
    for part in parts:
        signature = part.get("thoughtSignature")
        if call := part.get("functionCall"):
            function = {"name": call["name"], "arguments": json.dumps(call.get("args", {}))}
            private = without_none({"thought_signature": signature, "id": call.get("id")})
            delta.setdefault("tool_calls", []).append({"function": function, _PRIVATE: private})
            continue
        kind = "reasoning" if part.get("thought") else "content"
        delta[kind] = delta.get(kind, "") + part.get("text", "")
        if signature:
            delta[_PRIVATE] = {"thought_signatures": [signature]}
    return delta
