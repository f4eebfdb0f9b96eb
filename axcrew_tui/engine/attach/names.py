"""Telling a program's agents apart by what their requests show, and naming them."""

import json
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from axcrew_tui.engine.attach.held_edits import PromptEdit
from axcrew_tui.engine.attach.matching import steady
from axcrew_tui.engine.attach.traits import ANYONE, ROLE, SENTENCE_END, WORD, Traits, prompt_of
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import read_saved, write_private
from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.core.messages import ModelRequest

FORMAT_VERSION = 1
LONGEST_NAME = 60
# Frameworks have the model give a typed answer as a call of such a tool, which has no result.
ANSWER_TOOL = re.compile(r"(?i)_*final_?(result|answer|output)\w*|json|json_tool_call|structured_?output")
_HANDOFF = re.compile(r"(?i)(?:transfer|hand_?off|hand_?over)_?(?:back_?)?to_?(\w.*)")
_ENDS_A_NAME = re.compile(r"(?i) (?:who|that|which|for|with|in|at|and|of|to|on|from|named|called|\w+ing)\b.*")
_NO_ROLE = re.compile(r"(?i)part|given|going|able|not|to|now|in|being|here|allowed")
_NUMBER = re.compile(r" \d+$")


class _Saved(NamedTuple):
    """What the user's renames of one program's agents have left."""

    names: dict[str, str]  # by found name
    namesakes: dict[str, Traits]  # their numbers would otherwise depend on who calls first


@dataclass(slots=True, eq=False)
class Agent:
    """One of the program's agents, with the user's edits that hold for it."""

    found_name: str
    name: str
    traits: Traits
    prompt_edit: PromptEdit | None = field(default=None, repr=False)
    model: str = ""

    @property
    def tools(self) -> frozenset[str]:
        return self.traits.tools


def handoff_target(tool: str, arguments: object = None) -> str:
    """Whom such a call hands the conversation to, if anyone."""
    if not (match := _HANDOFF.fullmatch(tool)):
        return ""
    named = arguments.get("agent_name") if isinstance(arguments, dict) else None
    return named if isinstance(named, str) and named.strip() and named.isprintable() else match[1]


def unused_name(base: str, taken: Container[str]) -> str:
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base} {number}"
    return name


class Agents:
    """The agents of one run. `program` is the key under which the user's names are kept.

    `earlier` are those of other runs whose found names are to stay theirs.
    """

    def __init__(self, program: str, earlier: Mapping[str, Traits] | None = None) -> None:
        saved = _read().get(program, _Saved({}, {}))
        self._program, self._renamed = program, saved.names
        self._latest: dict[tuple[str, frozenset[str]], Agent] = {}
        self._by_opening: dict[int, list[Agent]] = {}
        self._earlier = {**saved.namesakes, **(earlier or {})}
        self.by_found_name: dict[str, Agent] = {}

    def known(self, request: ModelRequest) -> Agent | None:
        key = prompt_of(request), frozenset(tool.name for tool in request.tools)
        if agent := self._latest.get(key):
            return agent
        traits = Traits.of(request)
        agent = traits.best_of((each.traits, each) for each in self._by_opening.get(traits.opening, ()))
        if not agent and (name := traits.best_of((each, name) for name, each in self._earlier.items())):
            del self._earlier[name]
            agent = self._meet(name, traits)
        if agent:
            if len(self._latest) > 1000:
                self._latest.clear()
            self._latest[key] = agent
        return agent

    def add(self, request: ModelRequest, handed_to: str = "", tool: str = "") -> Agent:
        """`handed_to` is from a handoff's tool, and `tool` is the one that it runs in."""
        system, tools = prompt_of(request), frozenset(each.name for each in request.tools)
        base = _name_in(system, tool)
        if handed_to and _letters(handed_to) != _letters(base):
            base = handed_to
        name = unused_name(base[:LONGEST_NAME], {*self.by_found_name, *self._earlier})
        agent = self._latest[system, tools] = self._meet(name, Traits.of(request))
        return agent

    def _meet(self, name: str, traits: Traits) -> Agent:
        agent = self.by_found_name[name] = Agent(name, self.shown(name), traits)
        self._by_opening.setdefault(traits.opening, []).append(agent)
        return agent

    def shown(self, found_name: str) -> str:
        return self._renamed.get(found_name, found_name)

    def found(self, name: str) -> str:
        """An agent's name before any rename."""
        return next((each for each, shown in self._renamed.items() if shown == name), name)

    def handed(self, target: str) -> str:
        """The name of a handoff's target, as far as it is known."""
        known = (each for each in (*self.by_found_name, *self._renamed) if _letters(each) == _letters(target))
        return self.shown(next(known, target)) if target else ""

    def rename(self, old: str, new: str) -> None:
        """For the steps from now on, and for later runs. `old` need not have appeared yet."""
        new = new.strip()
        if not (old and new and new.isprintable() and len(new) <= LONGEST_NAME):
            raise CrewError("input", f"An agent's name is one line of 1 to {LONGEST_NAME} characters.")
        found = self.found(old)
        others = {*self._renamed, *self.by_found_name} - {found, *self._earlier}  # it may be one of those
        if any(self.shown(each) == new for each in others):
            raise CrewError("input", f"Another agent is named {new}.", "Choose another name.")
        self._renamed[found] = new
        if agent := self.by_found_name.get(found):
            agent.name = new
        programs = _read()
        saved = programs.setdefault(self._program, _Saved({}, {}))
        saved.names[found] = new
        base = _NUMBER.sub("", found)
        alike = {
            name: each.traits for name, each in self.by_found_name.items() if _NUMBER.sub("", name) == base
        }
        saved.namesakes.update(alike if len(alike) > 1 else {})
        _write(programs)


def _name_in(system: str, tool: str) -> str:
    """Its stated name or role; else the tool that it runs in; else the first words of its job."""
    roles = (each[2] for each in ROLE.finditer(system[:1000]) if not _NO_ROLE.fullmatch(each[2].split()[0]))
    names = [_short(role) for role in roles if not tool or role[0].isupper()]
    name = next((each for each in names if not ANYONE.fullmatch(each)), "")
    if tool and not name:
        return tool
    jobs = (each for each in SENTENCE_END.split(steady(system[:1000])) if not ROLE.search(each))
    words = next(filter(None, (re.findall(WORD, each.strip().removeprefix("You ")) for each in jobs)), [])
    name = name or shorten(" ".join(words[:7]), 40, placeholder="") or next(iter(names), "Agent")
    return name[0].upper() + name[1:]


def _short(role: str) -> str:
    first, _, rest = role.partition(" ")
    return " ".join(f"{first}{_ENDS_A_NAME.sub('', ' ' + rest)}".split()[:4])


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _path() -> Path:
    return data_folder() / "agent-names.json"


def _read() -> dict[str, _Saved]:
    def program(saved: Any) -> _Saved:
        names = {old: str(new) for old, new in dict(saved["names"]).items()}
        return _Saved(
            names, {name: Traits.from_data(each) for name, each in dict(saved["namesakes"]).items()}
        )

    def programs(saved: Any) -> dict[str, _Saved]:
        return {key: program(each) for key, each in dict(saved["programs"]).items()}

    return read_saved(_path(), FORMAT_VERSION, programs) or {}


def _write(programs: Mapping[str, _Saved]) -> None:
    data = {
        key: {"names": names, "namesakes": {name: each.to_data() for name, each in namesakes.items()}}
        for key, (names, namesakes) in programs.items()
    }
    write_private(_path(), json.dumps({"version": FORMAT_VERSION, "programs": data}, indent=2) + "\n")
