"""An attached program's recorded run, made ready for tries at its model steps."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from axcrew_tui.engine.attach.attachment import Attachment
from axcrew_tui.engine.attach.teaching import ProgramRunner
from axcrew_tui.engine.attach.teaching_playbooks import AgentPlaybook, ProgramPlaybooks
from axcrew_tui.engine.attach.traits import Traits
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.run.runner import Runner, RunOptions


class _Unwritten(ProgramPlaybooks):
    """A try learns nothing, so it leaves no file beside the program."""

    def enrol(self, found: Mapping[str, Traits]) -> dict[str, AgentPlaybook]:
        return {name: AgentPlaybook(name, traits, self.program) for name, traits in found.items()}


def runner_for_tries(attachment: Attachment, recording: Recording, options: RunOptions) -> Runner:
    """For a run that this process made: it goes where the program's calls went, with their key."""
    here = Path.cwd()
    playbooks = _Unwritten(here / attachment.crew.name)
    runner = ProgramRunner(playbooks, here, replace(options, hooks=()), attachment.events)
    runner.read(recording, attachment.endpoint_of)
    return runner
