"""The bullets as a list that draws only its visible rows, so that a thousand are as quick as ten."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size, clamp
from textual.scroll_view import ScrollView
from textual.strip import Strip

from axcrew_tui.engine.playbook.playbook import Bullet, Playbook
from axcrew_tui.text.display import one_line
from axcrew_tui.text.examples import example_parts
from axcrew_tui.ui.transcript.look import inks_of
from axcrew_tui.ui.transcript.rows import Row, Spans, breaks, shorten, span
from axcrew_tui.ui.widgets.drawing import CachedWidget
from axcrew_tui.ui.widgets.theme import palette_of

_MARGINS = 4  # the sign on the left, a space and the scrollbar on the right
_MOST_WRAPPED = 200  # the latest examples; each earlier one has two rows, which take no time to lay out
_MOST_ROWS = 3  # of each part of an example


class _Line(NamedTuple):
    bullet: int  # -1 for a section's name, or for plain text
    text: str | None  # None for the counts under a bullet
    is_first: bool = False
    part: str = ""  # of an example. With no `text`, it is looked up when it is drawn.


@lru_cache(maxsize=4096)
def _wrapped(text: str, width: int) -> tuple[str, ...]:
    line = one_line(text, 2000)
    return tuple(line[start:stop] for start, stop, _ in breaks(line, width))


def _example_lines(index: int, bullet: Bullet, width: int) -> Iterator[_Line]:
    for part, text in example_parts(bullet).items():
        rows = _wrapped(text, width)
        for n, row in enumerate([*rows[: _MOST_ROWS - 1], " ".join(rows[_MOST_ROWS - 1 :])][: len(rows)]):
            yield _Line(index, row, part == "input" and not n, part)


class Bullets(ScrollView, CachedWidget, can_focus=True):
    DEFAULT_CSS = "Bullets { background: $background; overflow: hidden auto; padding-left: 1; }"
    BINDINGS = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "move(-5)", show=False),
        Binding("pagedown", "move(5)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._bullets: list[Bullet] = []
        self._lines: list[_Line] = []
        self._starts: list[int] = []
        self._cursor = 0
        self._new: Collection[str] = ()
        self._worth: Mapping[str, float] = {}

    @property
    def selected(self) -> Bullet | None:
        return self._bullets[self._cursor] if self._bullets else None

    def show(
        self,
        playbook: Playbook,
        width: int,
        new: Collection[str],
        worth: Mapping[str, float],
        counts: bool = True,
        text: str = "",
    ) -> None:
        """`new` holds the ids of what was just learnt, and `worth` what each bullet adds to the score.

        `text` is for a playbook that is known only as its part of a prompt."""
        known, selected = {bullet.id for bullet in self._bullets}, self.selected
        self._bullets, self._lines, self._starts, self._new, self._worth = [], [], [], new, worth
        room = max(width - _MARGINS - 1, 8)
        self._lines += [_Line(-1, row) for line in text.splitlines() for row in _wrapped(line, room)]
        examples, wrapped = playbook.examples, set(list(playbook.examples)[-_MOST_WRAPPED:])
        sections = [(name, bullets) for name, bullets in playbook.sections.items() if bullets]
        for section, bullets in sorted(sections, key=lambda each: each[1][0].is_example):
            size = f" ({len(bullets):,})" if bullets[0].is_example else ""
            self._lines.append(_Line(-1, one_line(section) + size))
            for bullet in bullets:
                index, is_example = len(self._bullets), bullet.id in examples
                self._bullets.append(bullet)
                self._starts.append(len(self._lines))
                if not is_example:
                    self._lines += (
                        _Line(index, row, not n) for n, row in enumerate(_wrapped(bullet.content, room))
                    )
                elif bullet.id in wrapped:
                    self._lines += _example_lines(index, bullet, room)
                else:
                    self._lines += (_Line(index, None, True, "input"), _Line(index, None, False, "answer"))
                if counts and (not is_example or bullet.is_pinned or bullet.is_muted or bullet.id in worth):
                    self._lines.append(_Line(index, None))
        self.virtual_size = Size(0, len(self._lines))
        ids = [bullet.id for bullet in self._bullets]
        arrived = next((each for each in ids if each in new and each not in known), None)
        wanted = arrived or (selected and selected.id)
        self._cursor = ids.index(wanted) if wanted in ids else clamp(self._cursor, 0, max(len(ids) - 1, 0))
        if arrived:
            self.call_after_refresh(self.action_move, 0)
        self.refresh()

    def action_move(self, by: int) -> None:
        if self._bullets:
            self._cursor = clamp(self._cursor + by, 0, len(self._bullets) - 1)
            start, end = self._starts[self._cursor] - 1, [*self._starts, len(self._lines)][self._cursor + 1]
            self.scroll_to_region(Region(0, start, 1, end - start), animate=False, immediate=True)
            self.refresh()
        else:
            self.scroll_relative(y=by, animate=False, immediate=True)

    def on_click(self, event: events.Click) -> None:
        y = event.y + self.scroll_offset.y
        if y < len(self._lines) and self._lines[y].bullet >= 0:
            self.action_move(self._lines[y].bullet - self._cursor)

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        y, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        row = self._row(self._lines[y], width) if y < len(self._lines) else Row()
        return Strip(Segment.apply_style(row.spans(width), self.rich_style))

    def _row(self, line: _Line, width: int) -> Row:
        inks = inks_of(palette_of(self.app.current_theme))
        if line.bullet < 0:
            return Row(shorten([span(line.text or "", inks.muted + Style(bold=True))], width))
        bullet = self._bullets[line.bullet]
        is_new = bullet.id in self._new
        struck = inks.muted + Style(strike=True)
        body: Spans
        if line.part:
            parts = example_parts(bullet) if line.text is None else {line.part: line.text}
            text = one_line(parts.get(line.part) or parts.get("comment", ""), width)
            ink = {"input": inks.text, "answer": inks.accent, "comment": inks.aside}[line.part]
            body = shorten([span(text, struck if bullet.is_muted else ink)], width - 3)
        elif line.text is None:
            worth = self._worth.get(bullet.id)
            counts = [
                (f"▲{bullet.helpful_count} ", inks.success if bullet.helpful_count else inks.muted),
                (f"▼{bullet.harmful_count}", inks.error if bullet.harmful_count else inks.muted),
            ]
            notes = [
                (" pinned" if bullet.is_pinned else "", inks.accent),
                (" muted" if bullet.is_muted else "", inks.warning),
                (" new" if is_new else "", inks.success),
                (
                    "" if worth is None else f" score {worth:+.0%}",
                    inks.success if (worth or 0) > 0 else inks.warning,
                ),
            ]
            notes = [note for note in notes if note[0]]
            if bullet.is_example:
                counts, notes[0] = [], (notes[0][0].lstrip(), notes[0][1])
            body = tuple(Segment(*note) for note in (*counts, *notes))
        else:
            body = (span(line.text, struck if bullet.is_muted else inks.text),)
        sign = Segment("+ ", inks.success) if is_new else Segment("• ", inks.accent)
        fill = inks.selected if self.has_focus and line.bullet == self._cursor else None
        return Row((sign if line.is_first else Segment("  "), *body), fill=fill)
