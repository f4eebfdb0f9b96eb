"""The stages that a task ran through, read from its record and not from the crew's file."""

from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.core.events import TaskStarted


def stages_of(started: TaskStarted) -> list[Stage]:
    """Empty also for an export whose stages were spoilt. Its steps are still shown."""
    try:
        return [Stage.model_validate(each) for each in started.stages]
    except ValueError:
        return []
