"""litellm's lists of models and providers, read as data: importing litellm takes seconds."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PRICES = "model_prices_and_context_window_backup.json"
_ENTRY_END = b"\n    }"
_DECODER = json.JSONDecoder(parse_float=Decimal)


@cache
def _litellm_path(name: str) -> Path:
    spec = find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent / name


@lru_cache(maxsize=1024)
def model_facts(provider: str, model: str) -> dict[str, Any]:
    """The model's entry in the price list, or {}. With no provider, whichever lists that bare name."""
    entries = dict(_entries_ending_with(model))
    bare = entries.get(model, {})
    return entries.get(f"{provider}/{model}") or (
        bare if bare.get("litellm_provider", "").startswith(provider) else {}
    )


def _entries_ending_with(name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Parsing all 5 MB would add a fifth to a command's time, and holding them a tenth to its memory."""
    sign, rest = json.dumps(name)[1:].encode() + b": {\n", b""
    with _litellm_path(_PRICES).open("rb") as prices:
        while block := prices.read(1 << 16):
            whole_entries, _, rest = (rest + block).rpartition(_ENTRY_END)
            if sign in whole_entries:
                for entry in whole_entries.split(_ENTRY_END):
                    if sign in entry:
                        yield from _DECODER.decode("{" + entry.decode().lstrip("{,") + "}}").items()


@cache
def chat_models() -> dict[str, dict[str, Any]]:
    everything = _DECODER.decode(_litellm_path(_PRICES).read_text("utf-8"))
    return {name: facts for name, facts in everything.items() if facts.get("mode") in ("chat", "responses")}


@cache
def litellm_providers() -> frozenset[str]:
    documented = json.loads(_litellm_path("provider_endpoints_support_backup.json").read_bytes())["providers"]
    source = _litellm_path("types/utils.py").read_text("utf-8")
    enum = source[source.index("class LlmProviders(") :].split("\n\n\n")[0]
    return frozenset([*documented, *re.findall(r'= "(.+?)"', enum)])
