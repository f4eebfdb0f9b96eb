"""Which part of a model's request gave it a value."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from axcrew_tui.engine.core.events import ReplyRejected, RequestShortened, StateRead
from axcrew_tui.engine.core.messages import PLAYBOOK_PARTS, Message, ModelRequest
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.engine.debug.origins.chain import Hop, Link, exact_first, result_of, said_in
from axcrew_tui.engine.debug.origins.matching import Match, Sought
from axcrew_tui.engine.debug.turns import Turns
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.models.context import shorten

_MOST_OTHERS = 5


class Prompts:
    """A task's model requests. A history is read from the steps that made it, which is much faster."""

    def __init__(self, recording: Recording, steps: StepTree, turns: Turns) -> None:
        self._recording, self._steps, self._turns = recording, steps, turns

    def giver(self, model: StepNode, value: Sought) -> Link | None:
        """The first holder in the agent's own turn, else in the turns before, else in what it began with."""
        seen = self._holders_if_changed(model, value)
        hops = (hop for hop in self._in_history(model, value) if seen is None or self._is_among(hop, seen))
        link = exact_first(chain(map(Link, hops), self._in_opening(model, value, seen)))
        if link and link.hop and not link.source and seen is None:
            return link._replace(also=self._others(model, link.hop, value))
        return link

    def _turns_of(self, model: StepNode) -> Iterator[StepNode]:
        if agent := self._steps.by_id.get(model.id.parent):
            yield agent
            yield from self._turns.earlier(agent)

    def _in_history(self, model: StepNode, value: Sought) -> Iterator[Hop]:
        may_hold = value.may_be_in
        for turn in self._turns_of(model):
            if match := value.find(turn.started.request):
                yield Hop(turn.id, "request", match)
            for step in turn.run_children:
                if step is model or (step.kind == "agent" and self._turns.handed_by(step)):
                    break
                match = value.find(result) if may_hold(result := result_of(step)) else None
                if match and (not step.last_note(ReplyRejected) or self._is_repaired_by(step, model)):
                    yield Hop(step.id, "result", match)
                    may_hold = value.may_be_exactly_in  # nothing less can be better
            else:
                is_answered = turn.finished and turn.finished.source in ("answered", "edited")
                if is_answered and (match := value.find(result_of(turn))):
                    yield Hop(turn.id, "result", match)

    def _is_repaired_by(self, rejected: StepNode, model: StepNode) -> bool:
        """A rejected reply is shown only until the next that is accepted."""
        for step in self._turns.before(model):
            if step is rejected or not step.last_note(ReplyRejected):
                return step is rejected
        return False

    def _others(self, model: StepNode, first: Hop, value: Sought) -> tuple[StepId, ...]:
        """The later tools of the turn that gave the value without being given it."""
        others: list[StepId] = []
        steps = (
            self._steps.by_id[model.id.parent].run_children if first.step.parent == model.id.parent else []
        )
        for step in islice(steps, first.step.number, model.id.number - 1) if steps else ():
            if step.started.kind == "tool" and value.may_be_exactly_in(result := result_of(step)):
                is_given = value.may_be_in(step.started.request) or step.last_note(StateRead)
                if not is_given and (match := value.find(result)) and match.is_exact:
                    others.append(step.id)
                if len(others) == _MOST_OTHERS:
                    break
        return tuple(others)

    def _holders_if_changed(self, model: StepNode, value: Sought) -> list[Message] | None:
        """Where a request was edited or cut, only the request itself says which messages held the value."""
        cut = model.last_note(RequestShortened)
        if not (cut or model.started.is_edited):
            return None
        messages = self._recording.request_of(model).messages
        return [
            each for each in (shorten(messages, cut.room) if cut else messages) if value.find(said_in(each))
        ]

    def _is_among(self, hop: Hop, messages: list[Message]) -> bool:
        step = self._steps.by_id[hop.step]
        if hop.part == "request":
            return any(each.role == "user" for each in messages)
        if step.kind == "model":
            return any(each.role == "assistant" and said_in(each) == result_of(step) for each in messages)
        asker = self._turns.model_before(step)
        reply = asker.finished.result if asker and asker.finished else None
        if not (asker and isinstance(reply, Message)):
            return any(each.role == "assistant" for each in messages)
        calls = reply.tool_calls[step.id.number - asker.id.number - 1 :][:1]
        return any(each.call_id == call.id for call in calls for each in messages)

    def _in_opening(self, model: StepNode, value: Sought, seen: list[Message] | None) -> Iterator[Link]:
        """In what no step of this task gave: the conversation before it, the instructions, and edits."""
        turns = list(self._turns_of(model))
        first = next(
            (step for turn in reversed(turns) for step in turn.run_children if step.kind == "model"), model
        )
        opening = self._recording.request_of(first).messages
        for at, message in enumerate(opening):
            is_seen = seen is None or any(each.role == message.role for each in seen)
            if is_seen and (match := value.find(said_in(message))):
                hop = Hop(model.id, "request", match._replace(path=(f"{message.role} message",)))
                if at < len(opening) - 1 or message.role != "user":
                    yield Link(hop, "system" if message.role == "system" else "earlier")
                elif first.started.is_edited:
                    yield Link(hop._replace(step=first.id), "user")
                elif self._recording.started.is_in_history:
                    yield Link(Hop(ROOT, "request", match._replace(path=())), "message")
                else:  # the label of an input
                    yield Link(hop, "system")
        usual = self._turns.model_before(model) if model.started.is_edited else None
        for name, match in _in_instructions(self._recording.head_of(model), value):
            hop = Hop(model.id, "request", match)
            if usual and name not in dict(_in_instructions(self._recording.head_of(usual), value)):
                yield Link(hop, "user")
            else:
                yield Link(hop, "playbook" if name in PLAYBOOK_PARTS else "system")
        for message in seen if seen and model.started.is_edited else ():
            if match := value.find(said_in(message)):
                yield Link(
                    Hop(model.id, "request", match._replace(path=(f"{message.role} message",))), "user"
                )


def _in_instructions(request: ModelRequest, value: Sought) -> Iterable[tuple[str, Match]]:
    tools = {f"tool {tool.name}": [tool.description, tool.parameters] for tool in request.tools}
    for name, part in (request.instructions | tools).items():
        if match := value.find(part):
            yield name, match._replace(path=(name,))
