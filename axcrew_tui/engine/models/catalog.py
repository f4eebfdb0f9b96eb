"""litellm's lists of models and providers, read as data: importing litellm takes seconds."""

import json
import re
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PRICES = "model_prices_and_context_window_backup.json"
_DECODER = json.JSONDecoder(parse_float=Decimal)


def _litellm_file(name: str) -> bytes:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return (Path(spec.origin).parent / name).read_bytes()


@lru_cache(maxsize=1024)
def model_facts(provider: str, model: str) -> dict[str, Any]:
    """The model's entry in the price list, or {}. With no provider, whichever lists that bare name."""
    prices = _litellm_file(_PRICES)
    for key in (f"{provider}/{model}", model):
        # Parsing all 5 MB for one entry would be a fifth of a command's start.
        start = prices.find(b"\n    %s: {\n" % json.dumps(key).encode())
        if start >= 0:
            entry = prices[prices.index(b": {\n", start) + 2 : prices.index(b"\n    }", start) + 6]
            facts: dict[str, Any] = _DECODER.decode(entry.decode())
            if key != model or facts.get("litellm_provider", "").startswith(provider):
                return facts
    return {}


@cache
def chat_models() -> dict[str, dict[str, Any]]:
    everything = _DECODER.decode(_litellm_file(_PRICES).decode())
    return {name: facts for name, facts in everything.items() if facts.get("mode") in ("chat", "responses")}


@cache
def litellm_providers() -> frozenset[str]:
    documented = json.loads(_litellm_file("provider_endpoints_support_backup.json"))["providers"]
    source = _litellm_file("types/utils.py").decode()
    enum = source[source.index("class LlmProviders(") :].split("\n\n\n")[0]
    return frozenset([*documented, *re.findall(r'= "(.+?)"', enum)])
