"""One turn of a small model: which replies go back, and the note that steers the next one."""

from collections.abc import Mapping
from dataclasses import replace

from axcrew_tui.engine.coach.chain import Chain
from axcrew_tui.engine.coach.checks import Evidence, echoes
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.models.messages import Message, ModelRequest, ToolCall
from axcrew_tui.engine.repairs import DECLINING, MAX_REPAIRS, NOTHING_SAID
from axcrew_tui.engine.tools.tool import Tool

_LOOK_FURTHER = "If another function can look up the rest, reply with only its call."
_ESSAY = 600  # characters; so long an answer never has the same figures twice


class Coach:
    """It only asks: no request forces a call, and the model can always answer in its place."""

    def __init__(self, agent: str, history: list[Message], can_decline: bool) -> None:
        self._agent, self._history, self._start = agent, history, len(history)
        self._way_out = f"reply {DECLINING}" if can_decline else "say so"
        self._chain = Chain()
        self._rejected: list[Message] = []  # in a row
        self._note = ""
        self._named = ""  # a tool that the user's message names, and that has yet to be called
        self._seen = Evidence("", history, self._start, {})

    def steer(self, request: ModelRequest, tools: Mapping[str, Tool]) -> ModelRequest:
        """The request with a note, if one is due. A rejected reply stays out, or the model repeats it."""
        self._seen = Evidence(request.system, self._history, self._start, tools)
        self._note = self._advice() if self._rejected else self._next_step()
        if self._named and not self._note:
            self._note = f"If the request still needs {self._named}, reply with only its call."
        if not self._note:
            return request
        *earlier, last = request.messages
        if last.role != "user":  # some templates refuse a user's turn right after a result
            added = [last, Message("assistant", NOTHING_SAID, self._agent), Message("user", self._note)]
        elif isinstance(last.content, str):
            added = [replace(last, content=f"{last.content}\n\n{self._note}")]
        else:
            added = [replace(last, content=[*last.content, {"type": "text", "text": self._note}])]
        return replace(request, messages=(*earlier, *added))

    def review(self, reply: Message) -> Message:
        """The reply with the verdict on it."""
        if not reply.tool_calls:
            return replace(reply, objection=self._check_answer(reply.text))
        first = reply.tool_calls[0]
        held = tuple(call for call in reply.tool_calls if self._seen.runs_ahead(call, first))
        calls = tuple(call for call in reply.tool_calls if call not in held)
        objection = next(filter(None, map(self._check_call, calls)), "")
        return replace(reply, tool_calls=calls, held_calls=held, objection=objection)

    def reject(self, reply: Message) -> None:
        self._rejected.append(reply)
        calls = (*reply.tool_calls, *reply.held_calls)
        self._chain.want({call.name: lacking for call in calls if (lacking := self._seen.guessed(call))})
        if len(self._rejected) > MAX_REPAIRS:
            errors = [each.result for each in self._seen.exchanges if each.has_failed]
            cause = errors[-1].removeprefix("Error: ").partition("\n")[0] if errors else ""
            raise CrewError(
                "refused",
                f"{self._agent} could not do this. {cause or 'No tool gave what it needs.'}",
                "Give it the missing detail, or choose a stronger model.",
            )

    def follow(self, reply: Message) -> None:
        """Takes in the results of the reply's calls."""
        self._rejected.clear()
        if reply.objection is None:  # the user wrote it, or a record holds it that no coach saw
            return
        before, seen = self._seen, replace(self._seen)
        latest = seen.exchanges[-len(reply.tool_calls) :]
        for each in latest:
            if not each.has_failed:
                self._chain.reach(each.call.name)
        mistakes = {each.call.name: seen.mistaken(each) for each in latest if each.has_failed}
        self._chain.want({name: lacking for name, lacking in mistakes.items() if lacking})
        self._chain.want({call.name: before.guessed(call) for call in reply.held_calls})
        self._named = "" if mistakes else seen.named_and_unused()

    def _check_call(self, call: ToolCall) -> str:
        seen, tool = self._seen, self._seen.tools.get(call.name)
        if tool is None:
            return ""
        if tool.handoff:
            return "" if self._rejected or not seen.hands_back(call) else f"It hands back to {tool.handoff}."
        insists = any(call.arguments == old.arguments for each in self._rejected for old in each.tool_calls)
        # A call may follow its twin where others came between, unless a note of ours led to it.
        twins = seen.exchanges if self._note else seen.exchanges[-1:]
        if any(each.is_same(call) for each in twins) and not (insists and tool.spec.is_read_only):
            return f"{call.name} was called with these arguments already."
        guessed = seen.guessed(call)
        if guessed and not (insists and (tool.spec.is_read_only or seen.could_be_right(call))):
            return f"No message or result holds the {guessed[0]} that it gave {call.name}."
        return ""

    def _check_answer(self, answer: str) -> str:
        seen, tries = self._seen, [each.text for each in self._rejected if not each.tool_calls]
        if echoes(answer, self._note):
            return "It repeats the note that it was given."
        if figures := seen.sources.missing_figures(answer):
            # What it knows or has worked out comes out the same when it is asked anew.
            same = sum(set(figures) <= set(seen.sources.missing_figures(old)) for old in tries)
            is_firm = same >= (MAX_REPAIRS if seen.results else 1) or (tries and len(answer) > _ESSAY)
            is_stuck = self._chain.goal or (seen.exchanges and seen.exchanges[-1].has_failed)
            if is_stuck or not is_firm:
                return f"No message or result holds {', '.join(figures[:5])}."
        asks_back = any(mark in answer for mark in "?？؟")
        if self._next_step() and not (tries and asks_back):
            return f"It has yet to call {self._chain.goal}."
        return "" if self._rejected or len(answer) > _ESSAY else seen.stops_early(answer)

    def _next_step(self) -> str:
        if not self._chain.goal:
            return ""
        return self._chain.next_step(
            self._seen.specs, self._seen.exchanges, has_id=bool(self._seen.asked_ids)
        )

    def _advice(self) -> str:
        seen, calls, is_first = self._seen, self._rejected[-1].tool_calls, len(self._rejected) == 1
        done = " and ".join(dict.fromkeys(each.call.name for each in seen.exchanges if not each.has_failed))
        if step := self._next_step():
            return step if is_first else f"{step} If you cannot, {self._way_out}."
        if any(each.is_same(call) for each in seen.exchanges for call in calls):
            return f"Do not make the same call again. Answer from its result, or {self._way_out}."
        if any(map(seen.hands_back, calls)):
            return f"The request was passed to you. Do your own part before any transfer, or {self._way_out}."
        if calls:
            return f"Do not guess an argument. Call a function that gives it, or {self._way_out}."
        if not is_first:
            return f"Call the function that gives what is still missing. If there is none, {self._way_out}."
        if not done:
            return "If this is general knowledge, just answer. Otherwise reply with only a function call."
        if seen.has_lead:
            return f"{done} told all it knows. {_LOOK_FURTHER}"
        return "Answer with only the values in the results. A figure to work out needs a function call."
