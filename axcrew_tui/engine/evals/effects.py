"""Keeps the check of a lesson in training from repeating what the rows' tools have done."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from axcrew_tui.engine.core.hooks import Decision, Pending, UseResult
from axcrew_tui.engine.core.snapshots import copy_of
from axcrew_tui.engine.learning.reruns import NOT_RUN

_MOST_KEPT = 10_000


class RecordedEffects:
    """A hook that notes the results of tools that may have effects, and serves them while `replaying`."""

    def __init__(self) -> None:
        self._ended: dict[str, Pending] = {}
        self._is_replaying = False
        self.has_withheld = False  # in the latest replay, a call had no recorded result

    @contextmanager
    def replaying(self) -> Iterator[None]:
        self._is_replaying, self.has_withheld = True, False
        try:
            yield
        finally:
            self._is_replaying = False

    async def __call__(self, pending: Pending) -> Decision:
        if not (pending.tool and pending.tool.may_have_effects):
            return None
        key = json.dumps([pending.agent, pending.name, pending.request], sort_keys=True, default=str)
        if pending.moment == "after":
            self._ended[key] = pending
            if len(self._ended) > _MOST_KEPT:
                del self._ended[next(iter(self._ended))]
        elif self._is_replaying and (ended := self._ended.get(key)):
            writes = partial(pending.state.update, copy_of(ended.writes))
            return UseResult(copy_of(ended.result), "recorded", ended.error, writes=writes)
        elif self._is_replaying:
            self.has_withheld = True
            return UseResult(NOT_RUN)
        return None
