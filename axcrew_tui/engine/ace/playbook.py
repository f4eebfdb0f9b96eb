"""A playbook in ax-crew's file format."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class _Record(BaseModel):
    # Keys that we don't know are kept, so that a file survives a round trip.
    model_config = ConfigDict(alias_generator=to_camel, extra="allow", frozen=True, defer_build=True)


class Bullet(_Record):
    id: str = ""
    content: str
    helpful_count: int = 0
    harmful_count: int = 0


class Playbook(_Record):
    version: Any = 1
    sections: dict[str, list[Bullet]]

    def bullets(self) -> Iterator[Bullet]:
        for bullets in self.sections.values():
            yield from bullets

    def prompt(self) -> str:
        lines = [
            line
            for section, bullets in self.sections.items()
            if bullets
            for line in (f"{section}:", *(f"- {' '.join(bullet.content.split())}" for bullet in bullets))
        ]
        return "\n".join(["Follow this playbook.", *lines]) if lines else ""


def estimate_tokens(text: str) -> int:
    return -(-len(text) // 4)
