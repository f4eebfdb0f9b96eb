"""The default command: open the app."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from axcrew_tui.cli.options import ModelOptions, model_options
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.gc import loading_for_good

if TYPE_CHECKING:
    from axcrew_tui.engine.history.recording import Recording
    from axcrew_tui.ui.state.launch import Launch


@click.command(short_help="Open the app (the default).")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())
@model_options
def app(paths: tuple[str, ...], options: ModelOptions) -> None:
    """Open the app on these crew files, folders or exported tasks.

    With none, it lists ./crews, ./agentConfig.json and the bundled crews.
    """
    if not sys.stdout.isatty():
        _ = list(_sources(paths)), options.for_engine()  # a mistake in these is the likelier trouble
        raise CrewError("input", "The app needs a terminal.", "In a script, use: axcrew-tui run CREW TEXT")
    if missing := [path for path in paths if not Path(path).exists()]:
        _find(missing)  # a slip of the hand is told before the screen is taken over
    open_app(_sources(paths), options, trusted=bool(paths))


def open_app(sources: "Iterable[Path | Recording | Launch]", options: ModelOptions, *, trusted: bool) -> None:
    with loading_for_good():
        from axcrew_tui.ui.app.application import CrewApp
    window = CrewApp(sources, options.for_engine, trusted=trusted, agreed=options.yes, debug=options.debug)
    if error := window.run():
        raise error
    sys.exit(window.return_code)


def _sources(paths: Sequence[str]) -> "Iterator[Path | Recording]":
    """This needs the engine, so the app asks for them after its first frame."""
    from axcrew_tui.engine.config.discovery import is_export
    from axcrew_tui.engine.history.exports import read_export

    for path in _find(paths):
        yield read_export(path) if paths and is_export(path) else path


def _find(paths: Sequence[str]) -> list[Path]:
    from difflib import get_close_matches

    from axcrew_tui.engine.config.discovery import find_crews

    try:
        return find_crews(paths)
    except CrewError as error:
        word, failure = paths[0], error.failure
        if Path(word).exists() or not word.isalpha() or f"'{word}'" not in failure.message:
            raise
        root = click.get_current_context().find_root()
        commands = cast(click.Group, root.command).list_commands(root)
        if meant := get_close_matches(word, commands, n=1):
            raise CrewError(
                "input", f"There is no command '{word}'.", f"Did you mean '{meant[0]}'?"
            ) from None
        hint = f"{failure.hint} It is no command either; --help lists those.".strip()
        raise CrewError(failure.kind, failure.message, hint) from None
