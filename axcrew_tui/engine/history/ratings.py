"""The table of ratings. It gains its `answer` column with the first rating that has one."""

import json
from typing import Any, Literal

from axcrew_tui.engine.base.secrets import Scrubber, storable
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.history.database import NO_THUMB, Execute

_KEYS = {
    "step": "step",
    "isGood": "is_good",
    "comment": "comment",
    "answer": "answer",
    "strategy": "strategy",
}


def add_rating(execute: Execute, rating: Rating, crew: str, at: float, scrubber: Scrubber) -> None:
    """In place of an earlier one of that step."""
    row = {
        "task": rating.task,
        "step": rating.step,
        "crew": crew,
        "at": at,
        "is_good": NO_THUMB if rating.is_good is None else bool(rating.is_good),
        "comment": storable(scrubber.text(rating.comment)),
        "strategy": rating.strategy,
        "is_learnt": False,
    }
    if rating.answer:
        if not _has_answers(execute):
            execute("ALTER TABLE ratings ADD COLUMN answer TEXT")
        row["answer"] = json.dumps(scrubbed(rating.answer, scrubber), default=str)
    execute(
        f"INSERT OR REPLACE INTO ratings ({', '.join(row)}) VALUES (?{', ?' * (len(row) - 1)})", *row.values()
    )


def ratings_of(
    execute: Execute, owner: str, by: Literal["crew", "task"] = "crew"
) -> list[tuple[Rating, bool]]:
    column = "answer" if _has_answers(execute) else "NULL"
    query = f"SELECT task, is_good, comment, step, strategy, {column}, is_learnt FROM ratings WHERE {by} = ?"
    found = []
    for task, thumb, comment, step, strategy, answer, is_learnt in execute(f"{query} ORDER BY at", owner):
        is_good = None if thumb == NO_THUMB else bool(thumb)
        rating = Rating(task, is_good, comment, step, strategy, json.loads(answer) if answer else None)
        found.append((rating, bool(is_learnt)))
    return found


def rating_data(rating: Rating) -> dict[str, Any]:
    """As an export holds it, and `show --json` prints it."""
    return {key: getattr(rating, name) for key, name in _KEYS.items()}


def rating_from(task: str, data: dict[str, Any]) -> Rating:
    return Rating(task, **{name: data[key] for key, name in _KEYS.items()})


def _has_answers(execute: Execute) -> bool:
    return bool(execute("SELECT 1 FROM pragma_table_info('ratings') WHERE name = 'answer'").fetchone())


def scrubbed(value: Any, scrubber: Scrubber) -> Any:
    if isinstance(value, dict):
        return {scrubber.text(key): scrubbed(inner, scrubber) for key, inner in value.items()}
    if isinstance(value, list):
        return [scrubbed(inner, scrubber) for inner in value]
    return scrubber.text(value) if isinstance(value, str) else value
