"""From a file or a dict to a checked crew, with all errors at once."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from axcrew_tui.engine.base.files import user_path
from axcrew_tui.engine.config.checks import check_crew, texts, unknown_names
from axcrew_tui.engine.config.definition import CrewDefinition, module_path, project_folder
from axcrew_tui.engine.config.discovery import resolve_crew
from axcrew_tui.engine.config.document import DocumentError, check_size, read_document
from axcrew_tui.engine.config.inheritance import apply_defaults
from axcrew_tui.engine.config.problems import ConfigError, KeyPath, Problem, dotted, explain, idle_keys
from axcrew_tui.engine.config.schema import CrewConfig
from axcrew_tui.engine.run.route import wiring_of
from axcrew_tui.engine.tools.builtin import BUILTIN_FUNCTIONS
from axcrew_tui.engine.tools.modules import ModuleError, import_functions

MAX_AGENTS = 10_000

Source = str | Path | Mapping[str, Any]


def load_crew(
    source: Source, functions: Mapping[str, Any] | None = None, *, import_modules: bool = True
) -> CrewDefinition:
    """Raises ConfigError. With `import_modules` off, nothing of the crew's runs."""
    path = None if isinstance(source, Mapping) else user_path(source).absolute()
    label = str(source) if path else "crew"
    try:
        data = read_document(path) if path else source
        check_size(data)
        if isinstance(data, Mapping) and isinstance(listed := data.get("crew"), list):
            if len(listed) > MAX_AGENTS:
                raise DocumentError(f"has more than the limit of {MAX_AGENTS:,} agents.")
            check_size([data.get("defaults")] * len(listed))  # each agent gets a copy
    except DocumentError as error:
        raise ConfigError(label, [Problem(str(error))]) from error
    if not isinstance(data, Mapping):
        raise ConfigError(label, [Problem('should be an object like {"crew": [{"name": "Helper"}]}.')])

    merged = apply_defaults(data)
    problems: list[Problem] = []
    try:
        config = CrewConfig.model_validate(merged)
    except ValidationError as error:
        problems += [_locate(data, *found) for found in explain(error, CrewConfig)]

    folder = project_folder(path)
    modules = texts(data, "modules")
    imported, failed = _import_modules(folder, modules if import_modules else [])
    problems += failed
    registry = {**BUILTIN_FUNCTIONS, **imported, **(functions or {})}

    listed = merged.get("crew")
    agents = [agent for agent in listed if isinstance(agent, Mapping)] if isinstance(listed, list) else []
    problems += check_crew(data, agents, None if failed or (modules and not import_modules) else registry)
    if problems:
        raise ConfigError(label, problems)
    warnings = (
        _locate(data, *found)
        for index, agent in enumerate(config.crew)
        for found in idle_keys(agent, ("crew", index))
    )
    return _with_wiring_checked(CrewDefinition(config, path, folder, registry, tuple(warnings)), label)


def load_named_crew(name: str | Path, *, import_modules: bool = True) -> CrewDefinition:
    """By its path, or a bundled crew's name."""
    return load_crew(resolve_crew(str(name)), import_modules=import_modules)


def with_modules(crew: CrewDefinition) -> CrewDefinition:
    """Import the modules of a crew that was only listed. Its file is not read again: it may have changed."""
    functions, problems = _import_modules(crew.folder, crew.config.modules)
    registry = {**crew.functions, **functions}
    for agent in () if problems else crew.config.crew:
        problems += unknown_names("function", agent.functions, registry, "functions", agent.name)
    for key, stage in () if problems else crew.all_stages.items():
        problems += unknown_names("function", [stage.function] if stage.function else [], registry, key)
    if problems:
        raise ConfigError(str(crew.path), problems)
    return _with_wiring_checked(replace(crew, functions=registry), str(crew.path))


def _with_wiring_checked(crew: CrewDefinition, label: str) -> CrewDefinition:
    warnings = list(crew.warnings)
    if any(stage.model_fields_set != {"agent"} for stage in crew.config.stages):  # a row of names always fits
        from axcrew_tui.engine.config.wiring_checks import WiringCheck

        check = WiringCheck(wiring_of(crew))
        if problems := list(check.problems()):
            raise ConfigError(label, problems)
        warnings += check.warnings()
    return replace(crew, warnings=tuple(dict.fromkeys(warnings)))


def _import_modules(folder: Path, modules: list[str]) -> tuple[dict[str, Any], list[Problem]]:
    functions: dict[str, Any] = {}
    problems = []
    for module in modules:
        try:
            functions |= import_functions(module_path(folder, module))
        except ModuleError as error:
            problems.append(Problem(str(error), "modules"))
    return functions, problems


def _locate(data: Mapping[str, Any], path: KeyPath, message: str) -> Problem:
    """Name the agent, or `defaults` where the key was inherited."""
    if len(path) < 3 or path[0] != "crew":
        return Problem(message, dotted(path))
    agent, inside = data["crew"][path[1]], path[2:]
    if not _has(agent, inside) and _has(data.get("defaults"), inside):
        return Problem(message, dotted(("defaults", *inside)))
    name = agent.get("name")
    label = name if name and isinstance(name, str) else f"#{int(path[1]) + 1}"
    return Problem(message, dotted(inside), label)


def _has(data: Any, path: KeyPath) -> bool:
    try:
        for part in path:
            data = data[part]
    except (LookupError, TypeError):
        return False
    return True
