"""Which crew a command runs a recorded task with."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from axcrew_tui.engine.history.recording import Recording

crew_option = click.option(
    "--crew", default="", metavar="CREW", help="Use and trust this crew, in place of the recorded one's file."
)


def recording_and_crew(task: str, crew: str) -> tuple["Recording", str]:
    from axcrew_tui.engine.history.exports import open_recording

    recording = open_recording(task)
    return recording, crew or crew_of(recording, task)


def crew_of(recording: "Recording", named: str) -> str:
    from axcrew_tui.engine.debug.sent_files import crew_of_file
    from axcrew_tui.engine.history.exports import names_a_file

    return crew_of_file(recording) if names_a_file(named) else recording.require_crew_file()
