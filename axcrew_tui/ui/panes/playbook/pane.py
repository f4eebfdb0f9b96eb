"""The selected agent's playbook."""

from collections.abc import Awaitable

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Static

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.core.events import TaskFinished, TaskStarted
from axcrew_tui.engine.playbook.changes import Change, Source
from axcrew_tui.engine.playbook.merge import Draft, Operation
from axcrew_tui.engine.playbook.playbook import EMPTY, Playbook
from axcrew_tui.engine.playbook.showing import budget_use
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.panes.playbook import editing
from axcrew_tui.ui.panes.playbook.bullets import Bullets
from axcrew_tui.ui.panes.playbook.score_line import score_line
from axcrew_tui.ui.state.session import Session

_MOST_TOLD = 5


class PlaybookPane(Pane):
    TITLE = "Playbook"
    STARTS_EMPTY = True
    REDRAWN_BY = (TaskStarted, TaskFinished)
    HELP = """\
## Playbook

The bullets that go into the selected agent's prompt. `▲` counts the times that one helped, and `▼` the times
that it harmed. After `/ablate`, `score` is what the bullet adds. Move over an agent in the Crews pane to see
its playbook.

Examples are the answers that you rated. The top line is the agent's score on them, each without its own
example, with a bar for each lesson or run.

| Key | Action |
|---|---|
| `a` `e` `Ctrl+D` | Add, edit, delete |
| `p` | Pin: no lesson changes it, and it is never pruned |
| `m` | Mute: keep it, but leave it out of the prompt |
| `Enter` | The task and comment that it came from |
| `r` | Run all the rated cases again, as after a change of prompt or model |
| `h` | History |
| `Ctrl+Z` | Undo the latest change |
"""
    BINDINGS = [
        Binding("a", "edit(True)", "Add"),
        Binding("e", "edit(False)", "Edit"),
        Binding("ctrl+d,delete", "delete", "Delete", show=False),
        Binding("p", "flip('pinned')", "Pin"),
        Binding("m", "flip('muted')", "Mute"),
        Binding("r", "rescore", "Run"),
        Binding("ctrl+z", "undo", "Undo"),
        Binding("h", "history", "History"),
        Binding("enter", "origin", "Origin", show=False),
    ]

    DEFAULT_CSS = (
        "PlaybookPane > #score { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"
    )

    class RescoreRequested(Message):
        pass

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._list, self._empty = Bullets(), Empty()
        self._score = Static(id="score")
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield self._score
        yield self._empty
        yield self._list

    @property
    def _playbook_store(self) -> PlaybookStore:
        store = self.session.playbook_store
        assert store  # see `check_action`
        return store

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.session.playbook_store is not None and self.session.moment is None

    def redraw(self) -> None:
        session, playbook, worth = self.session, EMPTY, {}
        note = Text("Rate an answer with a thumb, and what the agent learns appears here.")
        moment, is_broken = session.moment, False
        if moment:
            playbook, note = moment.playbook, Text("Its prompt held no bullets.")
        else:
            try:
                playbook = store.load() if (store := session.playbook_store) else EMPTY
            except CrewError as error:
                note, is_broken = Text(printable(str(error)), self.palette.error), True
        has_bullets = any(playbook.sections.values())
        text = moment.playbook_text if moment and not has_bullets else ""
        is_empty = not (has_bullets or text or is_broken)
        self.show_moment(moment.agent if moment else session.selected_agent, "empty" if is_empty else "")
        self.fit(is_slight=is_empty)
        if has_bullets and not moment:
            from axcrew_tui.engine.evals.ablation import saved_ablation

            worth = saved_ablation(self._playbook_store)
            self.border_subtitle = budget_use(playbook, self._playbook_store.options)
        self._show_score(playbook if not moment else EMPTY)
        shown = (playbook, self.size.width, set(session.new_bullets), worth, not moment, text)
        if self._shown != shown:
            self._shown = shown
            self._list.show(*shown)
        self._empty.update(note)
        self.show_either(self._list, self._empty, is_filled=has_bullets or bool(text))

    def _show_score(self, playbook: Playbook) -> None:
        scores = []
        if any(playbook.sections.values()):
            from axcrew_tui.engine.learning.scores import score_history

            scores = score_history(self._playbook_store)
        self._score.display = bool(scores or playbook.examples)
        self._score.update(score_line(scores, self.size.width - 2, self.palette))

    @work
    async def _change(self, change: Awaitable[Change | None]) -> None:
        """Whatever it removes or refuses is told, with the way back."""
        try:
            done = await change
        except CrewError as error:
            self.notify(str(error), severity="error")
            return
        gone = (
            [f"- {one_line(text)}" for sign, text in done.lines() if sign == "-"]
            if done and not done.undoes
            else []
        )
        if done and any(edit.kind in ("removed", "pruned") for edit in done.edits) and gone:
            more = [f"… and {len(gone) - _MOST_TOLD} more"] if len(gone) > _MOST_TOLD else []
            self.notify("\n".join([*gone[:_MOST_TOLD], *more, "Ctrl+Z undoes that."]))
        for note in done.notes if done else ():
            self.notify(note, severity="warning")
        self.redraw()

    def action_edit(self, add: bool) -> None:
        bullet = self._list.selected
        if add or bullet:
            section = bullet.section if bullet and not bullet.is_example else ""
            self._change(
                editing.edit_bullet(self.app, self._playbook_store, None if add else bullet, section)
            )

    def action_delete(self) -> None:
        if bullet := self._list.selected:
            removal = Operation("REMOVE", bullet_id=bullet.id)
            self._change(self._playbook_store.change(lambda draft: draft.apply([removal]), Source()))

    def action_flip(self, flag: str) -> None:
        def flip(draft: Draft) -> None:
            if bullet := draft.playbook.get(selected.id if selected else None):
                draft.put(bullet.noting(**{flag: not bullet.noted(flag)}))

        if selected := self._list.selected:
            self._change(self._playbook_store.change(flip, Source()))

    def action_rescore(self) -> None:
        self.post_message(self.RescoreRequested())

    def action_undo(self) -> None:
        self._change(self._playbook_store.undo())

    def action_history(self) -> None:
        self._change(editing.show_history(self.app, self.session, self._playbook_store))

    def action_origin(self) -> None:
        if bullet := self._list.selected:
            self._change(editing.show_origin(self.app, self.session, bullet))
