"""The peer: the OpenAI Agents SDK in an environment of its own, and the server that it talks to."""

import asyncio
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

from axcrew_tui import CrewError
from axcrew_tui.engine.models import embedded
from benchmarks.engine.peers import CLIENTS

SDK = CLIENTS["openai-agents"]
CHECKOUT = Path(__file__).parents[2]


class Peer:
    def __init__(self, environments: Path, model: str, api_url: str) -> None:
        self._python = _install(environments.absolute() / SDK.name)
        self._endpoint = endpoint_of(model, api_url)

    def run_job(self, job: dict) -> list[dict]:
        process = subprocess.run(
            [self._python, "-m", "benchmarks.jobs.with_openai_agents"],
            input=json.dumps({"job": job, **self._endpoint}),
            cwd=CHECKOUT,
            env={"PATH": os.environ["PATH"], "OPENAI_AGENTS_DISABLE_TRACING": "1"},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return json.loads(process.stdout)


def _install(folder: Path) -> Path:
    python, installed = folder / "bin/python", folder / "installed-for-jobs.txt"
    wanted = SDK.package + SDK.versions
    if not installed.exists() or installed.read_text() != wanted:
        venv.create(folder, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", wanted, "pyyaml"], check=True)
        installed.write_text(wanted)
    return python


def endpoint_of(choice: str, api_url: str) -> dict[str, str]:
    """The server at `api_url`, or else the embedded model's own, which is started."""
    if api_url:
        return {"model": choice, "url": api_url, "key": "none"}
    provider, _, model = choice.partition("/")
    if provider != "local":
        sys.exit("For a peer, a model other than the embedded one needs --api-url.")
    model = model or embedded.DEFAULT_MODEL
    try:
        server = asyncio.run(embedded.serve(model, lambda *_: None))
    except CrewError as error:
        sys.exit(str(error))
    return {"model": model, "url": server.url, "key": server.key}
