"""A user's verdict on one answer."""

from dataclasses import dataclass
from typing import Any, Literal

Strategy = Literal["weighted", "primary", "all"]


@dataclass(frozen=True, slots=True)
class Rating:
    task: str
    is_good: bool | None  # None: the comment alone tells
    comment: str = ""
    step: str = ""  # of the answer; empty for the task's own
    strategy: Strategy = "weighted"
    answer: dict[str, Any] | None = None  # the right outputs, all or some
