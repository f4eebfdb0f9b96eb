"""The columns that run through the Python API of axcrew-tui: bare, plain examples and thumbs."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from axcrew_tui import Crew, CrewError
from axcrew_tui.engine.core.events import Event, ModelCharged, StepStarted
from benchmarks.learning.scoring import PATIENCE, REPLY_TOKENS, log, mark
from benchmarks.learning.task import Task

MOST_THUMBS = 30
# Any other failure says nothing of the model's skill, so the run stops and nothing is saved.
MODEL_FAULTS = ("invalid_reply", "truncated", "refused", "limit", "context")


class Student:
    """The task's agent, with the tokens that it and its teacher have used."""

    def __init__(self, task: Task, crew: Crew) -> None:
        self._task, self._crew = task, crew
        self._agent = crew.sync(crew.add_agent(task.agent["name"]))
        self._tokens, self._steps = Counter(), []
        crew.subscribe(self._note)

    def attempt(self, row: dict) -> tuple[dict, str]:
        """The marked row, and the id of its task."""
        self._steps.clear()
        signature = self._task.signature
        try:
            result = self._agent.forward_sync({signature.inputs[0].name: row["input"]})
            output, error, task_id = result[signature.outputs[0].name], "", result.task_id
        except CrewError as failure:
            output, error, task_id = None, _excuse(failure), failure.task_id
        if not self._task.module:
            return mark(row, output, error), task_id
        calls = [{"name": step.name, "arguments": step.request} for step in self._steps]
        return mark(row, calls, error) | {"reply": output}, task_id

    def rate(self, row: dict) -> dict:
        marked, task_id = self.attempt(row)
        if marked["right"]:
            thumb = self._crew.apply_task_feedback(task_id, good=True)
        else:
            answer = self._task.right_output(row)
            thumb = self._crew.apply_task_feedback(task_id, row["comment"], good=False, answer=answer)
        try:
            lessons = self._crew.sync(thumb).lessons
        except CrewError as failure:
            return marked | {"lesson_error": _excuse(failure)}
        return marked | {"changes": [line for lesson in lessons for line in lesson.change.lines()]}

    def take_tokens(self) -> dict:
        """Those since the last time."""
        taken, self._tokens = self._tokens, Counter()
        return dict(taken)

    def sit_test(self, train: list[dict], learning_tokens: dict) -> dict:
        log("  the unseen rows")
        test = [self.attempt(row)[0] for row in self._task.test]
        tokens = {"learning": learning_tokens, "test": self.take_tokens()}
        return {"train": train, "learnt": self._agent.get_playbook(), "test": test, "tokens": tokens}

    def _note(self, event: Event) -> None:
        if isinstance(event, ModelCharged) and event.usage:
            self._tokens.update(calls=1, prompt=event.usage.prompt, completion=event.usage.completion)
        elif isinstance(event, StepStarted) and event.kind == "tool":
            self._steps.append(event)


def bare(task: Task, crew_options: dict) -> dict:
    with _student(task, crew_options) as student:
        return student.sit_test([], {})


def plain_examples(task: Task, crew_options: dict) -> dict:
    """The training rows that the bare agent gets wrong go into its `examples`, with their right answers."""
    with _student(task, crew_options) as student:
        train = [student.attempt(row)[0] for row in task.train[:MOST_THUMBS]]
        tokens = student.take_tokens()
    asked, answered = task.signature.inputs[0].name, task.signature.outputs[0].name
    examples = [{asked: row["input"], answered: task.right_output(row)} for row in train if not row["right"]]
    with _student(task, crew_options, examples=examples) as student:
        return student.sit_test(train, tokens) | {"learnt": examples}


def thumbs(task: Task, crew_options: dict) -> dict:
    with _student(task, crew_options) as student:
        train = [student.rate(row) for row in task.train[:MOST_THUMBS]]
        return student.sit_test(train, student.take_tokens())


@contextmanager
def _student(task: Task, crew_options: dict, **keys: object) -> Iterator[Student]:
    with TemporaryDirectory() as scratch:
        settings = {
            "ai": {"temperature": 0, "maxTokens": REPLY_TOKENS},
            "options": {"timeout": PATIENCE * 1000},
            "ace": {"persistence": {"playbookPath": str(Path(scratch, "playbook.json"))}},
        }
        config = {"defaults": settings, "crew": [task.agent | keys]}
        with Crew(config, task.functions(), store=Path(scratch, "history.db"), **crew_options) as crew:
            yield Student(task, crew)


def _excuse(failure: CrewError) -> str:
    if failure.kind not in MODEL_FAULTS:
        sys.exit(str(failure))
    return str(failure)
