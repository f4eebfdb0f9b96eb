"""OpenAI's Responses protocol. Nothing is stored there, so reasoning comes and goes back encrypted."""

from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.protocols import (
    Json,
    Post,
    Translator,
    chunk_of,
    chunks_of,
    in_order,
    tool_choice_of,
    usage_of,
    without_none,
)
from axcrew_tui.engine.models.protocols.openai import addressed

_SMALLEST_LIMIT = 16
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_THOUGHTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def post(endpoint: Endpoint, body: Json) -> Post:
    # An unlisted model may reason, and says so if it doesn't.
    reasons = not endpoint.facts or bool(endpoint.facts.get("supports_reasoning"))
    return addressed(endpoint, "responses", encode(body, reasons=reasons))


def encode(body: Json, *, reasons: bool) -> Json:
    """A request in the chat form as one of this protocol, which has no `stop` and no penalties."""
    sent, effort = body["messages"], body.get("reasoning_effort")
    has_instructions = sent[0]["role"] == "system" and isinstance(sent[0]["content"], str)
    limit = body.get("max_completion_tokens") or body.get("max_tokens")
    summary = "auto" if body.get("reasoning_summary") and effort != "none" else None
    reasoning = without_none({"effort": effort, "summary": summary})
    shape = body.get("response_format")
    choice, forced = tool_choice_of(body)
    request = {
        "instructions": sent[0]["content"] if has_instructions else None,
        "input": [item for message in (sent[1:] if has_instructions else sent) for item in _items(message)],
        "tools": [_tool(tool) for tool in body.get("tools", ())] or None,
        "tool_choice": {"type": "function", "name": forced} if forced else choice or None,
        "text": shape and {"format": {"type": shape["type"], **shape.get("json_schema", {})}},
        "reasoning": reasoning if reasons and reasoning else None,
        "include": ["reasoning.encrypted_content"] if reasons and body.get("encrypted_reasoning") else None,
        "max_output_tokens": limit and max(limit, _SMALLEST_LIMIT),
        "temperature": body.get("temperature"),
        "top_p": body.get("top_p"),
        "store": False,
        "stream": body.get("stream"),
    }
    return without_none(request)


def _tool(tool: Json) -> Json:
    # Unless it is told otherwise, this protocol makes every parameter a required one.
    return {"type": "function", **tool["function"], "strict": False} if "function" in tool else tool


def _items(message: Json) -> list[Json]:
    role, content = message["role"], message["content"]
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}]
    if role != "assistant":
        parts = content if isinstance(content, str) else [_part(part) for part in content]
        return [{"type": "message", "role": role, "content": parts}]
    items = []
    for kind, item in in_order(message, message.get("reasoning_items", ())):
        if kind == "call":
            items.append({"type": "function_call", "call_id": item["id"], **item["function"]})
        elif kind == "text":
            items.append(_said(item, message.get("phase")))
        elif item.get("encrypted_content") or item["type"] == "message":  # a bare id would be looked up
            items.append(item)
    while items and items[-1]["type"] == "reasoning":  # it is refused without what it led to
        items.pop()
    return items


def _said(text: str, phase: str | None) -> Json:
    return without_none({"type": "message", "role": "assistant", "content": text, "phase": phase})


def _part(part: Json) -> Json:
    match part["type"]:
        case "text":
            return {"type": "input_text", "text": part["text"]}
        case "image_url":
            return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
        case "file" if "://" in part["file"].get("file_id", ""):
            return {"type": "input_file", "file_url": part["file"]["file_id"]}
        case "file":
            return {"type": "input_file", **part["file"]}
    return part


def translator() -> Translator:
    progress: dict[int, str] = {}
    return lambda event: decode(event, progress)


def decode(event: Json, progress: dict[int, str]) -> Json:
    """An event or a whole response as a chunk. `progress` starts empty, and is kept for one reply.

    It says of each output item whether it is "begun", "commentary", "streamed" or "done".
    """
    kind, index = event.get("type"), event.get("output_index", 0)
    if kind == "response.output_text.delta":
        is_aside = progress.setdefault(index, "streamed") == "commentary"
        return chunk_of({"reasoning" if is_aside else "content": event["delta"]})
    if kind in _THOUGHTS:
        progress[index] = "streamed"
        return chunk_of({"reasoning": event["delta"]})
    if kind == "response.function_call_arguments.delta" and index in progress:
        progress[index] = "streamed"
        return chunk_of({"tool_calls": [{"index": index, "function": {"arguments": event["delta"]}}]})
    if kind == "response.reasoning_summary_part.added" and progress:
        return chunk_of({"reasoning": "\n\n"})
    if kind == "response.output_item.added":
        return _begun(event["item"], index, progress)
    if kind == "response.output_item.done":
        return chunk_of(_finished(event["item"], index, progress))
    if kind in _ENDS:
        return _ended(event["response"], progress)
    if kind == "error":
        return {"error": event.get("error") or event}
    if "output" in event:
        return _ended(event, progress)
    return {"error": event.get("error")}


def _begun(item: Json, index: int, progress: dict[int, str]) -> Json:
    if item.get("phase") == "commentary":
        progress[index] = "commentary"
    elif item["type"] == "function_call":
        progress[index] = "begun"
        return chunk_of(_call(item, index, None))
    return {}


def _finished(item: Json, index: int, progress: dict[int, str]) -> Json:
    """What the item's deltas have not said. Some servers send none."""
    before, progress[index] = progress.get(index), "done"
    is_told = before in ("streamed", "commentary")
    parts = item.get("content") or ()
    text = "".join(part.get("text") or "" for part in parts)
    if before == "done" or (is_told and item["type"] == "function_call"):
        return {}
    if item["type"] == "function_call":
        return _call(item, index, item.get("arguments"))
    if item["type"] == "reasoning":
        summary = item.get("summary") or []
        kept = {key: item.get(key) for key in ("type", "id", "encrypted_content")} | {"summary": summary}
        thought = text or "\n\n".join(part["text"] for part in summary)
        return {"reasoning": None if is_told else thought, "reasoning_items": [kept]}
    if item["type"] != "message":  # the provider's own tools
        return {}
    if item.get("phase") == "commentary" and before != "streamed":  # a remark on the way, and no answer
        return {"reasoning": None if is_told else text, "reasoning_items": [_said(text, "commentary")]}
    refusal = "".join(part.get("refusal") or "" for part in parts)
    return {"content": None if is_told else text, "phase": item.get("phase"), "refusal": refusal}


def _call(item: Json, index: int, arguments: str | None) -> Json:
    function = {"name": item["name"], "arguments": arguments}
    return {"tool_calls": [{"index": index, "id": item["call_id"], "function": function}]}


def _ended(response: Json, progress: dict[int, str]) -> Json:
    # A gateway may number the items otherwise here than in its stream, so they count only without one.
    output = () if "done" in progress.values() else response.get("output") or ()
    status = response.get("status") or "completed"
    reason = (response.get("incomplete_details") or {}).get("reason") or status
    chunk = chunks_of([_finished(item, index, progress) for index, item in enumerate(output)], reason)
    if usage := response.get("usage"):
        cache, thought = usage.get("input_tokens_details") or {}, usage.get("output_tokens_details") or {}
        chunk["usage"] = usage_of(
            usage.get("input_tokens", 0),
            usage.get("output_tokens", 0),
            cache.get("cached_tokens", 0),
            cache.get("cache_write_tokens", 0),
            thought.get("reasoning_tokens", 0),
        )
    return chunk | {"error": response.get("error")}
