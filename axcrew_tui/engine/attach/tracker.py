"""Finding each call's place in the tree: the turn that it goes on with, or the tool where it starts one."""

import asyncio
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from axcrew_tui.engine.attach.call import Call
from axcrew_tui.engine.attach.held_edits import HeldEdits
from axcrew_tui.engine.attach.names import Agent, handoff_target
from axcrew_tui.engine.attach.open_tool import OpenTool
from axcrew_tui.engine.attach.turn import Shared, Turn, last_asked, last_reply_in
from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.engine.core.events import Event, ModelCharged, StepFinished, StepPaused, StepStarted
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import StepId

_SHORTEST_CLUE = 3  # characters of an argument
_LONGEST_GIST = 10_000  # characters of an answer
_MOST_HISTORIES = 1000
_MOST_WAITING = 250  # turns, before the oldest forced call is taken for a typed answer, which has no result


class _Ended(NamedTuple):
    messages: tuple[Message, ...]  # of the turn's last request, as the program has them
    answer: int
    edits: HeldEdits


class Tracker:
    def __init__(self, shared: Shared, root: Step) -> None:
        self._shared, self._root, self._agents = shared, root, shared.agents
        self._turns: dict[str, Turn] = {}  # that have not ended, by step
        self._tasks: dict[Turn, asyncio.Task[None]] = {}
        self._edited: list[_Ended] = []  # the ended turns that have edits, oldest first
        self._unedited = deque[_Ended](maxlen=_MOST_HISTORIES)  # so that they get no other turn's edits
        self._histories: dict[str, tuple[Message, ...]] = {}  # the latest, by their first message
        self._answered_at = 0.0
        self.outputs: dict[str, Any] = {}  # of the latest turn at the top
        self.failure: Failure | None = None  # likewise

    def turn_of(self, step: StepId) -> Turn | None:
        return next((self._turns[each] for each in step.lineage() if each in self._turns), None)

    def observe(self, event: Event) -> None:
        if type(event) is StepPaused and (turn := self.turn_of(event.step)):
            turn.call.hold()
        elif type(event) is StepStarted and event.is_edited and event.kind == "model":
            self._turns[event.step.parent].learn(event.request)
        elif type(event) is ModelCharged and (turn := self._turns.get(event.step.parent)):
            turn.usage = event.usage
        elif type(event) is StepFinished and event.kind == "tool":
            for turn in self._turns.values():  # a sub-agent that got no retry, or whose answer was a call
                if turn.parent.id == event.step and (turn.failure or turn.is_forced):
                    turn.end()

    def place(self, call: Call) -> None:
        call.messages = self._shared_with_earlier(call.messages)
        request = replace(call.native.request, messages=call.messages)
        agent = self._agents.known(request)
        waiting = [turn for turn in self._turns.values() if turn.is_waiting]
        if turn := _continued(waiting, request, agent):
            handed_to = _handed_to(turn)
            is_same_cast = turn.agent.tools and turn.agent.tools == {tool.name for tool in request.tools}
            if handed_to and agent is turn.agent and turn.agent.tools and not is_same_cast:
                agent = None  # two agents whose prompts are mostly shared
            if turn.failure or agent is turn.agent or (not handed_to and not agent and is_same_cast):
                turn.go_on(call)
            else:
                turn.go_on(call, agent or self._agents.add(request, handed_to))
            return
        others = [turn for turn in waiting if turn.agent is not agent]
        if turn := next((turn for turn in others if _handed_to(turn)), None):  # with a history of its own
            turn.go_on(call, agent or self._agents.add(request, _handed_to(turn)))
            return
        tool = self._tool_around(waiting, request, agent)
        agent = agent or self._agents.add(request, tool=tool.call.name if tool else "")
        turn = Turn(self._shared, tool.step if tool else self._root, agent, call, self._edits_for(request))
        self._start(turn, is_handed_to=False)
        if len(waiting) > _MOST_WAITING and (
            oldest := next((each for each in waiting if each.is_forced), None)
        ):
            oldest.end()

    async def close(self, *, is_clean: bool) -> None:
        """After a clean end, a tool call that got no result was its turn's answer."""
        for turn in sorted(self._turns.values(), key=lambda each: -each.step.id.depth):
            if turn.is_waiting and (is_clean or turn.failure):
                turn.end()
            elif turn in self._tasks:
                self._tasks[turn].cancel()
            if turn in self._tasks:
                await asyncio.wait([self._tasks[turn]])

    def _shared_with_earlier(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """With the objects of an earlier request for its start, so that a history is kept only once."""
        key = messages[0].text[:1000] if messages else ""
        known, count = self._histories.pop(key, ()), 0
        for old, new in zip(known, messages, strict=False):
            if old != new:
                break
            count += 1
        shared = self._histories[key] = known[:count] + messages[count:]
        if len(self._histories) > _MOST_HISTORIES:
            del self._histories[next(iter(self._histories))]
        return shared

    def _start(self, turn: Turn, *, is_handed_to: bool) -> None:
        self._turns[turn.step.id] = turn
        self._tasks[turn] = asyncio.create_task(self._follow(turn, is_handed_to))

    async def _follow(self, turn: Turn, is_handed_to: bool) -> None:
        try:
            await turn.run(is_handed_to=is_handed_to)
        finally:
            del self._turns[turn.step.id], self._tasks[turn]
        if turn.successor:
            self._start(
                Turn(self._shared, turn.parent, turn.successor, turn.call, turn.edits), is_handed_to=True
            )
            return
        ended = self._edited if turn.edits else self._unedited
        ended.append(_Ended(turn.messages, _gist(turn.reply), turn.edits))
        if turn.parent is self._root and turn.call.came_at > self._answered_at:
            self._answered_at = turn.call.came_at
            self.outputs, self.failure = turn.outputs, turn.failure.failure if turn.failure else None

    def _edits_for(self, request: ModelRequest) -> HeldEdits:
        """Those of the earlier turn that this history goes on from. A program may keep only a part of it."""
        if not self._edited or last_reply_in(messages := request.messages) < 0:
            return HeldEdits()
        answers = {_gist(each): at for at, each in enumerate(messages) if each.role == "assistant"}

        def reach(turn: _Ended) -> tuple[int, bool, bool]:
            """How far into this history, whether with all of its own, and whether its end fits."""
            count = len(turn.messages)
            if 0 < count < len(messages) and messages[:count] == turn.messages:
                return count, True, answers.get(turn.answer, -1) >= count
            at = answers.get(turn.answer, -1)
            return at, False, at > 0 and messages[at - 1] in turn.messages

        best = max([*reversed(self._edited), *self._unedited], key=reach)
        return best.edits.copy() if reach(best)[0] >= 0 else HeldEdits()

    def _tool_around(
        self, waiting: list[Turn], request: ModelRequest, agent: Agent | None
    ) -> OpenTool | None:
        """An open tool whose arguments the request holds; else, if nothing runs side by side, any."""
        message = last_asked(request.messages)
        said = f"{request.system}\n{message}"
        busy = {turn.parent.id for turn in self._turns.values()}
        clues = [
            ((_likeness(tool, said), tool.step.id not in busy, tool.step.id.depth), tool)
            for turn in waiting
            if not (
                turn.is_forced and len(turn.agent.tools) == 1
            )  # a typed answer, which a next agent may get
            for tool in turn.tools
            if turn.agent is not agent or (message != turn.message and message in _texts(tool.call.arguments))
        ]
        if not clues:
            return None
        (likeness, *_), tool = max(clues, key=lambda pair: pair[0])
        holder = self._turns[tool.step.id.parent]
        if likeness and message != holder.message:
            return tool
        in_line = (
            holder.step.id.is_at_or_under(turn.step.id)
            or turn.step.id.is_under(holder.step.id)
            or turn.failure
            for turn in self._turns.values()
            if not (turn.is_waiting and turn.is_forced)
        )
        return tool if all(in_line) and not holder.is_forced else None


def _continued(waiting: list[Turn], request: ModelRequest, agent: Agent | None) -> Turn | None:
    """The turn whose failed call this repeats, or whose tool calls it answers."""
    messages = request.messages
    at = last_reply_in(messages)
    calls = messages[at].tool_calls if at >= 0 else ()
    answered = {each.call_id for each in messages[at + 1 :] if each.role == "tool"}
    best, best_fit = None, (False,) * 4
    for turn in waiting:
        if turn.failure:
            if turn.agent is agent and turn.messages == messages:
                return turn
            continue
        if at < 0 and any(own.call.id in answered for own in turn.tools):  # the provider keeps the history
            return turn
        if at < 0 or not turn.tools:
            continue
        namesakes = [(own.call, call) for own in turn.tools for call in calls if own.call.name == call.name]
        is_grown = len(turn.messages) <= at and messages[: len(turn.messages)] == turn.messages
        has_id = any(own.id == call.id for own, call in namesakes)
        has_arguments = any(own.arguments == call.arguments for own, call in namesakes)
        fit = has_id and has_arguments, is_grown, has_arguments, turn.agent is agent
        if (has_arguments or (is_grown and (has_id or turn.agent is agent))) and fit > best_fit:
            best, best_fit = turn, fit
    return best if best and (answered or best.agent is agent) else None


def _handed_to(turn: Turn) -> str:
    return next(
        filter(None, (handoff_target(each.call.name, each.call.arguments) for each in turn.tools)), ""
    )


def _likeness(tool: OpenTool, said: str) -> int:
    return sum(
        len(text) for text in _texts(tool.call.arguments) if len(text) >= _SHORTEST_CLUE and text in said
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    else:
        yield str(value)


def _gist(reply: Message) -> int:
    start = reply.text.lstrip()[:_LONGEST_GIST].rstrip()
    return hash(start or str([call.arguments for call in reply.tool_calls]))
