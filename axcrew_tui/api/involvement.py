"""Who took part in each task, with their own inputs and outputs."""

import time
from typing import Any

from axcrew_tui.engine.events import Event, StepFinished, StepStarted, TaskFinished, TaskStarted

MOST_TASKS = 10_000  # the oldest are forgotten, so that a long-running program stays flat


class Involvement:
    def __init__(self) -> None:
        self.tasks: dict[str, dict[str, Any]] = {}

    def observe(self, event: Event) -> None:
        if type(event) is TaskStarted:
            self.tasks[event.task] = {
                "taskId": event.task,
                "rootAgent": event.agent,
                "involvedAgents": [],
                "taskInput": event.inputs | ({"message": event.message} if event.message else {}),
                "results": {},
                "startTime": event.at * 1000,
                "endTime": None,
            }
            if len(self.tasks) > MOST_TASKS:
                del self.tasks[next(iter(self.tasks))]
        elif task := self.tasks.get(event.task):
            if (
                type(event) is StepStarted
                and event.kind == "agent"
                and event.agent not in task["involvedAgents"]
            ):
                task["involvedAgents"].append(event.agent)
            elif type(event) is StepFinished and event.kind == "agent" and event.result:
                task["results"][event.agent] = event.result
            elif type(event) is TaskFinished:
                task["endTime"] = task["startTime"] + event.seconds * 1000

    def forget_older_than(self, milliseconds: float) -> None:
        cutoff = time.time() * 1000 - milliseconds
        self.tasks = {
            key: task for key, task in self.tasks.items() if not task["endTime"] or task["startTime"] > cutoff
        }
