"""`forget`: delete recorded tasks."""

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import seconds_of
from axcrew_tui.cli.terminal import tell


@click.command(short_help="Delete recorded tasks.")
@click.argument("tasks", nargs=-1, metavar="[TASK]...", shell_complete=completion.tasks)
@click.option("--older-than", metavar="AGE", callback=seconds_of, help="All that are older, such as 30d.")
def forget(tasks: tuple[str, ...], older_than: float | None) -> None:
    """Delete tasks for good, with their ratings, lessons, examples and part of the conversation.

    Forks, exports and the teacher's rules stay.
    """
    if bool(tasks) == (older_than is not None):
        raise click.UsageError("Give either tasks or --older-than.")
    from axcrew_tui.engine.history.store import Store
    from axcrew_tui.engine.learning.forgetting import forget_lessons

    if older_than is None:
        deleted = Store().delete(tasks, forget_lessons)
    else:
        deleted = Store().prune(older_than, forget_lessons)
    tell(f"Deleted {deleted} {'task' if deleted == 1 else 'tasks'}.")
