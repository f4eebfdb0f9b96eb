"""The protocols that we speak without litellm. Each takes OpenAI's chat form in, and gives its chunks out."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol, cast

from axcrew_tui.engine.models.endpoint import Endpoint

Json = dict[str, Any]
Translator = Callable[[Json], Json]


class Post(NamedTuple):
    url: str
    headers: dict[str, str]
    body: Json


class WireProtocol(Protocol):
    def post(self, endpoint: Endpoint, body: Json) -> Post: ...

    def translator(self) -> Translator | None:
        """For one reply. None where its events are chunks already."""


@cache
def protocol_named(name: str) -> WireProtocol:
    return cast(WireProtocol, import_module(f"{__name__}.{name}"))


def post_of(endpoint: Endpoint, body: Json) -> Post:
    """The request in the endpoint's protocol, with the user's own headers and keys over ours."""
    url, headers, encoded = protocol_named(endpoint.provider.protocol).post(endpoint, body)
    headers = {"Content-Type": "application/json", **headers}
    if own := endpoint.headers:
        replaced = {name.lower() for name in own}
        headers = {name: value for name, value in headers.items() if name.lower() not in replaced} | dict(own)
    extra = endpoint.extra_body
    return Post(url, headers, _merged(encoded, extra) if extra else encoded)


def _merged(body: Json, extra: Json) -> Json:
    """Objects are merged, `null` takes a key out, and more `tools` join the agent's."""
    merged = dict(body)
    for name, value in extra.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(body.get(name), dict):
            merged[name] = _merged(body[name], value)
        elif name == "tools" and isinstance(value, list):
            merged[name] = [*body.get(name, ()), *value]
        else:
            merged[name] = value
    return merged


@lru_cache
def url_of(base: str, path: str) -> str:
    """Either may have a query, and the base may end with the chat path already."""
    (address, _, own_query), (path, _, query) = base.partition("?"), path.partition("?")
    address = address.rstrip("/").removesuffix("/chat/completions").removesuffix(f"/{path}")
    query = "&".join(filter(None, (own_query, query)))
    return f"{address}/{path}?{query}" if query else f"{address}/{path}"


def chunk_of(delta: Json, finish_reason: str | None = None) -> Json:
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def chunks_of(deltas: list[Json], finish_reason: str | None) -> Json:
    """A whole reply as the chunks of its stream, which keep the order of its parts."""
    return {"chunks": [*map(chunk_of, deltas), chunk_of({}, finish_reason)]}


def in_order(message: Json, thoughts: list[Json]) -> Iterator[tuple[str, Any]]:
    """An assistant's thoughts, texts and calls as it wrote them, each with its kind."""
    text = "".join(part.get("text", "") for part in parts_of(message))
    rest = {"thought": iter(thoughts), "call": iter(message.get("tool_calls", ()))}
    for step in message.get("order", ()):
        if isinstance(step, int):  # characters of text
            if text[:step].strip():
                yield "text", text[:step]
            text = text[step:]
        elif item := next(rest[step], None):
            yield step, item
    for thought in rest["thought"]:
        yield "thought", thought
    if text.strip():
        yield "text", text
    for call in rest["call"]:
        yield "call", call


def usage_of(prompt: int, completion: int, cache_read: int, cache_write: int, reasoning: int) -> Json:
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "prompt_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


def schema_of(body: Json) -> Json | None:
    """What the reply must fit."""
    schema: Json | None = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return schema


def tool_choice_of(body: Json) -> tuple[str, str]:
    """`required`, `none` or nothing, and the one tool that must be called, if there is one."""
    choice = body.get("tool_choice") or ""
    if isinstance(choice, str):
        return choice, ""
    name = choice.get("function", {}).get("name", "")
    return "required" if name else "", name


def thinking_of(body: Json, facts: Json) -> tuple[Any, Any]:
    """The effort and the budget that were asked for. Neither, for a model that cannot think."""
    if not facts.get("supports_reasoning"):
        return None, None
    return body.get("reasoning_effort"), body.get("thinking", {}).get("budget_tokens")


def system_parts(sent: list[Json]) -> list[Json]:
    return [part for message in sent if message["role"] == "system" for part in parts_of(message)]


def parts_of(message: Json) -> list[Json]:
    """Without blank text, which both Anthropic and Gemini refuse."""
    content = message["content"] or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part for part in parts if part["type"] != "text" or part["text"].strip()]


def media_of(part: Json) -> tuple[str, str]:
    """The type and the base64 of an attachment, or no type and its URL."""
    if audio := part.get("input_audio"):
        return f"audio/{audio['format']}", audio["data"]
    file = part.get("file") or {}
    url: str = file.get("file_data") or file.get("file_id") or part["image_url"]["url"]
    head, is_inline, data = url.partition(";base64,") if url.startswith("data:") else ("", "", "")
    return (head.removeprefix("data:"), data) if is_inline else ("", url)


def without_none(values: Json) -> Json:
    return {name: value for name, value in values.items() if value is not None}


# For the models that take a number of tokens in place of an effort.
THINKING_TOKENS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
