"""Which value goes into which input, for one agent or a crew's stages."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.stages import around
from axcrew_tui.engine.config.wiring import Reading, Wiring
from axcrew_tui.engine.signature import Field, FieldError, Signature

# How Python keeps a byte of an argument that the locale's encoding has no character for.
_UNDECODED = re.compile("(?<![\ud800-\udbff])[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class InputPlan:
    message_fields: tuple[Field, ...]  # the inputs that the message fills
    open_fields: tuple[Field, ...]  # those that only the user can fill
    by_stage: Mapping[str, tuple[str, ...]]  # the inputs of each that are the message, if they are empty
    # After a function that may give anything: the inputs of which the message fills the first empty one.
    candidates: Mapping[str, tuple[str, ...]]

    @property
    def takes_message(self) -> bool:
        return bool(self.message_fields or self.candidates)

    @property
    def missing(self) -> tuple[Field, ...]:
        return tuple(field for field in self.open_fields if not field.optional)


def plan_inputs(wiring: Wiring, given: Collection[str], *, has_message: bool) -> InputPlan:
    """The message fills each stage's first required string that is still empty."""
    known = set(given)
    message_fields: dict[str, Field] = {}
    open_fields = {field.name: field for field in wiring.listed_inputs if field.name not in known}
    known |= open_fields.keys()
    by_stage, candidates = {}, {}
    calls = [reading for reading in wiring.readings if not reading.part]
    for reading in calls:
        empty = [each for each in reading.inputs if not reading.sources[each.name] and each.name not in known]
        slots = _slots(reading, empty, is_first=reading is calls[0]) if has_message else []
        if reading.follows_unknown:
            if slots:
                candidates[reading.key] = tuple(field.name for field in slots)
            open_fields = {each.name: replace(each, optional=True) for each in empty} | open_fields
        else:
            message_fields |= {field.name: field for field in slots[:1]}
            open_fields |= {field.name: field for field in empty if field not in slots[:1]}
            known |= {field.name for field in empty if not field.optional or field in slots[:1]}
        by_stage[reading.key] = tuple(field.name for field in reading.inputs if field.name in message_fields)
    if has_message and calls and not (message_fields or candidates):  # a default is given up last of all
        first = calls[0]
        for field in [each for each in first.inputs if each.name in open_fields and _is_text(first, each)][
            :1
        ]:
            message_fields[field.name], by_stage[first.key] = open_fields.pop(field.name), (field.name,)
    return InputPlan(tuple(message_fields.values()), tuple(open_fields.values()), by_stage, candidates)


def _slots(reading: Reading, empty: list[Field], *, is_first: bool) -> list[Field]:
    """The inputs that could take the message, the best first."""
    texts = [field for field in empty if _is_text(reading, field)]
    slots = [field for field in texts if field.type not in ("code", "url") and not field.optional]
    if is_first and reading.stage.agent:  # it takes the message any way that it can
        slots += sorted(texts, key=lambda field: field.optional)
    return slots


def _is_text(reading: Reading, field: Field) -> bool:
    return field.name in reading.shape.untyped or (
        not field.array and field.type in ("string", "code", "url")
    )


def check_inputs(
    wiring: Wiring, message: str, given: Mapping[str, Any], *, allow_paths: bool = True
) -> dict[str, Any]:
    """The given inputs, typed. Raises before any model is paid if the task could not finish."""
    fields = wiring.inputs
    if any(shape.has_other_inputs for shape in wiring.shapes.values()):
        fields = {name: Field(name, "json") for name in given} | fields
    for name in given.keys() - fields.keys():
        raise CrewError("input", f"There is no input '{name}'.", suggest(name, fields))
    texts = {f"Input '{name}'": value for name, value in given.items() if not fields[name].is_media}
    for what, value in {"The message": message, **texts}.items():
        if isinstance(value, str) and not value.isascii() and _UNDECODED.search(value):
            hint = "Use a UTF-8 terminal and locale, such as LC_ALL=C.UTF-8."
            raise CrewError("input", f"{what} has bytes that are not text in this locale.", hint)
    plan = plan_inputs(wiring, given, has_message=bool(message))
    if plan.missing:
        names = ", ".join(f"{field.name} ({field.type_label})" for field in plan.missing)
        options = " ".join(f"-i {field.name}=VALUE" for field in plan.missing)
        is_only_text = not message and not plan_inputs(wiring, given, has_message=True).missing
        hint = "Give it as the message" if is_only_text else "Give it by name"
        how = f'run CREW "TEXT", or {options}' if is_only_text else options
        raise CrewError("input", f"Missing input: {names}.", f"{hint}; on the command line: {how}")
    if message and not plan.takes_message and not _is_only_a_start(wiring, given):
        raise CrewError("input", "No text input is left for the message.", "Give the inputs by name alone.")
    try:
        only_given = Signature("", "", tuple(fields[name] for name in given), ())
        return only_given.validate_inputs(given, allow_paths=allow_paths) if given else {}
    except FieldError as error:
        raise CrewError("input", str(error)) from error


def _is_only_a_start(wiring: Wiring, given: Mapping[str, Any]) -> bool:
    """Stages that fetch all that they need are started by any message, as a chat has no other way."""
    first = next(iter(wiring.shapes))
    is_fetched = wiring.stages[first].function or any(wiring.stages[key].for_each for key in around(first))
    return bool(is_fetched) and (not given or wiring.shapes[first].has_other_inputs)
