"""Where one agent's playbook is kept: in a file, by the program's callbacks, or only in memory."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.base.threads import call_function
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.playbook.changes import Change, Source, change_between, undone
from axcrew_tui.engine.playbook.files import PlaybookFiles, parse_playbook
from axcrew_tui.engine.playbook.forgetting import remember_place
from axcrew_tui.engine.playbook.journal import Journal
from axcrew_tui.engine.playbook.merge import Draft
from axcrew_tui.engine.playbook.nearest import ExampleIndex
from axcrew_tui.engine.playbook.origins import without_comments
from axcrew_tui.engine.playbook.owners import Owner
from axcrew_tui.engine.playbook.places import Places
from axcrew_tui.engine.playbook.playbook import EMPTY, Playbook
from axcrew_tui.engine.playbook.rebase import rebase


class PlaybookStore:
    def __init__(self, crew: CrewDefinition, agent: AgentConfig) -> None:
        self._settings, self.options = agent.ace.persistence, agent.ace.options
        self._agent, self._places = agent.name, Places.of(crew)
        self._owner = self._places.owners.get(agent.name)  # None where the crew says where it is kept
        relative = user_path(self._settings.playbook_path or f"playbooks/{Owner.of(crew, agent).file_name}")
        self._stated = crew.writable_folder / relative
        self._shipped = crew.folder / relative if crew.folder != crew.writable_folder else None
        self.functions, self.signature = crew.functions, agent.signature
        self.is_saved = self._settings.auto_persist  # whether a change outlives the program
        # A program that stores playbooks itself gets no file, unless it names one.
        self.has_file = bool(self._settings.playbook_path or not self._settings.on_persist)
        self._learnt_by: Owner | None = None  # as its file says
        self._read: tuple[object, Playbook] | None = None
        self._loaded: Playbook | None = None  # from onLoad
        self._held: Playbook | None = None  # what no file holds
        self._base = EMPTY  # what was saved when `_held` parted from it
        self._held_changes: list[Change] = []
        self._has_asked = False
        self._files_at = cache(PlaybookFiles)
        self.index = ExampleIndex()
        self._busy = threading.Lock()

    @property
    def keeps_examples_apart(self) -> bool:
        return self.has_file and not self._settings.share_examples

    @property
    def path(self) -> Path:
        return self._places.survey().path_of(self._agent) if self._owner else self._stated

    def load(self) -> Playbook:
        """The saved playbook as it is now, else that of `onLoad`, else the initial one.

        Raises if it is corrupt, or if a playbook that may be the crew's has lost its agent.
        """
        return self._held or self._saved()

    def _saved(self) -> Playbook:
        self._places.check()
        path = next((p for p in (self.path, self._shipped) if self.has_file and p and p.exists()), None)
        if path is None and self._loaded:
            return self._loaded
        files = self._files_at(path) if path else None
        stamp = files and files.version
        if self._read is None or self._read[0] != stamp:
            playbook, self._learnt_by = files.read() if files else (self._initial(), self._learnt_by)
            if path and playbook.private:  # its project may have moved
                remember_place(path)
            self._read = stamp, playbook
        return self._read[1]

    async def fetch(self) -> Playbook:
        """Like `load`, once `onLoad` has been asked."""
        if self._settings.on_load and not self._has_asked:
            async with self._exclusive():
                if not self._has_asked:
                    await self._ask_on_load()
        return self.load()

    def history(self) -> list[Change]:
        """Oldest first, undos included."""
        return [*(Journal(self.path).changes() if self.has_file else ()), *self._held_changes]

    async def change(self, revise: Callable[[Draft], object], source: Source) -> Change:
        """Revise the playbook as it is at this moment, so that nobody else's change is lost."""
        async with self._changing() as old:
            draft = Draft(old, self.options, source)
            revise(draft)
            change, new = draft.finish(), draft.playbook
            if change.edits or change.new_sections:
                await self._keep(new.with_sections(new.sections, updated_at=change.at), [change])
            return change

    async def undo(self, change_id: str = "") -> Change:
        """Take back that change, by default the latest that still stands, with the rest of its lesson."""
        async with self._changing() as start:
            history = self.history()
            taken_back = {change.undoes for change in history}
            standing = [c for c in reversed(history) if not c.undoes and c.id not in taken_back]
            targets = [change for change in standing if change_id in ("", change.id)][:1]
            if not targets:
                message = "That change is undone already." if change_id else "There is nothing to undo."
                raise CrewError("input", message)
            if not change_id and (lesson := targets[0].source.lesson):
                targets = [change for change in standing if change.source.lesson == lesson]
            playbook, undos = start, []
            for target in targets:
                notes: list[str] = []
                old, playbook = playbook, undone(playbook, target, self.options.token_budget, notes)
                undo = change_between(old, playbook, Source(), notes)
                undos.append(undo.model_copy(update={"undoes": target.id}))
            await self._keep(playbook, undos)
            whole = change_between(start, playbook, Source(), [note for each in undos for note in each.notes])
            return whole.model_copy(update={"id": undos[0].id, "undoes": targets[0].id})

    def hold(self, playbook: Playbook) -> None:
        """Use this one in place of what is saved, until the next change or `save` writes it."""
        self._base, self._held = self._saved(), playbook

    async def save(self) -> None:
        async with self._changing(writes=True) as playbook:
            await self._persist(playbook, [])

    @asynccontextmanager
    async def _exclusive(self) -> AsyncIterator[None]:
        while not self._busy.acquire(blocking=False):  # noqa: ASYNC110  (it is shared by several event loops)
            await asyncio.sleep(0.005)
        try:
            yield
        finally:
            self._busy.release()

    @asynccontextmanager
    async def _changing(self, *, writes: bool = False) -> AsyncIterator[Playbook]:
        async with self._exclusive(), AsyncExitStack() as stack:
            if self.has_file and (writes or self.is_saved):
                await self._lock(stack)
            self._read = None  # a change within the clock's resolution has the same stamp
            await self._ask_on_load()
            saved = self._saved()
            if self._held and saved != self._base:  # someone else has saved meanwhile
                draft = Draft(saved, self.options, Source())
                rebase(change_between(self._base, self._held, Source()).edits, draft)
                self._held = draft.playbook
            self._base = saved
            yield self.load()

    async def _lock(self, stack: AsyncExitStack) -> None:
        """While it waits, an agent that has the same name for its file may take that."""
        locked = None
        while locked != (path := self.path):
            await stack.enter_async_context(Journal(path).locked())
            locked = path
            self._places.survey(anew=True)

    async def _ask_on_load(self) -> None:
        if self._settings.on_load:
            data = await self._call("onLoad", self._settings.on_load)
            self._loaded, self._has_asked = data and parse_playbook(data, "What onLoad returned"), True

    async def _keep(self, playbook: Playbook, changes: list[Change]) -> None:
        if self.is_saved:
            await self._persist(playbook, changes)
        if not (self.is_saved and self.has_file):
            is_stored_elsewhere = self.is_saved and self._settings.on_load
            self._loaded, self._held = (playbook, None) if is_stored_elsewhere else (self._loaded, playbook)
            self._held_changes += changes

    async def _persist(self, playbook: Playbook, changes: list[Change]) -> None:
        playbook, changes = without_comments(playbook), list(changes)
        if self.has_file and self._held:  # what it replaces in the file can be had back by an undo
            changes.insert(0, change_between(self._saved(), self._held, Source()))
        if self._settings.on_persist:
            await self._call("onPersist", self._settings.on_persist, playbook.to_data())
        if self.has_file:
            try:
                if playbook.private:
                    remember_place(self.path)
                owner, shares = self._owner or self._learnt_by, self._settings.share_examples
                self._files_at(self.path).save(playbook, changes, owner, shares=shares)
            except CrewError:
                if self._settings.on_persist:  # so that nothing has changed there either
                    await self._call("onPersist", self._settings.on_persist, self._base.to_data())
                raise
            self._held, self._held_changes = None, []

    async def _call(self, key: str, function: Any, *arguments: Any) -> Any:
        if isinstance(function, str):
            if function not in self.functions:
                message = f"ace.persistence.{key} names '{function}', which is no function of the crew."
                raise CrewError("config", message)
            function = self.functions[function]
        try:
            return await call_function(function, *arguments)
        except Exception as error:
            message = f"{key} failed: {type(error).__name__}: {error}"
            raise CrewError("setup", message, "Nothing was changed.") from error

    def _initial(self) -> Playbook:
        initial = self._settings.initial_playbook
        return parse_playbook(initial, "ace.persistence.initialPlaybook") if initial else EMPTY
