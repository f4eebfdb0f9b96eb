"""Stages and their steps in words, for the app and the commands alike."""

from typing import TYPE_CHECKING, Any

from axcrew_tui.engine.core.events import StageForm, StepStarted
from axcrew_tui.text.display import as_text, one_line

if TYPE_CHECKING:
    from axcrew_tui.engine.core.hooks import Pending

MOST_LISTED = 10  # the items of a larger forEach are counted, and listed only on request
_NAMING_KEYS = ("name", "title", "path", "file", "filename", "id", "mimeType")
_GROUPS = ("stages", "parallel", "repeat")


def form_of(started: StepStarted) -> StageForm | None:
    """None for a step that is no stage."""
    return started.stage.form if started.stage else None


def step_kind(started: StepStarted) -> str:
    """A group goes by its form, and a tool that is a stage is a function."""
    if started.stage is None or started.kind == "agent":
        return started.kind
    return "function" if started.kind == "tool" else started.stage.form


def step_label(started: "StepStarted | Pending") -> str:
    """What a step is called in a list of steps."""
    mark = started.stage
    if mark and mark.form == "item":
        return f"item {mark.number}: {item_name(started)}"
    if mark and mark.form == "round":
        return f"round {mark.number} of {mark.count}"
    if mark and mark.form == "forEach":
        return "for each" if started.name in _GROUPS else f"{one_line(started.name)} for each"
    return one_line(started.name)


def item_name(started: "StepStarted | Pending") -> str:
    request = started.request
    return value_name(next(iter(request.values()), "") if isinstance(request, dict) else "")


def value_name(value: Any) -> str:
    """An item goes by its value, and a record by the field that names it."""
    if isinstance(value, dict) and value:
        named = (value[key] for key in _NAMING_KEYS if value.get(key) not in (None, ""))
        value = next(named, None) or " · ".join(one_line(each) for each in list(value.values())[:4])
    return one_line(value, 80) or '""'


def items_of(started: StepStarted) -> list[Any]:
    """Of a forEach. The user may have changed them since its mark counted them."""
    items = started.request.get("items") if isinstance(started.request, dict) else None
    return items if isinstance(items, list) else []


def item_count(started: StepStarted) -> int:
    return len(items_of(started))


def items_done(done: int, total: int) -> str:
    return f"{done:,} of {total:,} done" if total else "no items"


def outputs_gist(outputs: Any) -> str:
    """One line, with the short values first, as a verdict says more than the start of a draft."""
    if not isinstance(outputs, dict):
        return ""
    texts = {name: as_text(value) for name, value in outputs.items() if value is not None}
    if len(texts) == 1 and isinstance(only := outputs[next(iter(texts))], str):
        return one_line(only)
    ordered = sorted(texts.items(), key=lambda each: len(each[1]) > 30)
    return one_line(" · ".join(f"{name}: {text[:200]}" for name, text in ordered))
