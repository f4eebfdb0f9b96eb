"""Made-up text of any length, the same in every run."""

import random
import re
from collections.abc import Callable

LAST_WORD = "Zebra"
MARK = re.compile(rb"q(\d+)q")
_CHANCE = random.Random(1)
_WORDS = ["".join(_CHANCE.choices("etaoinshrdlucmfw", k=_CHANCE.randint(2, 9))) for _ in range(3000)]


def words(count: int) -> str:
    return " ".join(_CHANCE.choices(_WORDS, k=count))


def repeated(piece: Callable[[], str], size: int) -> str:
    pieces, length = [], 0
    while length < size:
        pieces.append(piece())
        length += len(pieces[-1])
    return "".join(pieces)


def paragraph() -> str:
    return f"{words(18).capitalize()} **{words(2)}** {words(12)} `{words(1)}` {words(14)}.\n\n"


def function() -> str:
    name, first, second = words(3).split()
    body = (
        f'    # {words(6)}\n    if {first} > 42:\n        return "{words(3)}"\n    return [{second}, 3.5]\n'
    )
    return f"def {name}({first}, {second}=None):\n{body}\n"


def table(size: int, columns: int = 4) -> str:
    def record() -> str:
        return f"| {' | '.join(words(1) for _ in range(columns))} |\n"

    return record() + "|---" * columns + "|\n" + repeated(record, size) + "\n"


def markdown(size: int) -> str:
    """Headings, paragraphs, lists, code and tables."""

    def section() -> str:
        items = "".join(f"- *{words(1)}* {words(9)}\n" for _ in range(4))
        code = f"```python\n{function()}{function()}```\n\n"
        return f"## {words(3).title()}\n\n{paragraph()}{items}\n{paragraph()}{code}{paragraph()}{table(150)}"

    _CHANCE.seed(size)
    return repeated(section, size)


def chunks(text: str, length: int) -> list[str]:
    return [*(text[start : start + length] for start in range(0, len(text), length)), f"\n\n{LAST_WORD}"]


def marked_chunks(text: str, length: int, first: int) -> list[str]:
    """Each ends in a word that holds its number, so that it can be told on the screen."""
    pieces = re.findall(rf"(?s).{{{length - 8},}}?[a-z](?= )", text)
    return [f"{piece} q{number}q" for number, piece in enumerate(pieces, first)]
