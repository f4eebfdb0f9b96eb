"""The errors of signatures and their values, and the phrases that they share."""

import reprlib
from collections.abc import Collection

_MAX_PROBLEMS_SHOWN = 20

_brief = reprlib.Repr()
_brief.maxstring = 60
_brief.maxlevel = 2


class SignatureError(ValueError):
    """The text is not a signature."""


class FieldError(ValueError):
    """Values don't fit their fields."""

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        surplus = len(problems) - _MAX_PROBLEMS_SHOWN
        rest = f" And {surplus} more." if surplus > 0 else ""
        super().__init__(" ".join(problems[:_MAX_PROBLEMS_SHOWN]) + rest)


def shown(value: object) -> str:
    """A value of any size, short and on one line."""
    return _brief.repr(value)


def suggest(word: str, names: Collection[str]) -> str:
    """A sentence with the nearest of the names, or with all of them where none is near."""
    import difflib

    by_folded = {name.casefold(): name for name in names}
    nearest = difflib.get_close_matches(word[:100].casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"Use one of: {', '.join(names)}."
