"""A text as a YAML scalar, in the look of the one that it replaces."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

_WIDTH = 80  # the least at which a long line is folded
_UNWRITABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")
_SPACE = re.compile(r"(?<=\S) (?=\S)")


def quoted(value: object) -> str:
    """On one line. It is valid as JSON and as YAML, and holds any text."""
    return _UNWRITABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def forms_of(text: str, old: str, style: str, indent: int, comment: str, *, in_flow: bool) -> Iterator[str]:
    """The nearest to `old` first. Not each can hold every text, so the caller reads them back.

    `old` is the replaced scalar as written, `indent` its key's column, and `comment` the rest of its line.
    """
    header, *rest = old.split("\n")
    is_block = style in ("|", ">")
    if is_block:
        header, comment = re.split(r"(?=\s|$)", header, maxsplit=1)
    depths = [len(line) - len(line.lstrip(" ")) for line in rest if line.strip()]
    stated = re.search(r"\d", header) if is_block else None
    depth = indent + int(stated[0]) if stated else min(depths, default=indent + 2)
    folder = _Folder(rest if is_block else old.split("\n"))

    def indented(lines: list[str]) -> str:
        return "".join(f"\n{' ' * depth if line else ''}{line}" for line in lines)

    def block(sign: str) -> str:
        body = text.removesuffix("\n")
        keeps = body.endswith("\n") or ("+" in header and is_block)
        chomp = "-" if body == text else "+" if keeps else ""
        digit = str(depth - indent) if stated or body.lstrip("\n")[:1] in (" ", "\t") else ""
        is_same = is_block and sorted(header) == sorted(sign + digit + chomp)
        lines = folder.lines(body) if sign == ">" else body.split("\n")
        return (header if is_same else sign + digit + chomp) + comment + indented(lines)

    if is_block:
        yield block(style)
    elif "\n" not in text or style == '"' or (style and rest):
        written = {"": text, "'": "'" + text.replace("'", "''") + "'", '"': quoted(text)}[style]
        if rest:
            first, *more = folder.lines(written)
            yield first + indented(more) + comment
        yield written + comment
    if "\n" in text and not in_flow:
        yield block("|")
    yield quoted(text) + comment


class _Folder:
    """Breaks lines where the old text did, so that a changed word changes one line."""

    def __init__(self, old: list[str]) -> None:
        self._width = max([_WIDTH, *(len(line.strip()) for line in old)])
        words = [line.split() for line in old]
        self._breaks = {
            (*line[-2:], following[0]) for line, following in pairwise(words) if line and following
        }

    def lines(self, text: str) -> list[str]:
        lines: list[str] = []
        was_prose = False
        for paragraph in text.split("\n"):
            is_prose = paragraph[:1] not in ("", " ", "\t")
            if is_prose and was_prose:
                lines.append("")  # one break between two such lines would be read as a space
            lines += self._folded(paragraph) if is_prose else [paragraph]
            was_prose = is_prose if paragraph else was_prose
        return lines

    def _folded(self, paragraph: str) -> list[str]:
        first, *words = _SPACE.split(paragraph)
        lines = [first]
        for word in words:
            was_break = (*lines[-1].split()[-2:], word) in self._breaks
            if was_break or len(lines[-1]) + 1 + len(word) > self._width:
                lines.append(word)
            else:
                lines[-1] += f" {word}"
        return lines
