"""`history`: list and search the recorded tasks."""

import json
import re
import time
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from axcrew_tui.cli.terminal import tell

if TYPE_CHECKING:
    from axcrew_tui.engine.record import TaskSummary

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_RATINGS = {True: "up", False: "down", None: None}
_BATCH = 1000
_COLUMNS = ("TASK", "STARTED", "CREW", "STATUS", "TIME", "TOKENS", "COST", "MESSAGE")


def seconds_of(_: click.Context, __: click.Parameter, age: str | None) -> float | None:
    if age is None:
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age.strip().lower())):
        raise click.BadParameter("Give a number and one of s, m, h, d and w, such as 30d.")
    return float(match[1]) * _UNITS[match[2]]


@click.command(short_help="List and search the recorded tasks.")
@click.argument("words", nargs=-1)
@click.option("--crew", default="", metavar="CREW", help="Only this crew's tasks.")
@click.option("--status", type=click.Choice(["running", "done", "failed", "cancelled", "interrupted"]))
@click.option("--up/--down", "rating", default=None, help="Only those rated good, or bad.")
@click.option("--since", metavar="AGE", callback=seconds_of, help="Only those younger than this, such as 2h.")
@click.option("--lessons", is_flag=True, help="Also list the teacher's tasks.")
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="At most N. Default: 20; all with --json.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects.")
def history(
    words: tuple[str, ...],
    crew: str,
    status: str | None,
    rating: bool | None,
    since: float | None,
    lessons: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List tasks, newest first. WORDS are searched for in messages, answers, tool calls and errors.

    \b
    Examples:
      axcrew-tui history refund oslo
      axcrew-tui history --crew planner --status failed --since 2d
    """
    from axcrew_tui.engine.config.discovery import resolve_crew
    from axcrew_tui.engine.config.loader import load_crew
    from axcrew_tui.engine.record import Store

    limit = limit or (10**9 if as_json else 20)
    tasks = Store().tasks(
        text=" ".join(words),
        crew=load_crew(resolve_crew(crew), import_modules=False) if crew else None,
        status=status or "",
        rating=rating,
        since=0 if since is None else time.time() - since,
        lessons=lessons,
        limit=limit + 1,
    )
    if as_json:
        _print_as_json(tasks[:limit])
    elif not tasks:
        tell("No task was found.")
    else:
        print_table([_COLUMNS, *map(_as_row, tasks[:limit])], numbers=range(4, 7))
        if len(tasks) > limit:
            tell("There are older ones. Raise --limit to see them.")


def print_table(rows: list[tuple[str, ...]], numbers: range) -> None:
    """The first row is the head. The columns of `numbers` are aligned to the right."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for width, cell in zip(widths, row, strict=True))
        cells = (gap + row[at] if at in numbers else row[at] + gap for at, gap in enumerate(gaps))
        click.secho("  ".join(cells).rstrip(), bold=row is rows[0] or None)


def _as_row(task: "TaskSummary") -> tuple[str, ...]:
    from axcrew_tui.display import count, duration, money, one_line

    marks = ("lesson" * (task.purpose == "lesson"), task.forked_from and "fork", _RATINGS[task.rating])
    return (
        task.id,
        time.strftime("%Y-%m-%d %H:%M", time.localtime(task.started_at)),
        one_line(task.crew_name, 20),
        task.status,
        "" if task.seconds is None else duration(task.seconds),
        count(task.tokens),
        money(task.cost),
        "".join(f"[{mark}] " for mark in marks if mark) + one_line(task.title, 50),
    )


def _print_as_json(tasks: list["TaskSummary"]) -> None:
    """In batches, as the text of a whole history would take several times the memory of its tasks."""
    print("[", end="")
    for start in range(0, len(tasks), _BATCH):
        text = json.dumps([_as_json(task) for task in tasks[start : start + _BATCH]], indent=2)
        print("," * bool(start) + text.removeprefix("[").removesuffix("\n]"), end="")
    print("\n]" if tasks else "]", flush=True)


def _as_json(task: "TaskSummary") -> dict[str, Any]:
    from axcrew_tui.engine.usage import round_usd

    dollars = float(round_usd(task.cost.total))
    return {
        "taskId": task.id,
        "conversationId": task.conversation,
        "status": task.status,
        "crew": task.crew_name,
        "agent": task.agent,
        "title": task.title,
        "purpose": task.purpose,
        "startedAt": datetime.fromtimestamp(task.started_at).astimezone().isoformat(timespec="seconds"),
        "seconds": task.seconds,
        "totalTokens": task.tokens,
        "estimatedCostUSD": dollars if task.cost.complete else None,
        "knownCostUSD": dollars,
        "rating": _RATINGS[task.rating],
        "forkedFrom": task.forked_from or None,
    }
