"""The default command: open the app."""

import sys
from pathlib import Path

import click

from axcrew_tui.cli.options import ModelOptions, model_options
from axcrew_tui.engine.errors import CrewError


@click.command(short_help="Open the app (the default).")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())
@model_options
@click.pass_context
def app(context: click.Context, paths: tuple[str, ...], options: ModelOptions) -> None:
    """Open the app on these crew files, folders or exported tasks.

    With none, it lists ./crews, ./agentConfig.json and the bundled crews.
    """
    from difflib import get_close_matches

    from axcrew_tui.engine.config.discovery import find_crews

    try:
        crews = find_crews(paths)
    except CrewError:
        commands = getattr(context.find_root().command, "commands", {})
        if not Path(paths[0]).exists() and (meant := get_close_matches(paths[0], commands, n=1)):
            raise CrewError(
                "input", f"There is no command '{paths[0]}'.", f"Did you mean '{meant[0]}'?"
            ) from None
        raise
    from axcrew_tui.engine.record.exports import is_export, read_export

    sources = [read_export(path) if paths and is_export(path) else path for path in crews]
    engine_options = options.for_engine()
    if not sys.stdout.isatty():
        raise CrewError("input", "The app needs a terminal.", "In a script, use: axcrew-tui run CREW TEXT")
    from axcrew_tui.ui.app import CrewApp

    window = CrewApp(sources, engine_options, trusted=bool(paths), agreed=options.yes, debug=options.debug)
    window.run()
    sys.exit(window.return_code)
