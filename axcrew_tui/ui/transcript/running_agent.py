"""The entries that one agent's reply becomes, as it streams."""

from typing import Any

from axcrew_tui.engine.signature import field_text, parse_signature
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.messages import Notice, Passage
from axcrew_tui.ui.transcript.parallel import Parallel
from axcrew_tui.ui.transcript.steps import AgentCall, Call, Thinking


class RunningAgent:
    """What has to be remembered of an agent while it runs."""

    def __init__(self, entry: AgentCall, signature: str) -> None:
        self.entry = entry
        self.has_handed_off = False
        parsed = parse_signature(signature) if signature else None
        self.is_plain = parsed is None or parsed.is_plain
        self.outputs = {output.name: output for output in parsed.outputs} if parsed else {}
        self.start_reply()

    def start_reply(self) -> None:
        self.streamed: dict[str, Passage] = {}
        self.thinking: Thinking | None = None
        self.delegated: AgentCall | Parallel | None = None

    def write(self, name: str, text: str) -> None:
        name = "" if self.is_plain else name
        if name in self.streamed:
            self.streamed[name].document.append(text)
        elif text.strip():
            self.streamed[name] = self._add_passage(name, text)

    def think(self, text: str) -> None:
        if self.thinking is None:
            self.thinking = Thinking()
            self.entry.add(self.thinking)
        self.thinking.passage.document.append(text)

    def void_reply(self, notice: str) -> None:
        for entry in filter(None, (*self.streamed.values(), self.thinking)):
            entry.is_void = True
        self.start_reply()
        self.entry.add(Notice(notice, "warning", is_branch=True))

    def call(self, step: Call) -> None:
        self.streamed = {}  # what the model wrote before its calls stays as it is
        if not isinstance(step, AgentCall):
            self.entry.add(step)
        elif self.delegated is None:
            self.entry.add(step)
            self.delegated = step
        else:
            if isinstance(self.delegated, AgentCall):
                self.delegated = Parallel.in_place_of(self.delegated, self.entry)
            self.delegated.add(step)

    def answer(self, outputs: dict[str, Any]) -> None:
        """Streamed passages are reused, so that someone who is reading one keeps their place."""
        for name, value in outputs.items():
            if value is None:
                continue
            label, text = "" if self.is_plain else name, field_text(value)
            passage = self.streamed.pop(label, None) or self._add_passage(label, text)
            if passage.document.text != text:
                passage.document = self._document(label, text)
            self.entry.answer.append(passage)
        for passage in self.streamed.values():
            passage.is_void = True

    def break_off(self) -> None:
        for passage in self.streamed.values():
            passage.is_unfinished = True

    def _add_passage(self, label: str, text: str) -> Passage:
        passage = Passage(self._document(label, text), label, max(map(len, self.outputs), default=0))
        self.entry.add(passage)
        return passage

    def _document(self, label: str, text: str) -> Document:
        output = self.outputs.get(label)
        if output is None or output.type == "string":
            return Document(text)
        return Document(text, "code" if output.type == "code" else "plain", output.language)
