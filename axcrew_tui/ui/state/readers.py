"""What the inspector reads a task's record with."""

from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.debug.origins import Origins
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.inspector import Inspector


class Readers:
    """Each keeps the indexes that it has made, so they last as long as the record stays the same."""

    def __init__(self, recording: Recording, steps: StepTree) -> None:
        self.inspector, self.origins = Inspector(recording, steps), Origins(recording, steps)
