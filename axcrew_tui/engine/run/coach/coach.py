"""One turn of a small model: which replies go back, and the note that steers the next one."""

from collections.abc import Mapping
from dataclasses import replace

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.messages import Exchange, Message, ModelRequest
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.run.coach.chain import Chain
from axcrew_tui.engine.run.coach.checks import check_answer, check_call
from axcrew_tui.engine.run.coach.evidence import Evidence
from axcrew_tui.engine.run.repairs import DECLINING, MAX_REPAIRS, NOTHING_SAID
from axcrew_tui.engine.signature import Signature

_LOOK_FURTHER = "If another function can look up the rest, reply with only its call."


class Coach:
    """A small model's reviewer. It only asks: no request forces a call, and the model can always answer."""

    def __init__(self, agent: str, signature: Signature, history: list[Message]) -> None:
        self._agent, self._signature, self._history = agent, signature, history
        self._way_out = f"reply {DECLINING}" if signature.can_decline else "say so"
        self._seen = Evidence("", (), len(history), {})
        self._chain = Chain()
        self._recalled: list[Exchange] = []  # of earlier turns, in place of calling again
        self._named = ""  # a tool that the user's message names, and that has yet to be called

    def steer(self, request: ModelRequest, tools: Mapping[str, Tool]) -> ModelRequest:
        """The request with a note, if one is due. A rejected reply stays out, or the model repeats it."""
        if ASK_USER in tools:
            self._way_out = f"call {ASK_USER}"
        given = f"{request.system}\n{request.nearest}"
        self._seen = replace(self._seen, given=given, history=tuple(self._history), tools=tools)
        note = self._advice() if self._seen.rejected else self._next_step()
        if self._named and not note:
            note = f"If the request still needs {self._named}, reply with only its call."
        if not note:
            return request
        self._seen = replace(self._seen, note=note)
        *earlier, last = request.messages
        if last.role != "user":  # some templates refuse a user's turn right after a result
            added = [
                last,
                Message("assistant", NOTHING_SAID, self._agent),
                Message("user", note, self._agent),
            ]
        elif isinstance(last.content, str):
            added = [replace(last, content=f"{last.content}\n\n{note}")]
        else:
            added = [replace(last, content=[*last.content, {"type": "text", "text": note}])]
        return replace(request, messages=(*earlier, *added))

    def review(self, reply: Message, edited: ModelRequest | None) -> Message:
        """The reply with the verdict on it. `edited` is the request, if the user changed it."""
        seen = self._seen
        if edited:
            seen = replace(seen, given=f"{edited.system}\n{edited.nearest}\n{edited.messages[-1].text}")
        if not reply.tool_calls:
            objection = check_answer(reply.text, self._signature, seen, self._chain.goal, self._next_step())
            return replace(reply, objection=objection)
        calls = reply.tool_calls
        # All from there on, as they may depend on their order.
        cut = next((at for at, call in enumerate(calls) if seen.runs_ahead(call, calls[0])), len(calls))
        objection = next(filter(None, (check_call(call, seen) for call in calls[:cut])), "")
        return replace(reply, tool_calls=calls[:cut], held_calls=calls[cut:], objection=objection)

    def reject(self, reply: Message) -> None:
        seen, calls = self._seen, (*reply.tool_calls, *reply.held_calls)
        self._chain.want({call.name: lacking for call in calls if (lacking := seen.guessed(call))})
        self._recalled += [twin for call in calls for twin in seen.twins(call) if not twin.has_failed]
        self._seen = replace(seen, rejected=(*seen.rejected, reply))
        if len(seen.rejected) >= MAX_REPAIRS:
            raise self._defeat(reply)

    def follow(self, reply: Message) -> None:
        """Takes in the results of the reply's calls."""
        before = self._seen
        seen = self._seen = replace(before, history=tuple(self._history), rejected=())
        latest = seen.exchanges[-len(reply.tool_calls) :]
        for each in latest:
            if not each.has_failed:
                self._chain.reach(each.call.name)
        self._named = ""
        if reply.objection is None:  # the user wrote it, or a record holds it that no coach saw
            return
        mistakes = {each.call.name: seen.mistaken(each) for each in latest if each.has_failed}
        self._chain.want({name: lacking for name, lacking in mistakes.items() if lacking})
        self._chain.want({call.name: before.guessed(call) for call in reply.held_calls})
        self._named = "" if mistakes else seen.named_and_unused()

    def _next_step(self) -> str:
        seen = self._seen
        if not self._chain.goal:
            return ""
        so_far = [*seen.exchanges, *self._recalled]
        return self._chain.next_step(seen.specs, so_far, has_id=bool(seen.asked_ids))

    def _advice(self) -> str:
        seen = self._seen
        calls, is_first = seen.rejected[-1].tool_calls, len(seen.rejected) == 1
        done = " and ".join(dict.fromkeys(each.call.name for each in seen.exchanges if not each.has_failed))
        if step := self._next_step():
            return step if is_first else f"{step} If you cannot, {self._way_out}."
        if any(map(seen.twins, calls)):
            return f"Do not make the same call again. Answer from its result, or {self._way_out}."
        if any(map(seen.hands_back, calls)):
            return f"The request was passed to you. Do your own part before any transfer, or {self._way_out}."
        if calls and not seen.guessed(calls[0]) and seen.made_up_subject(calls[0]):
            return "If this needs no function, just reply in words."
        if calls:
            return f"Do not guess an argument. Call a function that gives it, or {self._way_out}."
        if any(not each.tool_calls for each in seen.rejected[:-1]):
            return f"Call the function that gives what is still missing. If there is none, {self._way_out}."
        if not done:
            return "If this is general knowledge, just answer. Otherwise reply with only a function call."
        if seen.has_lead:
            return f"{done} told all it knows. {_LOOK_FURTHER}"
        return "Answer with only the values in the results. A figure to work out needs a function call."

    def _defeat(self, reply: Message) -> CrewError:
        """It holds nothing that the model made up."""
        errors = [each.result for each in self._seen.exchanges if each.has_failed]
        cause = errors[-1].removeprefix("Error: ").partition("\n")[0] if errors else ""
        hint = "Give it the missing detail, or choose a stronger model."
        if repeated := [call.name for call in reply.tool_calls if self._seen.twins(call)]:
            cause = cause or f"It kept repeating one call of {repeated[0]}."
            hint = f"If calling {repeated[0]} again changes nothing, list it under the agent's readOnly."
        cause = cause or "No tool gave what it needs."
        return CrewError("refused", f"{self._agent} could not do this. {cause}", hint)
