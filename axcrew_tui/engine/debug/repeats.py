"""The calls of a recorded task that a fork, a resume or another try would make a second time."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.hooks import Pending, UseResult
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.playback import Playback, form_of
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.approval import Repeat
from axcrew_tui.engine.run.runner import Runner

Call = tuple[Playback, StepNode]


class Repeats:
    """Earlier calls by their tool's name, since a model that is asked again words its arguments anew.

    Where a forEach goes over the same items again, a call in one item repeats none of another item.
    """

    def __init__(
        self,
        runner: Runner,
        store: Store,
        recording: Recording,
        forked_at: str = "",
        served: Collection[str] | None = None,
    ) -> None:
        """`served` is None for another try, which starts from the top."""
        self._forked_at, self._used = forked_at, {(recording.id, step) for step in served or ()}
        self._lists = {} if served is None else _lists_kept(recording, StepId(forked_at))
        self._started: set[tuple[str, str]] = set()  # a tool, and the item that called it
        self._ended: defaultdict[tuple[str, str, str], list[Call]] = defaultdict(list)  # and its arguments
        for each in (member.with_secrets(runner) for member in _family(store, recording)):
            playback = Playback(each)
            for step in each.steps.in_order():
                if step.kind == "tool" and not _is_reused_stage(step, recording, served or ()):
                    self._add(playback, step)

    def _add(self, playback: Playback, step: StepNode) -> None:
        if step.started.stage and (end := step.finished) and end.error and end.source == "answered":
            return  # it was denied, so it never started
        item = self._item_of(step.id)
        if (
            item
            and _value_of(playback.recording.steps.by_id[item])
            != self._lists[item.parent][item.number - 1 : item.number]
        ):
            item = ROOT  # that task had another item there
        self._started.add((step.started.name, item))
        if (end := step.finished) and (end.error is None or end.error.kind == "tool"):
            self._ended[step.started.name, item, _text(step.started.request)].append((playback, step))

    def _item_of(self, step: StepId) -> StepId:
        """The innermost item of a kept list that holds the step."""
        return next((each for each in step.lineage() if each.parent in self._lists), ROOT)

    def __call__(self, pending: Pending) -> Repeat | None:
        above = self._item_of(pending.step).lineage()
        places = [place for place in above if (pending.name, place) in self._started]
        if pending.step == self._forked_at or not places:
            return None
        arguments = _text(pending.request)
        same = [call for place in places for call in self._ended.get((pending.name, place, arguments), ())]
        if not same:
            return Repeat()
        playback, step = next((call for call in same if _key(call) not in self._used), same[-1])
        self._used.add(_key((playback, step)))
        recorded = playback.serve(pending, step)
        if not isinstance(recorded, UseResult):
            return Repeat()
        merge = partial(playback.merge_writes, pending.state, step.id)
        return Repeat(replace(recorded, writes=playback.marking(pending, step, merge)))


def _lists_kept(recording: Recording, at: StepId) -> dict[str, list[Any]]:
    """The forEach steps that a fork or a resume reaches with the items that they had."""
    lists = (step for step in recording.steps.by_id.values() if form_of(step.started) == "forEach")
    return {step.id: step.started.request["items"] for step in lists if at.is_under(step.id) or not at}


def _value_of(item: StepNode) -> list[Any] | None:
    return list(item.started.request.values()) if form_of(item.started) == "item" else None


def _is_reused_stage(step: StepNode, recording: Recording, served: Collection[str]) -> bool:
    """No model can ask for such a call again, so a later call of its function is another one."""
    if not (step.started.stage and step.id in served):
        return False
    return bool(step.started.request == recording.steps.by_id[step.id].started.request)


def _family(store: Store, recording: Recording) -> Iterator[Recording]:
    """A fork may have ended before a call that its original made, or that another fork made since."""
    yield recording
    for task in store.relatives(recording.id, recording.started.forked_from):
        with suppress(CrewError):  # it was forgotten
            yield store.recording(task)


def _key(call: Call) -> tuple[str, str]:
    return call[0].recording.id, call[1].id


def _text(arguments: Any) -> str:
    return json.dumps(arguments, sort_keys=True, default=str)
