"""Whether two outputs are the same."""

import json
import unicodedata
from collections.abc import Mapping
from typing import Any


def canonical(value: Any) -> str:
    """The same for two values that match. Text ignores case, outer spaces and its Unicode form, and only
    real numbers go by value: "01234" is not "1234"."""
    if isinstance(value, Mapping):
        return json.dumps({key: canonical(item) for key, item in value.items()}, sort_keys=True)
    if isinstance(value, list):
        return json.dumps([canonical(item) for item in value])
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip().casefold())


def mismatches(wanted: Mapping[str, Any], prediction: Mapping[str, Any]) -> list[str]:
    return [name for name, value in wanted.items() if canonical(value) != canonical(prediction.get(name))]
