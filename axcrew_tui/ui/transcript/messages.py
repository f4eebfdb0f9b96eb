"""Entries that are mostly text: what the user and the agents say, and what the app has to tell."""

from typing import Literal

from rich.cells import cell_len
from rich.segment import Segment

from axcrew_tui.engine.base.errors import Failure
from axcrew_tui.text.display import amount, one_line, size
from axcrew_tui.ui.transcript.document import Document, Form
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.look import Look
from axcrew_tui.ui.transcript.rows import Row, blank, boxed, hang, shorten, span, wrap
from axcrew_tui.ui.widgets.hints import in_the_app

Level = Literal["info", "warning", "error"]


class UserMessage(Entry):
    def __init__(self, message: str, inputs: dict[str, str]) -> None:
        super().__init__()
        if message:
            for name, text in inputs.items():
                self.add(Passage(Document(text, "plain"), name, max(map(cell_len, inputs))))
        else:  # the inputs are all that was said
            message = "\n".join(f"{name}: {text}" for name, text in inputs.items())
        self.document = Document(message, "plain")

    def head(self, width: int, look: Look) -> list[Row]:
        return [Row(left=(Segment("▄" * width, look.inks.surface_edge),), end="")]

    def body(self, document: Document, chunk: int, width: int, look: Look) -> list[Row]:
        inks = look.inks
        rows = [row._replace(fill=inks.surface) for row in document.rows(chunk, width - 4, inks)]
        return hang(rows, Segment(" ❯ ", inks.heading + inks.surface), chunk)

    def foot(self, width: int, look: Look) -> list[Row]:
        return [Row(left=(Segment("▀" * width, look.inks.surface_edge),), end="")]


class RunLine(Entry):
    """The start of an attached program's run."""

    def __init__(self, command: str) -> None:
        super().__init__()
        self.title = one_line(command, 2000)

    def head(self, width: int, look: Look) -> list[Row]:
        inks = look.inks
        label = shorten([span(self.title or "Listening", inks.muted)], width - 6)
        rule = " " + "─" * (width - 3 - Segment.get_line_length(list(label)))
        return [
            Row(label, (Segment("$ " if self.title else "· ", inks.accent),), (Segment(rule, inks.line),))
        ]


class Passage(Entry):
    """An answer, or with a label one field. Fields line up in a column of `label_width` where it fits."""

    is_unfinished = False

    def __init__(self, document: Document, label: str = "", label_width: int = 0) -> None:
        super().__init__()
        self.document: Document = document
        self.title = " ".join(label.split())
        self.is_compact = bool(label)
        self._column = max(label_width, cell_len(self.title)) + 2 if label else 0

    def _indent(self, width: int) -> int:
        return self._column if self._column <= width // 3 else 0

    def head(self, width: int, look: Look) -> list[Row]:
        is_blank = not self.document.text or self.document.text.isspace()
        if is_blank or (self.title and not self._indent(width)):
            return [Row(shorten([span(self.title or "(empty)", look.inks.muted)], width))]
        return []

    def body(self, document: Document, chunk: int, width: int, look: Look) -> list[Row]:
        indent = self._indent(width)
        rows = document.rows(chunk, width - indent, look.inks)
        if not indent:
            return rows
        return hang(rows, span(self.title + " " * (indent - cell_len(self.title)), look.inks.muted), chunk)

    def foot(self, width: int, look: Look) -> list[Row]:
        if not self.is_unfinished:
            return []
        return [Row(left=(blank(self._indent(width)), Segment("… unfinished", look.inks.warning)), end="")]


class Notice(Entry):
    is_compact = True

    def __init__(self, text: str, level: Level = "info", hint: str = "", is_branch: bool = False) -> None:
        super().__init__()
        form: Form = "error" if level == "error" else "aside"
        self.document = Document(text, form)
        self.level = level
        self.is_branch = is_branch
        if hint:
            self.add(Passage(Document(hint, "plain")))

    def body(self, document: Document, chunk: int, width: int, look: Look) -> list[Row]:
        inks = look.inks
        sign = {"info": "·", "warning": "!", "error": "×"}[self.level]
        style = {"info": inks.muted, "warning": inks.warning, "error": inks.error}[self.level]
        return hang(document.rows(chunk, width - 2, inks), Segment(f"{sign} ", style), chunk)


class ProgressLine(Entry):
    is_compact = True
    done = 0
    total = 0
    unit = "bytes"

    def head(self, width: int, look: Look) -> list[Row]:
        inks = look.inks
        right = [Segment(size(self.done), inks.muted)] if self.done >= 1e6 else []
        if self.total:
            share = min(self.done / self.total, 1)
            length = width // 5
            filled = round(share * length)
            is_stated = width >= 60 and (self.total >= 1e6 or self.unit != "bytes")
            of_total = f" of {amount(self.total, self.unit)}" if is_stated else ""
            right = [
                Segment("━" * filled, inks.accent),
                Segment("━" * (length - filled), inks.line),
                Segment(f" {share:4.0%}{of_total}", inks.muted),
            ]
        label = shorten([span(self.title, inks.text)], width - 4 - Segment.get_line_length(right))
        return [Row(label, (Segment(f"{look.spinner()} ", inks.accent),), tuple(right))]


class Ending(Entry):
    """How a task ended, if not with an answer. Its action is to retry, until a later task starts."""

    def __init__(self, task: str) -> None:
        super().__init__()
        self.task = task
        self.action = "retry"

    def _retry_button(self, look: Look) -> tuple[Segment, ...]:
        return (Segment(" Retry ", look.inks.button),) if self.action else ()


class Stopped(Ending):
    title = "Stopped"

    def head(self, width: int, look: Look) -> list[Row]:
        label = Segment(f"■ {self.title}  ", look.inks.muted)
        return [Row(left=(label, *self._retry_button(look)), action=self.action)]


class ErrorCard(Ending):
    def __init__(self, task: str, failure: Failure, has_step: bool) -> None:
        super().__init__(task)
        self._has_step = has_step
        self.document = Document(failure.message, "plain")
        self.failure = failure
        self.title = in_the_app(failure)

    def source(self) -> str:
        return str(self.failure)

    def head(self, width: int, look: Look) -> list[Row]:
        return [self._edge("╭─ Error ", "╮", width, look)]

    def body(self, document: Document, chunk: int, width: int, look: Look) -> list[Row]:
        return boxed(document.rows(chunk, width - 4, look.inks), look.inks.error)

    def foot(self, width: int, look: Look) -> list[Row]:
        rows = []
        if self.title:
            hint = wrap([span(self.title, look.inks.muted)], max(width - 6, 4))
            rows += hang(hint, Segment("→ ", look.inks.accent))
        if self.action:
            ways = shorten(
                [Segment("  F12 inspects the failed step · F7 forks there", look.inks.muted)], width - 11
            )
            button = (*self._retry_button(look), *(ways if self._has_step else ()))
            rows += [Row(end=""), Row(left=button, end="", action=self.action)]
        return [*boxed(rows, look.inks.error), self._edge("╰", "╯", width, look)]

    def _edge(self, start: str, corner: str, width: int, look: Look) -> Row:
        return Row(left=(Segment(start.ljust(width - 1, "─") + corner, look.inks.error),), end="")
