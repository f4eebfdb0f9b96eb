"""What a fork or a replay hands to the runner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from axcrew_tui.engine.core.hooks import Decision, Hook, Pending
from axcrew_tui.engine.run.loop import RecordedExamples
from axcrew_tui.engine.run.toolbox import RecordedTools


@dataclass(frozen=True, slots=True)
class PlaybackPlan:
    """How a fork or a replay serves a recorded task."""

    task: str
    step: str
    hook: Hook
    recorded_tools: RecordedTools | None = None  # a replay's: then no server is needed
    served: Collection[str] = ()
    recorded_examples: RecordedExamples | None = None

    def before(self, others: Sequence[Hook]) -> list[Hook]:
        """With the other hooks, which see no step that is only reused."""

        def unless_served(other: Hook) -> Hook:
            async def hook(pending: Pending) -> Decision:
                return None if pending.step in self.served else await other(pending)

            return hook

        return [self.hook, *map(unless_served, others)]
