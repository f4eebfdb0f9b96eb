"""What can be wrong with a small model's reply, as far as code can tell."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from axcrew_tui.engine.coach.chain import ids_needed, is_id_parameter, providers
from axcrew_tui.engine.coach.sources import Sources, ids_in, is_id
from axcrew_tui.engine.models.messages import Exchange, Message, ToolCall, exchanges_in
from axcrew_tui.engine.tools.tool import Tool, ToolSpec

_ECHO_WORDS = 7
_FILE_OR_URL = re.compile(r"https?://\S*\w|(?<![\w@.-])[\w-]{2,}\.[a-z]{2,4}\b(?!@)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\S*")  # a model rightly works these out


@dataclass(frozen=True)
class Evidence:
    """What an agent has been given when it replies."""

    system: str
    history: Sequence[Message]
    start: int  # of this turn's own replies and results
    tools: Mapping[str, Tool]

    @cached_property
    def specs(self) -> list[ToolSpec]:
        return [tool.spec for tool in self.tools.values()]

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return exchanges_in(self.history[self.start :])

    @cached_property
    def _question(self) -> str:
        return next((each.text for each in reversed(self.history) if each.role == "user"), "")

    @cached_property
    def asked_ids(self) -> list[str]:
        return ids_in(self._question)

    @cached_property
    def _unused(self) -> list[Tool]:
        called = {each.call.name for each in self.exchanges}
        return [tool for name, tool in self.tools.items() if name not in called]

    @cached_property
    def _open_ids(self) -> list[str]:
        return [name for tool in self._unused for name in ids_needed(tool.spec)]

    @cached_property
    def has_lead(self) -> bool:
        """Whether the last result holds an id that an unused tool takes."""
        return any(
            re.search(rf'"{re.escape(name)}": (?!null)', each.result)
            for each in self.exchanges[-1:]
            for name in self._open_ids
        )

    @cached_property
    def results(self) -> list[str]:
        return [each.text for each in self.history if each.role == "tool" and not each.is_error]

    @cached_property
    def sources(self) -> Sources:
        """An answer may also say what the agent called a tool with."""
        arguments = (str(each.call.arguments) for each in self.exchanges if not each.has_failed)
        return Sources([*self._given, *(each.text for each in self.history), *arguments], self.results)

    @cached_property
    def _given(self) -> list[str]:
        return [self.system, *(f"{spec.description} {spec.parameters}" for spec in self.specs)]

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

    def runs_ahead(self, call: ToolCall, first: ToolCall) -> bool:
        """Whether a call holds an id or a figure that the first call of its reply has yet to give."""
        texts = (value for value in _arguments(call).values() if isinstance(value, str))
        return call.name != first.name and bool(
            self.guessed(call) or self.sources.missing_figures(_DATE.sub("", " ".join(texts)))
        )

    def hands_back(self, call: ToolCall) -> bool:
        """Whether the call returns a request, with nothing done, to an agent that passed it on."""
        tool = self.tools.get(call.name)
        since = takewhile(lambda each: each.role != "user", reversed(self.history))
        return bool(
            tool and tool.handoff and not self.exchanges and any(each.agent == tool.handoff for each in since)
        )

    def named_and_unused(self) -> str:
        """A read-only tool that the user's message names, as a plan does."""
        names = (tool.spec.name for tool in self._unused if tool.spec.is_read_only)
        return next((name for name in names if _names(self._question, name)), "")

    def could_be_right(self, call: ToolCall) -> bool:
        """Whether each guess is a word such as `primary`, which no tool could have given."""
        values = _texts(call)
        return not any(re.search("[0-9@]", values[n]) or providers(n, self.specs) for n in self.guessed(call))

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

    def stops_early(self, answer: str) -> str:
        """Signs that a call was still to come. A sound answer can show them too."""
        for tool in self._unused:
            if any(_names(answer, name) for name in (tool.spec.name, tool.handoff)):
                return f"It speaks of {tool.spec.name}, and does not call it."
        subjects = [*(self.asked_ids if self._open_ids else ()), *_FILE_OR_URL.findall(self._question)]
        if subjects and not self.exchanges:
            return f"It has not looked up {subjects[0]}."
        names = self.sources.missing_names(answer) if self.has_lead or not self.exchanges else []
        return f"No message or result holds {', '.join(names[:5])}." if names else ""


def echoes(answer: str, note: str) -> bool:
    words = note.split()
    return any(" ".join(words[at : at + _ECHO_WORDS]) in answer for at in range(len(words) - _ECHO_WORDS))


def _arguments(call: ToolCall) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {}


def _texts(call: ToolCall) -> dict[str, str]:
    return {key: str(value) for key, value in _arguments(call).items() if value and type(value) in (str, int)}


def _names(answer: str, name: str) -> bool:
    """A tool's name may be an everyday word, such as `search`."""
    is_everyday = name.isalpha() and name.islower()
    return bool(name) and not is_everyday and bool(re.search(rf"\b{re.escape(name)}\b", answer))
