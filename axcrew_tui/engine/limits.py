"""A task's limits. They count across delegations, or a loop would never end."""

from dataclasses import dataclass
from decimal import Decimal

from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Event, ModelCharged


@dataclass(slots=True)
class Budget:
    """A cap on all the tasks of one command."""

    cap: Decimal | None = None
    spent: Decimal = Decimal(0)


class TaskLimits:
    def __init__(self, limits: Limits, budget: Budget) -> None:
        self._limits, self._budget = limits, budget
        self._spent = Decimal(0)
        self._calls = self._handoffs = 0

    def observe(self, event: Event) -> None:
        if type(event) is ModelCharged:
            self._spent += event.cost.total
            self._budget.spent += event.cost.total

    def admit_model_call(self) -> None:
        limits, budget = self._limits, self._budget
        for name, cap, spent in (
            ("--max-cost", budget.cap, budget.spent),
            ("limits.maxCostUSD", limits.max_cost_usd, self._spent),
        ):
            if cap is not None and spent >= cap:
                message = f"Stopped at the cost limit of ${cap:f} ({name}), with ${spent:.5f} spent."
                raise CrewError("limit", message, f"Raise {name} to go further.")
        if self._calls >= limits.max_calls:
            message = f"Stopped at the limit of {limits.max_calls} model calls in one task (limits.maxCalls)."
            raise CrewError("limit", message, "Raise limits.maxCalls if the task really needs more.")
        self._calls += 1

    def admit_handoff(self) -> None:
        if self._handoffs >= self._limits.max_turns:
            message = (
                f"Stopped at the limit of {self._limits.max_turns} handoffs in one task (limits.maxTurns)."
            )
            raise CrewError("limit", message, "Tell the agents when to answer, or raise limits.maxTurns.")
        self._handoffs += 1
