"""What teaches an attached program's agents in the app. It lasts over all the program's runs."""

from collections.abc import Mapping

from axcrew_tui.engine.attach.attachment import Attachment
from axcrew_tui.engine.attach.teaching import ProgramRunner
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import Endpoint
from axcrew_tui.engine.run.runner import RunOptions


class ProgramTeaching:
    """The runner and the recorder of a program's lessons. Each runs on the model that gave its answer."""

    def __init__(self, attachment: Attachment, store: Store) -> None:
        given = attachment.options
        options = RunOptions(budget=given.budget, confirm_download=given.confirm_download)
        self.runner = ProgramRunner(attachment.playbooks, attachment.crew.folder, options, attachment.events)
        self.runner.hidden = list(attachment.secrets())
        self.recorder = Recorder(store, self.runner)

    async def read(self, task: str, sent_to: Mapping[str, Endpoint]) -> None:
        """Gives the runner that run's agents. `sent_to` has the program's keys, by model."""
        recording = await in_thread(lambda: self.recorder.store.recording(task))
        self.runner.read(recording, lambda request: sent_to.get(request.address.get("asked", "")))

    async def close(self) -> None:
        self.recorder.close()
        await self.runner.close()
