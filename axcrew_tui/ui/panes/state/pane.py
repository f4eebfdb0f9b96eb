"""The shared state as a live tree, with what changed and who changed it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.events import StateChanged, TaskStarted
from axcrew_tui.engine.core.snapshots import snapshot
from axcrew_tui.engine.core.state import State
from axcrew_tui.text.display import as_text, editable_text, one_line
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.panes.fitted_tree import FittedTree
from axcrew_tui.ui.panes.pane import Empty, Pane
from axcrew_tui.ui.panes.state.rows import Path, StateRow, lines, members, preview
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.clipboard import copy_text
from axcrew_tui.ui.widgets.frames import spread

_ABOUT = "What agents store appears here. Press a to add a key."
_LONGEST_EDIT = 200_000


class StatePane(Pane):
    TITLE = "State"
    STARTS_EMPTY = True
    REDRAWN_BY = (StateChanged, TaskStarted)
    HELP = """\
## State

What the agents and their functions share in this conversation. Beside each key is who wrote it last, and
at which step. `●` marks the keys that the latest task changed.

| Key | Action |
|---|---|
| `a` | Add a key. A value is JSON where it is JSON, else text |
| `e` | Edit the key |
| `Ctrl+D` `Delete` | Delete the key |
| `Ctrl+Z` | Undo a deletion or an edit |
| `c` | Copy the value |
| `o` | Origin: where the value came from |
| `←` `→` | Fold, unfold |
"""
    BINDINGS = [
        Binding("a", "edit(True)", "Add"),
        Binding("e", "edit(False)", "Edit"),
        Binding("ctrl+d,delete", "delete", "Delete"),
        Binding("ctrl+z", "undo", "Undo", show=False),
        Binding("c", "copy", "Copy", show=False),
        Binding("o", "origin", "Origin"),
    ]

    @dataclass
    class OriginRequested(Message):
        path: Path
        value: Any

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._tree = FittedTree(self._draw)
        self._empty = Empty(_ABOUT)
        self._unfolded: dict[Path, bool] = {}
        self._pages: Counter[Path] = Counter()
        self._replaced: list[tuple[State, str, Any]] = []  # the state, the key and its former value

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._tree

    @property
    def _values(self) -> Mapping[str, Any]:
        moment, state = self.session.moment, self.session.state
        return moment.state if moment else {} if state is None else state.view

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.session.moment is None or action not in ("edit", "delete", "undo")

    def redraw(self) -> None:
        state = self._values
        self.show_moment(gist="" if state else "empty")
        self.fit(is_slight=not state)
        self._empty.update("The state was empty." if self.session.moment else _ABOUT)
        line = self._tree.cursor_line
        self._tree.root.remove_children()
        self._add(self._tree.root, members((), state, 1 + self._pages[()]))
        self._tree.cursor_line = max(line, 0)
        self.show_either(self._tree, self._empty, is_filled=bool(state))

    def _add(self, parent: TreeNode[StateRow], rows: Iterable[StateRow]) -> None:
        for row in rows:
            is_top = row.kind == "member" and len(row.path) == 1
            foldable = row.is_container or is_top
            unfolded = foldable and self._unfolded.get(row.path, is_top)
            node = parent.add("", row, expand=unfolded, allow_expand=foldable)
            if unfolded and row.is_container:
                self._add(node, members(row.path, row.value, 1 + self._pages[row.path]))
            elif unfolded:
                most = 200 if self.screen.query("PaneLayout.single") else 3
                self._add(node, lines(row, self.app.console, max(self.size.width - 7, 10), most))

    def _draw(self, row: StateRow, width: int) -> Text:
        palette = self.palette
        if row.kind != "member":
            return spread(
                Text(row.value, palette.muted if row.kind == "more" else palette.text), Text(), width
            )
        key = one_line(str(row.path[-1]))
        if len(row.path) > 1:
            colour = palette.muted if row.is_container else palette.text
            return spread(
                Text.assemble((f"{key}  ", palette.muted), (preview(row.value), colour)), Text(), width
            )
        activity = (self.session.moment or self.session).activity
        write, note = activity.writes.get(row.path[0]), Text()
        if write:
            colour = self.colour_of(write.agent) if write.agent else palette.accent
            is_recent = write.task == activity.task_id
            note.append(one_line(write.agent) or "you", colour if is_recent else palette.muted)
            note.append(f" · {write.step}" if write.step else "", palette.muted)
            note.append(" ●" if is_recent else "", colour)
        return spread(Text(key, f"bold {palette.text}"), note, width)

    @on(Tree.NodeExpanded)
    @on(Tree.NodeCollapsed)
    def _remember_fold(self, event: Tree.NodeExpanded[StateRow] | Tree.NodeCollapsed[StateRow]) -> None:
        if event.node.data:
            self._unfolded[event.node.data.path] = event.node.is_expanded
            self.redraw()

    @on(Tree.NodeSelected)
    def _select(self, event: Tree.NodeSelected[StateRow]) -> None:
        if (row := event.node.data) and row.kind == "more":
            self._pages[row.path] += 1
            self.redraw()

    @property
    def _key(self) -> str | None:
        row = self._tree.cursor_node.data if self._tree.display and self._tree.cursor_node else None
        return row.path[0] if row and row.path and row.path[0] in self._values else None

    @work
    async def action_edit(self, add: bool) -> None:
        old_key, state = None if add else self._key, self.session.state
        if state is None or (not add and old_key is None):
            return
        value = None if old_key is None else snapshot(state[old_key])
        if len(as_text(value)) > _LONGEST_EDIT:
            self.notify("This value is too large to edit here. Press c to copy it.", severity="warning")
            return
        text = "" if old_key is None else editable_text(value)

        def save(values: dict[str, str]) -> None:
            key = values["key"].strip()
            if not key or (key != old_key and key in state):
                raise CrewError(
                    "input", f"There is a key '{key}' already." if key else "Give the key a name."
                )
            if values["value"].lstrip()[:1] in ("{", "[") and isinstance(json_or_text(values["value"]), str):
                raise CrewError("input", 'That is not valid JSON. Mend it, or put text in "quotes".')
            unchanged = old_key in state and values["value"] == text
            if old_key is not None and old_key in state:
                self._replaced.append((state, old_key, state[old_key]))
            state[key] = state[old_key] if old_key and unchanged else json_or_text(values["value"])
            if old_key is not None and old_key != key:
                state.pop(old_key, None)

        fields = [FormField("key", value=old_key or ""), FormField("value", "JSON or text", value=text)]
        title = "Add a key" if add else "Edit a key"
        await ask(self.app, Form(title, fields, save, "Save", focus=0 if add else 1))

    def action_delete(self) -> None:
        row = self._tree.cursor_node.data if self._tree.cursor_node else None
        if row and len(row.path) > 1:
            self.notify(f"That is inside {one_line(row.path[0])}. Press e to edit it.")
        elif (key := self._key) is not None and (state := self.session.state) is not None:
            self._replaced.append((state, key, state.pop(key)))
            self.notify(f"Deleted {one_line(key)}. Ctrl+Z undoes that.")

    def action_undo(self) -> None:
        if self._replaced:
            state, key, value = self._replaced.pop()
            state[key] = value

    def action_origin(self) -> None:
        row = self._tree.cursor_node.data if self._tree.cursor_node else None
        if row and (key := self._key) is not None:
            path, value = (row.path, row.value) if row.kind == "member" else ((key,), self._values[key])
            self.post_message(self.OriginRequested(path, snapshot(value)))

    def action_copy(self) -> None:
        if (key := self._key) is not None:
            copy_text(self.app, as_text(snapshot(self._values[key])))
