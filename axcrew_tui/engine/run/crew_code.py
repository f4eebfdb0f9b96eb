"""What a task's record keeps of the user's code, so that a replay can tell what has changed since."""

import json
from contextlib import suppress
from typing import NamedTuple

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.mcp_server import McpServer
from axcrew_tui.engine.core.tool import Tool, function_origin
from axcrew_tui.engine.tools.builtin import is_builtin
from axcrew_tui.engine.tools.fingerprints import fingerprint
from axcrew_tui.engine.tools.source_index import ALL, digest_of
from axcrew_tui.engine.tools.used_code import UsedCode, UserFiles

STATE = "state"  # the key of the state that the crew file starts with
_LAUNCH = {"command", "args", "env", "cwd", "url", "sse_url", "mcp_endpoint", "tools", "disabled_tools"}
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")


class CrewCode(NamedTuple):
    """The fields of a `CodeLoaded`."""

    fingerprints: dict[str, str]
    servers: dict[str, list[str]]


def code_of(crew: CrewDefinition) -> CrewCode:
    code, files = CrewCode({}, {}), UserFiles()
    names = [name for agent in crew.config.crew for name in agent.functions]
    for name in dict.fromkeys([*names, *(stage.function for stage in crew.all_stages.values())]):
        if name in crew.functions and not is_builtin(crew.functions[name]):
            code.fingerprints[function_origin(name)] = fingerprint(crew.functions[name], files)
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


def _server_key(agent: str, server: str) -> str:
    return f"MCP server {server} of {agent}"


def _of_server(crew: CrewDefinition, server: McpServer, files: UserFiles) -> str:
    """Of how it is started, and of any script in the project that its command names."""
    code = UsedCode(files)
    code.words.add(server.model_dump_json(include=_LAUNCH, exclude_defaults=True))
    for word in (server.command or "", *server.args):
        path = crew.folder / (server.cwd or "") / word.removeprefix("${workspaceFolder}/")
        with suppress(OSError, ValueError):
            if path.suffix in _SCRIPTS and path.is_relative_to(crew.folder) and path.is_file():
                if path.suffix == ".py" and (module := files.module_at(path)):
                    code.add(module, ALL)
                else:
                    code.words.add(path.read_text(encoding="utf-8"))
    return digest_of(sorted(code.words))


def _by_kind(value: object) -> str:
    return type(value).__name__
