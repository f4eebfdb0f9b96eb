"""The state, the metrics and the playbook as they were at one step."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from axcrew_tui.engine.core.events import Event, StepStarted
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.shown_examples import examples_in
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.playbook.playbook import EMPTY, Bullet, Playbook
from axcrew_tui.ui.state.activity import Activity

_SENT: dict[str, Any] = {"example": {"inputs": {}}}  # an example that is known only by its text


@dataclass(frozen=True)
class Snapshot:
    """What the panes show in place of the present."""

    label: str
    state: dict[str, Any]
    metrics: Metrics
    activity: Activity
    agent: str
    playbook: Playbook  # what the agent's prompt held, which is without counts
    playbook_text: str  # as it was sent, which is all that a record of release 0.1 has


def moment_at(recording: Recording, step: str, earlier: Iterable[Event] = ()) -> Snapshot:
    """Just after a step, or with no step at the end. `earlier` are the events of the tasks before."""
    count = recording.events_through(step)
    past, metrics, activity = recording.events[:count], Metrics(), Activity()
    for event in chain(earlier, past):
        metrics.observe(event)
        activity.observe(event)
    found = recording.steps.by_id.get(step)
    agent = found.started.agent if found else past[-1].agent
    calls = [e.step for e in past if type(e) is StepStarted and e.kind == "model" and e.agent == agent]
    # The first call of the agent's latest turn has the same playbook as its last, and less history to load.
    call = next((each for each in calls if each.parent == calls[-1].parent), None)
    request = recording.request_of(recording.steps.by_id[call]) if call else ModelRequest({}, ())
    label = f"{'after' if count else 'at'} {step}" if step else "recorded"
    sections = {
        name: [Bullet(id=f"{name} {at}", section=name, content=text) for at, text in enumerate(texts)]
        for name, texts in request.playbook.items()
    }
    for part, key, example in examples_in(request):
        sections.setdefault(part.capitalize(), []).append(Bullet(id=key, content=example, metadata=_SENT))
    playbook, text = EMPTY.with_sections(sections), request.instructions.get("playbook", "")
    return Snapshot(label, recording.state_after(count), metrics, activity, agent, playbook, text)
