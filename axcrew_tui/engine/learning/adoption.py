"""Giving an agent a playbook that has lost its own."""

from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.playbook.files import PlaybookFiles
from axcrew_tui.engine.playbook.journal import Journal
from axcrew_tui.engine.playbook.origins import without_comments
from axcrew_tui.engine.playbook.owners import is_same_file
from axcrew_tui.engine.playbook.places import Places


async def adopt(crew: CrewDefinition, agent: str, name: str) -> Path:
    """Moves that file of `playbooks/`, with its changes, to the path that is returned."""
    places = Places.of(crew)
    if agent not in places.owners:
        hint = "Name the file in its ace.persistence.playbookPath."
        raise CrewError("input", f"{agent} says itself where its playbook is kept.", hint)
    survey, meant = places.survey(anew=True), (places.folder / name, user_path(name))
    file = next((each for each in survey.files if any(is_same_file(each.path, path) for path in meant)), None)
    if file is None:
        hint = suggest(name, [each.path.name for each in survey.files])
        raise CrewError("input", f"{places.folder} has no playbook '{name}'.", hint)
    present = survey.path_of(agent)
    if file.path != present:
        user = survey.user_of(file)
        if user and user.has_file:
            hint = f"To share it, name it in ace.persistence.playbookPath of {agent}."
            raise CrewError("input", f"{file.path} is the playbook of {user}.", hint)
        if present.exists():
            hint = f"Move that out of {places.folder.name}/ first."
            raise CrewError("input", f"{agent} has a playbook already: {present}.", hint)
    old = Journal(file.path)
    new = Journal(present if present.exists() else survey.vacant_path(agent, leaving=file.path))
    async with old.locked():
        PlaybookFiles(file.path).read()  # one that is corrupt stays where it is
        if new.playbook != old.playbook:
            old.move_to(new)
        files, shares = PlaybookFiles(new.playbook), crew.agents[agent].ace.persistence.share_examples
        files.save(without_comments(files.read()[0]), [], places.owners[agent], shares=shares)
    return new.playbook
