"""An environment for each client: a peer from its registry, or a wheel of a checkout."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.engine.peers import Client


@dataclass(frozen=True)
class Environment:
    client: Client
    folder: Path
    version: str
    command: list[str]  # runs the client's file


def install(client: Client, folder: Path) -> Environment:
    print(f"Preparing {client.name}", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    return _with_npm(client, folder) if client.on_node else _with_uv(client, folder)


def _with_uv(client: Client, folder: Path) -> Environment:
    python = str(folder / "bin/python")
    if not Path(python).exists():
        _run("uv", "venv", "--quiet", "--python", client.python or sys.executable, folder)
    pip = ("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", python)
    if client.checkout:
        with tempfile.TemporaryDirectory() as wheels:
            _run("uv", "build", "--quiet", "--wheel", "--out-dir", wheels, client.checkout)
            _run(*pip, "--reinstall-package", client.package, *Path(wheels).glob("*.whl"))
    else:
        _install_once(client, folder, *pip)
    version = _run(python, "-c", f"import importlib.metadata as m; print(m.version({client.package!r}))")
    return Environment(client, folder, version, [python, str(client.path)])


def _with_npm(client: Client, folder: Path) -> Environment:
    # Its install scripts only write instructions for coding tools into the current folder.
    _install_once(client, folder, "npm", "install", "--ignore-scripts", "--prefix", folder)
    version = json.loads((folder / "node_modules" / client.package / "package.json").read_text())["version"]
    script = shutil.copy(client.path, folder)  # Node looks for packages beside the script
    return Environment(client, folder, f"{version} on Node {_run('node', '-v')}", ["node", str(script)])


def _install_once(client: Client, folder: Path, *installer: str | Path) -> None:
    wanted, installed = [client.package + client.versions, *client.companions], folder / "installed.txt"
    if not installed.exists() or installed.read_text().splitlines() != wanted:
        _run(*installer, *wanted)
        installed.write_text("\n".join(wanted))


def _run(*command: str | Path) -> str:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} is not on the PATH. Install it, or leave this client out with --clients.")
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
