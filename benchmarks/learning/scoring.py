"""The scoring of a row, whoever answered it. DSPy's environment imports this too."""

import sys
import time

REPLY_TOKENS = 200
PATIENCE = 12 * 3600  # seconds for one reply, as a long run may be suspended


def is_right(row: dict, given: str | list[dict] | None) -> bool:
    """`given` is a text, or all the calls that were made, or None after a failure."""
    if isinstance(row["answer"], dict):
        return [_as_text(call) for call in given or []] == [_as_text(row["answer"])]
    return isinstance(given, str) and given.strip() == row["answer"]


def _as_text(call: dict) -> tuple[str, object]:
    """So that 7 and "7" are the same argument."""
    arguments = call["arguments"]
    if isinstance(arguments, dict):
        arguments = {name: str(value) for name, value in arguments.items()}
    return call["name"], arguments


def mark(row: dict, given: str | list[dict] | None, error: str = "") -> dict:
    """The row as it is kept in the results. The log has only the verdict, so that test rows stay unseen."""
    right = is_right(row, given)
    log("  right" if right else "  wrong")
    return row | {"given": given, "right": right} | ({"error": error} if error else {})


def log(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)
