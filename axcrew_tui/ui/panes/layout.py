"""Where the panes are: in three columns, in the debug layout, or under tabs when narrow or zoomed."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.widget import Widget

from axcrew_tui.ui.widgets.frames import Frame, Holder, PaneTabs

Pane = TypeVar("Pane", bound=Frame)
NARROW_WIDTH, SHORT_HEIGHT = 124, 26
_LEAST_FOR_TWO = 12  # rows above a dialog, for both the trace and the inspector


class PaneLayout(Holder, Generic[Pane]):
    """The last pane on the left is the trace, and the first on the right is its inspector."""

    DEFAULT_CSS = """
    PaneLayout {
        PaneTabs { display: none; }
        Frame { height: 1fr; }
        #left { dock: left; width: 19%; min-width: 27; max-width: 36; }
        #right { dock: right; width: 26%; min-width: 39; max-width: 52; }
        #flow { height: 2fr; }
        #crews { height: 3fr; }
        #trace { height: 4fr; }
        #metrics { min-height: 12; }
        Frame.folded {
            height: 1 !important; min-height: 1 !important;
            border-bottom: none !important;
        }
        #right.folded { dock: none; layout: horizontal; width: 100%; max-width: 100%; height: 1; }
        &.debug {
            #left { dock: none; width: 100%; max-width: 100%; height: 3fr; }
            #right { width: 40%; max-width: 90; }
            #chat { min-height: 5; }
            #inspector { height: 3fr; }
        }
        &.single {
            PaneTabs { display: block; }
            #left, #right { dock: none; width: 100%; max-width: 100%; height: 1fr; }
            #metrics { min-height: 0; }
            #right.current { height: 2fr; }
        }
    }
    """

    def __init__(
        self,
        centre: Pane,
        left: Sequence[Pane],
        right: Sequence[Pane],
        below: Sequence[Widget],
        under: Pane | None = None,
    ) -> None:
        """`under` is open beneath the centre, and elsewhere folded to its title."""
        super().__init__()
        self._under = under
        self.panes = [centre, *([under] if under is not None else []), *left, *right]
        self.current = centre
        self.is_zoomed = self.is_debugging = self._is_cramped = False
        self.debug_panes = left[-1], right[0]
        self._tab_bar = PaneTabs(self.titles)
        self._columns = {Holder(*left, id="left"): left, Holder(*right, id="right"): right}
        self._left, self._right, self._below = left, right, below

    @property
    def tabs(self) -> list[Pane]:
        return [pane for pane in self.panes if pane.is_offered and pane is not self.debug_panes[1]]

    @property
    def titles(self) -> list[str]:
        return [pane.title for pane in self.tabs]

    @property
    def are_tabs(self) -> bool:
        width, height = self.app.size
        return self.is_zoomed or width < NARROW_WIDTH or height < SHORT_HEIGHT

    @property
    def current_tab(self) -> Pane:
        return self.debug_panes[0] if self.current in self.debug_panes else self.current

    def compose(self) -> ComposeResult:
        self.arrange_panes()  # before they are mounted, so that each is styled once
        yield self._tab_bar
        yield from self._columns
        yield self.panes[0]
        if self._under is not None:
            yield self._under
        yield from self._below

    def make_room(self, rows: int) -> None:
        """For a dialog that covers this many rows at the foot of the screen."""
        below = 1 + sum(widget.outer_size.height for widget in self._below if widget.display)
        self.styles.margin = (0, 0, max(rows - below, 0), 0)
        for column in self._columns:  # at the side, a column also stands beside the message box
            is_beside = rows and column.styles.dock in ("left", "right")
            column.styles.padding = (0, 0, min(rows, below) - 1 if is_beside else 0, 0)
        self._is_cramped = bool(rows) and self.app.size.height - rows < _LEAST_FOR_TWO
        self.arrange_panes()

    def on_resize(self) -> None:
        self.arrange_panes()

    def bring_forward(self, pane: Pane) -> None:
        self.current = pane
        if pane is self.debug_panes[1] or pane in self._left[:-1]:
            self.is_debugging = pane in self.debug_panes
        self.arrange_panes()

    def arrange_panes(self) -> None:
        are_tabs = self.are_tabs
        if are_tabs and not self.is_zoomed:
            self.is_debugging = self.current in self.debug_panes
        self.set_class(are_tabs, "single")
        self.set_class(self.is_debugging and not are_tabs, "debug")
        shown = self._shown()
        unfolded = [pane for pane in shown if are_tabs or not self._folds(pane)]
        for pane in self.panes:
            pane.display = pane in shown
            pane.set_class(pane in shown and pane not in unfolded, "folded")
        for column, panes in self._columns.items():
            filled = [pane for pane in panes if pane in unfolded]
            column.display = any(pane in shown for pane in panes)
            column.set_class(not filled and not are_tabs, "folded")
            column.set_class(are_tabs and self.current in panes, "current")
            taker = max(filled, key=lambda pane: pane.rows is None, default=None)  # of the room that is left
            for pane in panes:
                fits = pane in filled and pane not in (taker, self.current)
                pane.styles.max_height = pane.rows + 2 if pane.rows and fits else None
        if (under := self._under) is not None and under.is_offered:
            is_beneath = under is not self.current
            is_aside = self.is_debugging or not self.panes[0].display
            under.set_class(is_beneath and (under.is_slight or is_aside), "folded")
            most = min((under.rows or 1) + 2, self.size.height // 3)
            under.styles.max_height = most if is_beneath else None
        self._tab_bar.titles, self._tab_bar.current = self.titles, self.current_tab.title
        self._tab_bar.refresh()

    def _shown(self) -> Sequence[Pane]:
        under = [] if self._under is None else [self._under]
        if not self.are_tabs:
            panes = [self.panes[0], *under, self._left[-1], *self._right] if self.is_debugging else self.tabs
        elif self.is_zoomed or self._is_cramped:
            panes = [self.current]
        else:
            panes = [*(self.debug_panes if self.is_debugging else [self.current]), *under]
        return [pane for pane in panes if pane.is_offered]

    def _folds(self, pane: Pane) -> bool:
        if pane is self.current or (self.is_debugging and pane in self.debug_panes):
            return False
        return pane.is_slight or (self.is_debugging and pane in self._right[2:])
