"""Following a value back along the flow of data, one place at a time."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.gc import without_collecting
from axcrew_tui.engine.core.events import StateRead
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.origins.chain import Hop, Link, Origin, Part, Place, exact_first, result_of
from axcrew_tui.engine.debug.origins.matching import Sought, sought
from axcrew_tui.engine.debug.origins.prompts import Prompts
from axcrew_tui.engine.debug.origins.stages import Stages
from axcrew_tui.engine.debug.origins.tokens import Path
from axcrew_tui.engine.debug.origins.values import Candidate, values_in
from axcrew_tui.engine.debug.state_writes import AT_THE_START, StateWrites, Version
from axcrew_tui.engine.debug.turns import Turns
from axcrew_tui.engine.history.recording import Recording

_UNKNOWN = Link(None, "unknown")


class Origins:
    """The origins of the values in one task, as far as it has run. `steps` is its tree, if at hand."""

    def __init__(self, recording: Recording, steps: StepTree | None = None) -> None:
        self._recording, self._steps = recording, steps or recording.steps
        self._turns = Turns(self._steps)
        self._prompts = Prompts(recording, self._steps, self._turns)
        self._stages = Stages(recording.started, self._steps, self._turns)

    def values(self, place: Place, limit: int = 200) -> list[Candidate]:
        """What can be picked there, the best first. Of a model's request, nothing: any text can be traced."""
        return values_in(self._data_at(place), limit)

    @without_collecting()
    def trace(self, text: str, place: Place | None = None) -> Origin:
        """From that place, or else from the answer or the last step that holds the text."""
        if not text.strip():
            raise CrewError("input", "There is no text to trace.", "Give a value, such as a number or an id.")
        value = sought(text)
        link = exact_first(self._starts_at(place, value) if place else self._starts(value))
        if link is None:
            where = f"Step {place.step}" if place and place.step else f"Task {self._recording.id}"
            hint = "Give a whole number, id or phrase, as `show` prints it."
            raise CrewError("input", f"{where} does not hold '{text.strip()[:100]}'.", hint)
        hops: list[Hop] = []
        passed: set[tuple[StepId, Part, int]] = set()  # steps that ran twice can lead in a circle
        while True:
            if link.also:
                hops[-1] = hops[-1]._replace(also=link.also)
            hops += [link.hop] if link.hop else []
            if link.source:
                return Origin(text.strip(), link.source, tuple(hops))
            if (here := (hops[-1].step, hops[-1].part, link.moment)) in passed:
                return Origin(text.strip(), "unknown", tuple(hops[:-1]))
            passed.add(here)
            if (match := hops[-1].match) and not match.is_exact:
                value = sought(match.spelling)
            hops += self._stages.relays(hops[-1])
            link = self._back_from(hops[-1], link.moment, value)

    def trace_in(self, text: str, step: StepId) -> Origin:
        """From the step's result if that holds the text, and else from its request."""
        is_result = text.strip() and sought(text).find(result_of(self._steps.by_id[step]))
        return self.trace(text, Place(step, "result" if is_result else "request"))

    @cached_property
    def _state(self) -> StateWrites:
        return StateWrites(self._recording)

    def _data_at(self, place: Place) -> Any:
        started, step = self._recording.started, self._steps.by_id.get(place.step)
        if place.part == "state":
            moment = self._state.after(place.step)
            latest = {key: self._state.before(key, moment)[-1:] for key in self._state.by_key}
            return {key: each.value for key, last in latest.items() for each in last}
        if place.part == "request" and step:
            return None if step.kind == "model" else step.started.request
        if place.part == "request":
            return [started.message, started.inputs] if started.inputs else started.message
        if step:
            return result_of(step)
        end = self._recording.finished
        return end and (end.error.message if end.error else end.outputs)

    def _starts(self, value: Sought) -> Iterator[Link]:
        if in_answer := list(self._starts_at(Place(), value)):
            yield from in_answer
            return
        may_hold = value.may_be_in
        for step in reversed(self._steps.by_id.values()):
            request = None if step.kind == "model" else step.started.request
            parts: dict[Part, Any] = {"result": result_of(step), "request": request}
            for part, data in parts.items() if step.kind != "group" else ():
                if data is not None and may_hold(data) and (match := value.find(data)):
                    yield Link(Hop(step.id, part, match))
                    may_hold = value.may_be_exactly_in  # nothing less can be better
        yield from self._starts_at(Place(ROOT, "state"), value)
        yield from self._starts_at(Place(ROOT, "request"), value)
        for model in {step.started.agent: step for step in self._steps.runs if step.kind == "model"}.values():
            yield from self._starts_at(Place(model.id, "request"), value)

    def _starts_at(self, place: Place, value: Sought) -> Iterator[Link]:
        step, link = self._steps.by_id.get(place.step), None
        if place.part == "state":
            keys = map(str, place.path[:1] or self._state.by_key)
            link = self._in_state(keys, self._state.after(place.step), value, place.path)
        elif place.part == "request" and step is None:
            link = self._in_task(value)
        elif place.part == "request" and step and step.kind == "model":
            link = self._prompts.giver(step, value)
            link = link and link._replace(also=())
        elif match := value.find(self._data_at(place), place.path):
            link = Link(Hop(place.step, place.part, match))
        yield from filter(None, [link])

    def _back_from(self, hop: Hop, moment: int, value: Sought) -> Link:
        step, path = self._steps.by_id.get(hop.step), hop.match.path if hop.match else ()
        if step is None:
            return self._behind_outputs(self._steps.top, value, path)
        if hop.part == "state":
            return self._behind_write(step, moment, value, path)
        if hop.part == "request":
            return self._behind_request(step, value, path)
        if step.finished and step.finished.source in ("answered", "edited"):
            return Link(None, "user")
        if step.kind == "model":
            return self._behind_reply(step, value)
        if step.kind == "tool" and step.started.name == ASK_USER:
            return Link(None, "user")
        if step.kind == "tool":
            return self._given_to(step, None, value, path) or Link(None, "tool")
        return self._behind_children(step, value, path)

    def _behind_reply(self, step: StepNode, value: Sought) -> Link:
        link = self._prompts.giver(step, value) or Link(None, "model")
        if link.source == "earlier" and self._recording.started.is_program:  # its calls are one task
            agent = self._steps.by_id[step.id.top]
            for call in self._turns.before(agent):
                last = call.run_children[-1] if call.run_children and call.name == agent.name else None
                if last and last.kind == "model" and (own := self._given_in(last, value)):
                    return own
        return link

    def _given_in(self, model: StepNode, value: Sought) -> Link | None:
        """In a model's reply, or in its agent's own turn before that."""
        if match := value.find(result_of(model)):
            return Link(Hop(model.id, "result", match))
        link = self._prompts.giver(model, value)
        return link if link and not link.source else None

    def _behind_children(self, step: StepNode, value: Sought, path: Path) -> Link:
        children, mark = step.run_children, step.started.stage
        if step.kind == "agent" and children and step.finished and not step.finished.error:
            last = children[-1]  # its last reply, or the agent that took over
            return Link(Hop(last.id, "result", value.find(result_of(last), path)))
        if mark and mark.form == "forEach" and len(path) > 1 and isinstance(path[1], int):
            return self._behind_outputs(children[path[1] : path[1] + 1], value, (path[0], *path[2:]))
        return self._behind_outputs(children, value, path)

    def _behind_outputs(self, steps: list[StepNode], value: Sought, path: Path) -> Link:
        named = self._stages.output(reversed(steps), value, path)
        return named or self._stages.output(reversed(steps), value, ()) or _UNKNOWN

    def _behind_request(self, step: StepNode, value: Sought, path: Path) -> Link:
        if step.caller:
            asker = self._turns.model_before(step)
            call = (step.id.number - asker.id.number - 1,) if asker else ()
            match = value.find(result_of(asker), call) if asker else None
            is_asked = match and (match.path[:1] == call or not step.started.is_edited)
            link = Link(Hop(asker.id, "result", match)) if asker and is_asked else None
        elif self._recording.started.is_program:
            ended = (each for each in self._turns.before(step) if each.totals.ended_at <= step.started.at)
            link = self._stages.output(ended, value, ()) or Link(None, "input")
        else:
            link = self._stages.giver(step, value, path) or self._in_expression(step, value)
        return link or Link(None, "user" if step.started.is_edited else "unknown")

    def _in_expression(self, step: StepNode, value: Sought) -> Link | None:
        """For the items of a forEach that no stage gave."""
        if not (step.started.stage and step.started.stage.form == "forEach") or step.started.is_edited:
            return None
        expression = str(self._stages.written(step).get("forEach", ""))
        keys = re.findall(r"\bstate(?:\.|\[['\"])(\w+)", expression)
        link = self._in_state(keys, self._state.end_of(step.id), value, (), but=step.id)
        return link or (None if value.find(expression) else self._in_task(value)) or Link(None, "stage")

    def _in_task(self, value: Sought) -> Link | None:
        started = self._recording.started
        if match := value.find(started.inputs):
            return Link(Hop(ROOT, "request", match), "input")
        match = value.find(started.message)
        return Link(Hop(ROOT, "request", match), "message") if match else None

    def _given_to(self, tool: StepNode, moment: int | None, value: Sought, path: Path) -> Link | None:
        """A tool passes on what its arguments held, or the state that it had read by then."""
        if (match := value.find(tool.started.request, path)) and match.is_exact:
            return Link(Hop(tool.id, "request", match))
        if not (keys := _keys_read(tool)):
            return None
        link = self._in_state(keys, moment or self._state.end_of(tool.id), value, (), but=tool.id)
        return link if link and link.is_exact else None

    def _behind_write(self, step: StepNode, moment: int, value: Sought, path: Path) -> Link:
        if moment > self._state.end_of(step.id):  # a stage's outputs
            return self._behind_outputs([step], value, path)
        return self._given_to(step, moment, value, ()) or Link(None, "write")

    def _in_state(
        self, keys: Iterable[str], moment: int, value: Sought, path: Path, but: StepId | None = None
    ) -> Link | None:
        """The write that brought the value in. Those at or under `but` are left out."""
        return exact_first(filter(None, (self._in_key(key, moment, value, path, but) for key in keys)))

    def _in_key(self, key: str, moment: int, value: Sought, path: Path, but: StepId | None) -> Link | None:
        versions = list(self._state.before(key, moment))
        while but and versions and versions[-1].step.is_at_or_under(but):
            versions.pop()
        if not (versions and (match := value.find({key: versions[-1].value}, path))):
            return None
        first = versions[self._first_to_hold(key, versions, value)]
        hop = Hop(first.step, "state", value.find({key: first.value}, match.path))
        if first.step in self._steps.by_id:
            return Link(hop, moment=first.moment)
        return Link(hop._replace(step=ROOT), "state" if first.moment == AT_THE_START else "user")

    def _first_to_hold(self, key: str, versions: list[Version], value: Sought) -> int:
        """A writer that read the key kept what it held, as in a list that grows. Any other wrote it anew."""
        last = start = len(versions) - 1
        while start and key in _keys_read(self._steps.by_id.get(versions[start].step)):
            start -= 1

        def holds(at: int) -> bool:
            match = value.find({key: versions[at].value})
            return bool(match and match.is_exact)

        back = 1  # in growing strides, as each version may be long
        while last - back >= start and holds(last - back):
            back *= 2
        return bisect_left(range(last + 1), True, max(last - back + 1, start), last - back // 2, key=holds)


def _keys_read(step: StepNode | None) -> list[str]:
    read = step.last_note(StateRead) if step else None
    return read.keys if read else []
