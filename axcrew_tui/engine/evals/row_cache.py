"""What rows have paid for, in the progress file and with no secret in it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from axcrew_tui.engine.base.secrets import Scrubber, to_text
from axcrew_tui.engine.core.hooks import Pending
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.core.traces import AgentCall, shortened
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.evals.attempts import Answer
from axcrew_tui.engine.evals.result_cache import ResultCache
from axcrew_tui.engine.evals.results import (
    Detail,
    Miss,
    Result,
    cost_from_data,
    cost_to_data,
    result_from_data,
    result_to_data,
)
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.run.approval import FindRepeat, Repeat


@dataclass(frozen=True, slots=True)
class RowResult:
    result: Result
    detail: Detail
    text: str  # both as they are stored
    calls: list[AgentCall]  # for a teacher; empty where there is nothing to learn

    @property
    def miss(self) -> Miss | None:
        return Miss.of(self.result, self.detail)

    @property
    def cost(self) -> Cost:
        return self.result.cost + self.result.judge_cost


class RowCache:
    """Results, the answers that still wait for the judge, and the tools that rows have started."""

    def __init__(self, cache: ResultCache, secrets: Sequence[str]) -> None:
        self._cache = cache
        self._redactor, self._scrubber = Redactor(secrets), Scrubber(secrets)

    def result(self, key: str) -> RowResult | None:
        if not (text := self._cache.get_text(key)):
            return None
        saved = json.loads(text)
        return RowResult(*result_from_data(saved), text, _calls_from(saved))

    def put_result(
        self, key: str, result: Result, detail: Detail, answer: Answer, *, is_final: bool
    ) -> RowResult:
        """One that is not final is not kept, and teaches nothing."""
        calls = self._calls_of(answer) if is_final and result.score not in (1, None) else []
        plain = to_text(result_to_data(result, detail) | self._calls_to_data(calls))
        if (text := self._scrubber.json_text(plain)) != plain:
            result, detail = result_from_data(json.loads(text))
        if is_final:
            self._cache.put_text(key, text)
        return RowResult(result, detail, text, calls)

    def answer(self, key: str) -> Answer | None:
        if not (saved := self._cache.get(f"{key}:answer")):
            return None
        task, cost, outputs, calls, seconds = saved["answer"]
        return Answer(task, cost_from_data(cost), None, outputs, calls, seconds, "", _calls_from(saved))

    def put_answer(self, key: str, answer: Answer) -> None:
        data = {
            "answer": [answer.task, cost_to_data(answer.cost), answer.outputs, answer.calls, answer.seconds]
        }
        self._cache.put_text(
            f"{key}:answer", self._scrubber.json(data | self._calls_to_data(self._calls_of(answer)))
        )

    def repeats(self, key: str, repeat: Repeat) -> FindRepeat:
        """Notes each tool that may have effects as the row starts it, and tells those of an earlier try."""
        started: set[str] = set()

        def find(pending: Pending) -> Repeat | None:
            name = f"{key}:tool:{pending.name}"
            if name not in started and self._cache.get(name):
                return repeat
            started.add(name)
            self._cache.put(name, True)
            return None

        return find

    def _calls_of(self, answer: Answer) -> list[AgentCall]:
        return [replace(call, inputs=shortened(call.inputs)) for call in answer.agent_calls]

    def _calls_to_data(self, calls: list[AgentCall]) -> dict[str, Any]:
        return {"agent_calls": self._redactor.data(list(map(asdict, calls)))} if calls else {}


def _calls_from(saved: dict[str, Any]) -> list[AgentCall]:
    return [AgentCall(**call | {"step": StepId(call["step"])}) for call in saved.get("agent_calls", ())]
