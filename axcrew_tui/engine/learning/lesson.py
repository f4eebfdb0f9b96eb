"""What came of a rating."""

from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.playbook.changes import Change


@dataclass(frozen=True, slots=True)
class Check:
    """What trying a lesson showed. An earlier case that is wrong without the lesson too is not counted."""

    fixes: bool | None = None  # None: it was not tried, or could not be judged
    held: int = 0
    of: int = 0
    broken: tuple[str, ...] = ()  # the start of each one's input
    is_by_example: bool = False  # the case ran with its own example in the prompt
    was_right: bool = False  # it got a thumbs-up or is right by now, so there was nothing to fix
    verdicts: dict[str, bool] = field(default_factory=dict)  # by case, each without its own example

    def to_data(self) -> dict[str, Any]:
        return {"fixes": self.fixes, "held": self.held, "of": self.of}


@dataclass(frozen=True, slots=True)
class Lesson:
    """What one agent was taught."""

    agent: str
    share: float | None  # of the blame or credit, where a judge shared it out
    reason: str
    diagnosis: str
    changes: tuple[Change, ...]  # its example's, and then its rules'
    check: Check = field(default_factory=Check)
    has_example: bool = False  # in the playbook, also where an earlier try put it there
    notes: tuple[str, ...] = ()  # on what was not kept; they quote cases, so no journal has them

    @property
    def change(self) -> Change:
        """All of its changes as one, with the id of the last that did anything."""
        last = next((each for each in reversed(self.changes) if each.edits), self.changes[-1])
        edits = [edit for each in self.changes for edit in each.edits]
        notes = [note for each in self.changes for note in each.notes] + list(self.notes)
        return last.model_copy(update={"edits": edits, "notes": notes})

    @property
    def is_kept(self) -> bool:
        return self.has_example or any(edit.kind != "counted" for edit in self.change.edits)

    def to_data(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "kept": self.is_kept,
            "check": self.check.to_data(),
            "broke": list(self.check.broken),
            "byExample": self.check.is_by_example,
            "diff": [" ".join(line) for line in self.change.lines()],
            "notes": self.change.notes,
        }


@dataclass(frozen=True, slots=True)
class Outcome:
    """With an `error` or after a stop, only examples have been kept."""

    lessons: tuple[Lesson, ...]
    notes: tuple[str, ...]
    cost: Cost
    error: Failure | None
    is_stopped: bool = False

    def to_data(self) -> dict[str, Any]:
        failure = {"error": self.error.to_data()} if self.error else {}
        lessons = [lesson.to_data() for lesson in self.lessons]
        return {"lessons": lessons, "notes": list(self.notes), **self.cost.to_data(), **failure}
