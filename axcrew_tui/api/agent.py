"""One agent of a crew, from Python."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from axcrew_tui.api import training
from axcrew_tui.api.callbacks import Callback
from axcrew_tui.api.results import Chunk, Result, Update, Updates
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.chat_form import from_dicts, to_dict
from axcrew_tui.engine.core.conversation import MAIN
from axcrew_tui.engine.core.events import Event, StepStarted, TaskFinished, TaskStarted
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.engine.core.state import State
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.traces import AgentCall, Trace
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.rows import Data
from axcrew_tui.engine.learning.lesson import Outcome
from axcrew_tui.engine.playbook.changes import Change
from axcrew_tui.engine.playbook.files import parse_playbook
from axcrew_tui.engine.signature import FieldError, parse_signature

if TYPE_CHECKING:
    from axcrew_tui.api.crew import Crew

Messages = list[dict[str, Any]]
OnStream = Callable[[Chunk], object]


@dataclass(frozen=True)
class Turn:
    """What `run` added. Append the `messages` to yours, and send the next to `active_agent`."""

    messages: Messages
    active_agent: "CrewAgent"
    result: Result


class CrewAgent:
    """One agent of a crew. It also compares equal to its name."""

    def __init__(self, crew: "Crew", name: str) -> None:
        self._crew, self.name = crew, name
        config = crew.definition.agent(name)
        self.description, self.signature = config.description, config.signature

    def __eq__(self, other: object) -> bool:
        return other == self.name if isinstance(other, str) else other is self

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<agent {self.name}>"

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> State:
        return self._crew.state

    def get_metrics(self) -> dict[str, Any]:
        return self._crew.metrics.agent_report(self.name)

    async def forward(self, inputs: Mapping[str, Any] | str, *, on_stream: OnStream | None = None) -> Result:
        """One task with a fresh history. Text in place of a mapping fills the first text input."""
        message, named = (inputs, {}) if isinstance(inputs, str) else ("", inputs)
        return await self._crew.run_task(self._crew.fresh_conversation(self.name), message, named, on_stream)

    async def streaming_forward(self, inputs: Mapping[str, Any] | str) -> AsyncIterator[Update]:
        """`forward`, piece by piece. The last piece has the `result`. Closing it early stops the task."""
        message, named = (inputs, {}) if isinstance(inputs, str) else ("", inputs)
        heard: asyncio.Queue[Event | None] = asyncio.Queue()
        conversation, updates = self._crew.fresh_conversation(self.name), Updates(self._crew.definition)
        task = asyncio.create_task(self._crew.run_task(conversation, message, named, None, heard.put_nowait))
        task.add_done_callback(lambda _: heard.put_nowait(None))
        try:
            while event := await heard.get():
                if update := updates.of(event):
                    yield update
            yield updates.last(task.result())
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def run(
        self,
        messages: Iterable[Mapping[str, Any]],
        *,
        on_messages: Callable[[Messages], object] | None = None,
        on_stream: OnStream | None = None,
        max_turns: int | None = None,
    ) -> Turn:
        """Answer the last of `messages`, with handoffs. `on_messages` gets each batch of new ones."""
        conversation = self._crew.fresh_conversation(self.name)
        history = conversation.histories[MAIN]
        history += from_dicts(messages)
        if not history or history[-1].role != "user":
            raise CrewError("input", "The last of the messages must be the user's.")
        given = told = len(history)
        callback = Callback(on_messages)

        def tell(event: Event) -> None:
            nonlocal told
            if isinstance(event, StepStarted | TaskFinished) and len(history) > told:
                batch, told = history[told:], len(history)
                callback([self._for_caller(message) for message in batch])

        result = await self._crew.run_task(conversation, None, {}, on_stream, tell, max_turns)
        await callback.finish()
        active = await self._crew.add_agents_to_crew([result.agent])
        return Turn([self._for_caller(message) for message in history[given:]], active[result.agent], result)

    def _for_caller(self, message: Message) -> dict[str, Any]:
        """Without the outputs marked `!`."""
        if message.role == "assistant" and not message.tool_calls:
            signature = parse_signature(self._crew.definition.agents[message.agent].signature)
            with suppress(FieldError):  # a note of ours, that the agent was stopped
                if any(field.internal for field in signature.outputs):
                    outputs = signature.parse_reply(str(message.content))
                    message = replace(message, content=json.dumps(outputs, ensure_ascii=False))
        return to_dict(message)

    def forward_sync(self, inputs: Mapping[str, Any] | str, *, on_stream: OnStream | None = None) -> Result:
        return self._crew.sync(self.forward(inputs, on_stream=on_stream))

    def get_playbook(self) -> dict[str, Any]:
        """In ax-crew's file format."""
        return self._crew.playbook_store(self.name).load().to_data()

    def apply_playbook(self, playbook: Mapping[str, Any]) -> None:
        """Use this playbook from now on. It is saved with the next lesson, or by `save_playbook`."""
        self._crew.playbook_store(self.name).hold(parse_playbook(playbook, "The playbook"))

    async def save_playbook(self) -> None:
        await self._crew.playbook_store(self.name).save()

    async def undo(self) -> Change:
        """Take back the playbook's latest change."""
        return await self._crew.playbook_store(self.name).undo()

    async def apply_online_update(
        self,
        example: Mapping[str, Any],
        prediction: Mapping[str, Any],
        feedback: str = "",
        *,
        good: bool | None = None,
    ) -> Outcome:
        """Learn from one answer. Outputs in `example` are what was expected."""
        from axcrew_tui.engine.learning.answers import is_same_answer, right_answer

        signature = parse_signature(self.signature)
        outputs = {field.name for field in signature.outputs}
        inputs = {name: snapshot(value) for name, value in example.items() if name not in outputs}
        expected = {name: snapshot(value) for name, value in example.items() if name in outputs}
        answer = None
        with suppress(CrewError):  # what does not fit the signature can still be told to the teacher
            if good is not False or not is_same_answer(expected, dict(prediction)):
                answer = right_answer(signature, expected)
        if expected and not answer:
            feedback = f"{feedback}\nExpected: {json.dumps(expected, ensure_ascii=False)}".strip()
        task = prediction.task_id if isinstance(prediction, Result) else ""
        call = AgentCall(ROOT.child(1), self.name, inputs, outputs=snapshot(dict(prediction)))
        trace = Trace(TaskStarted(task, ROOT, self.name, "", "", inputs, time.time()), [call])
        return await self._crew.learn_from(trace, Rating(task, good, feedback, "", "primary", answer))

    async def evaluate(self, data: Data, **options: Any) -> Report:
        """Score this agent on a file or some dicts. The options are those of `training.evaluate`."""
        return await training.evaluate(self._crew, self.name, data, **options)

    async def optimize_offline(self, examples: Data | None = None, **options: Any) -> Report:
        """Train on rows, by default the agent's `examples`. For the options, see `training`."""
        return await training.optimize_offline(self._crew, self.name, examples, **options)
