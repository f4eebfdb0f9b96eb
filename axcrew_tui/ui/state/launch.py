"""What the app is given to open on a program."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from axcrew_tui.engine.attach.playback import Playback


@dataclass(frozen=True, slots=True)
class Launch:
    """A program to attach. With no `command`, the app listens for one that is started elsewhere."""

    command: Sequence[str]
    is_agreed: bool = True  # False for a recording's command, which the user has yet to see
    playback: "Playback | None" = None  # for its first run
    steps: bool = False  # its first run stops at its first step
    renames: Sequence[tuple[str, str]] = ()
