"""One result in full: its input, the expected and actual text with their diff, and the checks."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from rich.console import Console
from rich.text import Text

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.evals.results import Detail, Result
from axcrew_tui.text.display import as_text, one_line
from axcrew_tui.ui.widgets.theme import Palette

_LABEL_WIDTH = 10
_LONGEST = 50_000
_WORD = re.compile(r"\w+|[^\w\s]")
_CHECK_TITLES = {"_calls": "Missing", "_never": "Forbidden", "_rejected": "Rejected", "metric": "Metric"}


def detail_lines(
    result: Result, detail: Detail, width: int, palette: Palette, *, is_airy: bool
) -> list[Text]:
    """A long text takes a while, so call it off the UI's thread."""
    console, lines = Console(), list[Text]()
    for title, text in _sections(result, detail, palette):
        if lines and is_airy:
            lines.append(Text())
        for number, line in enumerate(text.wrap(console, max(width - _LABEL_WIDTH, 8), overflow="fold")):
            lines.append(Text.assemble((("" if number else title).ljust(_LABEL_WIDTH), palette.muted), line))
    return lines


def _sections(result: Result, detail: Detail, palette: Palette) -> Iterator[tuple[str, Text]]:
    yield "Input", _fields({name: _text(value) for name, value in detail.inputs.items()}, palette)
    expected = {name: _text(value) for name, value in detail.expected.items()}
    actual = {name: _text(value) for name, value in detail.outputs.items()}
    failed = {check.name for check in result.failed}
    for name in expected.keys() & actual.keys():
        is_wrong = bool(failed & {name, "judge"})
        colours = (palette.success, palette.error) if is_wrong else (palette.accent, palette.accent)
        _mark_differences(expected[name], actual[name], *(f"underline {colour}" for colour in colours))
    is_named = len(expected.keys() | actual.keys()) > 1
    if expected:
        yield "Expected", _fields(expected, palette, is_named)
    if detail.rejected:
        yield (
            "Not",
            _fields({name: _text(value) for name, value in detail.rejected.items()}, palette, is_named),
        )
    if actual:
        yield "Actual", _fields(actual, palette, is_named)
    if result.error:
        yield "Error", _text(result.error, palette.warning)
    if detail.judge_reason:
        sign = ("× ", palette.error) if "judge" in failed else ("✓ ", palette.success)
        yield "Judge", Text.assemble(sign, _text(detail.judge_reason))
    for check in result.failed:
        if check.name in _CHECK_TITLES:
            yield _CHECK_TITLES[check.name], _text(check.reason, palette.error)
    if detail.rubric:
        yield "Rubric", _text(detail.rubric)
    if detail.calls:
        yield "Calls", Text("\n").join(_call(call, palette) for call in detail.calls)
    if detail.history:
        yield "Earlier", Text("\n").join(_message(message, palette) for message in detail.history)


def _text(value: Any, style: str = "") -> Text:
    whole = as_text(value)
    rest = len(whole) - _LONGEST
    more = f"\n… and {rest:,} more characters. Enter opens the task." if rest > 0 else ""
    return Text(printable(whole[:_LONGEST]).expandtabs(4) + more, style)


def _fields(texts: Mapping[str, Text], palette: Palette, is_named: bool = False) -> Text:
    if len(texts) == 1 and not is_named:
        return next(iter(texts.values()))
    named = (Text.assemble((f"{one_line(name)}: ", palette.muted), text) for name, text in texts.items())
    return Text("\n").join(named)


def _call(call: Mapping[str, Any], palette: Palette) -> Text:
    return Text.assemble((one_line(call["name"]), palette.accent), " ", _text(call["arguments"]))


def _message(message: Mapping[str, Any], palette: Palette) -> Text:
    said = message.get("content") or message.get("tool_calls", "")
    return Text.assemble((f"{one_line(message['role'])}: ", palette.muted), _text(said))


def _mark_differences(first: Text, second: Text, first_style: str, second_style: str) -> None:
    """Styles the words that only one of the two has."""
    words = [list(_WORD.finditer(text.plain)) for text in (first, second)]
    old, new = ([word[0].casefold() for word in found] for found in words)
    for kind, *bounds in SequenceMatcher(None, old, new).get_opcodes():
        for text, found, style, (start, end) in zip(
            (first, second), words, (first_style, second_style), (bounds[:2], bounds[2:]), strict=True
        ):
            if kind != "equal" and start < end:
                text.stylize(style, found[start].start(), found[end - 1].end())
