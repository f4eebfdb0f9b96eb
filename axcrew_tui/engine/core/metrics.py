"""Requests, tokens, money and time, per agent and per crew, from events alone."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any

from axcrew_tui.engine.core.events import Event, ModelCharged, ModelRetried, StepFinished
from axcrew_tui.engine.core.usage import Cost, Usage, round_usd


@dataclass(slots=True)
class Tally:
    """The sums of an agent's or a crew's calls."""

    requests: int = 0
    errors: int = 0
    retries: int = 0
    streamed: int = 0
    unreported: int = 0  # attempts whose tokens are unknown
    timed: int = 0
    seconds: float = 0.0
    writing_seconds: float = 0.0
    written_tokens: int = 0
    function_calls: int = 0
    function_errors: int = 0
    function_seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    cost: Cost = field(default_factory=Cost)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, item.name) + getattr(other, item.name) for item in fields(self)))

    @property
    def latency(self) -> float | None:
        return self.seconds / self.timed if self.timed else None

    @property
    def tokens_per_second(self) -> float | None:
        return self.written_tokens / self.writing_seconds if self.writing_seconds else None

    def report(self) -> dict[str, Any]:
        def dollars(amount: Decimal) -> float | None:
            return float(round_usd(amount)) if self.cost.complete else None

        return {
            "requests": {
                "totalRequests": self.requests,
                "totalErrors": self.errors,
                "errorRate": self.errors / self.requests if self.requests else 0,
                "totalRetries": self.retries,
                "totalStreamingRequests": self.streamed,
                "durationMsSum": round(self.seconds * 1000, 1),
                "durationCount": self.timed,
            },
            "tokens": {
                "promptTokens": self.usage.prompt,
                "completionTokens": self.usage.completion,
                "totalTokens": self.usage.total,
                "cachedTokens": self.usage.cache_read,
                "cacheWriteTokens": self.usage.cache_write,
                "reasoningTokens": self.usage.reasoning,
                "unreportedRequests": self.unreported,
            },
            "functions": {
                "totalFunctionCalls": self.function_calls,
                "totalFunctionErrors": self.function_errors,
                "totalFunctionLatencyMs": round(self.function_seconds * 1000, 1),
            },
            **self.cost.to_data(),
            "promptCostUSD": dollars(self.cost.prompt),
            "completionCostUSD": dollars(self.cost.completion),
        }


class Metrics:
    """A tally for each agent, over any number of tasks."""

    def __init__(self) -> None:
        self.by_agent: defaultdict[str, Tally] = defaultdict(Tally)
        self._models: dict[str, dict[str, str]] = {}
        self._streaming: set[tuple[str, str]] = set()

    @property
    def total(self) -> Tally:
        return sum(self.by_agent.values(), Tally())

    def reset(self) -> None:
        self.by_agent.clear()

    def observe(self, event: Event) -> None:
        if type(event) is ModelCharged:
            self._charge(self.by_agent[event.agent], event)
        elif type(event) is ModelRetried:
            self.by_agent[event.agent].retries += 1
        elif (
            type(event) is StepFinished
            and event.kind in ("model", "tool")
            and event.source in ("ran", "edited")
        ):
            tally = self.by_agent[event.agent]
            failed = event.error is not None and event.error.kind != "cancelled"
            if event.kind == "model":
                tally.requests += 1
                tally.errors += failed
                tally.streamed += (event.task, event.step) in self._streaming
                self._streaming.discard((event.task, event.step))
            else:
                tally.function_calls += 1
                tally.function_errors += failed
                tally.function_seconds += event.seconds

    def agent_report(self, agent: str) -> dict[str, Any]:
        return self._models.get(agent, {}) | self.by_agent.get(agent, Tally()).report()

    def report(self) -> dict[str, Any]:
        return self.total.report() | {"byAgent": {agent: self.agent_report(agent) for agent in self.by_agent}}

    def aggregated_costs(self) -> dict[str, Any]:
        def amounts(cost: Cost) -> dict[str, str | None]:
            parts = {"promptCost": cost.prompt, "completionCost": cost.completion, "totalCost": cost.total}
            return {name: f"{amount:f}" if cost.complete else None for name, amount in parts.items()}

        def tokens(usage: Usage) -> dict[str, int]:
            return {
                "promptTokens": usage.prompt,
                "completionTokens": usage.completion,
                "totalTokens": usage.total,
            }

        total = self.total
        costs = amounts(total.cost)
        return {
            "totalCost": costs.pop("totalCost"),
            "byAgent": {
                name: {**amounts(t.cost), "tokenMetrics": tokens(t.usage)}
                for name, t in self.by_agent.items()
            },
            "aggregatedMetrics": {**tokens(total.usage), **costs},
        }

    def _charge(self, tally: Tally, event: ModelCharged) -> None:
        self._models[event.agent] = {"provider": event.provider, "model": event.model}
        if event.streamed:
            self._streaming.add((event.task, event.step))
        tally.cost += event.cost
        tally.timed += 1
        tally.seconds += event.seconds
        if event.usage is None:
            tally.unreported += 1
            return
        tally.usage += event.usage
        tally.written_tokens += event.usage.completion
        # A reply that came all at once says nothing about when the writing began.
        tally.writing_seconds += event.writing_seconds if event.writing_seconds > 0.05 else event.seconds
