"""`compare`: where two recorded tasks part ways."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import print_json

if TYPE_CHECKING:
    from axcrew_tui.engine.debug.replay import Difference
    from axcrew_tui.engine.history.recording import Recording
    from axcrew_tui.text.reports import Line


@click.command(short_help="Print where two recorded tasks differ.")
@click.argument("tasks", nargs=2, metavar="A B", shell_complete=completion.tasks)
@click.option("--json", "as_json", is_flag=True, help="Print one object, with `firstDifference`.")
def compare(tasks: tuple[str, str], as_json: bool) -> None:
    """Print the first step at which A and B differ, and then their outputs, state and cost.

    Each is a task's id, the start of one, last, or a file from `export`.

    \b
    Examples:
      axcrew-tui compare 3fa9 last
      axcrew-tui compare tests/refund.json last --json
    """
    from axcrew_tui.cli.eval_output import print_lines
    from axcrew_tui.engine.debug.compare import first_difference
    from axcrew_tui.engine.history.exports import open_recording
    from axcrew_tui.engine.history.report import whole_task

    first, second = map(open_recording, tasks)
    difference = first_difference(first, second)
    if as_json:
        found = asdict(difference) if difference else None
        print_json({"firstDifference": found, "tasks": [whole_task(first), whole_task(second)]}, indent=2)
    else:
        print_lines(_lines(first, second, difference))


def _lines(first: "Recording", second: "Recording", difference: "Difference | None") -> Iterator["Line"]:
    from axcrew_tui.text.comparison import SIGNS, difference_lines, side_by_side, task_label
    from axcrew_tui.text.display import one_line

    for (sign, tone), task in zip(SIGNS.items(), (first, second), strict=True):
        about = one_line(f"{task.crew_name} {task.started.message}", 80)
        yield [(f"{sign} {one_line(task_label(task))} ", tone), (about, "muted")]
    yield []
    yield from difference_lines(difference)
    for heading, pairs in side_by_side(first, second):
        yield []
        yield [(heading, "heading")]
        width = max(len(pair.name) for pair in pairs)
        for pair in pairs:
            label = pair.name
            for sign, text in zip(" " if pair.is_same else SIGNS, pair.texts, strict=False):
                for line in text.splitlines() or [""]:
                    yield [(f"  {label:{width}}  {sign} ", "muted"), (line, SIGNS.get(sign, "muted"))]
                    label = ""
