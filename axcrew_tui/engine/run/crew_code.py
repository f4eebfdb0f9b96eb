"""What a task's record keeps of the user's code, so that a replay can tell what has changed since."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from axcrew_tui.engine.config.definition import CrewDefinition, module_path
from axcrew_tui.engine.config.mcp_server import McpServer
from axcrew_tui.engine.core.tool import Tool, function_origin
from axcrew_tui.engine.tools.builtin import is_builtin
from axcrew_tui.engine.tools.fingerprints import fingerprint
from axcrew_tui.engine.tools.indirect_code import IndirectCode, add_script
from axcrew_tui.engine.tools.source_index import digest_of
from axcrew_tui.engine.tools.used_code import UsedCode, UserFiles

STATE = "state"  # the key of the state that the crew file starts with
_LAUNCH = {"command", "args", "env", "cwd", "url", "sse_url", "mcp_endpoint", "tools", "disabled_tools"}


class CrewCode(NamedTuple):
    """The fields of a `CodeLoaded`."""

    fingerprints: dict[str, str]
    servers: dict[str, list[str]]


def code_of(crew: CrewDefinition) -> CrewCode:
    code, files = CrewCode({}, {}), UserFiles()
    indirect = IndirectCode(
        files, crew.folder, (module_path(crew.folder, each) for each in crew.config.modules)
    )
    names = [name for agent in crew.config.crew for name in agent.functions]
    for name in dict.fromkeys([*names, *(stage.function for stage in crew.all_stages.values())]):
        if name in crew.functions and not is_builtin(crew.functions[name]):
            key, found = function_origin(name), fingerprint(crew.functions[name], indirect)
            code.fingerprints[key] = found.code
            if found.data:
                code.fingerprints[data_key(key)] = found.data
    for agent in crew.config.crew:
        for name, server in agent.mcp_servers.items():
            if not server.disabled:
                code.servers.setdefault(agent.name, []).append(name)
                code.fingerprints[_server_key(agent.name, name)] = _of_server(crew, server, files)
    if crew.config.state:
        code.fingerprints[STATE] = digest_of([json.dumps(crew.config.state, default=_by_kind)])
    return code


def code_key(agent: str, tool: Tool | None) -> str:
    """Where the fingerprint of a tool's code is. Empty for a handoff and the like."""
    if tool and tool.server:
        return _server_key(agent, tool.server)
    return function_origin(tool.function) if tool and tool.function else ""


def data_key(key: str) -> str:
    """Where the fingerprint of the files that a function names is."""
    return f"files of {key}"


def _server_key(agent: str, server: str) -> str:
    return f"MCP server {server} of {agent}"


def _of_server(crew: CrewDefinition, server: McpServer, files: UserFiles) -> str:
    """Of how it is started, and of any script in the project that its command names."""
    code = UsedCode(files)
    code.words.add(server.model_dump_json(include=_LAUNCH, exclude_defaults=True))
    words, folder = (server.command or "", *server.args), crew.folder / (server.cwd or "")
    for before, word in zip(("", *words), words, strict=False):
        path = folder / word.removeprefix("${workspaceFolder}/")
        module = folder.joinpath(*word.split("."))
        for script in (Path(f"{module}.py"), module / "__main__.py") if before == "-m" else (path,):
            with suppress(OSError, ValueError):
                if script.is_relative_to(crew.folder) and script.is_file():
                    add_script(code, files, script)
    IndirectCode(files).add_to(code)
    return digest_of(sorted(code.words))


def _by_kind(value: object) -> str:
    return type(value).__name__
