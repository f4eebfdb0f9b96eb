"""The programs and scripts of a crew's stdio servers that are not there. Nothing is started."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.problems import Problem
from axcrew_tui.engine.files import user_path

_INTERPRETERS = ("python", "node")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts")


def program_of(command: str, folder: Path) -> str:
    """A bare name is for PATH, and a path starts from the folder."""
    return command if Path(command).name == command else str(folder / user_path(command))


def missing_programs(crew: CrewDefinition) -> Iterator[Problem]:
    for agent in crew.config.crew:
        for name, server in agent.mcp_servers.items():
            if server.command and not server.disabled:
                for fault in _faults(server.command, server.args, server.env, crew.writable_folder):
                    yield Problem(fault, f"mcpServers.{name}", agent.name)


def _faults(command: str, args: list[str], env: Mapping[str, str], folder: Path) -> Iterator[str]:
    """What holds a `${VAR}` is left alone: a warning must not show its value."""
    script, search_path = args[0] if args else "", env.get("PATH")
    is_literal = "${" not in command + (search_path or "")
    if is_literal and not shutil.which(program_of(command, folder), path=search_path):
        advice = " Put only the program in `command`, and the rest in `args`." * (" " in command)
        yield f"the command '{command}' was not found.{advice}"
    runs_script = Path(command).name.startswith(_INTERPRETERS) and script.endswith(_SCRIPTS)
    if runs_script and "${" not in script and not script.startswith("-") and not (folder / script).exists():
        yield f"there is no file {folder / script}. Paths start from the project folder."
