"""A row's `_calls`, `_never` and `_history`, as a program writes them or a person types them into a cell."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.literals import parse_expression, read_literal, value_of
from axcrew_tui.engine.core.chat_form import from_dicts
from axcrew_tui.engine.grading.calls import Call
from axcrew_tui.engine.signature import FieldError
from axcrew_tui.engine.signature.scalars import load_json

RUBRIC, CALLS, NEVER, HISTORY = "_rubric", "_calls", "_never", "_history"
_NO_VALUE = ("", "-", "nan", "none", "null", "n/a", "<na>")
_STRAIGHT = str.maketrans("“”„‘’", '"""\'\'')
_IN_BRACKETS = r"""\((?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^()"'])*+\)"""
_BETWEEN_CALLS = re.compile(rf"({_IN_BRACKETS})|[-=]+>|[,;|\n>→，、]|[ \t](?:and|then)(?=[ \t])")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)
_ROLES = dict.fromkeys(("user", "human", "customer"), "user") | {"system": "system"}
_ROLES |= dict.fromkeys(("assistant", "ai", "bot", "agent"), "assistant")
_SPEAKER = re.compile(rf"(?im)^[ \t]*({'|'.join(_ROLES)})[ \t]*:[ \t]*")
_OTHER_SPEAKER = re.compile(r"\n[ \t]*\w+:")
_SPEAKER_IN_LINE = re.compile(r"(?i)(?:\\n|\s[|/;]\s?|[|;]?\s)(?=(?:user|assistant)[ \t]*:)")


def read_calls(column: str, value: Any) -> list[Call]:
    """From names, `name(key=value)` or `{name, arguments}`, in a list or in one text."""
    if isinstance(value, str):
        text = value.strip()
        if text.casefold() in _NO_VALUE:
            return []
        value = _data_in(text) if text.startswith(("[", "{")) else None
        if value is None:
            text = _LIST_MARK.sub("", text.removeprefix("[").removesuffix("]").translate(_STRAIGHT))
            pieces = _BETWEEN_CALLS.sub(lambda found: found[1] or "\0", text).split("\0")
            value = [piece for piece in pieces if piece.strip()]
    try:
        return [_call(item) for item in (value if isinstance(value, list | tuple) else [value])]
    except ValueError:
        forms = 'search, book(seats=2, city="Oslo"), or [{"name": "book", "arguments": {"seats": 2}}]'
        raise FieldError(f"'{column}' must list calls, such as {forms}.") from None


def read_history(value: Any) -> list[dict[str, Any]]:
    """From messages in OpenAI's chat form, or from lines that start with `user:` and `assistant:`."""
    if isinstance(value, str):
        if value.strip().casefold() in _NO_VALUE:
            return []
        is_one_line = "\n" not in value.strip()
        before, *said = _SPEAKER.split(_SPEAKER_IN_LINE.sub("\n", value) if is_one_line else value)
        if before.strip():
            value = _data_in(value.strip())
        else:
            turns = zip(said[::2], said[1::2], strict=True)
            value = [{"role": _ROLES[role.casefold()], "content": text.strip()} for role, text in turns]
            if all(each["role"] != "assistant" for each in value) and _OTHER_SPEAKER.search(said[-1]):
                value = None  # the reply would pass for a part of the question
    messages = [value] if isinstance(value, Mapping) else value
    if not (isinstance(messages, list | tuple) and all(isinstance(each, Mapping) for each in messages)):
        forms = '[{"role": "user", "content": "Hello"}], or lines that start with user: and assistant:'
        raise FieldError(f"'{HISTORY}' must list messages: {forms}")
    try:
        from_dicts([*messages, {"role": "user", "content": "the row's own"}])
    except CrewError as error:
        raise FieldError(error.failure.message.replace("messages[", f"{HISTORY}[", 1)) from None
    return list(map(dict, messages))


def _data_in(text: str) -> Any:
    """None where it is neither JSON nor as Python prints it."""
    for form in (text, text.translate(_STRAIGHT)):
        for read in (load_json, read_literal):
            with suppress(ValueError):
                return read(form)
    return None


def _call(item: Any) -> Call:
    if isinstance(item, str):
        return _typed_call(item.strip().strip("\"'`."))
    if isinstance(item, Mapping) and isinstance(item.get("function"), Mapping):  # as in a chat message
        item = item["function"]
    if not (isinstance(item, Mapping) and item.keys() <= {"name", "arguments"}):
        raise ValueError
    name, arguments = item.get("name"), item.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = _data_in(arguments)
    if not (isinstance(name, str) and name.strip() and isinstance(arguments, Mapping)):
        raise ValueError
    return {"name": name.strip(), "arguments": dict(arguments)}


def _typed_call(text: str) -> Call:
    name, bracket, rest = text.partition("(")
    if re.search(r"""[{}\[\]"')]""", name):
        raise ValueError
    match parse_expression(f"call({rest}" if bracket else "call()"):
        case ast.Call(ast.Name(), [], keywords) if all(each.arg for each in keywords):
            return _call({"name": name, "arguments": {each.arg: value_of(each.value) for each in keywords}})
        case ast.Call(ast.Name(), [ast.Dict() as arguments], []):
            return _call({"name": name, "arguments": value_of(arguments)})
    raise ValueError
