"""Cutting a long value where its content says, so that a change leaves the other parts as they were."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from zlib import crc32

SHORTEST_TEXT, LONGEST_TEXT = 4_000, 16_000  # characters in a part
LONGEST_WHOLE = 1_000  # characters; a longer text is cut between lines
LONGEST_IN_LINES = 64_000
_FEWEST_CHARACTERS, _ONE_LINE_IN = 200, 8
FEWEST_ITEMS, MOST_ITEMS = 16, 256
_ONE_IN = 64  # items ends a part
# Each character counts as one of four letters. A part ends at a word of them, which `find` spots quickly.
_LETTERS = bytes(b"abcd"[blake2b(bytes([code])).digest()[0] % 4] for code in range(256))
_WORD = b"abcdca"


def text_parts(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > LONGEST_TEXT:
        first, last = start + SHORTEST_TEXT, start + LONGEST_TEXT
        window = text[first:last]
        codes = window.encode() if window.isascii() else window.encode("utf-32-le", "surrogatepass")[::4]
        letters = codes.translate(_LETTERS)
        # Text of few kinds of characters may lack the whole word.
        ends = (letters.find(_WORD[:length]) for length in (6, 5, 4, 2))
        end = next((first + end for end in ends if end >= 0), last)
        yield text[start:end]
        start = end
    yield text[start:]


def line_parts(text: str) -> Iterator[str]:
    """Smaller parts, for a text such as a playbook, of which each version differs by a line or two."""
    start = end = 0
    for line in text.splitlines(keepends=True):
        end += len(line)
        if end - start > _FEWEST_CHARACTERS and not crc32(line.encode(errors="replace")) % _ONE_LINE_IN:
            yield text[start:end]
            start = end
    if end > start:
        yield text[start:]


def item_parts(items: Iterable[object], fewest: int = FEWEST_ITEMS, one_in: int = _ONE_IN) -> Iterator[slice]:
    start = end = 0
    for end, mark in enumerate(map(crc32, map(str.encode, map(ascii, items))), 1):
        if (not mark % one_in and end - start >= fewest) or end - start == MOST_ITEMS:
            yield slice(start, end)
            start = end
    if end > start:
        yield slice(start, end)
