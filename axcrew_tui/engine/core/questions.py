"""A question to the user in the middle of a task, from whoever asks it to whoever can answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.question_fields import QuestionField, faults_in, fields_of

ASK_USER = "AskUser"  # the built-in function
ANSWER = "answer"  # the one field of its question


@dataclass(frozen=True)
class Question:
    """An agent's question, or a server's: values to fill in, a page to visit, or a plain yes or no."""

    asker: str  # such as "The MCP server 'mail'"
    message: str
    schema: dict[str, Any] = field(default_factory=dict)  # JSON Schema of an object of plain values
    url: str = ""  # whoever accepts the question opens it
    is_sign_in: bool = False  # the question is withdrawn as soon as the sign-in at `url` is done
    wants_text: bool = False  # it is from AskUser, so its answer is one text
    choices: tuple[str, ...] = ()  # if there are any, that text is one of them

    @classmethod
    def of_call(cls, agent: str, arguments: Any) -> Self:
        """The question that these arguments of AskUser put."""
        message = arguments.get("question") if isinstance(arguments, dict) else None
        if not isinstance(message, str) or not message.strip():
            raise CrewError("tool", "The question is empty.")
        listed = arguments.get("choices")
        labels = (str(each).strip() for each in listed) if isinstance(listed, list) else ()
        choices = tuple(dict.fromkeys(filter(None, labels)))
        answer = {"type": "string", "title": "Answer"} | ({"enum": list(choices)} if choices else {})
        schema = {"type": "object", "properties": {ANSWER: answer}, "required": [ANSWER]}
        return cls(agent, message.strip(), schema, wants_text=True, choices=choices)

    @property
    def quoted(self) -> str:
        choices = f" ({' / '.join(self.choices)})" if self.choices else ""
        return f'{self.asker} asks: "{self.message}"{choices}'

    @cached_property
    def is_numbered(self) -> bool:
        """Whether a choice goes by its number too. Among 5, 10 and 20, a 3 must not stand for 20."""
        return not any(character.isdigit() for choice in self.choices for character in choice)

    @cached_property
    def fields(self) -> list[QuestionField]:
        return fields_of(self.schema)

    def read(self, text: str) -> str:
        """The answer that typed text stands for, where one text is wanted."""
        text = text.strip()
        if not text:
            raise CrewError("input", "The answer is empty.")
        if not self.choices or text in self.choices:
            return text
        matching = [each for each in self.choices if each.casefold() == text.casefold()]
        if self.is_numbered:
            matching += [each for number, each in enumerate(self.choices, 1) if text == str(number)]
        if len(matching) != 1:
            raise CrewError("input", f"'{text[:80]}' is none of the choices: {', '.join(self.choices)}.")
        return matching[0]

    def values_of(self, reply: object) -> dict[str, Any]:
        """The checked values of a reply that does not decline."""
        if self.wants_text:
            text = reply.get(ANSWER) if isinstance(reply, dict) else reply
            if type(text) not in (str, int, float):
                raise CrewError("input", "The answer to this question is text.")
            return {ANSWER: self.read(str(text))}
        if reply is not True and not isinstance(reply, dict):
            raise CrewError("input", "The answer to a question is a dict of its values, True or False.")
        return self.check(reply if isinstance(reply, dict) else {})

    def check(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values with the defaults, if they fit."""
        defaults = {each.name: each.default for each in self.fields if each.default is not None}
        values = defaults | {name: value for name, value in values.items() if value is not None}
        if faults := faults_in(self.fields, values):
            raise CrewError("input", faults)
        return values


# The values, or the text that is wanted. True accepts with the defaults; False and None decline.
Reply = dict[str, Any] | str | bool | None
AskUser = Callable[[Question], Awaitable[Reply]]
