"""The errors of signatures and their values, and how a value appears in them."""

import reprlib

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


class Declined(FieldError):
    """The reply says why there is no answer. The message is that reason."""


def shown(value: object) -> str:
    """A value of any size, short and on one line."""
    return _brief.repr(value)
