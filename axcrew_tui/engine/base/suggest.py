"""The nearest valid name, for error messages."""

from collections.abc import Iterable

_MOST_LISTED = 16


def closest(name: str, valid: Iterable[str]) -> str:
    """The valid name that this one may be a slip for, or nothing."""
    from difflib import get_close_matches

    by_lower = {option.lower(): option for option in valid}
    wanted = name.lower()[:200]
    close = get_close_matches(wanted, by_lower, n=1) or [o for o in by_lower if wanted and wanted in o]
    return by_lower[close[0]] if close else ""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that names the closest match, or lists the choices if none is close."""
    listed = list({option.lower(): option for option in valid}.values())
    if close := closest(name, listed):
        return f"Did you mean '{close}'?"
    more = ", …" if len(listed) > _MOST_LISTED else "."
    return f"Choose from: {', '.join(listed[:_MOST_LISTED])}{more}" if listed else ""
