"""Stops tasks at breakpoints, and steps through them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.hooks import Decision, Pending, Refuse, UseResult
from axcrew_tui.engine.debug.breakpoints import Breakpoint

Stepping = Literal["continue", "into", "over", "out"]


@dataclass(eq=False)
class Pause:
    """A step that waits for the user."""

    pending: Pending
    reason: str
    answer: asyncio.Future[tuple[Decision, Stepping]] = field(default_factory=asyncio.Future)

    def resume(self, decision: Decision = None, stepping: Stepping = "continue") -> None:
        if not self.answer.done():
            self.answer.set_result((decision, stepping))


class Debugger:
    """A hook for the gate, for one task at a time. Parallel branches pause each by itself."""

    def __init__(self, on_change: Callable[[], object] = lambda: None) -> None:
        self.breakpoints: list[Breakpoint] = []
        self.pauses: list[Pause] = []
        self.wants_pause = False  # at the next step, wherever that is
        self.on_change = on_change
        self._task = ""
        self._goals: list[Callable[[Pending], bool]] = []  # where stepping stops next
        self._costs_met: set[Breakpoint] = set()
        self._errors_met: list[Failure] = []

    def may_stop(self) -> bool:
        """Whether anything is set that could pause a task."""
        return bool(self.wants_pause or self._goals or any(each.is_enabled for each in self.breakpoints))

    async def __call__(self, pending: Pending) -> Decision:
        if pending.purpose not in ("message", "again"):
            return None
        if pending.task != self._task:
            self._task, self._goals, self._costs_met, self._errors_met = pending.task, [], set(), []
        if not (reason := self._reason_to_stop(pending)):
            return None
        pause = Pause(pending, reason)
        self.pauses.append(pause)
        try:
            with pending.paused(pending, reason):
                self.on_change()
                decision, stepping = await pause.answer
        finally:
            self.pauses.remove(pause)
            self.on_change()
        if stepping != "continue":
            is_skipped = pending.moment == "before" and isinstance(decision, UseResult | Refuse)
            self._goals.append(_goal(pending, stepping, is_skipped=is_skipped))
        return decision

    def _reason_to_stop(self, pending: Pending) -> str:
        reached = [goal for goal in self._goals if goal(pending)]
        self._goals = [goal for goal in self._goals if goal not in reached]
        asked, self.wants_pause = self.wants_pause, False
        is_old_error = any(pending.error is error for error in self._errors_met)  # on its way up the tree
        if pending.error and pending.kind == "group":  # a forEach puts the item's name before it
            is_old_error |= any(pending.error.message.endswith(error.message) for error in self._errors_met)
        if pending.error:
            self._errors_met.append(pending.error)
        for each in self.breakpoints:
            if each in self._costs_met or (each.on == "error" and is_old_error):
                continue
            if reason := each.reason_to_stop(pending):
                if each.on == "cost":
                    self._costs_met.add(each)
                return reason
        if reached:
            return "stepped"
        return "paused" if asked else ""


def _goal(origin: Pending, stepping: Stepping, *, is_skipped: bool) -> Callable[[Pending], bool]:
    here, parent = origin.step, origin.step.parent

    def is_reached(pending: Pending) -> bool:
        if pending.step == parent and pending.moment == "after":
            return True
        if stepping == "out":
            return not parent and pending.step.top.number > here.number
        if origin.moment == "before" and not is_skipped:
            return pending.step == here or (stepping == "into" and pending.step.is_under(here))
        is_sibling = pending.step.parent == parent
        return is_sibling and pending.moment == "before" and pending.step.path > here.path

    return is_reached
