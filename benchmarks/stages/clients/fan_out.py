"""The functions before and after the fan-out, which both sides run."""

import re

CONCURRENCY = 8


def split(question: str) -> dict[str, list[str]]:
    """As many items as the question names, as in "Job each of 200"."""
    size = int(re.findall(r"of (\d+)", question)[0])
    return {"items": [f"Item {number} of {size}" for number in range(size)]}


def join(answer: list[str]) -> dict[str, str]:
    """All the answers on one line, in the items' order."""
    return {"report": " ".join(answer)}
