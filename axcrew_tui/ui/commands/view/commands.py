"""The commands that change what is in view: panes, zoom, search, help and the theme, and Esc."""

from axcrew_tui.ui.commands.host import Host, index_of
from axcrew_tui.ui.panes.main_panes import MainPanes
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.widgets.clipboard import copy_text


class ViewCommands:
    def __init__(self, host: Host, panes: MainPanes) -> None:
        self._host, self._panes = host, panes

    def do_stop(self) -> None:
        """Esc closes the nearest thing."""
        panes, box = self._panes, self._panes.composer.box
        if panes.composer.close_menu():
            return
        is_beside_pause = (panes.bar.pause or panes.question.open) and panes.screen.focused is not box
        # A program is nearly always running, and an Esc that means "back" must not end it.
        is_away = panes.screen.focused is not box or (panes.is_debugging and not panes.bar.pause)
        is_away_from_program = is_away and isinstance(self._host.session, ProgramSession)
        if panes.chat.search.close():
            box.focus()
        elif panes.inspector.has_focus_within:
            if start := panes.inspector.origin_start:
                panes.trace.select(start[0].started.task, start[1], is_picked=True)
            panes.debug()
        elif panes.trace.has_focus_within and panes.trace.clear_filter():
            pass
        elif is_beside_pause and panes.is_debugging:
            panes.screen.set_focus(box)
            panes.trace.let_go()
        elif panes.trace.has_focus_within or panes.trace.looked_at or is_beside_pause or is_away_from_program:
            panes.back_to_chat()
        elif self._host.session.is_busy:
            self._host.session.cancel()
        elif self._host.session.question:
            self._host.session.question = None
            self._host.redraw()
        elif panes.setup_line.display:
            panes.setup_line.cancel()
        elif panes.is_debugging or not (box.has_focus and self._host.leave_recording()):
            panes.back_to_chat()

    def interrupt(self) -> None:
        host, panes = self._host, self._panes
        if selected := panes.chat.transcript.selected_text() or panes.screen.get_selected_text():
            copy_text(host.app, selected)
        elif host.session.is_busy:
            host.session.cancel()
        else:
            host.app.notify("Ctrl+Q quits.")

    def do_pane(self, title: str) -> None:
        layout, panes = self._panes, self._panes.tabs
        index = (
            index_of(self._host, "pane", title, layout.titles)
            if title
            else panes.index(layout.current_tab) + 1
        )
        if index is not None:
            layout.go_to(panes[index % len(panes)])

    def do_zoom(self) -> None:
        self._panes.is_zoomed = not self._panes.is_zoomed
        self._panes.arrange_panes()

    def do_find(self, text: str) -> None:
        panes = self._panes
        if panes.current in panes.debug_panes:
            panes.debug()
            panes.trace.open_search(text)
        else:
            panes.bring_forward(panes.chat)
            panes.chat.search.open(text)

    def do_copy(self) -> None:
        if answer := self._panes.chat.transcript.last_answer():
            copy_text(self._host.app, answer)
        else:
            self._host.app.notify("There is no answer to copy yet.", timeout=2)

    def do_help(self) -> None:
        from axcrew_tui.ui.dialogs.help import Help

        screen, bar = self._panes.screen, self._panes.bar
        if screen.is_active:
            is_about_pause = bar.pause and screen.focused is self._panes.composer.box
            screen.app.push_screen(
                Help(bar if is_about_pause else screen.focused, self._host.session.commands)
            )

    def do_theme(self) -> None:
        self._host.app.action_toggle_dark()
