"""OpenAI's chat protocol, which is the engine's own form."""

from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.models.protocols import Json, Post, url_of


def post(endpoint: Endpoint, body: Json) -> Post:
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    if endpoint.provider.route == "openrouter":
        args = endpoint.config.provider_args
        named = {"HTTP-Referer": args.referer, "X-Title": args.title}
        headers |= {name: " ".join(value.split()) for name, value in named.items() if value}
    return Post(url_of(endpoint.url, "chat/completions"), headers, {"model": endpoint.model, **body})


def translator() -> None:
    return None
