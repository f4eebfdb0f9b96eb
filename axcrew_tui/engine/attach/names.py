"""Telling a program's agents apart by what their requests show, and naming them."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from axcrew_tui.engine.attach.matching import steady
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import read_saved, write_private
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.core.messages import ModelRequest

FORMAT_VERSION = 1
LONGEST_NAME = 60
_READ = 4000  # characters of a system prompt
_HANDOFF = re.compile(r"(?i)(?:transfer|hand_?off|hand_?over)_?(?:back_?)?to_?(\w.*)")
_WORD = r"[^\W\d_][\w'’&/-]*"
_ROLE = re.compile(
    rf"(?i)\b(?:your name is|you are|you['’]re|act as)\s+(an? |the )?[\"'*`]*({_WORD}(?: \w[\w'’&/-]*)*)"
)
_ENDS_A_NAME = re.compile(r"(?i) (?:who|that|which|for|with|in|at|and|of|to|on|from|named|called|\w+ing)\b.*")
_NO_ROLE = re.compile(r"(?i)part|given|going|able|not|to|now|in|being|here|allowed")
_SENTENCE_END = re.compile(r"[.!?:](?:\s|$)|\n")


@dataclass(slots=True, eq=False)
class Agent:
    """One of the program's agents, with the user's edits that hold for it."""

    found_name: str
    name: str
    words: frozenset[str]
    tools: frozenset[str]
    system: str | None = field(default=None, repr=False)
    model: str = ""


def handoff_target(tool: str) -> str:
    """Whom a tool of this name hands the conversation to, if anyone."""
    match = _HANDOFF.fullmatch(tool)
    return match[1] if match else ""


class Agents:
    """The agents of one run. `program` is the key under which the user's names are kept."""

    def __init__(self, program: str) -> None:
        self._program, self._renamed = program, _read().get(program, {})
        self._latest: dict[tuple[str, frozenset[str]], Agent] = {}
        self._by_opening: dict[str, list[Agent]] = {}
        self.by_found_name: dict[str, Agent] = {}

    def known(self, request: ModelRequest) -> Agent | None:
        """A prompt may hold the time or a user's data, so it need only open alike and be much the same."""
        system, tools = request.system[:_READ], frozenset(tool.name for tool in request.tools)
        if agent := self._latest.get((system, tools)):
            return agent
        words = _words(system)
        alike = (
            (len(words & each.words) / len(words | each.words) if words else 1.0, each)
            for each in self._by_opening.get(_opening(system), ())
        )
        fitting = [
            (overlap + (each.tools == tools), each)
            for overlap, each in alike
            if (tools and each.tools == tools and overlap > 0.2)
            or (
                overlap >= 0.6
                and (words or each.tools == tools)
                and (tools & each.tools or not (tools and each.tools))
            )
        ]
        agent = max(fitting, key=lambda pair: pair[0])[1] if fitting else None
        if agent:
            if len(self._latest) > 1000:
                self._latest.clear()
            self._latest[system, tools] = agent
        return agent

    def add(self, request: ModelRequest, handed_to: str = "", tool: str = "") -> Agent:
        """`handed_to` is from a handoff's tool, and `tool` is the one that it runs in."""
        system, tools = request.system[:_READ], frozenset(each.name for each in request.tools)
        base = (handed_to or _name_in(system, tool))[:LONGEST_NAME]
        name, number = base, 1
        while name in self.by_found_name:
            number += 1
            name = f"{base} {number}"
        agent = self.by_found_name[name] = Agent(name, self.shown(name), _words(system), tools)
        self._by_opening.setdefault(_opening(system), []).append(agent)
        self._latest[system, tools] = agent
        return agent

    def shown(self, found_name: str) -> str:
        return self._renamed.get(found_name, found_name)

    def rename(self, old: str, new: str) -> None:
        """For the steps from now on, and for later runs. `old` need not have appeared yet."""
        new = new.strip()
        if not (old and new and new.isprintable() and len(new) <= LONGEST_NAME):
            raise CrewError("input", f"An agent's name is one line of 1 to {LONGEST_NAME} characters.")
        found = next((each for each, name in self._renamed.items() if name == old), old)
        if any(self.shown(each) == new for each in {*self._renamed, *self.by_found_name} - {found}):
            raise CrewError("input", f"Another agent is named {new}.", "Choose another name.")
        self._renamed[found] = new
        if agent := self.by_found_name.get(found):
            agent.name = new
        programs = _read()
        programs.setdefault(self._program, {})[found] = new
        write_private(_path(), json.dumps({"version": FORMAT_VERSION, "programs": programs}, indent=2) + "\n")


def _name_in(system: str, tool: str) -> str:
    role = next(
        (each for each in _ROLE.finditer(system[:1000]) if not _NO_ROLE.fullmatch(each[2].split()[0])), None
    )
    if role and (not tool or role[2][0].isupper()):
        first, *rest = role[2].split(" ", 1)
        name = " ".join(f"{first}{_ENDS_A_NAME.sub('', ' ' + ''.join(rest))}".split()[:4])
        return name[0].upper() + name[1:]
    return tool or " ".join(re.findall(_WORD, _SENTENCE_END.split(system.strip(), 1)[0])[:4]) or "Agent"


def _opening(system: str) -> str:
    return _SENTENCE_END.split(steady(system[:400]).strip(), 1)[0][:80]


def _words(system: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", steady(system).lower()))


def _path() -> Path:
    return data_folder() / "agent-names.json"


def _read() -> dict[str, dict[str, str]]:
    def programs(saved: Any) -> dict[str, dict[str, str]]:
        return {
            key: {old: str(new) for old, new in dict(names).items()}
            for key, names in dict(saved["programs"]).items()
        }

    return read_saved(_path(), FORMAT_VERSION, programs) or {}
