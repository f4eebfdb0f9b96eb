"""axcrew-tui, the debugger for agent crews. `Crew` is the way in from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from axcrew_tui.api import (
        Always,
        ApprovalRequest,
        Chunk,
        Crew,
        CrewAgent,
        CrewError,
        Result,
        State,
        Turn,
        assert_replays,
    )

__version__ = "0.1.0"
__all__ = [
    "Always",
    "ApprovalRequest",
    "Chunk",
    "Crew",
    "CrewAgent",
    "CrewError",
    "Result",
    "State",
    "Turn",
    "assert_replays",
]


def __getattr__(name: str) -> Any:
    """Loaded when first used, so that the command starts without the engine."""
    if name in __all__:
        return getattr(import_module("axcrew_tui.api"), name)
    raise AttributeError(f"module 'axcrew_tui' has no attribute '{name}'")
