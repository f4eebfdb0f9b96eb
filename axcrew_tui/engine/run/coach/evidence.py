"""What a small model has been given when it replies, and what that says of the calls it makes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from axcrew_tui.engine.base.figures import ids_in, is_id
from axcrew_tui.engine.core.messages import Exchange, Message, ToolCall, exchanges_in
from axcrew_tui.engine.core.questions import ASK_USER
from axcrew_tui.engine.core.tool import Tool, ToolSpec
from axcrew_tui.engine.run.coach.chain import ids_needed, is_id_parameter, providers
from axcrew_tui.engine.run.coach.sources import Sources

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"[^\W_][\w '-]*")  # not a formula, a path or a query, which a model composes
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\S*")  # a model rightly works these out


@dataclass(frozen=True)
class Evidence:
    given: str  # the system prompt
    history: Sequence[Message]
    start: int  # of this turn's own replies and results
    tools: Mapping[str, Tool]
    rejected: tuple[Message, ...] = ()  # since its last call
    note: str = ""  # the latest of this turn

    @cached_property
    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self.tools.values()]

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return exchanges_in(self.history[self.start :])

    @cached_property
    def question(self) -> str:
        """The user's message, with their answers since."""
        message = next((each.text for each in reversed(self.history) if each.role == "user"), "")
        return "\n".join([message, *(each.result for each in self.exchanges if each.call.name == ASK_USER)])

    @cached_property
    def look_ups(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.call.name != ASK_USER]

    @cached_property
    def asked_ids(self) -> list[str]:
        return ids_in(self.question)

    @cached_property
    def _unused(self) -> list[Tool]:
        called = {each.call.name for each in self.exchanges}
        return [tool for name, tool in self.tools.items() if name not in called]

    @cached_property
    def open_ids(self) -> list[str]:
        return [name for tool in self._unused for name in ids_needed(tool.spec)]

    @cached_property
    def has_lead(self) -> bool:
        """Whether the last result holds an id that an unused tool takes."""
        return any(
            re.search(rf'"{re.escape(name)}": (?!null)', each.result)
            for each in self.exchanges[-1:]
            for name in self.open_ids
        )

    @cached_property
    def results(self) -> list[str]:
        return [each.text for each in self.history if each.role == "tool" and not each.is_error]

    @cached_property
    def sources(self) -> Sources:
        """An answer may also say what the agent called a tool with."""
        arguments = (str(each.call.arguments) for each in self.look_ups if not each.has_failed)
        return Sources([*self._given, *(each.text for each in self.history), *arguments], self.results)

    @cached_property
    def _given(self) -> list[str]:
        return [self.given, *(f"{spec.description} {spec.parameters}" for spec in self.specs)]

    @cached_property
    def _sound_sources(self) -> Sources:
        """An error often repeats the guess that caused it."""
        failed = {text for each in self.exchanges if each.has_failed for text in _texts(each.call).values()}
        texts = [each.text for each in self.history if not each.is_error]
        errors = ids_in(" ".join(each.text for each in self.history if each.is_error))
        return Sources([*self._given, *texts, *(word for word in errors if word not in failed)])

    def guessed(self, call: ToolCall) -> list[str]:
        """The call's parameters that hold an id which nobody gave."""
        return [
            name
            for name, value in _texts(call).items()
            if (is_id_parameter(name) or (is_id(value) and ("@" in value or providers(name, self.specs))))
            and not self._sound_sources.holds(value)
        ]

    def missing_in(self, call: ToolCall) -> list[str]:
        """The figures in the call's text arguments that nobody gave."""
        texts = (value for value in _arguments(call).values() if isinstance(value, str))
        return self.sources.missing_figures(_DATE.sub("", " ".join(texts)))

    def made_up_subject(self, call: ToolCall) -> str:
        """The name in a turn's first call, if no word of any argument comes from the conversation."""
        words = _WORD.findall(" ".join(map(str, _arguments(call).values())))
        subject = next((value for value in _arguments(call).values() if isinstance(value, str)), "")
        if self.exchanges or call.name == ASK_USER or not _NAME.fullmatch(subject) or _DATE.search(subject):
            return ""
        return "" if any(map(self._sound_sources.holds_stem, words)) else subject

    def runs_ahead(self, call: ToolCall, first: ToolCall) -> bool:
        """Whether a call holds an id or a figure that the first call of its reply has yet to give."""
        only_asks = any(spec.is_read_only for spec in self.specs if spec.name in (call.name, first.name))
        return call.name != first.name and bool(self.guessed(call) or (only_asks and self.missing_in(call)))

    def lacked_a_result(self, call: ToolCall) -> bool:
        """Whether another tool has just failed it, or this call was held back for a result."""
        held = (other.name for each in self.history[self.start :] for other in each.held_calls)
        return call.name in held or any(
            e.has_failed and e.call.name != call.name for e in self.exchanges[-1:]
        )

    def twins(self, call: ToolCall) -> list[Exchange]:
        """The same call, anywhere in the conversation."""
        return [each for each in exchanges_in(self.history) if each.is_same(call)]

    def hands_back(self, call: ToolCall) -> bool:
        """Whether the call returns a request, with nothing done, to an agent that passed it on."""
        tool = self.tools.get(call.name)
        since = takewhile(lambda each: each.role != "user", reversed(self.history))
        return bool(
            tool and tool.handoff and not self.exchanges and any(each.agent == tool.handoff for each in since)
        )

    def named_and_unused(self) -> str:
        """A read-only tool that the user's message names, as a plan does."""
        harmless = (tool.spec.name for tool in self._unused if tool.spec.is_read_only)
        return next((name for name in harmless if names(self.question, name)), "")

    def could_be_right(self, call: ToolCall) -> bool:
        """Whether each guess may be a new name, or an id such as `primary` that no tool could have given."""
        values = _texts(call)
        return not any(
            "@" in values[name]
            or (is_id_parameter(name) and (re.search("[0-9]", values[name]) or providers(name, self.specs)))
            for name in self.guessed(call)
        )

    def mistaken(self, failed: Exchange) -> list[str]:
        """The parameters of a failed call that wanted an id, and that a look-up could put right."""
        results = Sources(self.results)
        return [
            name
            for name, value in _texts(failed.call).items()
            if is_id_parameter(name)
            and (
                any(tool.name in failed.result for tool in providers(name, self.specs))
                or not (results.holds(value) or re.search("[0-9]", value))
            )
        ]


def _arguments(call: ToolCall) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {}


def _texts(call: ToolCall) -> dict[str, str]:
    return {key: str(value) for key, value in _arguments(call).items() if value and type(value) in (str, int)}


def names(text: str, name: str) -> bool:
    """Whether the text names a tool. A name such as `search` is also an everyday word, and doesn't count."""
    is_everyday = name.isalpha() and name.islower()
    return bool(name) and not is_everyday and bool(re.search(rf"\b{re.escape(name)}\b", text))
