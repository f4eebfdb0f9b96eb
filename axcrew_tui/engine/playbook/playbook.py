"""A playbook in ax-crew's file format. It never changes in place."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from axcrew_tui.engine.playbook.example import Example

FORMAT_VERSION = 1
DEFAULT_SECTION = "Guidelines"
CHARACTERS_PER_TOKEN = 4
RULES_HEADING = "Follow this playbook."


class Stored(BaseModel):
    """Part of a file. Keys that we don't know are kept, so that it survives a round trip."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, extra="allow", frozen=True, defer_build=True
    )


class Bullet(Stored):
    id: str = ""
    section: str = ""
    content: str
    helpful_count: int = 0
    harmful_count: int = 0
    created_at: str | None = None
    updated_at: str | None = None
    metadata: dict[str, Any] | None = None  # ours: pinned, muted, private, example, and the ids of its origin

    @property
    def is_pinned(self) -> bool:
        return bool(self.noted("pinned"))

    @property
    def is_muted(self) -> bool:
        return bool(self.noted("muted"))

    @property
    def is_example(self) -> bool:
        """By its metadata and not by its section, as a section of rules may be named Examples."""
        noted = self.noted("example")
        return isinstance(noted, dict) and isinstance(noted.get("inputs"), dict)

    @property
    def is_private(self) -> bool:
        """It holds a user's own words: an example, or a comment that is kept as a rule."""
        return self.is_example or bool(self.noted("private"))

    @property
    def example(self) -> Example | None:
        return Example.from_data(self.noted("example"))

    @property
    def cases(self) -> list[str]:
        """The ids of the examples that a rule was learnt from."""
        noted = self.noted("cases")
        return list(map(str, noted)) if isinstance(noted, list) else []

    @property
    def text(self) -> str:
        """Its content on one line, as a prompt has it."""
        return " ".join(self.content.split())

    @property
    def quoted(self) -> str:
        """For a change's notes, from which `forget` could not take a user's words again."""
        return self.id if self.is_private else f'"{self.content}"'

    @property
    def line(self) -> str:
        return f"- {self.text}"

    def noted(self, key: str) -> Any:
        return (self.metadata or {}).get(key)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields | {"updated_at": now()})

    def noting(self, **notes: Any) -> Self:
        """An empty value removes its note."""
        kept = {key: value for key, value in (self.metadata or {}).items() if key not in notes}
        return self.changed(metadata=kept | {key: value for key, value in notes.items() if value} or None)

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True) | (self.model_extra or {})


class Playbook(Stored):
    version: int = FORMAT_VERSION
    sections: dict[str, list[Bullet]]
    updated_at: str | None = None

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """A bullet typed in an editor may lack its id, or have a copy of another's."""
        playbook = cls.model_validate(data)
        taken: set[str] = set()
        sections: dict[str, list[Bullet]] = {name: [] for name in playbook.sections}
        for name, bullets in playbook.sections.items():
            for bullet in bullets:
                is_usable = bullet.id and bullet.id not in taken
                bullet_id = bullet.id if is_usable else bullet_id_for(name, bullet.content, taken)
                taken.add(bullet_id)
                is_right = (bullet.id, bullet.section) == (bullet_id, name)
                place = {"id": bullet_id, "section": name}
                sections[name].append(bullet if is_right else bullet.model_copy(update=place))
        return playbook.with_sections(sections)

    def to_data(self) -> dict[str, Any]:
        bullets = list(self.bullets())
        stats = {
            "bulletCount": len(bullets),
            "helpfulCount": sum(bullet.helpful_count for bullet in bullets),
            "harmfulCount": sum(bullet.harmful_count for bullet in bullets),
            "tokenEstimate": sum(estimate_tokens(bullet.content) for bullet in bullets),
        }
        sections = {name: [bullet.to_data() for bullet in listed] for name, listed in self.sections.items()}
        own = {"version": self.version, "sections": sections, "stats": stats, "updatedAt": self.updated_at}
        return own | {key: value for key, value in (self.model_extra or {}).items() if key not in own}

    def bullets(self) -> Iterator[Bullet]:
        for bullets in self.sections.values():
            yield from bullets

    @cached_property
    def rules(self) -> list[Bullet]:
        return [bullet for bullet in self.bullets() if not bullet.is_example]

    @cached_property
    def examples(self) -> dict[str, Bullet]:
        """By id, the oldest first."""
        return {bullet.id: bullet for bullet in self.bullets() if bullet.is_example}

    @cached_property
    def private(self) -> dict[str, Bullet]:
        """By id."""
        return {bullet.id: bullet for bullet in self.bullets() if bullet.is_private}

    @cached_property
    def examples_in_force(self) -> dict[str, Bullet]:
        return {key: bullet for key, bullet in self.examples.items() if not bullet.is_muted}

    @cached_property
    def pinned_examples(self) -> list[Bullet]:
        return [bullet for bullet in self.examples_in_force.values() if bullet.is_pinned]

    @cached_property
    def questions(self) -> list[tuple[str, set[str]]]:
        """What each example answers, with its id."""
        examples = ((key, bullet.example) for key, bullet in self.examples.items())
        return [(key, each) for key, example in examples if example for each in example.questions]

    def get(self, bullet_id: str | None) -> Bullet | None:
        return next((bullet for bullet in self.bullets() if bullet.id == bullet_id), None)

    def with_sections(self, sections: dict[str, list[Bullet]], **fields: Any) -> Self:
        """Built anew, as a copy would carry the cached prompt along."""
        own: dict[str, Any] = {"version": self.version, "updated_at": self.updated_at, "sections": sections}
        return self.model_construct(**(self.model_extra or {}) | own | fields)

    def with_bullet(self, bullet: Bullet) -> Self:
        """In place of the one with its id, or else at the end of its section."""
        listed = list(self.sections.get(bullet.section, ()))
        place = next((place for place, other in enumerate(listed) if other.id == bullet.id), None)
        if place is not None:
            listed[place] = bullet
            return self.with_sections(self.sections | {bullet.section: listed})
        return self.with_sections(self.without([bullet.id]).sections | {bullet.section: [*listed, bullet]})

    def without(self, ids: Iterable[str]) -> Self:
        gone = set(ids)
        return self.with_sections(
            {k: [b for b in listed if b.id not in gone] for k, listed in self.sections.items()}
        )

    @cached_property
    def in_force(self) -> dict[str, list[str]]:
        """The text of each rule that is not muted, by section."""
        texts: dict[str, list[str]] = {}
        for bullet in self.rules:
            if not bullet.is_muted:
                texts.setdefault(bullet.section, []).append(bullet.text)
        return texts

    @cached_property
    def comments(self) -> dict[str, str]:
        """Of the rules in force, those that are a user's own words, by id."""
        return {bullet.id: bullet.text for bullet in self.rules if bullet.is_private and not bullet.is_muted}

    @cached_property
    def digest(self) -> str:
        """It differs where any prompt would."""
        examples = (f"{each.is_pinned}{each.content}" for each in self.examples_in_force.values())
        text = "\0".join([self.prompt, *examples])
        return blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()

    @cached_property
    def prompt(self) -> str:
        """Its rules, as a prompt has them."""
        lines = [RULES_HEADING]
        for section, texts in self.in_force.items():
            lines += [f"{section}:", *(f"- {text}" for text in texts)]
        return "\n".join(lines) if len(lines) > 1 else ""

    @property
    def tokens(self) -> int:
        """What its rules add to a prompt. Examples get the rest of the budget."""
        return estimate_tokens(self.prompt)


EMPTY = Playbook.model_construct(sections={})


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def bullet_id_for(section: str, content: str, taken: set[str]) -> str:
    prefix = re.sub("[^a-z0-9]", "", section.lower())[:6] or "bullet"
    digest = content.encode(errors="replace")
    while True:
        digest = blake2b(digest, digest_size=4).digest()
        if (candidate := f"{prefix}-{digest.hex()}") not in taken:
            return candidate
        digest += str(len(taken)).encode()  # or each of many equal bullets would try all the ids before it
