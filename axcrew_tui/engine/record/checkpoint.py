"""What a conversation needs to go on, at one moment."""

import json
from typing import Any, NamedTuple, Self

from axcrew_tui.engine.conversation import Conversation
from axcrew_tui.engine.record.codec import Decoder, Encoder, History
from axcrew_tui.engine.runner import Runner
from axcrew_tui.engine.state import State, copy_of


class Checkpoint(NamedTuple):
    active_agent: str
    state: dict[str, Any]
    histories: dict[str, History]

    @classmethod
    def of(cls, conversation: Conversation) -> Self:
        state = conversation.state.snapshots()
        histories = {name: tuple(history) for name, history in conversation.histories.items()}
        return cls(conversation.active_agent, state, histories)

    @classmethod
    def decode(cls, text: str, decoder: Decoder) -> Self:
        return cls(*map(decoder.value, json.loads(text)))

    def encode(self, encoder: Encoder) -> str:
        parts = (encoder.value(self.active_agent), encoder.state(self.state), encoder.by_key(self.histories))
        return f"[{','.join(parts)}]"

    def conversation(self, runner: Runner, conversation_id: str) -> Conversation:
        agent = self.active_agent if self.active_agent in runner.agents else ""
        restored = Conversation(State(copy_of(self.state), runner.events.emit), agent, id=conversation_id)
        restored.histories.update({name: list(history) for name, history in self.histories.items()})
        return restored
