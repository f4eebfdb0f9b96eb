"""The column with no model: the answer of the nearest training row, by TF-IDF of character 3- to 5-grams."""

import math
import re
from collections import Counter

from benchmarks.learning.scoring import mark
from benchmarks.learning.task import Task

_NUMBER = re.compile(r"\d+")


def nearest(task: Task) -> dict:
    known = [_grams(row["input"]) for row in task.train]
    rows_with = Counter(gram for grams in known for gram in grams)

    def vector(grams: Counter) -> dict[str, float]:
        weights = {
            gram: count * (1 + math.log((1 + len(known)) / (1 + rows_with[gram])))
            for gram, count in grams.items()
        }
        length = math.hypot(*weights.values())
        return {gram: weight / length for gram, weight in weights.items()}

    vectors, marked = [vector(grams) for grams in known], []
    for row in task.test:
        asked = vector(_grams(row["input"]))
        cosines = [sum(weight * each.get(gram, 0) for gram, weight in asked.items()) for each in vectors]
        marked.append(mark(row, _carry_over(task.train[cosines.index(max(cosines))], row["input"])))
    return {"test": marked, "tokens": {"learning": {}, "test": {}}}


def _grams(text: str) -> Counter:
    words = [f" {word} " for word in re.findall(r"\w+", text.lower())]
    return Counter(
        word[at : at + size] for word in words for size in (3, 4, 5) for at in range(len(word) - size + 1)
    )


def _carry_over(neighbour: dict, text: str) -> str | list[dict]:
    """Its answer. A call gets the new input's number where it had its own, or it could never be right."""
    answer = neighbour["answer"]
    if isinstance(answer, str):
        return answer
    swaps = dict(zip(_numbers(neighbour["input"]), _numbers(text), strict=False))
    arguments = {name: swaps.get(value, value) for name, value in answer["arguments"].items()}
    return [answer | {"arguments": arguments}]


def _numbers(text: str) -> list[int]:
    return [int(found) for found in _NUMBER.findall(text)]
