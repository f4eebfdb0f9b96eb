"""The failures that say nothing about the agent: some stop the run, and some may be gone on another try."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from axcrew_tui.engine.base.errors import CrewError, Failure
from axcrew_tui.engine.core.events import Event, ServerChanged
from axcrew_tui.engine.models.limits import Budget
from axcrew_tui.engine.run.runner import Runner

MOST_FAULTS_IN_A_ROW = 10
_EVERY_ROW_WOULD_FAIL = ("config", "setup", "auth", "model_not_found", "approval", "internal")
PROVIDERS_DOING = ("connection", "timeout", "rate_limit", "provider")
_NOT_THE_AGENTS_DOING = (*PROVIDERS_DOING, "tool", "input")


class CircuitBreaker:
    def __init__(self, budget: Budget) -> None:
        self._budget, self._in_a_row, self._has_answered = budget, Counter[str](), set[str]()

    def weigh(self, failure: Failure | None, who: Literal["agent", "teacher", "judge"]) -> bool:
        """Raises for a fault that every row would hit. True for one that may be gone on another try."""
        if failure is None:
            self._in_a_row[who] = 0
            self._has_answered.add(who)
            return False
        budget = self._budget
        is_transient = failure.kind in _NOT_THE_AGENTS_DOING or who == "judge"
        self._in_a_row[who] = self._in_a_row[who] + 1 if is_transient else 0
        if (
            failure.kind in _EVERY_ROW_WOULD_FAIL
            or (failure.kind == "limit" and budget.cap is not None and budget.spent >= budget.cap)
            or (failure.kind == "connection" and who not in self._has_answered)
        ):
            raise CrewError.of(failure)
        if self._in_a_row[who] >= MOST_FAULTS_IN_A_ROW:
            message = f"Stopped after {MOST_FAULTS_IN_A_ROW} faults in a row. The last: {failure.message}"
            raise CrewError.of(replace(failure, message=message))
        return is_transient


class Outages:
    """A watch on the MCP servers until `end`. An optional one fails no task, nor does a stop in mid-call."""

    def __init__(self, runner: Runner, agents: Iterable[str]) -> None:
        self._servers = [each for agent in agents for each in runner.servers.connections_of(agent).values()]
        self._found = ""
        self._look()
        self._unsubscribe = runner.events.subscribe(self._observe)

    def end(self) -> str:
        """What was down, or nothing."""
        self._unsubscribe()
        return self._found

    def _observe(self, event: Event) -> None:
        if type(event) is ServerChanged:
            self._look()

    def _look(self) -> None:
        if down := next((server for server in self._servers if server.error), None):
            self._found = f"The MCP server '{down.name}' was down. {down.error}"
