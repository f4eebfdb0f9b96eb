"""The playbooks of a program's agents: where they are kept, whose each is, and what it adds to a request."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from axcrew_tui.engine.attach.names import Agent, Agents, unused_name
from axcrew_tui.engine.attach.traits import Traits
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import read_saved, write_atomically
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.schema import AgentConfig, CrewConfig
from axcrew_tui.engine.core.messages import ALL_EXAMPLES, PLAYBOOK_PARTS, ModelRequest
from axcrew_tui.engine.core.shown_examples import BEFORE_EACH
from axcrew_tui.engine.playbook.example_form import HEADING
from axcrew_tui.engine.playbook.owners import safe, version_of
from axcrew_tui.engine.playbook.playbook import EMPTY, Bullet, Playbook
from axcrew_tui.engine.playbook.showing import Shown, examples_fit, shown_for
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.signature import DEFAULT_SIGNATURE, parse_signature

FORMAT_VERSION = 1


def program_crew(name: str, folder: Path) -> CrewDefinition:
    """A program, for what takes a crew. No file lists its agents."""
    return CrewDefinition(CrewConfig.model_construct(name=name, crew=[]), None, folder, {}, ())


class AgentPlaybook:
    """One agent's playbook. `name` is the agent's before any rename."""

    def __init__(self, name: str, traits: Traits, path: Path) -> None:
        self.name, self.traits = name, traits
        settings = {"name": name, "ace": {"persistence": {"playbookPath": str(path)}}}
        self.store = PlaybookStore(program_crew(name, path.parent), AgentConfig.model_validate(settings))
        self._latest: tuple[Playbook, tuple[str, bool], Shown] | None = None

    def show(self, playbook: Playbook, system: str = "", inputs: Mapping[str, Any] | None = None) -> Shown:
        """What follows that system prompt: all that has not been pasted into it."""
        store, has_tools = self.store, bool(self.traits.tools)
        if (latest := self._latest) and latest[0] is playbook and latest[1] == (system, has_tools):
            return latest[2]
        signature = parse_signature(DEFAULT_SIGNATURE)
        whole = shown_for(playbook, signature, store.options, store.index, inputs, has_tools=has_tools)
        shown = _unpasted(whole, playbook, _lines(system))
        if examples_fit(playbook, store.options):  # then it is the same for every input
            self._latest = playbook, (system, has_tools), shown
        return shown


class ProgramPlaybooks:
    """Those of one program, beside its script. A file there lists its agents, each by its traits."""

    def __init__(self, program: Path) -> None:
        self.program, self._folder = program, program.parent / "playbooks" / "attached"
        self._list = self._folder / f"{program.name}.json"
        self.key = f"attach:{program}"  # for what else the user keeps from run to run
        self._version: object = None
        self._by_name: dict[str, AgentPlaybook] = {}

    @property
    def by_name(self) -> dict[str, AgentPlaybook]:
        """As the file is now, so a lesson reaches a program that is running."""
        if (version := version_of(self._list)) != self._version:
            self._take(read_saved(self._list, FORMAT_VERSION, _agents_in) or {})
            self._version = version
        return self._by_name

    def agents(self) -> Agents:
        """For a run. Those that were taught have the names that they had then."""
        return Agents(self.key, {name: each.traits for name, each in self.by_name.items()})

    def named(self, name: str, agents: Agents) -> AgentPlaybook | None:
        return next((each for each in self.by_name.values() if agents.shown(each.name) == name), None)

    def of(self, agent: Agent, agents: Agents) -> AgentPlaybook | None:
        """An agent that the user has given a taught one's name is that one."""
        own = agent.traits.best_of((each.traits, each) for each in self.by_name.values())
        return own or (self.named(agent.name, agents) if agent.name != agent.found_name else None)

    def enrol(self, found: Mapping[str, Traits]) -> dict[str, AgentPlaybook]:
        """Gives each of these agents a place for a playbook, and notes what its prompt is like by now."""
        agents, names = self.agents(), {}
        listed = {name: each.traits for name, each in self.by_name.items()}
        for name, traits in found.items():
            known = self.of(Agent(agents.found(name), name, traits), agents)
            names[name] = known.name if known else unused_name(agents.found(name), listed)
            listed[names[name]] = traits
        data = {"version": FORMAT_VERSION, "agents": {name: each.to_data() for name, each in listed.items()}}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self._list, json.dumps(data, indent=2) + "\n")
        except OSError as error:
            raise CrewError("setup", f"{self._list} cannot be written: {error.strerror}.") from error
        self._take(listed)
        return {name: self._by_name[own] for name, own in names.items()}

    def added_to(self, request: ModelRequest, agent: Agent, agents: Agents) -> ModelRequest:
        if not (own := self.of(agent, agents)):
            return request
        asked = next((each.text for each in reversed(request.messages) if each.role == "user"), "")
        return with_playbook(request, own.show(own.store.load(), request.system, {"message": asked}))

    def lost(self, agents: Agents) -> list[str]:
        """Warnings for the playbooks that a run did not use, though it had a new agent much like theirs."""
        with suppress(CrewError):  # a call that needs a corrupt file has failed already
            return self._lost(
                {agent: self.of(agent, agents) for agent in agents.by_found_name.values()}, agents
            )
        return []

    def _lost(self, used: Mapping[Agent, AgentPlaybook | None], agents: Agents) -> list[str]:
        return [
            f"{new.name} has another prompt than {(name := agents.shown(old.name))}, so it did not get that "
            f"playbook. If they are the same agent, rename {new.name} to {name}."
            for old in self.by_name.values()
            if old not in used.values() and any(old.store.load().sections.values())
            for new, own in used.items()
            if not own and (new.found_name.startswith(old.name) or new.traits.overlap(old.traits) >= 0.6)
        ]

    def _take(self, listed: Mapping[str, Traits]) -> None:
        known, self._by_name = self._by_name, {}
        for name, traits in listed.items():
            path = self._folder / safe(f"{self.program.name}.{name}.json")
            self._by_name[name] = known.get(name) or AgentPlaybook(name, traits, path)
            self._by_name[name].traits = traits


def with_playbook(request: ModelRequest, shown: Shown) -> ModelRequest:
    """In place of any that it had."""
    own = {part: text for part, text in request.instructions.items() if part not in PLAYBOOK_PARTS}
    request = replace(request, instructions=own | shown.instructions)
    return replace(request, playbook=shown.rules, examples=shown.examples, comments=shown.comments)


def playbook_text(instructions: Mapping[str, str]) -> str:
    return "\n\n".join(text for part, text in instructions.items() if text and part in PLAYBOOK_PARTS)


def _unpasted(whole: Shown, playbook: Playbook, prompt: str) -> Shown:
    examples = {
        key: text
        for part, ids in whole.examples.items()
        for key, text in zip(ids, whole.instructions[part].split(BEFORE_EACH)[1:], strict=True)
        if _lines(text) not in prompt
    }
    rules: dict[str, list[Bullet]] = {}
    for rule in playbook.rules:
        if _lines(rule.line) not in prompt:
            rules.setdefault(rule.section, []).append(rule)
    left = EMPTY.with_sections(rules)
    shown = Shown({}, left.in_force, comments=left.comments)
    if examples:  # the nearest too, as the messages stay the program's own
        shown.instructions[ALL_EXAMPLES] = BEFORE_EACH.join([HEADING, *examples.values()])
        shown.examples[ALL_EXAMPLES] = list(examples)
    if left.prompt:
        shown.instructions["playbook"] = left.prompt
    return shown


def _agents_in(saved: Any) -> dict[str, Traits]:
    return {name: Traits.from_data(data) for name, data in dict(saved["agents"]).items()}


def _lines(text: str) -> str:
    """Whole lines, without what a string in a program changes: spacing, backslashes and a last full stop."""
    lines = ("".join(line.replace("\\", "").split()).rstrip(".") for line in text.splitlines())
    return "\n".join(["", *filter(None, lines), ""])
