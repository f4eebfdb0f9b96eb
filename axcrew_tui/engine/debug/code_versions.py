"""Which version of the user's code each recorded result came from."""

from axcrew_tui.engine.core.events import CodeLoaded, ResultReused
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.history.recording import Recording

TYPED = "typed"  # in place of a fingerprint: the user gave the result


class CodeVersions:
    """The fingerprints of one recording. An empty one is unknown."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.loaded = next((event for event in recording.events if type(event) is CodeLoaded), None)

    def of_task(self, key: str) -> str:
        """What the crew had when the task ran."""
        return self.loaded.fingerprints.get(key, "") if self.loaded else ""

    def of_result(self, step: StepNode, key: str) -> str:
        """A result that a fork reused may be older than its task."""
        source = step.finished.source if step.finished else "ran"
        if source in ("answered", "edited"):
            return TYPED
        if reused := step.last_note(ResultReused):
            return reused.fingerprint
        return self.of_task(key) if source == "ran" else ""
