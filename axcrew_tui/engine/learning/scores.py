"""An agent's score on its rated cases, over time. No case is ever scored with its own example."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.grading.redaction import Redactor
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.learning.cases import Cases
from axcrew_tui.engine.learning.checking import title_of
from axcrew_tui.engine.learning.past import Past
from axcrew_tui.engine.learning.reruns import Reruns
from axcrew_tui.engine.learning.trials import Trials
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.journal import Journal
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.task import TaskRequest

_LOCAL_PROMPTS = 5  # a local model takes long to read each, so there several cases are held out at once


@dataclass(frozen=True, slots=True)
class Score:
    """How many cases were right when each was last tried."""

    at: float
    passed: int
    of: int
    is_full: bool  # all were run; a lesson tries only a few


@dataclass(frozen=True, slots=True)
class Rescored:
    score: Score
    failed: tuple[str, ...]  # the start of each one's input
    cost: Cost
    unjudged: int = 0


def note_verdicts(agent: Agent, verdicts: Mapping[str, bool], *, is_full: bool = False) -> None:
    """It keeps only the cases' ids. A score that cannot be saved is no reason to fail a lesson."""
    if verdicts:
        with suppress(OSError):
            (journal := _journal_of(agent.playbook_store)).make_folder()
            with journal.scores.open("a", encoding="utf-8") as file:
                print(json.dumps({"at": time.time(), "full": is_full, "verdicts": verdicts}), file=file)


def score_history(store: PlaybookStore) -> list[Score]:
    """Oldest first: a point for each lesson, and for each run of all the cases."""
    scores: list[Score] = []
    tried, passed = set[str](), set[str]()
    with suppress(OSError):
        for line in _journal_of(store).scores.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):  # one that a kill has cut short
                point = json.loads(line)
                verdicts = dict(point["verdicts"])
                if point["full"]:
                    tried, passed = set(), set()
                tried.update(verdicts)
                passed.difference_update(verdicts)
                passed.update(key for key, is_right in verdicts.items() if is_right)
                scores.append(Score(point["at"], len(passed), len(tried), point["full"]))
    return scores


async def rescore(
    runner: Runner,
    name: str,
    recorder: Recorder | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Rescored:
    """Runs all of an agent's rated cases again, on today's prompt and model, each as a task of its own."""
    if name not in runner.agents:
        raise CrewError("input", f"{name} took no part in the latest run.", "Run the program again.")
    agent, metrics, reruns = runner.agents[name], Metrics(), Reruns(runner)
    past = Past.of(recorder.store, runner.crew) if recorder else Past()
    playbook = await agent.playbook_store.fetch()
    cases = (
        await in_thread(partial(Cases.of, agent, playbook, past, Redactor(runner.secrets()), None))
    ).all()
    if not cases:
        raise CrewError("input", f"{name} has no rated cases yet.", "Rate an answer first.")
    verdicts: dict[str, bool | None] = {}

    async def run(case: Example, without: Playbook) -> None:
        request = TaskRequest(name, f"Rated case: {title_of(case)}", purpose="lesson")
        task = reruns.open_task(request, metrics.observe, recorder, case.task)

        async def work() -> dict[str, Any]:
            trials = Trials(runner, runner.loop_of(task), task.root, reruns, agent, past)
            verdicts[case.id] = await trials.passes(case, without)
            return {}

        if error := (await task.complete(work())).error:
            raise CrewError.of(error)

    groups = min(len(cases), _LOCAL_PROMPTS) if agent.endpoint.provider.is_local else len(cases)
    on_progress(0, len(cases))
    for group in (cases[start::groups] for start in range(groups)):
        without = playbook.without(case.id for case in group)
        for case in group:
            await run(case, without)
            on_progress(len(verdicts), len(cases))
    known = {key: verdict for key, verdict in verdicts.items() if verdict is not None}
    note_verdicts(agent, known, is_full=True)
    failed = tuple(title_of(case) for case in cases if verdicts[case.id] is False)
    score = Score(time.time(), sum(known.values()), len(known), True)
    return Rescored(score, failed, metrics.total.cost, len(cases) - len(known))


def _journal_of(store: PlaybookStore) -> Journal:
    """Beside the playbook, so that the scores move with it. A program that wants no file gets none."""
    name = blake2b(bytes(store.path.absolute()), digest_size=12).hexdigest()
    return Journal(store.path if store.has_file and store.is_saved else data_folder() / "scores" / name)
