"""One turn of a program's agent, from its first request to its answer or handoff.

The program runs the loop. This follows it, and takes each of its steps through the gate.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.attach.call import Call
from axcrew_tui.engine.attach.held_edits import HeldEdits, PromptEdit
from axcrew_tui.engine.attach.matching import utc_offset
from axcrew_tui.engine.attach.names import ANSWER_TOOL, Agent, Agents, handoff_target
from axcrew_tui.engine.attach.open_tool import OpenTool
from axcrew_tui.engine.attach.relay import PassedOn, Relay
from axcrew_tui.engine.attach.teaching_playbooks import ProgramPlaybooks, playbook_text
from axcrew_tui.engine.base.errors import CrewError, Failure, failure_of
from axcrew_tui.engine.core.events import HandedOff, Warned
from axcrew_tui.engine.core.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool, ToolSpec
from axcrew_tui.engine.core.usage import Usage
from axcrew_tui.engine.run.gate import Gate
from axcrew_tui.engine.signature import DEFAULT_SIGNATURE

RETRY_SECONDS = 120  # after which a failed call is taken to have ended its turn
_TOO_LATE = Failure(
    "refused",
    "This reply was changed after the program had got its start, so it was broken off.",
    "Set a breakpoint before the call, or fork at this step.",
)


@dataclass(frozen=True, slots=True)
class Shared:
    """What all the turns of a run use."""

    gate: Gate
    relay: Relay
    agents: Agents
    remember: Callable[[wire.NativeRequest, wire.Reply], None]
    playbooks: ProgramPlaybooks | None  # a replay has none


class Turn:
    def __init__(self, shared: Shared, parent: Step, agent: Agent, call: Call, edits: HeldEdits) -> None:
        self._shared, self.parent, self.agent, self.edits = shared, parent, agent, edits
        self.step = parent.child(agent.name)
        self.call = call  # the latest
        self.messages = call.messages  # of that call, as the program has them
        self.message = last_asked(self.messages)
        self.tools: list[OpenTool] = []  # that the program has been asked to run
        self.failure: CrewError | None = None  # of the latest call
        self.successor: Agent | None = None
        self.outputs: dict[str, Any] = {}
        self.reply = Message("assistant", "")  # the latest
        self.usage: Usage | None = None  # of that reply, until the program has it
        self._next: asyncio.Future[bool] | None = None
        self._upstream: tuple[Message, wire.Reply | None] | None = None
        self._own: dict[str, Any] | None = None
        self._request, self._unedited_system = call.native.request, ""

    @property
    def is_waiting(self) -> bool:
        """For the program's next request."""
        return self._next is not None and not self._next.done()

    @property
    def is_forced(self) -> bool:
        """Whether the model had to call one tool, which then mostly stands for a typed answer."""
        choice = self._request.settings.get("tool_choice")
        return isinstance(choice, dict) or (choice == "required" and len(self._request.tools) == 1)

    def go_on(self, call: Call, successor: Agent | None = None) -> None:
        assert self._next
        self.call, self.messages, self.successor = call, call.messages, successor
        self._next.set_result(True)

    def end(self) -> None:
        """No further request will come."""
        if self._next and self.is_waiting:
            self._next.set_result(False)

    def learn(self, edited: ModelRequest) -> None:
        """An edit of a request holds in the later ones."""
        if edited.system != self._request.system:
            self.agent.prompt_edit = PromptEdit(self._unedited_system, edited.system)
        self._request = edited
        self.agent.model = edited.model or self.agent.model
        self.edits.learn(self.messages, edited.messages)

    async def run(self, *, is_handed_to: bool) -> None:
        inputs = {} if is_handed_to else {"message": self.message}
        try:
            gate, name = self._shared.gate, self.step.agent
            self.outputs = await gate.run(self.step, "agent", name, inputs, self._converse, DEFAULT_SIGNATURE)
            if self.outputs is not self._own:
                self._answer_with(str(next(iter(self.outputs.values()), "")))
            if not self.successor:
                self._deliver(self.reply)
        except Exception as error:
            self.successor, self.failure = None, CrewError.of(failure_of(error))
            if not self.call.is_complete:
                self.call.fail(self.failure.failure)
        finally:
            if running := [each.task for each in self.tools if each.task.cancel()]:
                await asyncio.wait(running)

    def _is_answer(self, call: ToolCall) -> bool:
        """A typed answer may be a call that the model has to make, of a tool that is named like a class."""
        request = self._request
        if request.settings.get("tool_choice") in (None, "auto", "none") or not call.name[:1].isupper():
            return bool(ANSWER_TOOL.fullmatch(call.name))
        return [each.name for each in request.tools if each.name[:1].isupper()] == [call.name]

    def _answer_with(self, text: str) -> None:
        calls, self.successor = self.reply.tool_calls, None
        self.reply = Message("assistant", text, self.step.agent)
        if calls and self._is_answer(calls[0]):
            with suppress(ValueError):
                self.reply = Message(
                    "assistant", "", tool_calls=(replace(calls[0], arguments=json.loads(text)),)
                )

    async def _converse(self, inputs: dict[str, Any]) -> dict[str, Any]:
        if (text := str(inputs.get("message", self.message))) != self.message:
            index = max((at for at, each in enumerate(self.messages) if each.role == "user"), default=-1)
            if index < 0:
                raise CrewError("input", "This request has no message to change.", "Edit its system prompt.")
            self.edits.replace(self.messages, index, replace(self.messages[index], content=text))
        self.successor = None
        while not self.successor:
            try:
                reply = self.reply = await self._ask()
            except CrewError as error:
                await self._await_retry(error)
                continue
            if all(map(self._is_answer, reply.tool_calls)):
                break
            if await self._open_tools(reply) and not await self._close_tools(await self._await_request()):
                break
        calls = self.reply.tool_calls
        typed = json.dumps(calls[0].arguments, ensure_ascii=False) if calls else ""
        self._own = {} if self.successor else {"reply": typed or self.reply.text}
        return self._own

    async def _ask(self) -> Message:
        shared, call, step = self._shared, self.call, self.step.child()
        if call.is_complete:
            raise CrewError("refused", "The program has this reply already.", "Fork at this step instead.")
        endpoint, _ = shared.relay.target(call, self.agent.model)
        self._request = own = replace(
            call.native.request,
            messages=self.edits.shown(self.messages),
            signature=DEFAULT_SIGNATURE,
            address=endpoint.address | {"asked": call.asked, "utcOffset": str(utc_offset())},
            model=self.agent.model,
        )
        if shared.playbooks:
            self._request = shared.playbooks.added_to(own, self.agent, shared.agents)
        self._unedited_system = self._request.system
        if edit := self.agent.prompt_edit:
            self._request = replace(own, instructions={"edited": edit.applied_to(self._unedited_system)})

        async def perform(final: ModelRequest) -> Message:
            if call.has_begun:
                raise CrewError.of(_TOO_LATE)
            native, self._upstream = self.edits.patch(call.native), None
            if self.agent.prompt_edit:
                native = native.with_system(final.system)
            elif playbook := playbook_text(final.instructions):
                native = native.with_system_suffix(playbook)
            self._upstream = await shared.relay.send(call, native, final, step, shared.gate.limits)
            return self._upstream[0]

        return await shared.gate.run(step, "model", endpoint.label, self._request, perform)

    async def _await_retry(self, error: CrewError) -> None:
        if isinstance(error, PassedOn):
            self.call.complete()
        elif not self.call.is_complete:
            self.call.fail(error.failure)
        self.failure = error
        giving_up = asyncio.get_running_loop().call_later(RETRY_SECONDS, self.end)
        try:
            if error.kind in ("limit", "refused", "config") or not await self._await_request():
                raise error
        finally:
            giving_up.cancel()
        self.failure = None

    async def _await_request(self) -> bool:
        self._next = asyncio.get_running_loop().create_future()
        return await self._next

    async def _open_tools(self, reply: Message) -> bool:
        """Whether the program is asked to run any. It never sees those that the user answers or refuses."""
        gate, specs = self._shared.gate, {spec.name: spec for spec in self._request.tools}
        self.tools = opened = []
        for call in reply.tool_calls:
            spec = specs.get(call.name) or ToolSpec(call.name, "", {})
            target = handoff_target(call.name, call.arguments)
            tool = Tool(spec, handoff=self._shared.agents.handed(target))
            opened.append(OpenTool(gate, self.step.child(), call, tool))
        for each in opened:
            await each.decided.wait()
        self.tools = [each for each in opened if each.is_released]
        if answered := [each for each in opened if not each.is_released]:
            hidden = replace(reply, tool_calls=tuple(each.call for each in answered))
            if self.tools:
                hidden = replace(hidden, content="")
            self.edits.append(self.messages, [hidden, *[await each.task for each in answered]])
        if self.tools:
            calls = tuple(each.call for each in self.tools)
            self._deliver(reply if calls == reply.tool_calls else replace(reply, tool_calls=calls))
        return bool(self.tools)

    async def _close_tools(self, has_request: bool) -> bool:
        tools, messages = self.tools, self.messages
        results = _results_in(messages, [each.call for each in tools]) if has_request else {}
        if self.successor:
            giver = next((each for each in tools if each.tool.handoff), tools[-1])
            giver.step.emit(HandedOff, self.successor.name)
        for number, each in enumerate(tools):
            each.give(messages[results[number]] if number in results else None)
        for number, each in enumerate(tools):
            result = await each.task
            if each.is_edited and number in results:
                self.edits.replace(
                    messages, results[number], replace(messages[results[number]], content=result.content)
                )
            elif each.is_edited:
                each.step.emit(
                    Warned, f"The request shows no result of {each.call.name}, so it was not changed."
                )
        self.tools = []
        return has_request

    def _deliver(self, reply: Message) -> None:
        call = self.call
        if call.is_complete:
            return
        if self._upstream and reply is self._upstream[0] and (own := self._upstream[1]):
            self._shared.remember(call.native, own)
            call.complete()
        elif call.has_begun:
            raise CrewError.of(_TOO_LATE)
        else:
            written = wire.write_reply(call.native, reply, self.usage)
            assert written.reply
            self._shared.remember(call.native, written.reply)
            call.answer(written)
        self._upstream = self.usage = None


def last_asked(messages: tuple[Message, ...]) -> str:
    return next((each.text for each in reversed(messages) if each.role == "user"), "")


def last_reply_in(messages: tuple[Message, ...]) -> int:
    """Its index, or -1."""
    return next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), -1)


def _results_in(messages: tuple[Message, ...], calls: list[ToolCall]) -> dict[int, int]:
    """By a call's number, its result's index. A framework may give the calls other ids than they had."""
    if (start := last_reply_in(messages)) < 0:  # the provider keeps the history
        given = {each.call_id: at for at, each in enumerate(messages) if each.role == "tool"}
        return {number: given[call.id] for number, call in enumerate(calls) if call.id in given}
    while start > 0 and messages[start - 1].role == "tool":  # it may also split them over several replies
        earlier = last_reply_in(messages[:start])
        asked = messages[earlier].tool_calls
        if len(calls) <= sum(len(each.tool_calls) for each in messages[start:]) or not asked:
            break
        start = earlier
    places = {
        each.call_id: at for at, each in enumerate(messages[start + 1 :], start + 1) if each.role == "tool"
    }
    echoes, found = [call for each in messages[start:] for call in each.tool_calls], {}
    for number, call in enumerate(calls):
        namesakes = [each for each in echoes if each.name == call.name]
        if namesakes:
            echo = max(namesakes, key=lambda each: (each.arguments == call.arguments, each.id == call.id))
            echoes.remove(echo)
            if echo.id in places:
                found[number] = places[echo.id]
    return found
