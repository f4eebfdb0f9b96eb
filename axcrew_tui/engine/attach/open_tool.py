"""A tool call of the program's: open from the reply that asks for it until a request brings its result."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import Warned
from axcrew_tui.engine.core.messages import Message, ToolCall, tool_message
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.run.gate import Gate


class OpenTool:
    def __init__(self, gate: Gate, step: Step, call: ToolCall, tool: Tool) -> None:
        self.step, self.tool = step, tool
        self.call = call  # with the arguments that the program gets
        self.is_released = False  # else the user has answered or refused it
        self.is_edited = False  # its result
        self.decided, self._has_result = asyncio.Event(), asyncio.Event()
        self._given: Message | None = None
        self._own: Any = None
        self.task = asyncio.create_task(self._run(gate))

    def give(self, result: Message | None) -> None:
        """None where the program shows no result."""
        self._given = result
        self._has_result.set()

    async def _run(self, gate: Gate) -> Message:
        """The result as the model is to get it."""
        try:
            call = self.call
            result = await gate.run(
                self.step, "tool", call.name, call.arguments, self._perform, tool=self.tool
            )
            self.is_edited = result is not self._own
        except CrewError as error:
            self.is_edited, result = error is not self._own, f"Error: {error.failure.message}"
        finally:
            self.decided.set()
        return tool_message("", self.call.id, result)

    async def _perform(self, arguments: dict[str, Any] | str) -> Any:
        if self.is_released:
            self.step.emit(
                Warned, f"Only the program can run {self.call.name} again. Fork at this step for that."
            )
        elif arguments != self.call.arguments:
            self.call = replace(self.call, arguments=arguments)
        self.is_released = True
        self.decided.set()
        await self._has_result.wait()
        if self._given and self._given.is_error:
            self._own = CrewError("tool", self._given.text.removeprefix("Error: "))
            raise self._own
        self._own = self._given and _data_in(self._given.text)
        return self._own


def _data_in(text: str) -> Any:
    """A lone number stays text, as it was spelt."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
