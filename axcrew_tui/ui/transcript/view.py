"""Shows a tree of entries in Textual: frames, scrolling and the scrollbar."""

from asyncio import TimerHandle, get_running_loop
from collections.abc import Iterable, Sequence
from functools import lru_cache
from time import monotonic

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.color import Color
from textual.filter import LineFilter
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.scrollbar import ScrollDown, ScrollTo, ScrollUp
from textual.strip import Strip

from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.layout import Layout, Place
from axcrew_tui.ui.transcript.look import Look, inks_of
from axcrew_tui.ui.transcript.paint import MARGINS, paint
from axcrew_tui.ui.transcript.rows import Spans
from axcrew_tui.ui.transcript.ruler import Ruler
from axcrew_tui.ui.transcript.search import Search
from axcrew_tui.ui.transcript.selection import Selection
from axcrew_tui.ui.transcript.viewport import Viewport
from axcrew_tui.ui.widgets.theme import DARK, palette_of

_FRAME_SECONDS = 1 / 60
_SPINNER_SECONDS = 0.15
_SCROLLBAR_SECONDS = 0.25
_WHEEL_ROWS = 3


class EntryView(ScrollView):
    """Entries on screen. Textual's scroll offset only follows the viewport, for the scrollbar."""

    ALLOW_SELECT = False  # Textual's own selection is by screen row, which means nothing here
    DEFAULT_CSS = """
    EntryView {
        background: $background;
        overflow: hidden scroll;
        scrollbar-size-vertical: 1;
    }
    """

    agents: Sequence[str] = ()
    _painted: Sequence[Spans] = ()
    _is_stale = True
    _frame_timer: TimerHandle | None = None
    _drawn_at = _bar_due = 0.0
    _background: tuple[Style, Color] | None = None
    _drawn_size = Size(0, 0)

    def _show(self, root: Entry) -> None:
        self._viewport = Viewport(Layout(root, 80, Look(inks_of(DARK))))
        self._ruler = Ruler(root)
        self._cursor: Entry | None = None
        self._is_led = False  # the trace has put the cursor here, so it shows without the focus
        self._search: Search | None = None
        self._selection: Selection | None = None
        self._draw_soon()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw())

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._background = None

    def render_lines(self, crop: Region) -> list[Strip]:
        """Past Textual's own cache, which is by screen row and so is lost whenever the text moves up."""
        if self._is_stale or self._drawn_size != self.scrollable_content_region.size:
            self._draw()
        strips = self._strips(crop.line_range)
        is_whole = crop.width == self.outer_size.width
        return strips if is_whole else [strip.crop(*crop.column_span) for strip in strips]

    def render_line(self, y: int) -> Strip:
        return self._strips([y])[0]

    def _strips(self, rows: Iterable[int]) -> list[Strip]:
        self._background = self._background or (self.rich_style, self.background_colors[1])
        look = self.outer_size.width, *self._background, tuple(self.get_line_filters())
        return [_strip(self._painted[y] if y < len(self._painted) else (), *look) for y in rows]

    def _draw_soon(self) -> None:
        """At once after a rest. However many changes come before the next frame, they are drawn once."""
        if not self._is_stale:
            self._is_stale = True
            self._draw_at(self._drawn_at + _FRAME_SECONDS)

    def _draw_at(self, moment: float | None) -> None:
        """By the loop's own timer: one of Textual's costs a task."""
        if self._frame_timer:
            self._frame_timer.cancel()
        self._frame_timer = None
        if moment is not None and self.is_running:
            self._frame_timer = get_running_loop().call_later(
                moment - monotonic(), self.call_next, self._draw
            )

    def _draw(self) -> None:
        self._draw_at(None)
        size = self.scrollable_content_region.size
        if size.width <= MARGINS or not size.height:
            self._is_stale = True  # hidden; being shown again draws it
            return
        self._is_stale, self._drawn_at = False, monotonic()
        if size.width != self._drawn_size.width:
            self._selection = None  # its rows are gone
        self._drawn_size = size
        tick = None if self.app.animation_level == "none" else int(monotonic() / _SPINNER_SECONDS)
        look = Look(inks_of(palette_of(self.app.current_theme)), self.agents, tick)
        self._viewport.layout.look = look
        self._viewport.resize(size.width - MARGINS, size.height)
        self._viewport.settle()
        before = self._painted
        cursor = self._cursor if self.has_focus or self._is_led else None
        self._painted = paint(self._viewport, cursor, self._search, self._selection)
        changed = [y for y in range(size.height) if before[y : y + 1] != self._painted[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, size.width, 1) for y in changed))
        self._update_scrollbar()
        if look.is_animated:
            self._draw_at(self._drawn_at + _SPINNER_SECONDS)

    def _update_scrollbar(self) -> None:
        viewport = self._viewport
        total = self._ruler.total(viewport.layout.width)
        above = below = 0
        if viewport.continues(-1):
            above = max(round(self._ruler.offset_of(viewport.lines[0].place)), 1)
        if viewport.top:
            below = max(total - above - viewport.height, 1)
        height = above + viewport.height + below
        # Set quietly: a new virtual size would lay out the whole screen again, on every frame.
        self.set_reactive(ScrollView.virtual_size, Size(self._drawn_size.width, height))
        self.set_reactive(ScrollView.scroll_y, above)
        self.set_reactive(ScrollView.scroll_target_y, above)
        bar = self.vertical_scrollbar
        was_at_end = (
            bar.window_size == viewport.height and bar.position + bar.window_size == bar.window_virtual_size
        )
        if below or not was_at_end or self._drawn_at >= self._bar_due:
            self._bar_due = self._drawn_at + _SCROLLBAR_SECONDS
            bar.window_size, bar.window_virtual_size, bar.position = viewport.height, height, above
        elif bar.window_virtual_size != height:  # it need not keep step with a stream
            self._draw_at(self._bar_due)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Someone has called one of Textual's scroll methods."""
        if abs(new_value - old_value) <= self._viewport.height and 0 < new_value < self.max_scroll_y:
            self.action_scroll_rows(round(new_value - old_value))
        else:
            self._jump_to(new_value)

    def _jump_to(self, offset: float) -> None:
        if offset >= self.max_scroll_y:
            self.action_scroll_end()
        elif offset <= 0:
            self.action_scroll_home()
        else:
            self._ruler.total(self._viewport.layout.width)
            self._viewport.top = self._ruler.place_at(offset)
            self._draw()

    def action_scroll_rows(self, rows: int) -> None:
        self._viewport.scroll(rows)
        self._draw()

    def action_page_up(self) -> None:
        self.action_scroll_rows(-max(self._viewport.height - 2, 1))

    def action_page_down(self) -> None:
        self.action_scroll_rows(max(self._viewport.height - 2, 1))

    def action_scroll_home(self) -> None:
        first = self._viewport.layout.root.shown_child(1)
        self._viewport.top = Place(first) if first else None
        self._draw()

    def action_scroll_end(self) -> None:
        self._viewport.top = None
        self._draw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        _take_over(event)
        self.action_scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        _take_over(event)
        self.action_scroll_rows(_WHEEL_ROWS)

    def on_scroll_up(self, message: ScrollUp) -> None:
        _take_over(message)
        self.action_page_up()

    def on_scroll_down(self, message: ScrollDown) -> None:
        _take_over(message)
        self.action_page_down()

    def on_scroll_to(self, message: ScrollTo) -> None:
        _take_over(message)
        if message.y is not None:
            self._jump_to(message.y)


@lru_cache(maxsize=128)
def _strip(spans: Spans, width: int, style: Style, background: Color, filters: Sequence[LineFilter]) -> Strip:
    """A row that only moves keeps its strip, and with it all that Textual has cached there."""
    segments = Segment.adjust_line_length(list(Segment.apply_style(spans, style)), width, style)
    for each in filters:
        segments = each.apply(segments, background)
    return Strip(segments, width)


def _take_over(message: Message) -> None:
    message.stop()
    message.prevent_default()
