"""What the check of a lesson showed, in words for the card and for `feedback`."""

from typing import Literal

from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.learning.lesson import Check
from axcrew_tui.text.display import one_line


def check_line(check: Check) -> tuple[str, Literal["good", "warning", "muted"]]:
    if check.fixes is False:
        if check.was_right:
            return "Run again, it gave another answer, even with this example.", "warning"
        kept = " The example is kept, with your words." if check.is_by_example else ""
        return f"Nothing that was tried fixes this answer.{kept}", "warning"
    if check.fixes is None:
        parts = ["Unchecked"]
    elif check.was_right:
        parts = ["Run again, this answer is right"]
    else:
        parts = ["Its example fixes this answer" if check.is_by_example else "Fixes this answer"]
    if check.held or check.of > 1:
        ones = "one still holds" if check.of == 1 else "ones still hold"
        parts.append(f"{check.held} of {check.of} earlier {ones}")
    if check.broken:
        parts.append("it broke " + ", ".join(f'"{one_line(title)}"' for title in check.broken))
    return "; ".join(parts) + ".", "warning" if check.broken else "good" if check.fixes else "muted"


def playbook_added(request: ModelRequest) -> str:
    """Such as `1 rule and 2 examples`. Empty where it has none."""
    parts = {"rule": request.playbook, "example": request.examples}
    counts = {word: sum(map(len, listed.values())) for word, listed in parts.items()}
    return " and ".join(f"{count} {word}{'s' * (count > 1)}" for word, count in counts.items() if count)
