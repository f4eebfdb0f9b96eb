"""What every pane shares: a titled frame, help, and a redraw that is batched."""

from time import monotonic
from typing import ClassVar

from textual import events
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from axcrew_tui.engine.core.events import Event
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.panes.layout import PaneLayout
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.frames import Frame
from axcrew_tui.ui.widgets.textual_private import set_caption
from axcrew_tui.ui.widgets.theme import Palette, agent_colour, palette_of

_BATCH_SECONDS = 0.05
_TURN_SECONDS = 0.08


class Empty(Static, can_focus=True):
    """Says what will appear. It takes the focus in place of an empty list, so the pane's keys still work."""

    DEFAULT_CSS = "Empty { color: $text-muted; padding: 1 2; }"


class Pane(Frame):
    TITLE: ClassVar[str]
    STARTS_EMPTY: ClassVar[bool] = False
    REDRAWN_BY: ClassVar[tuple[type[Event], ...]] = ()
    DEFAULT_CSS = """
    Pane {
        &:focus-within { border: round $accent; border-title-color: $accent; border-title-style: bold; }
        &.past { border: round $warning 50%; border-title-color: $warning; }
        &.past.folded { border: round $border-blurred; border-title-color: $text-muted; }
        &:focus-within:nocolor { border: heavy $accent; }
        Tree, OptionList, OptionList:focus, Tree:focus {
            background: $background; background-tint: $background 0%; border: none; padding: 0 1;
            height: 1fr; max-height: 100%; overflow-x: hidden;
        }
        Tree > .tree--guides, Tree > .tree--guides-hover, Tree > .tree--guides-selected,
        Tree:focus > .tree--guides, Tree:focus > .tree--guides-hover, Tree:focus > .tree--guides-selected {
            color: $border-blurred; text-style: none;
        }
        Tree > .tree--cursor, OptionList > .option-list--option-highlighted { background: transparent; }
        Tree:focus > .tree--cursor, OptionList:focus > .option-list--option-highlighted {
            background: $block-cursor-background;
        }
    }
    """

    class Unfolded(Message):
        def __init__(self, pane: "Pane") -> None:
            super().__init__()
            self.pane = pane

    _redraw_timer: Timer | None = None
    _is_behind = False
    _last_turn: ClassVar[float] = 0

    def __init__(self, session: Session) -> None:
        super().__init__(self.TITLE, is_slight=self.STARTS_EMPTY)
        self.session = session

    @property
    def palette(self) -> Palette:
        return palette_of(self.app.current_theme)

    def colour_of(self, agent: str) -> str:
        return agent_colour(self.palette, agent, self.session.agents)

    def set_title(self, detail: str = "") -> None:
        set_caption(self, "title", Content(f"{self.TITLE} · {one_line(detail)}" if detail else self.TITLE))

    def fit(self, *, is_slight: bool, rows: int | None = None) -> None:
        """It does not fold while the cursor is in the past, or the panes would jump at each step."""
        is_slight &= self.is_slight or self.session.visited is None
        if (is_slight, rows) != (self.is_slight, self.rows) and self.is_attached:
            self.is_slight, self.rows = is_slight, rows
            self.query_ancestor(PaneLayout).arrange_panes()

    def show_moment(self, detail: str = "", gist: str = "") -> None:
        """For the title of a pane that can show the past."""
        moment = self.session.moment
        self.set_title(" · ".join(filter(None, [detail, moment.label if moment else "", gist])))
        is_visit = self.session.visited is not None
        note = "read-only · Esc goes back" if is_visit else "read-only" if moment else ""
        set_caption(self, "subtitle", Content(note))
        self.set_class(is_visit, "past")

    def show_either(self, content: Widget, empty: Empty, *, is_filled: bool) -> None:
        had_focus = self.screen.focused in (content, empty)
        content.display, empty.display = is_filled, not is_filled
        if had_focus:
            self.screen.set_focus(content if is_filled else empty)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if self.has_class("folded"):
            self.post_message(self.Unfolded(self))

    def on_resize(self) -> None:
        self.redraw_soon()

    def show(self, session: Session) -> None:
        self.session = session
        self.redraw()

    def observe(self, event: Event) -> None:
        if isinstance(event, self.REDRAWN_BY):
            self.redraw_soon()

    def redraw_soon(self) -> None:
        def redraw_now() -> None:
            self._redraw_timer = None
            self.redraw()

        if self._redraw_timer or self._is_behind:
            return
        self._is_behind = self.is_attached and not self.screen.is_current
        if not self._is_behind:
            self._redraw_timer = self.set_timer(self._delay(), redraw_now)

    def catch_up(self) -> None:
        """With what happened while another screen hid it."""
        if self._is_behind:
            self._is_behind = False
            self.redraw()

    def _delay(self) -> float:
        """Many items change every pane all the time. The panes then take turns, so that no frame is long."""
        if not self.session.activity.path.crowds:
            return _BATCH_SECONDS
        now = monotonic()
        Pane._last_turn = max(Pane._last_turn, now) + _TURN_SECONDS
        return Pane._last_turn - now

    def redraw(self) -> None:
        raise NotImplementedError

    def take_focus(self) -> None:
        self.call_after_refresh(self._focus_first_shown)

    def _focus_first_shown(self) -> None:
        if self.screen.focused:  # the user has begun to type meanwhile
            return
        shown = (widget for widget in self.screen.focus_chain if self in widget.ancestors_with_self)
        self.screen.set_focus(next(shown, self))
