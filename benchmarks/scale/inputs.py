"""Made-up text and records. Words come as unevenly as in a language, and some are not ASCII."""

import random
from itertools import accumulate
from typing import Any

_LETTERS = "etaoinshrdlucmfwypvbgk" * 8 + "éüßж"
_BYTES_A_WORD, _BYTES_A_RECORD = 7, 200


class Inputs:
    def __init__(self, seed: object) -> None:
        self.chance = chance = random.Random(str(seed))
        self.words = ["".join(chance.choices(_LETTERS, k=chance.randint(3, 9))) for _ in range(20_000)]
        self._zipf = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def text(self, words: int) -> str:
        return " ".join(self.chance.choices(self.words, cum_weights=self._zipf, k=words))

    def line(self, size: int) -> str:
        """About so many bytes, with no break."""
        phrases = [self.text(20) for _ in range(5000)]
        return " ".join(self.chance.choices(phrases, k=size // (20 * _BYTES_A_WORD)))

    def records(self, size: int) -> dict[str, dict[str, Any]]:
        """By id, and about so many bytes as JSON."""
        notes, chance = [self.text(15) for _ in range(5000)], self.chance
        return {
            f"{chance.getrandbits(48):012x}": {
                "note": chance.choice(notes),
                "price": chance.randrange(10**5) / 100,
                "tags": chance.choices(self.words, k=3),
            }
            for _ in range(size // _BYTES_A_RECORD)
        }
