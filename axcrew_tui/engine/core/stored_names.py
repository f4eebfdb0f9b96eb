"""The names under which our records are stored and printed. They don't follow a rename in Python.

A new record needs a row, and a new field a word in its row. After renaming a field, write its word as
`stored_name=new_attribute`. A field that has its default is not stored, so defaults are part of the format.
"""

from dataclasses import MISSING, fields
from functools import cache
from typing import Any, NamedTuple

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.core.tool import ToolSpec
from axcrew_tui.engine.core.usage import Cost, Usage

PLACE = "task step agent"  # every event starts with these
TABLE: dict[type, tuple[str, str]] = {
    events.TaskStarted: (
        "TaskStarted",
        "conversation message inputs at purpose models forked_from forked_at is_in_history stages is_program "
        "shapes withheld",
    ),
    events.TaskFinished: ("TaskFinished", "status outputs error seconds"),
    events.StepStarted: ("StepStarted", "kind name request at signature is_edited stage"),
    events.StepFinished: ("StepFinished", "kind name result error seconds source"),
    events.StepPaused: ("StepPaused", "name reason moment"),
    events.StepResumed: ("StepResumed", ""),
    events.HandedOff: ("HandedOff", "target"),
    events.OutputDelta: ("OutputDelta", "field text"),
    events.ThinkingDelta: ("ThinkingDelta", "text"),
    events.ModelRetried: ("ModelRetried", "attempt error wait_seconds"),
    events.RequestShortened: ("RequestShortened", "room"),
    events.ReplyRejected: ("ReplyRejected", "reason"),
    events.ModelCharged: ("ModelCharged", "provider model usage cost streamed writing_seconds seconds"),
    events.StepLogged: ("StepLogged", "text"),
    events.ToolProgressed: ("ToolProgressed", "done total message"),
    events.ToolAwaited: ("ToolAwaited", "name"),
    events.StateRead: ("StateRead", "keys"),
    events.CodeLoaded: ("CodeLoaded", "fingerprints servers"),
    events.ResultReused: ("ResultReused", "code fingerprint"),
    events.ServerChanged: ("ServerChanged", "server status"),
    events.StateChanged: ("StateChanged", "key value deleted exact"),
    events.Progress: ("Progress", "label done total unit"),
    events.Warned: ("Warned", "message"),
    events.StageMark: ("StageMark", "key form number count reason"),
    Failure: ("Failure", "kind message hint traceback remedy"),
    Usage: ("Usage", "prompt completion cache_read cache_write reasoning"),
    Cost: ("Cost", "prompt completion complete"),
    ToolSpec: ("ToolSpec", "name description parameters origin is_read_only"),
    ToolCall: ("ToolCall", "id name arguments private"),
    Message: (
        "Message",
        "role content agent tool_calls call_id thinking model private images objection held_calls",
    ),
    ModelRequest: (
        "ModelRequest",
        "instructions messages tools signature repair settings address model may_decline playbook examples"
        " comments",
    ),
}
TYPES = {name: kind for kind, (name, _) in TABLE.items()}


class StoredField(NamedTuple):
    name: str
    attribute: str
    default: Any  # or MISSING


def stored_name(kind: type) -> str:
    return TABLE[kind][0] if kind in TABLE else kind.__name__


def pinned_names(kind: type) -> dict[str, str]:
    """By attribute."""
    words = TABLE[kind][1].split() if kind in TABLE else []
    words += PLACE.split() if issubclass(kind, events.Event) else []
    return {word.rpartition("=")[2]: word.partition("=")[0] for word in words}


@cache
def stored_fields(kind: Any) -> tuple[StoredField, ...]:
    """A field that the table lacks is kept under its own name, so that nothing is lost until it is added."""
    names = pinned_names(kind)
    if gone := names.keys() - {item.name for item in fields(kind)}:
        raise TypeError(f"{kind.__name__} has no field {min(gone)}. Say what became of it in {__name__}.")
    return tuple(
        StoredField(
            names.get(item.name, item.name),
            item.name,
            item.default if item.default_factory is MISSING else item.default_factory(),
        )
        for item in fields(kind)
    )
