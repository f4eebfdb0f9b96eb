"""An agent's question that waits above the message box."""

from collections.abc import Callable
from dataclasses import dataclass

from axcrew_tui.engine.core.questions import Question


@dataclass(frozen=True, slots=True, eq=False)
class OpenQuestion:
    question: Question
    answer: Callable[[str], None]  # takes an answer that fits
    is_from_earlier: bool = False  # its task has ended, and the answer resumes it
