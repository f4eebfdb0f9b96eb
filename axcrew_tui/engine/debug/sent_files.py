"""An exported file names a crew and a model's address. Somebody may have sent it, so neither is trusted."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.urls import is_loopback
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.debug.playback import with_recorded_models
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.loader import load_named_crew
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.trust import unapproved_reach


def require_trusted(listed: CrewDefinition, places: Sequence[Path] = ()) -> None:
    """The user has run or approved the crew, or its project holds the current folder or one of `places`."""
    folder = listed.folder.resolve()
    if any(place.resolve().is_relative_to(folder) for place in (Path.cwd(), *places)):
        return
    with suppress(CrewError):
        if Store().tasks(crew=listed, limit=1):
            return
    if reach := unapproved_reach(Runner(listed)):
        uses = "".join(f"\n  {kind}: {', '.join(items)}" for kind, items in reach.listed.items())
        message = (
            f"The file names a crew outside this project, which you have never run. It would use:{uses}\n"
        )
        raise CrewError("input", message, f"If you trust it, pass --crew {shlex.quote(reach.path)}")


def crew_of_file(recording: Recording) -> str:
    """The crew that an export names, if that may run."""
    path = recording.require_crew_file()
    if not Path(path).is_file():
        raise CrewError("input", f"The file's crew, {path}, is not there.", "Name it with --crew.")
    require_trusted(load_named_crew(path, import_modules=False))
    return path


def options_for_file(options: RunOptions, recording: Recording) -> RunOptions:
    """A file picks no key, no host other than this one, and no local file as an input."""
    chosen = replace(with_recorded_models(options, recording.started), allow_paths=False)
    if options.model != ModelChoice():
        return chosen
    with suppress(CrewError):
        if Store().recording(recording.id).started.models == recording.started.models:
            return chosen  # the user's own options
    for choice in filter(None, (chosen.model, chosen.default_model)):
        if choice.api_key_name or (choice.api_url and not is_loopback(choice.api_url)):
            words = {
                "--model": choice.model,
                "--api-url": choice.api_url,
                "--api-key-name": choice.api_key_name,
            }
            given = shlex.join(word for pair in words.items() if pair[1] for word in pair)
            message = "The file names a host or a key for its model, and a file is not trusted with that."
            raise CrewError("input", message, f"Choose a --model, or if you trust it, pass {given}")
    return chosen
