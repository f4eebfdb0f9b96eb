"""Deleting tasks, so that what they said is no longer in the file."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.core.shown_examples import without_examples
from axcrew_tui.engine.history.codec import REFERENCE, Encoder, digest_of, link_text, references, split_link
from axcrew_tui.engine.history.reader import Reader, shared_text, shared_text_if_any
from axcrew_tui.engine.history.tasks import STATUS

LARGEST_REWRITTEN = 100_000_000  # bytes: nobody can write while the file is rewritten
_SIZES = ("page_count", "freelist_count", "page_size")
_DOOMED = "(SELECT id FROM doomed)"
_SHARE = "INSERT OR IGNORE INTO shared VALUES (?, ?)"
_PROMPTS_WITH_EXAMPLES = """SELECT hash, data FROM shared
    WHERE data LIKE '["ModelRequest",%' AND (instr(data, ',"examples":') OR instr(data, ',"comments":'))"""
_INPUTS = """SELECT task, json_extract(data, '$.request') AS inputs FROM events
    WHERE type = 'StepStarted' AND json_extract(data, '$.kind') = 'agent' AND inputs != '["dict",{}]'"""
# The check of a later lesson has run a rated case again, and so quotes it too.
_DOOM_CHECKS = f"""INSERT OR IGNORE INTO doomed SELECT task FROM
    ({_INPUTS} AND task IN (SELECT id FROM tasks WHERE purpose = 'lesson' AND {STATUS} != 'running'))
    WHERE inputs IN
    (SELECT inputs FROM ({_INPUTS} AND task IN {_DOOMED} AND task IN (SELECT task FROM ratings)))"""
_DELETIONS = (
    f"DELETE FROM search WHERE rowid IN (SELECT number FROM tasks WHERE id IN {_DOOMED})",
    *(
        f"DELETE FROM {table} WHERE task IN {_DOOMED}"
        for table in ("events", "ratings", "new_words", "origins", "eval_results")
    ),
    f"DELETE FROM tasks WHERE id IN {_DOOMED}",
    # A row that could not start has a result and no task. It goes with the rest of its run.
    "DELETE FROM eval_results WHERE run NOT IN (SELECT run FROM eval_results JOIN tasks ON id = task)",
    "DELETE FROM eval_runs WHERE id NOT IN (SELECT run FROM eval_results)"
    " AND NOT (owner != '' AND is_alive(owner))",
    "DELETE FROM conversations WHERE id NOT IN (SELECT conversation FROM tasks)",
    "DELETE FROM old_conversations WHERE id NOT IN (SELECT id FROM conversations)",
    "DELETE FROM places WHERE crew NOT IN (SELECT crew FROM tasks)",
    "INSERT INTO search (search) VALUES ('optimize')",  # until then, the index keeps the deleted words
    "UPDATE deletions SET count = count + 1",
)
ExamplesOf = Callable[[set[str]], set[str]]  # removes the examples that tasks gave, and tells their ids


class _Task(NamedTuple):
    id: str
    is_doomed: bool
    title: str
    before: str
    after: str | None


def forget(
    database: sqlite3.Connection,
    choose: Callable[[sqlite3.Connection], set[str]],
    examples_of: ExamplesOf,
    runs: Sequence[str],
) -> int:
    """Those tasks, and those `runs` of `eval`. The slow part holds no lock.

    The lessons about a task quote it, and so do a row's result and its judge, so they go with it.
    """
    with database:
        database.execute("BEGIN")
        if not ((tasks := choose(database)) or runs):
            return 0
        database.execute("CREATE TEMP TABLE doomed (id TEXT PRIMARY KEY)")
        database.executemany("INSERT INTO doomed VALUES (?)", zip(tasks))
        _complete_doomed(database)
    if examples := examples_of({task for (task,) in database.execute("SELECT id FROM doomed")}):
        _blank_examples(database, examples)
    with database:
        database.execute("BEGIN")
        database.execute(_DOOM_CHECKS)  # only now, as those lessons keep their own examples
        sweep = _Sweep(database)
    with database:
        database.execute("BEGIN IMMEDIATE")
        _complete_doomed(database)
        sweep.check_for_other_deletions()
        query = (
            f"SELECT conversation FROM tasks WHERE id IN {_DOOMED}"
            f" INTERSECT SELECT conversation FROM tasks WHERE id NOT IN {_DOOMED}"
        )
        for (conversation,) in database.execute(query).fetchall():
            _cut_from(database, conversation)
        database.executemany("DELETE FROM eval_results WHERE run = ?", zip(runs))
        for statement in _DELETIONS:
            database.execute(statement)
        sweep.finish()
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in _SIZES)
    if (pages - free) * size <= LARGEST_REWRITTEN:  # otherwise the pages are blank, and get reused
        with suppress(sqlite3.OperationalError):  # it needs room
            database.execute("VACUUM")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return len(tasks)


def _complete_doomed(database: sqlite3.Connection) -> None:
    database.execute(f"INSERT OR IGNORE INTO doomed SELECT id FROM tasks WHERE rated_task IN {_DOOMED}")
    query = f"SELECT id FROM tasks WHERE id IN {_DOOMED} AND {STATUS} = 'running'"
    if running := database.execute(query).fetchone():
        raise CrewError("input", f"Task {running[0]} is still running.", "Stop it, or wait for its end.")


def _blank_examples(database: sqlite3.Connection, examples: set[str]) -> None:
    """Takes them out of the prompts of other tasks. The sweep then finds the old prompts unused."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        renamed: dict[str, str] = {}
        encoder = Encoder(Scrubber([]), lambda *row: database.execute(_SHARE, row))
        for digest, text in database.execute(_PROMPTS_WITH_EXAMPLES).fetchall():
            decoder = Reader(database).decoder
            request = decoder.value(decoder.parse(text))
            if (rest := without_examples(request, examples)) != request:
                renamed[digest] = REFERENCE.findall(encoder.value(rest))[0][1]

        def rename(match: re.Match[str]) -> str:
            return match[0].replace(match[2], renamed[match[2]]) if match[2] in renamed else match[0]

        query = """SELECT number, data FROM events WHERE instr(data, '["request",')"""
        rows = ((REFERENCE.sub(rename, data), number, data) for number, data in database.execute(query))
        changed = [(new, number) for new, number, old in rows if new != old]
        database.executemany("UPDATE events SET data = ? WHERE number = ?", changed)


def _cut_from(database: sqlite3.Connection, conversation: str) -> None:
    """Take the doomed tasks' messages out of a conversation that has other tasks too."""
    query = f"SELECT id, id IN {_DOOMED}, title, before, after FROM tasks WHERE conversation = ?"
    tasks = list(map(_Task._make, database.execute(f"{query} ORDER BY number", (conversation,))))
    query = "SELECT checkpoint, unfinished_task FROM conversations WHERE id = ?"
    checkpoint, unfinished = database.execute(query, (conversation,)).fetchone()
    cutter = _Cutter(database)
    for task, next_start in zip(tasks, [*(task.before for task in tasks[1:]), checkpoint], strict=True):
        if task.is_doomed:  # what an interrupted task said is in the next one's start
            cutter.unwanted |= cutter.links(task.after or next_start) - cutter.links(task.before)
    while tasks[-1].is_doomed:  # nothing came after it, so its state and its handoffs are undone too
        checkpoint, unfinished = tasks.pop().before, None
    kept = [task for task in tasks if not task.is_doomed]
    for task in kept:
        values = cutter.cut(task.before), task.after and cutter.cut(task.after), task.id
        database.execute("UPDATE tasks SET before = ?, after = ? WHERE id = ?", values)
        # A sub-agent starts fresh, so only a top agent's requests hold the history.
        query = "SELECT number, data FROM events WHERE task = ? AND step NOT LIKE '%.%.%'"
        for number, data in database.execute(query, (task.id,)).fetchall():
            if (rest := cutter.cut(data)) != data:
                database.execute("UPDATE events SET data = ? WHERE number = ?", (rest, number))
    active_agent = json.loads(checkpoint)[0]
    database.execute(
        "UPDATE conversations SET (checkpoint, unfinished_task, active_agent, tasks, title) = (?, ?, ?, ?, ?)"
        " WHERE id = ?",
        (cutter.cut(checkpoint), unfinished, active_agent, len(kept), kept[0].title, conversation),
    )


class _Cutter:
    """Rewrites values without some links. Rows are named by their content, so each changed one is new."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._renamed: dict[str | None, str | None] = {None: None}
        self._previous: dict[str, str | None] = {}
        self.unwanted: set[str] = set()

    def links(self, checkpoint: str) -> set[str]:
        histories = json.loads(checkpoint)[2]
        if histories[0] == "shared":
            histories = json.loads(shared_text(self._database, histories[1]))
        return {link for _, last in histories[1].values() for link in self._back_from(last)}

    def cut(self, text: str) -> str:
        return REFERENCE.sub(self._cut_reference, text)

    def _back_from(self, link: str | None) -> Iterator[str]:
        while link and link not in self._renamed:
            yield link
            if link not in self._previous:
                self._previous[link] = split_link(shared_text(self._database, link))[0]
            link = self._previous[link]

    def _cut_reference(self, reference: re.Match[str]) -> str:
        kind, digest = reference.groups()
        # A user's data can look like a reference, and then there is no such row.
        if digest not in self._renamed and (text := shared_text_if_any(self._database, digest)) is not None:
            if kind == "shared":
                self._renamed[digest] = self._store(self.cut(text))
            for link in reversed(list(self._back_from(digest))):
                previous, message = split_link(shared_text(self._database, link))
                previous = self._renamed[previous]
                is_kept = link not in self.unwanted
                self._renamed[link] = self._store(link_text(previous, message)) if is_kept else previous
        renamed = self._renamed.get(digest, digest)
        return f'["{kind}","{renamed}"]' if renamed else '["tuple",[]]'

    def _store(self, text: str) -> str:
        digest = digest_of(text)
        self._database.execute(_SHARE, (digest, text))
        return digest


class _Sweep:
    """Deletes the shared rows that nothing leads to.

    It first finds, with no lock, all that the conversations with no doomed task lead to. What is left for
    the lock is the other conversations, and what has been written meanwhile.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._kept: set[str] = set()
        self._deletions = self._count_deletions()
        database.execute(
            "CREATE TEMP TABLE swept AS SELECT id FROM tasks WHERE status != 'running'"
            f" AND conversation NOT IN (SELECT conversation FROM tasks WHERE id IN {_DOOMED})"
        )
        self._keep_for("SELECT id FROM swept")

    def check_for_other_deletions(self) -> None:
        """Another may have rewritten any conversation."""
        if self._count_deletions() != self._deletions:
            self._kept.clear()
            self._database.execute("DELETE FROM swept")

    def finish(self) -> None:
        self._keep_for("SELECT id FROM tasks EXCEPT SELECT id FROM swept")
        self._keep("SELECT checkpoint FROM conversations")
        rows = self._database.execute("SELECT hash FROM shared")
        unreached = [row for row in rows if row[0] not in self._kept]
        self._database.executemany("DELETE FROM shared WHERE hash = ?", unreached)

    def _keep_for(self, tasks: str) -> None:
        self._keep(f"SELECT data FROM events WHERE task IN ({tasks})")
        self._keep(f"SELECT before || ifnull(after, '') FROM tasks WHERE id IN ({tasks})")

    def _keep(self, query: str) -> None:
        for (text,) in self._database.execute(query):
            reached = [digest for _, digest in REFERENCE.findall(text)]
            while reached:
                digest = reached.pop()
                if digest not in self._kept and (data := shared_text_if_any(self._database, digest)):
                    self._kept.add(digest)
                    reached += references(data)

    def _count_deletions(self) -> int:
        return int(self._database.execute("SELECT count FROM deletions").fetchone()[0])
