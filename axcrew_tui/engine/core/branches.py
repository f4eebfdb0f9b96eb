"""The state as the conditions in a parallel branch or an item see it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from axcrew_tui.engine.core.snapshots import copy_of


@dataclass(eq=False, slots=True)
class Branch:
    """The state at its group's start, with its own changes. Those beside it would come in by chance."""

    values: dict[str, Any]
    latest: dict[str, int] = field(default_factory=dict)  # by key, the number of the last recorded write

    def write(self, key: str, value: Any, *, deleted: bool = False) -> None:
        if deleted:
            self.values.pop(key, None)
        else:
            self.values[key] = copy_of(value)


_entered: ContextVar[tuple[Branch, ...]] = ContextVar("branches", default=())


class Branches:
    """Those of one state."""

    def __init__(self) -> None:
        self.open: set[Branch] = set()

    def around(self) -> list[Branch]:
        """Those that hold the running code, the innermost last."""
        return [branch for branch in _entered.get() if branch in self.open]

    @contextmanager
    def opened(self, values: Mapping[str, Any]) -> Iterator[Branch]:
        """One that gets only the user's own changes."""
        branch = Branch(dict(values))
        self.open.add(branch)
        try:
            yield branch
        finally:
            self.open.discard(branch)

    @contextmanager
    def enter(self, start: Branch) -> Iterator[None]:
        with self.opened(start.values) as branch:
            token = _entered.set((*_entered.get(), branch))
            try:
                yield
            finally:
                _entered.reset(token)
