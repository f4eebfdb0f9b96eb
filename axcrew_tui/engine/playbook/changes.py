"""A change of a playbook: its diff, where it came from, and how to take it back."""

from collections.abc import Collection
from typing import Literal

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.conversation import new_id
from axcrew_tui.engine.playbook.playbook import Bullet, Playbook, Stored, now

EditKind = Literal["added", "removed", "pruned", "revised", "counted", "marked"]
_MARKS = ("pinned", "muted")


class Edit(Stored):
    """What a change did to one bullet."""

    before: Bullet | None = None
    after: Bullet | None = None
    index: int = 0  # where `before` stood in its section
    is_pruned: bool = False

    @property
    def is_example(self) -> bool:
        return any(bullet and bullet.is_example for bullet in (self.before, self.after))

    @property
    def is_private(self) -> bool:
        return any(bullet and bullet.is_private for bullet in (self.before, self.after))

    @property
    def kind(self) -> EditKind:
        before, after = self.before, self.after
        if not (before and after):
            return "added" if after else "pruned" if self.is_pruned else "removed"
        if (before.content, before.section) != (after.content, after.section):
            return "revised"
        is_marked = (before.is_pinned, before.is_muted) != (after.is_pinned, after.is_muted)
        return "marked" if is_marked else "counted"

    def lines(self) -> list[tuple[str, str]]:
        """The diff, as signs with their text."""
        before, after = self.before, self.after
        if before and after and self.kind in ("counted", "marked"):
            moves = {
                "▲": after.helpful_count - before.helpful_count,
                "▼": after.harmful_count - before.harmful_count,
            }
            notes = [f"{sign}{move:+}" for sign, move in moves.items() if move]
            for mark in _MARKS:
                if bool(after.noted(mark)) != bool(before.noted(mark)):
                    notes.append(mark if after.noted(mark) else f"un{mark}")
            return [("~", f"{after.content} ({', '.join(notes)})")] if notes else []
        reason = " (pruned to fit the budget)" if self.is_pruned else ""
        return [(sign, bullet.content + reason) for sign, bullet in (("-", before), ("+", after)) if bullet]


class Source(Stored):
    by: Literal["feedback", "training", "user"] = "user"
    task: str = ""  # the one that was rated
    lesson: str = ""  # the teacher's task, which has the comment
    rows: str = ""  # in training: the file, and the line
    comment: str = ""  # only release 0.1 stored it


class Change(Stored):
    version: int = 1
    id: str
    at: str
    source: Source
    edits: list[Edit]
    notes: list[str] = []  # what was asked for and not done
    undoes: str = ""  # the id of the change that this one took back
    new_sections: list[str] = []
    updated_before: str | None = None
    tokens_before: int = 0

    def heading_with(self, comment: str) -> str:
        source = self.source
        cause = "undo" if self.undoes else {"user": "your edit"}.get(source.by, source.by)
        subject = f" on task {source.task}" if source.task else source.rows and f" on {source.rows}"
        said = comment and f': "{comment}"'
        return f"{self.at[:16].replace('T', ' ')} UTC  {cause}{subject}{said}"

    def lines(self) -> list[tuple[str, str]]:
        return [line for edit in self.edits for line in edit.lines()]


def change_between(
    old: Playbook, new: Playbook, source: Source, notes: Collection[str] = (), pruned: Collection[str] = ()
) -> Change:
    later = {bullet.id: bullet for bullet in new.bullets()}
    edits = [
        Edit(before=bullet, after=after, index=index, is_pruned=bullet.id in pruned)
        for listed in old.sections.values()
        for index, bullet in enumerate(listed)
        if (after := later.pop(bullet.id, None)) is not bullet and after != bullet
    ]
    return Change(
        id=new_id(),
        at=now(),
        source=source,
        edits=[*edits, *(Edit(after=bullet) for bullet in later.values())],
        notes=list(notes),
        new_sections=[name for name in new.sections if name not in old.sections],
        updated_before=old.updated_at,
        tokens_before=old.tokens,
    )


def undone(playbook: Playbook, change: Change, budget: int, notes: list[str]) -> Playbook:
    """Only what this change did is taken back: later changes and edits made in an editor stay."""
    present = {bullet.id: bullet for bullet in playbook.bullets()}
    left: set[str] = set()
    restored: list[tuple[Bullet, int]] = []
    for edit in change.edits:
        before, after = edit.before, edit.after
        current = present.get(after.id if after else before.id if before else "")
        if after and current and current.content != after.content and edit.kind != "counted":
            notes.append(f"This bullet has been rewritten since, and was left: {current.quoted}")
            left.add(current.id)
        elif before and (current == after or not (after or current)):
            restored.append((before, edit.index))
        elif before and after and current:
            restored.append((_without_this_edit(current, before, after), edit.index))
    gone = {edit.after.id for edit in change.edits if edit.after} - left
    sections = playbook.without(gone).sections
    is_latest = playbook.updated_at == change.at
    if not is_latest:  # a bullet that is still there keeps its present place
        places = {b.id: index for listed in playbook.sections.values() for index, b in enumerate(listed)}
        restored = [(bullet, places.get(bullet.id, index)) for bullet, index in restored]
    for bullet, index in sorted(restored, key=lambda item: item[1]):
        sections.setdefault(bullet.section, []).insert(index, bullet)
    kept = {name: listed for name, listed in sections.items() if listed or name not in change.new_sections}
    result = playbook.with_sections(kept, updated_at=change.updated_before if is_latest else now())
    if result.tokens > max(budget, change.tokens_before, playbook.tokens):
        hint = "Remove or mute a bullet first."
        raise CrewError("input", "Undoing this would pass the token budget.", hint)
    return result


def _without_this_edit(current: Bullet, before: Bullet, after: Bullet) -> Bullet:
    base = before if current.content == after.content != before.content else current
    marks = {key: (current if before.noted(key) == after.noted(key) else before).noted(key) for key in _MARKS}
    return base.noting(**marks).changed(
        helpful_count=max(current.helpful_count - after.helpful_count + before.helpful_count, 0),
        harmful_count=max(current.harmful_count - after.harmful_count + before.harmful_count, 0),
    )
