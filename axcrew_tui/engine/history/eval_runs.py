"""The runs of `eval`, each with a result for every row. What a run or a result holds is JSON text here."""

import json
import sqlite3
import time
from collections.abc import Iterator
from typing import NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.places import crew_key
from axcrew_tui.engine.history import tasks as task_table
from axcrew_tui.engine.history.store import Store

MOST_RUNS, MOST_RESULTS = 40, 20_000
SPARED_SECONDS = 3600  # by `MOST_RUNS`: a test suite makes many small runs, and names their tasks at its end
_STATUS = "(CASE WHEN owner = '' THEN status WHEN is_alive(owner) THEN 'running' ELSE status END)"
_RATED_OR_FORKED = "(SELECT task FROM ratings UNION SELECT forked_from FROM tasks)"


class StoredRun(NamedTuple):
    id: str
    status: str  # running, done or stopped
    data: str


class EvalRuns:
    """The runs in a store. Writing goes through its writer, and so waits for nothing."""

    def __init__(self, store: Store) -> None:
        self._store, self._writer = store, store.writer

    def begin(self, run: str, crew: CrewDefinition, started_at: float, data: str) -> None:
        """A run that is resumed gets a new rowid, and so is the newest again."""
        query = "INSERT OR REPLACE INTO eval_runs VALUES (?, ?, ?, ?, 'stopped', ?)"
        self._write(query, run, crew_key(crew), started_at, self._writer.writer_lock.name, data)

    def add(
        self, run: str, row: int, variant: int, repeat: int, task: str, score: float | None, data: str
    ) -> None:
        query = "INSERT OR REPLACE INTO eval_results VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._write(query, run, row, variant, repeat, task, score, data)

    def end(self, run: str, *, is_done: bool) -> None:
        status = "done" if is_done else "stopped"
        self._write("UPDATE eval_runs SET owner = '', status = ? WHERE id = ?", status, run)
        self._write(
            "DELETE FROM eval_runs WHERE id = ?1 AND ?1 NOT IN (SELECT run FROM eval_results WHERE run = ?1)",
            run,
        )

    def runs(self, crew: CrewDefinition | None = None) -> list[StoredRun]:
        """Newest first. With `crew`, those in which it was the first variant."""
        query = f"SELECT id, {_STATUS}, data FROM eval_runs WHERE ?1 IN ('', crew) ORDER BY rowid DESC"
        return list(
            map(StoredRun._make, self._store.select(query, crew_key(crew) if crew else "", crew=crew))
        )

    def scores(self, run: str) -> dict[int, float | None]:
        """By variant."""
        query = "SELECT variant, avg(score) AS mean FROM eval_results WHERE run = ? GROUP BY variant, row"
        return dict(self._store.select(f"SELECT variant, avg(mean) FROM ({query}) GROUP BY variant", run))

    def find(self, wanted: str) -> tuple[StoredRun, int | None]:
        """By id, by the start of one, or the project's "last". For a row's task, also that row's number."""
        runs = self.runs()
        if wanted == "last" and runs:
            wanted = self._store.last_run()
        found: list[tuple[StoredRun, int | None]] = [(run, None) for run in runs if run.id.startswith(wanted)]
        if not found:
            query = (
                "SELECT run, row FROM eval_results WHERE task >= ?1 AND task < ?1 || char(1114111) LIMIT 2"
            )
            rows = list(self._store.select(query, storable(wanted)))
            found = [(run, row) for run_id, row in rows for run in runs if run.id == run_id]
        if len(found) > 1:
            raise CrewError("input", f"Several runs or rows start with '{wanted}'.", "Give more of the id.")
        if not found:
            raise CrewError(
                "input", f"There is no run or row '{wanted}'.", "`axcrew-tui results` lists the runs."
            )
        return found[0]

    def results(self, run: str, row: int | None = None, *, flush: bool = True) -> Iterator[str]:
        """Row by row, or of that one."""
        rows = (0, 2**62) if row is None else (row, row)
        query = (
            "SELECT data FROM eval_results WHERE run = ? AND row BETWEEN ? AND ?"
            " ORDER BY row, variant, repeat"
        )
        return (data for (data,) in self._store.select(query, run, *rows, flush=flush))

    def row_at(self, run: str, line: int) -> int | None:
        query = "SELECT row FROM eval_results WHERE run = ? AND json_extract(data, '$.line') = ? LIMIT 1"
        return min((row for (row,) in self._store.select(query, run, line)), default=None)

    def trim(self, resumed: str) -> None:
        """Past a limit, the oldest runs go until half of it is left, as deleting reads the whole history.

        The latest run stays, and so does the task of a row that was rated or forked.
        """
        query = (
            f"SELECT id, {_STATUS}, started_at, (SELECT count(*) FROM eval_results WHERE run = id)"
            " FROM eval_runs ORDER BY rowid DESC"
        )
        runs = list(self._store.select(query))
        if len(runs) < MOST_RUNS and sum(count for *_, count in runs) <= MOST_RESULTS:
            return
        results, doomed, kept_since = 0, [], runs[0][2]
        for rank, (run, status, started_at, count) in enumerate(runs):
            results += count
            is_surplus = rank >= MOST_RUNS // 2 and started_at < time.time() - SPARED_SECONDS
            is_old = rank and (is_surplus or results > MOST_RESULTS // 2)
            if is_old and status != "running" and run != resumed:
                doomed.append(run)
            else:
                kept_since = min(kept_since, started_at)

        def choose(database: sqlite3.Connection) -> set[str]:
            """By their age too, so that a row which was stopped, and has no result, goes as well."""
            theirs = "SELECT task FROM eval_results WHERE run IN (SELECT value FROM json_each(?))"
            query = (
                f"SELECT id FROM tasks WHERE purpose = 'row' AND (started_at < ? OR id IN ({theirs}))"
                f" AND {task_table.STATUS} != 'running' AND id NOT IN {_RATED_OR_FORKED}"
            )
            return {task for (task,) in database.execute(query, (kept_since, json.dumps(doomed)))}

        if doomed:
            self._store.forget(choose, lambda _: set(), doomed)

    def _write(self, statement: str, *values: object) -> None:
        self._writer.submit(lambda: self._writer.execute(statement, *values))
