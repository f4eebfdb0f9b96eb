"""What a column of tries says: its change to the prompt, and its replies."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from statistics import median
from typing import Any

from rich.console import Console
from rich.text import Text

from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.tool import handoff_name
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.debug.tries import Tries, Variant
from axcrew_tui.engine.debug.tries_replies import Try
from axcrew_tui.text.display import as_text, cost_label, duration, one_line
from axcrew_tui.text.word_diff import word_diff
from axcrew_tui.ui.widgets.hints import in_the_app
from axcrew_tui.ui.widgets.theme import Palette

_HANDOFF = handoff_name("")
_LONGEST = 50_000
_console = Console()  # wrapping asks for one, and prints nothing


def wrapped(text: Text, width: int, rows: int = 0) -> list[Text]:
    """With `rows`, no more than those, and the last says that there is more."""
    start = text[: (rows + 1) * (width + 1)] if rows else text
    lines = list(start.wrap(_console, width, overflow="fold"))
    if rows and (len(lines) > rows or len(start) < len(text)):
        lines = lines[:rows]
        lines[-1].rstrip()
        lines[-1].truncate(width - 2)
        lines[-1].append(" …")
    return lines


def change_lines(
    tries: Tries, variant: Variant | None, width: int, rows: int, palette: Palette
) -> list[Text]:
    """How its prompt differs from the recorded one. With no `variant`, the recorded definition."""
    was = tries.recorded
    if variant is None:
        return wrapped(Text(one_line(was.definition, 2000) or "No definition", palette.muted), width, rows)
    prompt = variant.prompt
    pairs = [
        ("", was.definition, prompt.definition),
        (f"{tries.message_title}: ", was.message, prompt.message),
    ]
    changed = [(title, old or "", new or "") for title, old, new in pairs if old != new]
    styles = {"same": palette.muted, "removed": f"strike {palette.error}", "added": palette.success}
    lines: list[Text] = []
    for title, old, new in changed:
        text, share = Text(title, palette.text), rows // len(changed)
        for kind, words in word_diff(old, new, width * share // 4):
            words = (
                printable(words[: width * rows]).expandtabs(1).replace("\n", " " if words.strip() else "↵")
            )
            if kind == "removed":  # what came in its place must stay in view
                words = words if len(words) <= width // 2 else words[: width // 2] + "…"
            text.append(words, styles[kind]).append(" " if kind == "removed" and words[-1] != " " else "")
        lines += wrapped(text, width, share)
    return lines or [Text("The same prompt", palette.muted)]


def figures(tries: Sequence[Try]) -> str:
    """Of one call: the median time and the mean cost of those that replied."""
    if not (replied := [each for each in tries if each.reply]):
        return ""
    total, count = sum((each.cost for each in replied), Cost()), len(replied)
    mean = Cost(total.prompt / count, total.completion / count, total.complete)
    return f"{duration(median(each.seconds for each in replied))} · {cost_label(mean)}"


def verdict(one: Try, palette: Palette) -> Text:
    """What it decided, or how far it is."""
    if one.failure:
        is_stopped = one.failure.kind == "cancelled"
        return Text("stopped", palette.muted) if is_stopped else Text("failed", f"bold {palette.error}")
    if not one.reply:
        doing = "writing…" if one.streamed else "thinking…" if one.is_thinking else "asking…"
        return Text(doing if one.has_started else "waiting", palette.warning)
    names = dict.fromkeys(call.name for call in one.reply.tool_calls)
    tools = ", ".join(name for name in names if not name.startswith(_HANDOFF))
    target = next((name.removeprefix(_HANDOFF) for name in names if name.startswith(_HANDOFF)), "")
    deeds = " and ".join(filter(None, [tools and f"calls {tools}", target and f"hands off to {target}"]))
    words = deeds or ("declines" if one.is_declined else "cannot be used" if one.fault else "answers")
    return Text(one_line(words), f"bold {palette.warning if one.fault else palette.text}")


def reply_lines(one: Try, original: Try, width: int, rows: int, palette: Palette) -> list[Text]:
    if one.has_ended:
        return _ended_lines(one, original, width, rows, palette)
    if not one.streamed:
        return wrapped(_text(one.note, palette.warning), width, rows) if one.note else []
    rows = rows or 20
    said = "\n".join("".join(pieces[-width * rows :]) for pieces in one.streamed.values())
    return wrapped(_text(said[-width * rows :], palette.muted), width)[-rows:]


@lru_cache(maxsize=512)
def _ended_lines(one: Try, original: Try, width: int, rows: int, palette: Palette) -> list[Text]:
    return wrapped(text, width, rows) if (text := Text("\n").join(_parts(one, original, palette))) else []


def _parts(one: Try, original: Try, palette: Palette) -> Iterator[Text]:
    if one.failure and one.failure.kind != "cancelled":
        yield _text(one.failure.message, palette.error)
        if hint := in_the_app(one.failure):
            yield _text(hint, palette.muted)
    if not one.reply:
        return
    if one.fault:
        yield _text(one.fault, palette.warning)
    calls, old_calls = one.reply.tool_calls, original.reply.tool_calls if original.reply else ()
    for call in calls:
        if len(calls) > 1:
            yield Text(one_line(call.name), "bold")
        namesakes = [each.arguments for each in old_calls if each.name == call.name]
        yield from _fields(call.arguments, namesakes, palette)
    if not calls and one.outputs and not one.is_plain:
        yield from _fields(one.outputs, [original.outputs] if original.outputs else [], palette)
    elif said := one.reply.text.strip():
        yield _text(said, f"italic {palette.muted}" if calls else "")


def _fields(values: Any, olds: Sequence[Any], palette: Palette) -> Iterator[Text]:
    """A value that the original had otherwise stands out."""
    if not isinstance(values, Mapping):
        yield _text(values)
        return
    for name, value in values.items():
        is_new = olds and not any(isinstance(old, Mapping) and old.get(name) == value for old in olds)
        shown = _text(value, f"underline {palette.accent}" if is_new else "")
        yield Text.assemble((f"{one_line(name)}: ", palette.muted), shown)


def _text(value: Any, style: str = "") -> Text:
    whole = as_text(value)
    more = (
        f"\n… and {len(whole) - _LONGEST:,} more characters. c copies all." if len(whole) > _LONGEST else ""
    )
    return Text(printable(whole[:_LONGEST]).expandtabs(4) + more, style)
