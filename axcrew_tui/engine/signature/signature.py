"""A parsed signature, and all that an agent asks of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.signature import prompt, reply, schema
from axcrew_tui.engine.signature.errors import FieldError
from axcrew_tui.engine.signature.field import DECLINE_KEY, Field
from axcrew_tui.engine.signature.values import validate


@dataclass(frozen=True, slots=True)
class Signature:
    text: str
    description: str
    inputs: tuple[Field, ...]
    outputs: tuple[Field, ...]

    @property
    def is_plain(self) -> bool:
        """Whether the model answers in plain text, and not with a JSON object."""
        return prompt.is_bare(self.outputs)

    @property
    def can_decline(self) -> bool:
        """A plain answer says so in its own words, and an output of that name is only an output."""
        return not self.is_plain and all(field.name != DECLINE_KEY for field in self.outputs)

    def with_decline(self) -> "Signature":
        """For a schema that takes the outputs or a reason. Providers allow no choice at its root."""
        outputs = (Field(DECLINE_KEY, "string"), *self.outputs)
        return replace(self, outputs=tuple(replace(field, optional=True) for field in outputs))

    def input_schema(self) -> dict[str, Any]:
        return schema.object_schema(self.inputs, "tool")

    def output_schema(self) -> dict[str, Any]:
        return schema.object_schema(self.outputs, "reply")

    def strict_output_schema(self) -> dict[str, Any] | None:
        """The form that OpenAI's strict mode accepts, where there is one."""
        return schema.object_schema(self.outputs, "strict") if schema.can_be_strict(self.outputs) else None

    def instructions(self) -> str:
        """What the system prompt says about the fields."""
        return prompt.instructions(self.inputs, self.outputs)

    def validate_inputs(self, values: Mapping[str, Any], *, allow_paths: bool) -> dict[str, Any]:
        """Typed, JSON-ready inputs. Values that a model wrote must not be allowed to name local files."""
        return validate(self.inputs, values, "user" if allow_paths else "caller")

    def user_content(self, inputs: Mapping[str, Any]) -> str | list[dict[str, Any]]:
        """The content of the chat message that carries these validated inputs."""
        return prompt.user_content(self.inputs, inputs)

    def parse_reply(self, text: str) -> dict[str, Any]:
        """The outputs that the caller receives. The message of a FieldError is meant for the model."""
        if self.is_plain:
            outputs = reply.read_plain(self.outputs[0], text)
        else:
            outputs = reply.read_json(self.outputs, text)
        internal = {field.name for field in self.outputs if field.internal}
        return {name: value for name, value in outputs.items() if name not in internal}

    def render_example(self, example: Mapping[str, Any]) -> str:
        values = validate(self.inputs + self.outputs, example, "example")
        if not values:
            raise FieldError("The example is empty.")
        return prompt.example(self.inputs, self.outputs, values)
