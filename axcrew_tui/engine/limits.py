"""A task's limits. They count across delegations, or a loop would never end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, ModelCharged

T = TypeVar("T")


@dataclass(slots=True)
class Budget:
    """A cap on one task, or on all the tasks of a command."""

    cap: Decimal | None = None
    name: str = "--max-cost"
    spent: Decimal = Decimal(0)
    assumed: Decimal = Decimal(0)  # the part of that which stands for calls that reported no whole usage
    promised: Decimal = Decimal(0)  # what the calls under way are expected to cost

    def check(self) -> None:
        if self.cap is not None and self.spent >= self.cap:
            spent = f"${self.spent - self.assumed:.5f} spent"
            if self.assumed:
                spent += f" and ${self.assumed:.5f} set aside for calls whose cost is unknown"
            message = f"Stopped at the cost limit of ${self.cap:f} ({self.name}), with {spent}."
            raise CrewError("limit", message, f"Raise {self.name} to go further.")

    @property
    def is_promised_away(self) -> bool:
        return self.cap is not None and self.spent < self.cap <= self.spent + self.promised


class TaskLimits:
    def __init__(self, limits: Limits, budget: Budget) -> None:
        self._limits = limits
        self._budgets = (budget, Budget(limits.max_cost_usd, "limits.maxCostUSD"))
        self._calls = self._handoffs = 0
        self._expected: dict[str, Decimal] = {}  # by step, for the attempts under way

    @property
    def spent(self) -> Decimal:
        return self._budgets[-1].spent - self._budgets[-1].assumed

    @property
    def stated_cap(self) -> str:
        """The name of a cap that the user set, and no default."""
        is_stated = "max_cost_usd" in self._limits.model_fields_set
        budgets = self._budgets if is_stated else self._budgets[:1]
        return next((budget.name for budget in budgets if budget.cap is not None), "")

    def observe(self, event: Event) -> None:
        if type(event) is ModelCharged:
            cost, unknown = event.cost.total, Decimal(0)
            if not event.cost.complete:  # it is billed all the same, so it must not slip past a cap
                unknown = max(self._expected.get(event.step, cost) - cost, unknown)
            for budget in self._budgets:
                budget.spent += cost + unknown
                budget.assumed += unknown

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
    async def attempt(self, step: str, expected: Decimal) -> AsyncIterator[None]:
        """Near a cap, an attempt waits for those under way, so that parallel calls cannot run far past it."""
        while any(budget.is_promised_away for budget in self._budgets):  # noqa: ASYNC110  (several loops)
            await asyncio.sleep(0.02)
        for budget in self._budgets:
            budget.check()
        for budget in self._budgets:
            budget.promised += expected
        self._expected[step] = expected
        try:
            yield
        finally:
            del self._expected[step]
            for budget in self._budgets:
                budget.promised -= expected

    async def await_function(self, name: str, call: Awaitable[T]) -> T:
        """It ends the task: the function may yet take effect, so the model must not simply call it again."""
        seconds = self._limits.max_function_seconds
        try:
            async with asyncio.timeout(seconds):
                return await call
        except TimeoutError:
            message = (
                f"{name} did not return within {seconds:g} s (limits.maxFunctionSeconds), and may still run."
            )
            raise CrewError("limit", message, "Raise that limit if it really needs longer.") from None

    def admit_handoff(self) -> None:
        if self._handoffs >= self._limits.max_turns:
            message = (
                f"Stopped at the limit of {self._limits.max_turns} handoffs in one task (limits.maxTurns)."
            )
            raise CrewError("limit", message, "Tell the agents when to answer, or raise limits.maxTurns.")
        self._handoffs += 1
