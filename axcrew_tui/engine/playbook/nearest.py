"""The examples that are nearest to an input, by SQLite's full-text search and its BM25 ranking."""

import re
import sqlite3
import threading
import unicodedata
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

from axcrew_tui.engine.playbook.example import LONGEST_INPUTS
from axcrew_tui.engine.playbook.playbook import Bullet, Playbook

# Ranking costs by the matching row, so a search leaves out the commonest words, which also say the least.
_MOST_MATCHES = 1000
_MOST_WORDS = 24
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_SEPARATORS = r"\s\x00-/:-@\[-`{-\xbf\u2000-\u206f\u3000-\u303f\ud800-\udfff"
_WORD = re.compile(f"([{_UNSPACED}]+)|[^{_SEPARATORS}{_UNSPACED}]+")
_SEARCH = """SELECT row
    FROM (SELECT rowid AS row, bm25(words) AS score FROM words WHERE words MATCH ? LIMIT ?)
    ORDER BY score, row LIMIT ?"""


class ExampleIndex:
    """One agent's. It follows the playbook that it is asked about, and indexes only what differs."""

    def __init__(self) -> None:
        self._playbook: Playbook | None = None
        self._known: dict[str, tuple[str, str]] = {}  # by id: the content, and the words of the inputs
        self._ids: dict[int, str] = {}
        self._frequency: Counter[str] = Counter()
        self._lock = threading.Lock()

    def nearest(self, playbook: Playbook, inputs: Mapping[str, Any], most: int) -> list[Bullet]:
        """The nearest first, and none that is muted. The latest fill up where too few share a word."""
        examples = playbook.examples_in_force
        with self._lock:
            if playbook is not self._playbook:
                self._follow(examples)
                self._playbook = playbook
            found = self._search(_words(inputs), most)
        rest = (each for each in reversed(examples) if each not in found)
        return [examples[each] for each in islice(chain(found, rest), most)]

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter ascii')")
        return database

    def _follow(self, examples: Mapping[str, Bullet]) -> None:
        known = self._known
        stale = [
            key for key, (text, _) in known.items() if key not in examples or examples[key].content != text
        ]
        with self._database as database:
            for key in stale:
                self._frequency.subtract(set(known.pop(key)[1].split()))
                database.execute("DELETE FROM words WHERE rowid = ?", (_row_of(key),))
            added = []
            for key in examples.keys() - known.keys():
                bullet, row = examples[key], _row_of(key)
                words = _words(bullet.noted("example")["inputs"])
                known[key], self._ids[row] = (bullet.content, " ".join(words)), key
                self._frequency.update(set(words))
                added.append((row, known[key][1]))
            database.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", sorted(added))

    def _search(self, words: list[str], most: int) -> list[str]:
        frequency, matches = self._frequency, 0
        chosen: list[str] = []
        # A word that no example has may still match by its stem.
        for word in sorted(set(words), key=lambda word: (not frequency[word], frequency[word], word)):
            if len(chosen) < _MOST_WORDS and (not chosen or matches + frequency[word] <= _MOST_MATCHES):
                chosen.append(word)
                matches += frequency[word]
        if not chosen:
            return []
        query = " OR ".join(f'"{word}"' for word in chosen)
        return [
            self._ids[row] for (row,) in self._database.execute(_SEARCH, (query, 2 * _MOST_MATCHES, most))
        ]


def _row_of(bullet_id: str) -> int:
    """Not a count, so that the order among equals does not depend on what was asked before."""
    return int.from_bytes(blake2b(bullet_id.encode(errors="replace"), digest_size=7).digest())


def _words(inputs: Mapping[str, Any]) -> list[str]:
    """A script without spaces goes by pairs of characters."""
    text = " ".join(islice(_texts(inputs), LONGEST_INPUTS))[: 2 * LONGEST_INPUTS]
    words: list[str] = []
    for match in _WORD.finditer(unicodedata.normalize("NFKC", text).casefold()):
        run = match[1]
        words += [run[at : at + 2] for at in range(max(len(run) - 1, 1))] if run else [match[0]]
    return words


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [] if "mimeType" in value else list(value.values())
    if isinstance(value, list):
        yield from chain.from_iterable(map(_texts, value))
    elif value is not None:
        yield str(value)[:LONGEST_INPUTS]
