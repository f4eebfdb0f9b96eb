"""Whose playbook a command means: an agent of a crew, or of an attached program."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import click

from axcrew_tui.engine.attach.program import SCRIPTS, path_of
from axcrew_tui.engine.attach.teaching_playbooks import ProgramPlaybooks, playbook_text, program_crew
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.playbook.playbook import Playbook
from axcrew_tui.engine.playbook.store import PlaybookStore
from axcrew_tui.engine.run.loader import load_named_crew
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.text.display import one_line


class PlaybookOwner(NamedTuple):
    crew: CrewDefinition
    agent: str
    store: PlaybookStore
    prompt_of: Callable[[Playbook], str]


def owner_of(source: str, agent: str) -> PlaybookOwner:
    program = ProgramPlaybooks(path_of([source], Path.cwd()))
    if program.by_name or source.endswith(SCRIPTS):
        return _in_program(program, agent)
    crew = load_named_crew(source)
    config = crew.agent(agent or _only(crew.agents))

    def prompt_of(book: Playbook) -> str:
        return playbook_text(Runner(crew).agents[config.name].show(book).instructions)

    return PlaybookOwner(crew, config.name, PlaybookStore(crew, config), prompt_of)


def _in_program(program: ProgramPlaybooks, agent: str) -> PlaybookOwner:
    name, agents = program.program.name, program.agents()
    known = {agents.shown(found): each for found, each in program.by_name.items()}
    if not known:
        hint = "Run it with `axcrew-tui attach`, and rate an answer."
        raise CrewError("input", f"No agent of {name} has a playbook yet.", hint)
    agent = agent or _only([shown for shown, each in known.items() if each.store.path.exists()] or known)
    if agent not in known:
        raise CrewError("input", f"{name} has no agent '{agent}' with a playbook.", suggest(agent, known))
    own, crew = known[agent], program_crew(name, Path.cwd())
    return PlaybookOwner(crew, agent, own.store, lambda book: playbook_text(own.show(book).instructions))


def _only(agents: Collection[str]) -> str:
    if len(agents) > 1:
        raise click.UsageError(one_line(f"Name the agent: {', '.join(agents)}.", 1000))
    return next(iter(agents))
