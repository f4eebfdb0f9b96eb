"""Small operations, applied to a playbook by code. No model ever rewrites the whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Literal

from axcrew_tui.engine.config.schema import AceOptions
from axcrew_tui.engine.playbook.changes import Change, Source, change_between
from axcrew_tui.engine.playbook.example import Example
from axcrew_tui.engine.playbook.playbook import (
    CHARACTERS_PER_TOKEN,
    DEFAULT_SECTION,
    Bullet,
    Playbook,
    bullet_id_for,
    now,
)

Tag = Literal["helpful", "harmful", "neutral"]
_EXAMPLE_SECTIONS = ("Examples", "Rated examples")
_MOST_CASES = 20


@dataclass(frozen=True, slots=True)
class Operation:
    type: Literal["ADD", "UPDATE", "REMOVE"]
    content: str = ""
    section: str = ""
    bullet_id: str = ""
    is_private: bool = False  # it is the user's comment, word for word


@dataclass
class Draft:
    """A playbook on its way to the next version."""

    playbook: Playbook
    options: AceOptions
    source: Source
    notes: list[str] = field(default_factory=list)
    pruned: set[str] = field(default_factory=set)
    seen: Playbook | None = None  # as the teacher saw it
    may_credit: bool = True  # no bullet earns a helpful count from a bad answer
    case: str = ""  # the id of the example that the rules are being learnt from

    def __post_init__(self) -> None:
        self._start = self.playbook
        self._credited: set[str] = set()  # one change counts a bullet once

    def tag(self, tags: Mapping[str, Tag]) -> None:
        for bullet_id, tag in tags.items():
            if bullet := self.playbook.get(bullet_id):
                if tag == "helpful":
                    self._credit(bullet)
                elif tag == "harmful":
                    self.put(bullet.changed(harmful_count=bullet.harmful_count + 1))

    def apply(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            target, content = self.playbook.get(operation.bullet_id), " ".join(operation.content.split())
            if target and target.is_example and self.source.by != "user":
                target = None  # it holds the user's own words
            if operation.type == "REMOVE":
                if target and self._may_change(target):
                    self.playbook = self.playbook.without([target.id])
            elif content and operation.type == "UPDATE" and target:
                self._revise(target, content, operation.section)
            elif content:
                self._add(content, operation.section, operation.is_private)

    def put_example(self, example: Example) -> Bullet | None:
        """In place of the one for the same question, or else last. None where examples are turned off."""
        if not self.options.examples:
            return None
        old = self.playbook.examples.get(example.id)
        if old and old.example == example and old.content == example.text and not old.is_muted:
            return old
        if old and old.is_pinned and self.source.by == "training":
            self.notes.append("A pinned example was left as it is.")
            return old
        bullet = old or Bullet(id=example.id, section=self._example_section(), content="", created_at=now())
        bullet = bullet.changed(content=example.text).noting(example=example.to_data(), muted=False)
        if self.source.by != "user":
            bullet = self._sourced(bullet)
        self.put(bullet := bullet.noting(task=example.task or bullet.noted("task")))
        return bullet

    def put(self, bullet: Bullet) -> None:
        self.playbook = self.playbook.with_bullet(bullet)

    def finish(self) -> Change:
        """Prunes it to the budget, and gives all that has changed."""
        self._keep_budget()
        return change_between(self._start, self.playbook, self.source, self.notes, self.pruned)

    def _keep_budget(self) -> None:
        """Where the prompt has grown past the budget, the least helpful and then the oldest bullets go."""
        budget = self.options.token_budget
        if self.playbook.tokens <= budget:
            return
        if len(self.playbook.prompt) <= len(self._start.prompt):
            if self.source.by != "user":
                self.notes.append(
                    f"The playbook is over its budget of {budget} tokens. A new bullet will prune it."
                )
            return
        active_before = {(b.id, b.line) for b in self._start.rules if not b.is_muted}
        loose = [  # what this change has put into the prompt stays
            b
            for b in self.playbook.rules
            if not (b.is_pinned or b.is_muted) and (b.id, b.line) in active_before
        ]
        if self.playbook.without(bullet.id for bullet in loose).tokens > budget:
            self.playbook = self._start  # no pruning would make room, so nothing is given up
            self.notes.append(f"Nothing was changed: it would not fit the budget of {budget} tokens.")
            return
        loose.sort(key=lambda b: (b.helpful_count - b.harmful_count, b.updated_at or ""), reverse=True)
        while (excess := len(self.playbook.prompt) - budget * CHARACTERS_PER_TOKEN) > 0:
            while excess > 0 and loose:
                bullet = loose.pop()
                self.pruned.add(bullet.id)
                excess -= len(bullet.line) + 1
            self.playbook = self.playbook.without(self.pruned)

    def _add(self, content: str, section: str, is_private: bool) -> None:
        if same := next((b for b in self.playbook.rules if _is_same(content, b.content)), None):
            self._repeat(same)
            if same.is_muted:
                self.notes.append(f"A muted bullet says that already: {same.quoted}")
            return
        section = self._section(section)
        bullet_id = bullet_id_for(section, content + now(), {bullet.id for bullet in self.playbook.bullets()})
        self._credited.add(bullet_id)
        bullet = Bullet(id=bullet_id, section=section, content=content, created_at=now())
        self.put(self._sourced(bullet).noting(private=is_private))

    def _revise(self, bullet: Bullet, content: str, section: str) -> None:
        section = self._section(section) if section else bullet.section
        if (content, section) == (bullet.content, bullet.section) or not self._may_change(bullet):
            return
        others = [other for other in self.playbook.rules if other.id != bullet.id]
        if twin := next((other for other in others if _is_same(content, other.content)), None):
            self.playbook = self.playbook.without([bullet.id])
            self.put(twin := twin.noting(cases=[*bullet.cases, *twin.cases]) if bullet.cases else twin)
            self._repeat(twin)
            return
        revised = bullet.changed(content=content, section=section)
        # The counts were earned by the old rule. The user's own edit keeps them.
        if self.source.by != "user" and not _is_same(content, bullet.content):
            revised = self._sourced(revised.changed(helpful_count=0, harmful_count=0)).noting(muted=False)
        self.put(revised)

    def _repeat(self, bullet: Bullet) -> None:
        if self.case and self.case not in bullet.cases:
            self.put(bullet := self._with_case(bullet))
        if self.source.by != "user" and self.may_credit:
            self._credit(bullet)
        elif bullet.id not in self._credited or self.source.by == "user":
            self.notes.append(f"The playbook says that already: {bullet.quoted}")

    def _credit(self, bullet: Bullet) -> None:
        if self.may_credit and bullet.id not in self._credited:
            self._credited.add(bullet.id)
            self.put(bullet.changed(helpful_count=bullet.helpful_count + 1))

    def _may_change(self, bullet: Bullet) -> bool:
        then = self.seen.get(bullet.id) if self.seen else None
        if then and then.content != (self._start.get(bullet.id) or bullet).content:
            self.notes.append(f"A bullet that was edited meanwhile was left as it is: {bullet.quoted}")
            return False
        is_protected = bullet.is_pinned and self.source.by != "user"
        if is_protected:
            self.notes.append(f"A pinned bullet was left as it is: {bullet.quoted}")
        return not is_protected

    def _section(self, wanted: str) -> str:
        wanted, known = " ".join(wanted.split())[:60], dict(self.playbook.sections)
        for name in {bullet.section for bullet in self.playbook.examples.values()}:  # it is theirs alone
            del known[name]
            wanted = "" if wanted.lower() == name.lower() else wanted
        if same := next((name for name in known if name.lower() == wanted.lower()), None):
            return same
        if wanted and (self.options.allow_dynamic_sections or self.source.by == "user"):
            return wanted
        return DEFAULT_SECTION if DEFAULT_SECTION in known else next(iter(known), DEFAULT_SECTION)

    def _example_section(self) -> str:
        if latest := next(reversed(self.playbook.examples.values()), None):
            return latest.section
        names = chain(_EXAMPLE_SECTIONS, (f"{_EXAMPLE_SECTIONS[-1]} {number}" for number in count(2)))
        return next(name for name in names if not self.playbook.sections.get(name))

    def _with_case(self, bullet: Bullet) -> Bullet:
        if not self.case or bullet.is_example or self.case in bullet.cases:
            return bullet
        return bullet.noting(cases=[*bullet.cases, self.case][-_MOST_CASES:])

    def _sourced(self, bullet: Bullet) -> Bullet:
        source, bullet = self.source, self._with_case(bullet)
        return bullet.noting(task=source.task, lesson=source.lesson, rows=source.rows, comment="")


def _is_same(one: str, other: str) -> bool:
    """Only in the same words: a repeat costs a few tokens, but a wrong merge loses a rule."""
    return _words(one) == _words(other)


def _words(text: str) -> list[str]:
    return (text[:1].lower() + text[1:]).rstrip(".! ").split()
