"""Questions to the table of tasks."""

import glob
import sqlite3
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.core.events import Purpose
from axcrew_tui.engine.core.usage import Cost
from axcrew_tui.engine.history.database import NO_THUMB, executor
from axcrew_tui.engine.history.projects import Projects
from axcrew_tui.engine.history.search import matching

if TYPE_CHECKING:
    from axcrew_tui.engine.history.recording import Status

COST = "prompt_cost, completion_cost, is_cost_complete"
STATUS = "(CASE WHEN status != 'running' THEN status WHEN is_alive(owner) THEN status ELSE 'interrupted' END)"
# The rating of the task's own answer goes before that of a sub-agent's.
_RATING = (
    f"(SELECT is_good FROM ratings WHERE task = tasks.id AND is_good != {NO_THUMB}"
    " ORDER BY instr(step, '.') > 0, at DESC LIMIT 1)"
)


class TaskSummary(NamedTuple):
    id: str
    conversation: str
    crew_name: str
    agent: str  # who got the message
    title: str  # the start of the message, on one line
    status: "Status"
    purpose: Purpose
    started_at: float
    seconds: float | None  # None where it has not ended
    cost: Cost
    tokens: int
    rating: bool | None
    forked_from: str


class Filter(NamedTuple):
    text: str
    crew: str
    status: str
    rating: bool | None
    since: float
    lessons: bool
    crew_name: str


def cost_of(prompt: str, completion: str, is_complete: int) -> Cost:
    return Cost(Decimal(prompt), Decimal(completion), bool(is_complete))


def summaries(database: sqlite3.Connection, wanted: Filter, limit: int, offset: int) -> list[TaskSummary]:
    name = glob.escape(storable(wanted.crew_name.removesuffix("…")))
    name += "*" if wanted.crew_name.endswith("…") else ""  # as a table cuts it
    candidates: list[tuple[object, tuple[str, list[Any]]]] = [
        (wanted.text.strip(), matching(wanted.text)),
        (wanted.crew or wanted.crew_name, ("(crew = ? OR crew_name GLOB ?)", [wanted.crew, name])),
        (wanted.status, (f"{STATUS} = ?", [wanted.status])),
        (wanted.rating is not None, (f"id IN (SELECT task FROM ratings) AND {_RATING} = ?", [wanted.rating])),
        (not wanted.lessons, ("purpose != 'lesson'", [])),
        (True, ("purpose NOT IN ('row', 'judge', 'try')", [])),
        (True, ("started_at >= ?", [wanted.since])),
    ]
    conditions = [condition for applies, condition in candidates if applies]
    rows = database.execute(
        f"SELECT id, conversation, crew_name, agent, title, {STATUS}, purpose, started_at, seconds, {COST},"
        f" tokens, {_RATING}, forked_from FROM tasks WHERE {' AND '.join(text for text, _ in conditions)}"
        " ORDER BY number DESC LIMIT ? OFFSET ?",
        [*(value for _, values in conditions for value in values), limit, offset],
    )
    return list(map(_summary, rows))


def _summary(row: tuple[Any, ...]) -> TaskSummary:
    *head, prompt, completion, is_complete, tokens, thumb, forked_from = row
    cost, rating = cost_of(prompt, completion, is_complete), None if thumb is None else bool(thumb)
    return TaskSummary._make([*head, cost, tokens, rating, forked_from])


def find(database: sqlite3.Connection, wanted: str) -> str:
    """By id, by the start of one, or "last"."""
    if wanted == "last":
        return Projects(executor(database)).last_task()
    query = "SELECT id FROM tasks WHERE id >= ?1 AND id < ?1 || char(1114111) LIMIT 2"
    found: list[str] = [task for (task,) in database.execute(query, (storable(wanted),))]
    if not (wanted and found):
        raise no_such_task(wanted)
    if len(found) > 1 and found[0] != wanted:
        message = f"Several tasks start with '{wanted}', such as {found[0]} and {found[1]}."
        raise CrewError("input", message, "Give more of the id.")
    return found[0]


def no_such_task(wanted: str) -> CrewError:
    return CrewError("input", f"There is no task '{wanted}'.", "`axcrew-tui history` lists the tasks.")
