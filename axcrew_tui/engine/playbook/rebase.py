"""Carrying changes that were made on a copy over to the playbook as it is now."""

from collections.abc import Iterable

from axcrew_tui.engine.playbook.changes import Edit
from axcrew_tui.engine.playbook.merge import Draft
from axcrew_tui.engine.playbook.playbook import Bullet


def rebase(edits: Iterable[Edit], draft: Draft) -> None:
    """Where someone else has rewritten, marked or removed a bullet meanwhile, their change wins."""
    for edit in edits:
        before, after = edit.before, edit.after
        if before is None:
            if after and after.is_example and after.id in draft.playbook.examples:
                continue
            if after and all(bullet.content != after.content for bullet in draft.playbook.bullets()):
                draft.put(after)
        elif (current := draft.playbook.get(before.id)) is None:
            continue
        elif _substance(current) != _substance(before):
            if edit.kind != "counted":
                note = f"A bullet that someone else changed meanwhile was left: {current.quoted}"
                draft.notes.append(note)
        elif after is None:
            draft.playbook = draft.playbook.without([before.id])
            if edit.is_pruned:
                draft.pruned.add(before.id)
        else:
            counts = {
                name: max(getattr(after, name) + getattr(current, name) - getattr(before, name), 0)
                for name in ("helpful_count", "harmful_count")
            }
            draft.put(after.model_copy(update=counts))


def _substance(bullet: Bullet) -> tuple[object, ...]:
    return bullet.content, bullet.section, bullet.is_pinned, bullet.is_muted
