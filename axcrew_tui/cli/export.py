"""`export`: one task as one file."""

from pathlib import Path

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import tell


@click.command(short_help="Write a recorded task to a file.")
@click.argument("task", shell_complete=completion.tasks)
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--test", "as_test", is_flag=True, help="Save it as a test, by default in the project's tests folder."
)
def export(task: str, file: Path | None, as_test: bool) -> None:
    """Write TASK to FILE, with its ratings. It opens on any machine, with no crew, key or model.

    A FILE that ends in .html is one page for a browser, which needs no network. TASK may be an earlier
    export. Either holds all that the task and its conversation said, less keys, tokens and passwords.

    \b
    Examples:
      axcrew-tui export last refund.html
      axcrew-tui export last --test
    """
    if not (file or as_test):
        raise click.UsageError("Name a FILE, or pass --test.")
    from axcrew_tui.engine.base.outside_text import printable
    from axcrew_tui.engine.history.exports import open_recording
    from axcrew_tui.text.page import export_task

    recording = open_recording(task)
    if file and not as_test:
        export_task(recording, file)
        tell(f"Wrote task {recording.id} to {file}.")
    else:
        from axcrew_tui.engine.debug.saved_tests import save_test

        click.echo(printable(str(save_test(recording, file or ""))))
