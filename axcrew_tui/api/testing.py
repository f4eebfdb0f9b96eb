"""A recorded task as a test."""

from pathlib import Path

from axcrew_tui.api.crew import Crew


def assert_replays(recording: str | Path, crew: str | Path | Crew = "") -> None:
    """Raise AssertionError, with a diff, if the crew now differs from this exported file or recorded task."""
    __tracebackhide__ = True  # for pytest
    from axcrew_tui.engine.debug.testing import find_difference

    if difference := find_difference(recording, crew.definition if isinstance(crew, Crew) else crew):
        raise AssertionError(f"The crew differs from {recording}.\n{difference}")
