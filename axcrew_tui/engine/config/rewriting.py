"""Changing one agent's keys in a crew file, and no other byte of it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import MAX_FILE_BYTES, describe_read_error, write_atomically
from axcrew_tui.engine.config.document import YAML_SUFFIXES, DocumentError, parse_document
from axcrew_tui.engine.config.inheritance import apply_defaults
from axcrew_tui.engine.config.problems import KeyPath, dotted
from axcrew_tui.engine.config.spans import Span, json_spans, yaml_spans
from axcrew_tui.engine.config.yaml_scalars import forms_of, quoted

_MARKED_CODECS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")  # the longest mark first
_COMES_AFTER = ("description", "name", "provider")  # a new key follows the first of these that is there
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_ENTRY_END = re.compile(r"[ \t]*(,?)[ \t]*(?:(?://|#)[^\r\n]*|/\*.*?\*/[ \t]*)?(?=\r?\n)")


class CrewFile:
    """The text of a crew file, with changes that are yet to be saved. `data` is what the text says."""

    def __init__(self, path: Path) -> None:
        self.path, self._is_yaml = path, path.suffix.lower() in YAML_SUFFIXES
        try:
            self._bytes = self._read()
            marks = {"\ufeff".encode(codec): codec for codec in _MARKED_CODECS}
            self._mark = next((mark for mark in marks if self._bytes.startswith(mark)), b"")
            self._codec = marks.get(self._mark) or json.detect_encoding(self._bytes)
            self.old_text = self.text = self._bytes.removeprefix(self._mark).decode(self._codec)
            self.data = parse_document(self.text, is_yaml=self._is_yaml)
        except (OSError, UnicodeDecodeError) as error:
            raise CrewError("config", f"{path.name} {describe_read_error(error)}") from error
        except DocumentError as error:
            raise CrewError("config", f"{path.name} {error}", "Mend it first.") from error

    def set(self, agent: int, keys: KeyPath, value: Any) -> None:
        """For that agent alone: whatever shared the old value through an anchor keeps it."""
        path = ("crew", agent, *keys)
        wanted = apply_defaults(_with(self.data, path, value))
        self._put(path, value)
        mended: list[KeyPath] = []
        while difference := next(_differences(wanted, apply_defaults(self.data), ()), None):
            if difference[0] in mended:
                raise self._defeat(path)
            mended.append(difference[0])
            self._put(*difference)

    def diff(self) -> list[str]:
        """Unified, without the two lines of headings."""
        old, new = (re.split(r"\r?\n", text.rstrip("\r\n")) for text in (self.old_text, self.text))
        return list(unified_diff(old, new, lineterm="", n=2))[2:]

    @property
    def has_changed(self) -> bool:
        """On disk, since it was read."""
        try:
            return self._read() != self._bytes
        except OSError:
            return True

    def save(self) -> None:
        if self.has_changed:
            message = f"{self.path.name} has changed since the diff was made, so nothing was written."
            raise CrewError("input", message, "Write again to see the new diff.")
        try:
            write_atomically(self.path, self._mark + self.text.encode(self._codec))
        except OSError as error:
            raise CrewError("setup", f"{self.path} cannot be written: {error.strerror}.") from error

    def _read(self) -> bytes:
        with self.path.open("rb") as file:
            if len(data := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
                raise CrewError("config", f"{self.path.name} is larger than a crew file may be.")
        return data

    def _put(self, path: KeyPath, value: Any) -> None:
        """Takes the first way of writing it that reads back as this value."""
        for text in self._writings(self.text, path, value):
            with suppress(DocumentError, LookupError, TypeError):
                data = parse_document(text, is_yaml=self._is_yaml)
                if _at(data, path) == value:
                    self.text, self.data = text, data
                    return
        raise self._defeat(path)

    def _writings(self, text: str, path: KeyPath, value: Any) -> Iterator[str]:
        parent = span = yaml_spans(text) if self._is_yaml else json_spans(text)
        depth, in_flow = 0, False
        while depth < len(path) and path[depth] in span.children:
            parent, span, depth = span, span.children[path[depth]], depth + 1
            in_flow |= parent.is_flow
        rest, here = path[depth:], _at(self.data, path[:depth]) if text is self.text else None
        if rest and span.kind == "mapping":
            text = _with_key(text, span, str(rest[0]), "~" if self._is_yaml else "null")
            value = _with(here, rest, value)[rest[0]]  # a merged mapping is replaced whole
            yield from self._writings(text, path[: depth + 1], value)
        elif rest and span.kind == "alias" and isinstance(here, dict):
            entry = f"{rest[0]}: {self._inline(_with(here, rest, value)[rest[0]])}"
            yield f"{text[: span.start]}{{<<: {text[span.start : span.end]}, {entry}}}{text[span.end :]}"
        else:
            value = _with(here, rest, value)
            yield from self._replacements(text, parent, span, value, in_flow=in_flow)

    def _replacements(
        self, text: str, parent: Span, span: Span, value: Any, *, in_flow: bool
    ) -> Iterator[str]:
        start, end, comment = span.start, span.end, ""
        if span.kind in ("mapping", "list") and not span.is_flow:
            start, end = span.key.end if span.key else start, _end_of(text, span)
        elif span.style in ("|", ">"):
            end = _end_of(text, span)
        elif not in_flow:
            comment = _match(_REST_OF_LINE, text, end)
            end += len(comment)
        head, tail = text[:start], text[end:]
        if span.key and start == span.key.end:
            head += ": "
        elif self._is_yaml and not head[-1].isspace():
            head += " "
        if self._is_yaml and isinstance(value, str):
            old = text[start : end - len(comment)].replace("\r\n", "\n")
            indent = _column(text, span.key.start if span.key else parent.start)
            forms = list(forms_of(value, old, span.style, indent, comment, in_flow=in_flow))
        else:
            forms = [self._inline(value) + comment]
        return (head + form.replace("\n", _newline(text)) + tail for form in forms)

    def _inline(self, value: Any) -> str:
        if self._is_yaml and isinstance(value, dict):
            entries = (
                f"{key if str(key).isidentifier() else quoted(key)}: {self._inline(inner)}"
                for key, inner in value.items()
            )
            return "{" + ", ".join(entries) + "}"
        return quoted(value)

    def _defeat(self, path: KeyPath) -> CrewError:
        message = f"{dotted(path)} cannot be changed in {self.path.name} without changing something else."
        return CrewError("config", message, "Nothing was written. Make the change in your editor.")


def _with_key(text: str, mapping: Span, name: str, value: str) -> str:
    """With a new entry, laid out as its neighbours are."""
    entries = mapping.children
    if not entries:
        return f"{text[: mapping.end - 1]}{quoted(name)}: {value}{text[mapping.end - 1 :]}"
    before = next((entries[key] for key in _COMES_AFTER if key in entries), [*entries.values()][-1])
    assert before.key
    entry, end = f"{before.key.style}{name}{before.key.style}: {value}", _end_of(text, before)
    lead = text[before.key.start - _column(text, before.key.start) : before.key.start]
    line = _newline(text) + re.sub(r"\S", " ", lead) + entry
    if not mapping.is_flow:
        end += len(_match(_REST_OF_LINE, text, end))
        return text[:end] + line + text[end:]
    if lead.strip() or not (rest := _ENTRY_END.match(text, end)):
        return f"{text[:end]}, {entry}{text[end:]}"
    comma = rest[1]  # where the entry before has none, it was the last
    return text[:end] + ("" if comma else ",") + rest[0] + line + comma + text[rest.end() :]


def _end_of(text: str, span: Span) -> int:
    """Without the blank lines after it, unless it keeps them as part of its text."""
    if span.children and not span.is_flow:
        return _end_of(text, [*span.children.values()][-1])
    if span.style not in ("|", ">"):
        return span.end
    written = text[span.start : span.end]
    keeps = "+" in written.split(maxsplit=1)[0]
    return span.start + len(re.sub(r"\r?\n *\Z" if keeps else r"\r?\n[ \r\n]*\Z", "", written))


def _column(text: str, position: int) -> int:
    return position - text.rfind("\n", 0, position) - 1


def _newline(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _match(pattern: re.Pattern[str], text: str, position: int) -> str:
    return found[0] if (found := pattern.match(text, position)) else ""


def _at(data: Any, path: KeyPath) -> Any:
    for part in path:
        data = data[part]
    return data


def _with(data: Any, path: KeyPath, value: Any) -> Any:
    """A copy with that value. What an anchor shares is not changed."""
    if not path:
        return value
    part, rest = path[0], path[1:]
    if isinstance(data, list):
        return [_with(item, rest, value) if index == part else item for index, item in enumerate(data)]
    own = data if isinstance(data, dict) else {}
    return own | {part: _with(own.get(part), rest, value)}


def _differences(wanted: Any, found: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Each with its wanted value. A key that is null is as good as absent."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key in wanted | found:
            yield from _differences(wanted.get(key), found.get(key), (*path, key))
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for index, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif wanted != found:
        yield path, wanted
