"""axcrew-tui, the debugger for agent crews. `Crew` is the way in from Python."""

TYPE_CHECKING = False  # importing `typing` would come before the command can handle Ctrl+C
if TYPE_CHECKING:
    from typing import Any

    from axcrew_tui.api import (
        Always,
        ApprovalRequest,
        Chunk,
        Crew,
        CrewAgent,
        CrewError,
        Question,
        Result,
        State,
        Turn,
        assert_replays,
        assert_scores,
    )

__version__ = "0.1.0"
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


def __getattr__(name: str) -> "Any":
    """Loaded when first used, so that the command starts without the engine."""
    if name in __all__:
        from axcrew_tui import api

        return getattr(api, name)
    raise AttributeError(f"module 'axcrew_tui' has no attribute '{name}'")
