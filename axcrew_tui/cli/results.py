"""`results`: the earlier runs of `eval`."""

import time
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from axcrew_tui.cli.terminal import print_json, tell, warn

if TYPE_CHECKING:
    from axcrew_tui.engine.evals.saved_runs import SavedRun
    from axcrew_tui.engine.history.store import Store


@click.command(short_help="List the runs of eval, or print one again.")
@click.argument("run", required=False, metavar="[RUN|TASK]")
@click.option("--row", "line", type=int, metavar="LINE", help="Print this row whole, in every variant.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. For a run, the object of `eval --json`.")
def results(run: str | None, line: int | None, as_json: bool) -> None:
    """List the runs of `eval`, newest first, or print the results of RUN.

    RUN is an id, the start of one, or last. The TASK of a row prints that row in every variant, with the
    tasks that `show`, `fork` and `compare` take.

    \b
    Examples:
      axcrew-tui results last
      axcrew-tui results last --row 7
    """
    from axcrew_tui.engine.history.store import Store

    if run is None and line is None:
        _print_runs(Store(), as_json=as_json)
    else:
        _print_run(Store(), run or "last", line, as_json=as_json)


def _print_run(store: "Store", wanted: str, line: int | None, *, as_json: bool) -> None:
    from axcrew_tui.cli.eval_output import print_lines, print_report
    from axcrew_tui.engine.evals.results import row_to_data
    from axcrew_tui.engine.evals.saved_runs import find_row, reopen
    from axcrew_tui.text.eval_reports import whole_row

    info, row = find_row(store, wanted, line)
    if row and as_json:
        print_json([row_to_data(info, result, detail) for result, detail in row], indent=2)
    elif row:
        print_lines(whole_row(info, row))
    else:
        report = reopen(store, info.id)
        for warning in report.warnings:
            warn(warning)
        if as_json:
            print_json(report.to_data(), indent=2)
        else:
            print_report(report)


def _print_runs(store: "Store", *, as_json: bool) -> None:
    from axcrew_tui.cli.table import print_table
    from axcrew_tui.engine.evals.saved_runs import list_runs
    from axcrew_tui.text.display import one_line
    from axcrew_tui.text.eval_reports import score_text

    runs = list_runs(store)
    if as_json:
        print_json(list(map(_as_json, runs)), indent=2)
        return
    if not runs:
        tell("No run was found. `axcrew-tui eval CREW DATA` makes one.")
        return
    table: list[tuple[str, ...]] = [("RUN", "STARTED", "STATUS", "DATA", "ROWS", "SCORE", "VARIANT")]
    for info, status, scores in runs:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(info.started_at))
        head = info.id, started, status, one_line(info.data, 40), f"{info.rows:,}"
        for at, (variant, score) in enumerate(zip(info.variants, scores, strict=True)):
            table.append((*([""] * len(head) if at else head), score_text(score), one_line(variant.name)))
    print_table(table, numbers=range(4, 6))


def _as_json(run: "SavedRun") -> dict[str, Any]:
    info = run.info
    return {
        "runId": info.id,
        "startedAt": datetime.fromtimestamp(info.started_at).astimezone().isoformat(timespec="seconds"),
        "status": run.status,
        "data": info.data,
        "rows": info.rows,
        "repeats": info.repeats,
        "variants": [
            {"name": each.name, "score": score} for each, score in zip(info.variants, run.scores, strict=True)
        ],
    }
