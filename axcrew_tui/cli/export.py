"""`export`: one task as one file."""

from pathlib import Path

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import tell


@click.command(short_help="Write a recorded task to a file.")
@click.argument("task", shell_complete=completion.tasks)
@click.argument("file", type=click.Path(path_type=Path))
def export(task: str, file: Path) -> None:
    """Write TASK to FILE, for `show` and `replay`. It opens on any machine, with no crew, key or model.

    A FILE that ends in .html is one page for a browser, which needs no network. TASK may be an earlier
    export. Either holds all that the task and its conversation said, less keys, tokens and passwords.
    """
    from axcrew_tui.engine.history.exports import open_recording
    from axcrew_tui.text.page import export_task

    recording = open_recording(task)
    export_task(recording, file)
    tell(f"Wrote task {recording.id} to {file}.")
