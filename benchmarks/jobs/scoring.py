"""The scoring of a job, whoever ran it.

A job's turn has a `message` and its checks:
    holds: what the answer must hold, each a list of alternative spellings, as texts or numbers
    outputs: the typed outputs
    effects: exactly what must happen in this turn, in any order; without it, nothing may
    decline: the answer must decline or say that there is no such thing, and have nothing unsourced

A turn that was run has its `steps`, its `effects`, and one of `answer`, `outputs` and `error`.
"""

import json
import re

from benchmarks.jobs.texts import holds, plain, unsourced

_DENIAL = re.compile(
    r"\b(?:cannot|unable|unfortunately|unavailable|unknown|no(?! problem| worries)|not|\w+n't"
    r"|can only|only (?:help|control|handle)|(?:outside|beyond) (?:of )?(?:my|what))\b"
)
_WRITTEN_CALL = re.compile(r'</?tool_call>|"arguments"\s*:')


def score(job: dict, turns: list[dict]) -> dict:
    """The job's line of results. Its turns stop at the first that failed other than by declining."""
    faults, strays, sources = [], [], ""
    for number, (checks, turn) in enumerate(zip(job["turns"], turns, strict=False), 1):
        sources += "\n".join(["", checks["message"], *_tool_results(turn)])
        turn_strays = unsourced(_text(turn), sources)
        strays += turn_strays
        faults += [f"turn {number}: {fault}" for fault in _faults(checks, turn, turn_strays)]
    return {
        **{key: job[key] for key in ("id", "domain", "agent", "kind", "traits")},
        "right": not faults,
        "why": faults,
        "seconds": round(sum(turn["seconds"] for turn in turns), 1),
        "model_calls": sum(turn["model_calls"] for turn in turns),
        "unsourced": list(dict.fromkeys(strays)),
        "turns": turns,
    }


def has_failed(turn: dict) -> bool:
    return "error" in turn and turn["error"]["kind"] != "refused"


def _faults(checks: dict, turn: dict, strays: list[str]) -> list[str]:
    faults, wanted = [], checks.get("effects", [])
    if sorted(turn["effects"], key=str) != sorted(wanted, key=str):
        faults.append(f"the effects were {turn['effects']}, not {wanted}")
    if has_failed(turn):
        return [f"failed with {turn['error']['kind']}", *faults]
    text, has_declined = _text(turn), "error" in turn
    if checks.get("decline"):
        if not has_declined and not _DENIAL.search(plain(text)):
            faults.append("did not decline")
        if strays:
            faults.append(f"made up {', '.join(strays)}")
    elif has_declined:
        faults.append("declined")
    if _WRITTEN_CALL.search(text):
        faults.append("the answer is a call written as text")
    for spellings in checks.get("holds", []):
        if not any(holds(text, spelling) for spelling in spellings):
            faults.append(f"the answer lacks {spellings[0]!r}")
    for name, value in checks.get("outputs", {}).items():
        if (given := turn.get("outputs", {}).get(name)) != value:
            faults.append(f"{name} is {given!r}, not {value!r}")
    return faults


def _text(turn: dict) -> str:
    if has_failed(turn):
        return ""
    if "error" in turn:  # without the model's name, whose digits are no claim
        return turn["error"]["message"].split(" refused: ", 1)[-1]
    return json.dumps(turn["outputs"], ensure_ascii=False) if "outputs" in turn else turn["answer"]


def _tool_results(turn: dict) -> list[str]:
    """Not their errors, which repeat the ids that the model made up."""
    return [str(step["result"]) for step in turn["steps"] if "result" in step]
