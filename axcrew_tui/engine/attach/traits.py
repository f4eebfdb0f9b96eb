"""What tells one of a program's agents from another. A prompt may hold the time or a user's data."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, Self, TypeVar
from zlib import crc32

from axcrew_tui.engine.attach.matching import steady
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.playbook.example_form import HEADING
from axcrew_tui.engine.playbook.playbook import RULES_HEADING

T = TypeVar("T")
_READ = 4000  # characters of a system prompt
SENTENCE_END = re.compile(r"[.!?:](?:\s|$)|\n")
WORD = r"[^\W\d_][\w'’&/-]*"
ROLE = re.compile(
    rf"(?i)\b(?:your (?:internal )?name is|you are|you['’]re|act as)\s+(an? |the )?"
    rf"[\"'*`]*({WORD}(?: \w[\w'’&/-]*)*)"
)
ANYONE = re.compile(r"(?i)(?:(?:helpful|friendly|useful|ai|very) )*(?:assistant|agent)")
# The Agents SDK recommends this opening for every agent.
_PREAMBLE = re.compile(r"# System context\nYou are part of a multi-agent system.*\n")
# Ax and DSPy put an agent's own words after a template that is much the same for all.
_TEMPLATE = re.compile("<task_definition>|In adhering to this structure, your objective is:")
_PASTED = re.compile("|".join(map(re.escape, (HEADING, RULES_HEADING))))


class Traits(NamedTuple):
    """Of a system prompt, as hashes, and its tools."""

    opening: int
    words: frozenset[int]
    tools: frozenset[str]
    later_words: frozenset[int] = frozenset()  # from where a playbook was pasted in

    @classmethod
    def of(cls, request: ModelRequest) -> Self:
        own, *later = _PASTED.split(prompt_of(request), 1)
        tools = frozenset(tool.name for tool in request.tools)
        return cls(_hash(_opening(own)), _words(own), tools, _words("".join(later)))

    @classmethod
    def from_data(cls, data: Any) -> Self:
        words = frozenset(int(each, 16) for each in str(data["words"]).split())
        return cls(int(data["opening"]), words, frozenset(map(str, data["tools"])))

    def to_data(self) -> dict[str, Any]:
        words = " ".join(f"{each:x}" for each in sorted(self.words))
        return {"opening": self.opening, "words": words, "tools": sorted(self.tools)}

    def overlap(self, known: "Traits") -> float:
        words = self.words | (self.later_words & known.words)
        return len(words & known.words) / len(words | known.words) if words else 1.0

    def best_of(self, known: Iterable[tuple["Traits", T]]) -> T | None:
        """The same agent need only open alike, and be much the same."""
        fits = [(self._fit(traits), each) for traits, each in known if traits.opening == self.opening]
        fit, best = max(fits, key=lambda pair: pair[0], default=(0, None))
        return best if fit else None

    def _fit(self, known: "Traits") -> float:
        overlap, tools, has_same_tools = self.overlap(known), self.tools, known.tools == self.tools
        may_share_tools = tools & known.tools or not (tools and known.tools)
        is_alike = overlap >= 0.6 and (self.words or has_same_tools) and may_share_tools
        return overlap + has_same_tools if is_alike or (tools and has_same_tools and overlap > 0.2) else 0


def prompt_of(request: ModelRequest) -> str:
    own = _TEMPLATE.split(request.system, 1)[-1].replace("</task_definition>", "", 1).lstrip()
    return _PREAMBLE.sub("", own[:_READ], count=1)


def _opening(system: str) -> str:
    """Its first sentence, and the second where any agent might have the first."""
    sentences = [each.strip()[:80] for each in SENTENCE_END.split(steady(system[:400])) if each.strip()]
    role = ROLE.search(sentences[0]) if sentences else None
    return " ".join(sentences[: 2 if role and ANYONE.fullmatch(role[2]) else 1])


def _words(text: str) -> frozenset[int]:
    return frozenset(map(_hash, set(re.findall(r"\w+", steady(text).lower()))))


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))
