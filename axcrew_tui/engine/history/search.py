"""Full-text search. Words are split and folded here, so that the index and a query agree on them."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.core.events import Event, StepFinished, StepStarted, TaskFinished, TaskStarted
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.history.database import Execute

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese: each character is a word
_WORD = f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+"  # compiled when first needed, as that takes milliseconds
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}")
_SLICE = re.compile(r".{1,100000}\S*", re.DOTALL)  # ends between words
_LONGEST_WORD = 40
_MOST_WORDS = 32  # of a query


def words_of(text: str) -> list[str]:
    """Each once, without case or accents."""
    pattern = "[a-z0-9]+"
    if not text.isascii():
        text, pattern = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)), _WORD
    return [word[:_LONGEST_WORD] for word in dict.fromkeys(re.findall(pattern, text.casefold()))]


def note_words(execute: Execute, event: Event, scrubber: Scrubber) -> None:
    if not (text := " ".join(_texts(_said(event)))):
        return
    if words := words_of(_without_repeats(scrubber.text(text))):
        execute("INSERT INTO new_words VALUES (?, ?)", event.task, " ".join(["", *words]))


def index_task(execute: Execute, task: str) -> None:
    rows = execute("SELECT words FROM new_words WHERE task = ?", task)
    words = " ".join({word: None for (text,) in rows for word in text.split()})
    execute("INSERT INTO search (rowid, words) SELECT number, ? FROM tasks WHERE id = ?", words, task)
    execute("DELETE FROM new_words WHERE task = ?", task)


def matching(text: str) -> tuple[str, list[str]]:
    """A condition on `tasks`, and its parameters. Text with no word in it matches nothing."""
    words = words_of(text)[:_MOST_WORDS]
    if not words:
        return "0", []
    has_each = " AND ".join(["max(instr(words, ?))"] * len(words))
    condition = (
        "number IN (SELECT rowid FROM search WHERE search MATCH ? UNION ALL SELECT number FROM tasks"
        f" WHERE id IN (SELECT task FROM new_words GROUP BY task HAVING {has_each}))"
    )
    return condition, [" ".join(f'"{word}"*' for word in words), *(f" {word}" for word in words)]


def _without_repeats(text: str) -> str:
    """Nor base64. Most of a long text repeats, and splitting at spaces is far faster than `words_of`."""
    distinct: set[str] = set()
    for part in _SLICE.finditer(text):  # all its words at once would take ten times its memory
        distinct.update(_BASE64.sub("", " ".join(set(part[0].split()) - distinct)).split())
    return " ".join(distinct)


def _said(event: Event) -> list[Any]:
    match event:
        case TaskStarted():
            return [event.message, event.inputs]
        case StepStarted() if event.kind != "model":
            return [event.name, event.request]
        case StepFinished():
            said = event.result.content if isinstance(event.result, Message) else event.result
            return [said, event.error and event.error.message]
        case TaskFinished():
            return [event.outputs, event.error and event.error.message]
    return []


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
