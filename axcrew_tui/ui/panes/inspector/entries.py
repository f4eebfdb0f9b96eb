"""A step's inspection as entries that fold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from rich.cells import cell_len
from rich.segment import Segment

from axcrew_tui.engine.core.events import ModelCharged
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.playbook.playbook import estimate_tokens
from axcrew_tui.text.blocks import Block, message_blocks
from axcrew_tui.text.display import cost_label, count, duration, plural
from axcrew_tui.text.inspector import Inspection, Prompt
from axcrew_tui.ui.transcript.document import Document
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.messages import Notice, Passage
from axcrew_tui.ui.transcript.rows import Row, Spans, hang, span
from axcrew_tui.ui.transcript.steps import Foldable

_WIDEST_LABEL = 12


class Section(Foldable):
    """Blocks under a heading. They become entries once it is unfolded, as a history can be long."""

    is_branch = False

    def __init__(
        self, key: str, title: str, blocks: Callable[[], Iterable[Block]], is_folded: bool, figure: str = ""
    ) -> None:
        super().__init__()
        self.key, self.title, self.is_folded = key, title, is_folded
        self._blocks, self._figure = blocks, figure

    def fill(self) -> None:
        if not self.children:
            blocks = list(self._blocks())
            widths = (cell_len(block.label) for block in blocks)
            column = max((width for width in widths if width <= _WIDEST_LABEL), default=0)
            for block in blocks:
                self.add(_entry_of(block, column))

    def shown_child(self, direction: int) -> Entry | None:
        if not self.is_folded:
            self.fill()
        return super().shown_child(direction)

    def summary(self, width: int, look: Look) -> Spans:
        return (span(self.title, look.inks.text if self.is_folded else look.inks.heading),)

    def figures(self) -> list[str]:
        return [self._figure] if self._figure else []

    def source(self) -> str:
        return "\n".join(f"{each.label}: {each.text}" if each.label else each.text for each in self._blocks())


class _Change(Passage):
    """A value that was added or removed."""

    def __init__(self, block: Block, column: int) -> None:
        self._is_added = block.form == "added"
        super().__init__(Document(block.text, "added" if self._is_added else "error"), block.label, column)

    def body(self, document: Document, chunk: int, width: int, look: Look) -> list[Row]:
        sign = Segment("+ ", look.inks.success) if self._is_added else Segment("- ", look.inks.error)
        return hang(super().body(document, chunk, width - 2, look), sign, chunk)


def _entry_of(block: Block, column: int) -> Entry:
    if block.form == "warning":
        return Notice(block.text, "warning")
    if block.form in ("added", "removed"):
        entry: Entry = _Change(block, column)
    elif block.form == "json" and "\n" in block.text:
        entry = Passage(Document(block.text, "code", "json"), block.label, column)
    else:
        entry = Passage(
            Document(block.text, "error" if block.form == "error" else "plain"), block.label, column
        )
    entry.is_compact = True
    return entry


def entries_of(inspection: Inspection, folds: Mapping[str, bool], *, is_roomy: bool) -> list[Entry]:
    """`folds` has the sections that the user has folded or unfolded, by their keys."""
    entries: list[Entry] = []
    for each in inspection.sections:
        if each.key == "notes":
            entries += (_entry_of(block, 0) for block in each.blocks)
        elif each.title == "Reply":  # whose it is goes without saying
            said = [block._replace(label=block.label.removeprefix("assistant")) for block in each.blocks]
            entries.append(Section(each.key, each.title, said.copy, each.is_folded))
        else:
            entries.append(Section(each.key, each.title, each.blocks.__iter__, each.is_folded))
    entries += _prompt_sections(inspection.prompt) if inspection.prompt else ()
    for entry in entries:
        if isinstance(entry, Section):
            entry.is_folded = folds.get(entry.key, entry.is_folded)
            entry.is_compact = entry.is_folded or not is_roomy
    return entries


def _prompt_sections(prompt: Prompt) -> Iterator[Section]:
    new, old = prompt.new_messages, prompt.messages[: prompt.kept]
    if new or prompt.changes:
        size = _size(_texts_of(new))
        yield Section("new", prompt.title_of_new, lambda: (*prompt.changes, *_blocks_of(new)), False, size)
    if old:
        size = _size(_texts_of(old))
        yield Section("old", plural(len(old), "earlier message"), lambda: _blocks_of(old), True, size)
    for each in prompt.head:
        size = "" if each.key == "settings" else _size(block.text for block in each.blocks)
        yield Section(each.key, each.title, each.blocks.__iter__, each.is_folded, size)


def _blocks_of(messages: Sequence[Message]) -> Iterator[Block]:
    return (block for message in messages for block in message_blocks(message))


def _texts_of(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        yield message.text
        yield from (f"{call.name}{call.arguments}" for call in message.tool_calls)


def _size(texts: Iterable[str]) -> str:
    return f"~{count(estimate_tokens(''.join(texts)))} tokens"


def facts_of(step: StepNode) -> list[str]:
    """Its time, tokens and cost, and how it came by its result."""
    end, totals, charge = step.finished, step.totals, step.last_note(ModelCharged)
    tokens = f"{count(totals.tokens)} tokens" if totals.tokens else ""
    if charge and charge.usage:
        tokens = f"{charge.usage.prompt:,} in, {charge.usage.completion:,} out"
    facts = (
        duration(end.seconds) if end and end.seconds else "",
        tokens,
        totals.cost and cost_label(totals.cost),
    )
    return [fact for fact in facts if fact]
