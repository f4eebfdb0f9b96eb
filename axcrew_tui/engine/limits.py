"""A task's limits. They count across delegations, or a loop would never end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal

from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, ModelCharged


@dataclass(slots=True)
class Budget:
    """A cap on one task, or on all the tasks of a command."""

    cap: Decimal | None = None
    name: str = "--max-cost"
    spent: Decimal = Decimal(0)
    promised: Decimal = Decimal(0)  # what the calls under way are expected to cost

    def check(self) -> None:
        if self.cap is not None and self.spent >= self.cap:
            message = (
                f"Stopped at the cost limit of ${self.cap:f} ({self.name}), with ${self.spent:.5f} spent."
            )
            raise CrewError("limit", message, f"Raise {self.name} to go further.")

    @property
    def is_promised_away(self) -> bool:
        return self.cap is not None and self.spent < self.cap <= self.spent + self.promised


class TaskLimits:
    def __init__(self, limits: Limits, budget: Budget) -> None:
        self._limits = limits
        self._budgets = (budget, Budget(limits.max_cost_usd, "limits.maxCostUSD"))
        self._calls = self._handoffs = 0

    @property
    def spent(self) -> Decimal:
        return self._budgets[-1].spent

    def observe(self, event: Event) -> None:
        if type(event) is ModelCharged:
            for budget in self._budgets:
                budget.spent += event.cost.total

    def admit_model_call(self) -> None:
        for budget in self._budgets:
            budget.check()
        if self._calls >= self._limits.max_calls:
            message = (
                f"Stopped at the limit of {self._limits.max_calls} model calls in one task (limits.maxCalls)."
            )
            raise CrewError("limit", message, "Raise limits.maxCalls if the task really needs more.")
        self._calls += 1

    @asynccontextmanager
    async def attempt(self, expected: Decimal) -> AsyncIterator[None]:
        """Near a cap, an attempt waits for those under way, so that parallel calls cannot run far past it."""
        while any(budget.is_promised_away for budget in self._budgets):  # noqa: ASYNC110  (several loops)
            await asyncio.sleep(0.02)
        for budget in self._budgets:
            budget.check()
        for budget in self._budgets:
            budget.promised += expected
        try:
            yield
        finally:
            for budget in self._budgets:
                budget.promised -= expected

    def admit_handoff(self) -> None:
        if self._handoffs >= self._limits.max_turns:
            message = (
                f"Stopped at the limit of {self._limits.max_turns} handoffs in one task (limits.maxTurns)."
            )
            raise CrewError("limit", message, "Tell the agents when to answer, or raise limits.maxTurns.")
        self._handoffs += 1
