"""An earlier conversation, read from the history. All of this is for a thread beside the UI's."""

from contextlib import closing
from itertools import count, islice, takewhile
from typing import NamedTuple

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.conversation import Conversation
from axcrew_tui.engine.events import Event
from axcrew_tui.engine.metrics import Metrics
from axcrew_tui.engine.record import Store
from axcrew_tui.engine.record.database import connect, explained
from axcrew_tui.engine.record.reader import Reader
from axcrew_tui.engine.runner import Runner
from axcrew_tui.ui.activity import Activity
from axcrew_tui.ui.timeline import Timeline

LATEST_TASKS = 30
_PAGE = 200


class Past(NamedTuple):
    conversation: Conversation
    events: list[Event]
    metrics: Metrics
    activity: Activity
    timeline: Timeline


def read_past(store: Store, runner: Runner, conversation: str) -> Past:
    past = Past(
        store.restore(runner, conversation),
        list(store.events(conversation)),
        Metrics(),
        Activity(),
        Timeline(),
    )
    for event in past.events:
        past.metrics.observe(event)
        past.activity.observe(event)
        past.timeline.observe(event)
    past.timeline.outline_latest()
    return past


def latest_events(store: Store, crew: CrewDefinition, conversation: str) -> list[Event]:
    """Those of its latest tasks, which take no longer to read however many came before.

    Empty if one of these tasks has no end, as only the whole reading gives it one."""
    pages = (store.tasks(crew=crew, limit=_PAGE, offset=offset) for offset in count(0, _PAGE))
    own = (task for page in takewhile(bool, pages) for task in page if task.conversation == conversation)
    latest = list(islice(own, LATEST_TASKS))
    if any(task.seconds is None for task in latest):
        return []
    with explained(store.path, "read"), closing(connect(store.path)) as database:
        return [event for task in reversed(latest) for event in Reader(database).events(task.id)]
