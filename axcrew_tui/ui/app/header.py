"""The header."""

from rich.text import Text

from axcrew_tui.text.display import cost_label, one_line
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.widgets.frames import NAME, Bar, spread
from axcrew_tui.ui.widgets.theme import palette_of

_BATCH_SECONDS = 0.1


class Header(Bar):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._is_due = False

    def refresh_soon(self) -> None:
        """Many items change the cost all the time, and each change would be a frame."""

        def refresh_now() -> None:
            self._is_due = False
            self.refresh()

        if not self._host.session.activity.path.crowds:
            self.refresh()
        elif not self._is_due:
            self._is_due = True
            self.set_timer(_BATCH_SECONDS, refresh_now)

    def render(self) -> Text:
        palette, session = palette_of(self.app.current_theme), self._host.session
        left = Text.assemble((NAME, f"bold {palette.accent}"), "  ")
        left.append(one_line(session.name), f"bold {palette.text}")
        if session.badge:
            left.append("  ").append(
                f" {session.badge.upper()} ", f"bold {palette.background} on {palette.warning}"
            )
        total = session.metrics.total
        right = Text(one_line(session.caption), palette.muted)
        if total.timed:
            right.append(" · ").append(cost_label(total.cost), palette.text)
        return spread(left, right, self.size.width)
