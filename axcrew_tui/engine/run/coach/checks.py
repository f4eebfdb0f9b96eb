"""Why a small model's reply must go back. Each check gives that reason, or nothing."""

import json
import re

from axcrew_tui.engine.core.messages import ToolCall
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.run.coach.evidence import Evidence, names
from axcrew_tui.engine.run.repairs import MAX_REPAIRS
from axcrew_tui.engine.signature import Declined, FieldError, Signature

_ECHO_WORDS = 7
_ESSAY = 600  # characters; so long an answer never has quite the same figures twice
_FILE_OR_URL = re.compile(r"https?://\S*\w|(?<![\w@.-])[\w-]{2,}\.[a-z]{2,4}\b(?!@)")


def check_call(call: ToolCall, seen: Evidence) -> str:
    tool = seen.tools.get(call.name)
    if tool is None:
        return ""
    if tool.handoff:
        return "" if seen.rejected or not seen.hands_back(call) else f"It hands back to {tool.handoff}."
    insists = any(call.arguments == old.arguments for each in seen.rejected for old in each.tool_calls)
    if insists and tool.spec.is_read_only:
        return ""
    # A call may follow its twin where others came between, unless a note of ours may have led to it.
    follows_twin = any(each.is_same(call) for each in seen.exchanges[-1:])
    if follows_twin or (seen.note and not tool.spec.is_read_only and seen.twins(call)):
        return f"{call.name} was called with these arguments already."
    if (guessed := seen.guessed(call)) and not (insists and seen.could_be_right(call)):
        return f"No message or result holds the {guessed[0]} that it gave {call.name}."
    if not seen.rejected and (subject := seen.made_up_subject(call)):
        return _unheld([subject[:80]])
    if not insists and seen.lacked_a_result(call) and (figures := seen.missing_in(call)):
        return _unheld(figures)
    return ""


def check_answer(text: str, signature: Signature, seen: Evidence, goal: str, next_step: str) -> str:
    """`goal` is a call that the model has yet to make, and `next_step` the way to it."""
    claims = _claims(text, signature)
    if claims is None:
        return ""
    words = seen.note.split()
    if any(" ".join(words[at : at + _ECHO_WORDS]) in text for at in range(len(words) - _ECHO_WORDS)):
        return "It repeats the note that it was given."
    tries = [_claims(each.text, signature) or "" for each in seen.rejected if not each.tool_calls]
    if figures := seen.sources.missing_figures(claims):
        is_stuck = goal or any(each.has_failed for each in seen.exchanges[-1:])
        if is_stuck or not _is_firm(figures, len(claims) > _ESSAY, tries, seen):
            return _unheld(figures)
    if next_step:
        # It may ask back, and what it has looked up may speak against the call.
        has_reason = any(mark in text for mark in "?？؟") or any(not e.has_failed for e in seen.exchanges)
        return "" if tries and has_reason else f"It has yet to call {goal}."
    return "" if seen.rejected or len(claims) > _ESSAY else _stops_early(claims, seen)


def _claims(text: str, signature: Signature) -> str | None:
    """What the reply states as fact. None for a decline, and no score is one."""
    if signature.is_plain:
        return text
    try:
        outputs = signature.parse_reply(text)
    except Declined:
        return None
    except FieldError:
        return text
    scores = {field.name for field in signature.outputs if field.type == "number" and field.maximum}
    scores |= {name for name, value in outputs.items() if isinstance(value, float) and 0 < value < 1}
    return json.dumps([value for name, value in outputs.items() if name not in scores], ensure_ascii=False)


def _is_firm(figures: list[str], is_essay: bool, tries: list[str], seen: Evidence) -> bool:
    """What a model knows or has worked out comes out the same when it is asked anew."""
    if len(tries) < (MAX_REPAIRS if seen.results else 1):
        return False
    new = set(figures).difference(*map(seen.sources.missing_figures, tries))
    return not new or (is_essay and (not seen.results or len(new) * 2 <= len(figures)))


def _stops_early(answer: str, seen: Evidence) -> str:
    """Signs that a call was still to come. A sound answer can show them too, so each is raised once."""
    called = {call.name for each in seen.history for call in each.tool_calls}
    for name, tool in seen.tools.items():
        if name not in called and (names(answer, name) or names(answer, tool.handoff)):
            return f"It speaks of {name}, and does not call it."
    subjects = [*(seen.asked_ids if seen.open_ids else ()), *_FILE_OR_URL.findall(seen.question)]
    if subjects and not seen.look_ups and seen.tools.keys() - {ASK_USER}:
        return f"It has not looked up {subjects[0]}."
    unknown = seen.sources.missing_names(answer) if seen.has_lead or not seen.exchanges else []
    return _unheld(unknown) if unknown else ""


def _unheld(words: list[str]) -> str:
    return f"No message or result holds {', '.join(words[:5])}."
