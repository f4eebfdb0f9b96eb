"""A task's limits. They count across delegations, or a loop would never end."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass, field
from decimal import Decimal

from axcrew_tui.engine.base.errors import CrewError, Remedy
from axcrew_tui.engine.config.schema import Limits
from axcrew_tui.engine.core.events import Event, ModelCharged, OutputDelta, ThinkingDelta

TOKENS_PRICED = 1000  # a usual reply, which also stands for one that reports no usage
_LONG_REPLY = 16_000  # the worst that is assumed under the default cap, which must not hold up a fan-out
_LONGEST_REPLY = 128_000  # and under a stated cap, where the model's own limit is not known
_COUNTED_AT_ONCE = 1000  # characters of a stream


@dataclass(frozen=True, slots=True)
class Estimate:
    """What is known of a model call's cost before it is made."""

    kind: str  # calls of one kind are taken to get replies of like size
    prompt: Decimal
    per_token: Decimal  # of the reply
    most_tokens: int | None


@dataclass(slots=True)
class _Attempt:
    estimate: Estimate
    promised: Decimal
    deadline: asyncio.Timeout  # moved to now, it cuts the stream
    streamed: Decimal = Decimal(0)
    uncounted: int = 0  # characters


@dataclass(slots=True)
class Budget:
    """A cap on one task, or on all the tasks of a command."""

    cap: Decimal | None = None
    name: str = "--max-cost"
    remedy: Remedy = "raise_max_cost"
    spent: Decimal = Decimal(0)
    assumed: Decimal = Decimal(0)  # the part of that which stands for calls that reported no whole usage
    promised: Decimal = Decimal(0)  # what the calls under way are expected to cost
    streamed: Decimal = Decimal(0)  # what they have written so far
    longest: dict[str, int] = field(default_factory=dict)  # the most tokens in a reply, by kind of call

    def check(self) -> None:
        if self.cap is not None and self.spent >= self.cap:
            raise self.error()

    def error(self) -> CrewError:
        spent = f"${self.spent - self.assumed:.5f} spent"
        if unknown := self.assumed + self.streamed:
            spent += f" and ${unknown:.5f} set aside for calls whose cost is unknown"
        message = f"Stopped at the cost limit of ${self.cap:f} ({self.name}), with {spent}."
        return CrewError("limit", message, f"Raise {self.name} to go further.", remedy=self.remedy)

    @property
    def is_streamed_away(self) -> bool:
        return self.cap is not None and self.cap <= self.spent + self.streamed

    @property
    def is_promised_away(self) -> bool:
        return self.cap is not None and self.spent < self.cap <= self.spent + self.promised


class TaskLimits:
    def __init__(self, limits: Limits, budget: Budget) -> None:
        self._limits = limits
        self._budgets = (budget, Budget(limits.max_cost_usd, "limits.maxCostUSD", remedy=""))
        self._calls, self._handoffs = Counter[str](), Counter[str]()  # by what `_counted_for` gives
        self._attempts: dict[str, _Attempt] = {}  # those under way, by step
        self._longest = budget.longest

    def for_call(self, limits: Limits) -> "TaskLimits":
        """For one of a program's calls. The cost counts over them all, as does a limit that is stated."""
        own, stated = copy(self), self._limits.model_fields_set
        own._limits = limits
        if "max_calls" not in stated:
            own._calls = Counter()
        if "max_turns" not in stated or limits.max_turns != self._limits.max_turns:
            own._handoffs = Counter()
        return own

    @property
    def spent(self) -> Decimal:
        return self._budgets[-1].spent - self._budgets[-1].assumed

    @property
    def function_seconds(self) -> float:
        return self._limits.max_function_seconds

    @property
    def stated_cap(self) -> str:
        """The name of a cap that the user set, and no default."""
        is_stated = "max_cost_usd" in self._limits.model_fields_set
        budgets = self._budgets if is_stated else self._budgets[:1]
        return next((budget.name for budget in budgets if budget.cap is not None), "")

    def observe(self, event: Event) -> None:
        if type(event) is OutputDelta or type(event) is ThinkingDelta:
            if attempt := self._attempts.get(event.step):
                attempt.uncounted += len(event.text)
                if attempt.uncounted > _COUNTED_AT_ONCE:
                    self._count_stream(attempt)
        elif type(event) is ModelCharged:
            self._charge(event, self._attempts.get(event.step))

    def _count_stream(self, attempt: _Attempt) -> None:
        """Once parallel streams have used up a cap, all but one are cut."""
        cost, attempt.uncounted = attempt.uncounted // 4 * attempt.estimate.per_token, 0
        attempt.streamed += cost
        more = max(attempt.estimate.prompt + attempt.streamed - attempt.promised, Decimal(0))
        attempt.promised += more
        for budget in self._budgets:
            budget.streamed += cost
            budget.promised += more
        is_over = any(each.is_streamed_away and each.streamed > attempt.streamed for each in self._budgets)
        if is_over and attempt.deadline.when() is None:
            attempt.deadline.reschedule(0)

    def _charge(self, event: ModelCharged, attempt: _Attempt | None) -> None:
        cost, unknown = event.cost.total, Decimal(0)
        if attempt and not event.cost.complete:  # it is billed all the same, so it must not slip past a cap
            estimate = attempt.estimate
            usual = min(estimate.most_tokens or TOKENS_PRICED, TOKENS_PRICED) * estimate.per_token
            unknown = max(estimate.prompt + max(usual, attempt.streamed) - cost, unknown)
        elif attempt and event.usage:
            kind = attempt.estimate.kind
            self._longest[kind] = max(self._longest.get(kind, 0), event.usage.completion)
        for budget in self._budgets:
            budget.spent += cost + unknown
            budget.assumed += unknown

    def admit_model_call(self, item: str = "") -> None:
        for budget in self._budgets:
            budget.check()
        item, where = self._counted_for(item, "max_calls")
        if self._calls[item] >= self._limits.max_calls:
            message = (
                f"Stopped at the limit of {self._limits.max_calls} model calls in {where} (limits.maxCalls)."
            )
            raise CrewError("limit", message, "Raise limits.maxCalls if the task really needs more.")
        self._calls[item] += 1

    def _counted_for(self, item: str, limit: str) -> tuple[str, str]:
        """A default holds for each item of a forEach by itself, and a stated limit for the whole task."""
        return (item, "one item") if item and limit not in self._limits.model_fields_set else ("", "one task")

    @asynccontextmanager
    async def attempt(self, step: str, estimate: Estimate) -> AsyncIterator[None]:
        """Near a cap, an attempt waits for those under way, so that parallel calls cannot run far past it."""
        while any(budget.is_promised_away for budget in self._budgets):  # noqa: ASYNC110  (several loops)
            await asyncio.sleep(0.02)
        for budget in self._budgets:
            budget.check()
        promised = estimate.prompt + self._expected_tokens(estimate) * estimate.per_token
        attempt = self._attempts[step] = _Attempt(estimate, promised, asyncio.timeout(None))
        for budget in self._budgets:
            budget.promised += promised
        try:
            async with attempt.deadline:
                yield
        except TimeoutError:
            if not attempt.deadline.expired():
                raise
            raise next((each for each in self._budgets if each.is_streamed_away), budget).error() from None
        finally:
            del self._attempts[step]
            for budget in self._budgets:
                budget.promised -= attempt.promised
                budget.streamed -= attempt.streamed

    def _expected_tokens(self, estimate: Estimate) -> int:
        """The worst, until a reply of the same kind has shown its size."""
        most = estimate.most_tokens or _LONGEST_REPLY
        if estimate.kind in self._longest:
            return min(max(self._longest[estimate.kind], TOKENS_PRICED), most)
        return most if self.stated_cap else min(most, _LONG_REPLY)

    def admit_handoff(self, item: str = "") -> None:
        item, where = self._counted_for(item, "max_turns")
        if self._handoffs[item] >= self._limits.max_turns:
            message = (
                f"Stopped at the limit of {self._limits.max_turns} handoffs in {where} (limits.maxTurns)."
            )
            raise CrewError("limit", message, "Tell the agents when to answer, or raise limits.maxTurns.")
        self._handoffs[item] += 1
