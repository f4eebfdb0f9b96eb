"""Keeping the garbage collector from holding up a frame."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual.app import App

from axcrew_tui.engine.base.gc import without_collecting

_YOUNG = 3000, 2  # a frame makes more objects than the usual 700, and few of them last
_FULL, _NEVER = 30, 1_000_000
_PAUSE_SECONDS = 1


class Collector:
    """Its settings in the app. A full collection takes frames, so it waits for a pause in the keys."""

    def __init__(self) -> None:
        self._is_ours = False
        self._timer: asyncio.TimerHandle | None = None

    def take_over(self) -> None:
        self._is_ours = True
        gc.set_threshold(*_YOUNG, _FULL)

    def put_off(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._is_ours:
            gc.set_threshold(*_YOUNG, _NEVER)
            self._timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self.take_over)


@contextmanager
def lasting_objects(app: App[Any]) -> Iterator[None]:
    """For work that builds much that will stay, which each full collection would walk again."""
    with without_collecting():
        try:
            yield
        finally:
            if not app.is_headless:  # one process may run many of those
                gc.freeze()
