"""The Python API, on the engine that the app uses."""

from axcrew_tui.api.agent import CrewAgent, Turn
from axcrew_tui.api.crew import Crew
from axcrew_tui.api.results import Chunk, Result
from axcrew_tui.api.testing import assert_replays, assert_scores
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.questions import Question
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.run.approval import Always, ApprovalRequest

__all__ = [
    "Always",
    "ApprovalRequest",
    "Chunk",
    "Crew",
    "CrewAgent",
    "CrewError",
    "Question",
    "Result",
    "State",
    "Turn",
    "assert_replays",
    "assert_scores",
]
