"""What the panes know of a conversation's work, from its events."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.ui.state.stage_path import StagePath


@dataclass(frozen=True, slots=True)
class Write:
    """The latest change of a state key. `agent` is empty where the user made it."""

    agent: str
    step: str
    task: str


class Activity:
    """Who works and has worked on the latest task, and who last wrote each key of the state."""

    def __init__(self) -> None:
        self.recent_calls: deque[tuple[str, int]] = deque(maxlen=200)  # agent, tokens
        self.writes: dict[str, Write] = {}
        self.last_request: tuple[str, dict[str, Any]] | None = None
        self._start_task("")

    def observe(self, event: events.Event) -> None:
        match event:
            case events.OutputDelta():
                pass
            case events.TaskStarted(purpose="message" | "again"):
                self._start_task(event.task)
                self.is_running, self._is_aside = True, event.purpose == "again"
                if not self._is_aside:
                    self.last_request = None if event.is_program else (event.message, event.inputs)
            case events.ModelCharged():
                if event.task == self.task_id:  # and not a lesson, or a row of data
                    self.task_cost += event.cost
                if event.usage:
                    self.recent_calls.append((event.agent, event.usage.total))
            case events.Event() if event.task not in ("", self.task_id):
                pass
            case events.StepStarted(kind="agent"):
                self.path.start(event)
                self.working[event.agent] += 1
                self._agents.observe(event)
                caller = self._agents.by_id.get(self._agents.caller_of(event.step))
                self.edges.add((caller.started.agent if caller else "", event.agent))
                self.visited.add(event.agent)
            case events.StepFinished(kind="agent"):
                self.working[event.agent] -= 1
                self.path.finish(event)
            case events.StepStarted():
                self.path.start(event)
            case events.StepFinished():
                self.path.finish(event)
            case events.TaskFinished():
                self.path.stop()
                self.working.clear()
                self.is_running = False
            case events.HandedOff():
                self.edges.add((event.agent, event.target))
            case events.StateChanged() if not (event.task and self._is_aside):
                self.writes[event.key] = Write(event.agent, event.step, event.task or self.task_id)

    def _start_task(self, task: str) -> None:
        self.task_id, self.task_cost = task, Cost()
        self.is_running = self._is_aside = False
        self.working: Counter[str] = Counter()
        self.visited: set[str] = set()
        self.path = StagePath()
        self.edges: set[tuple[str, str]] = set()  # the calls and handoffs of the latest task
        self._agents = StepTree()  # of their steps alone
