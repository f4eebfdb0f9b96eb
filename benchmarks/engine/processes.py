"""A client at one job, in processes and a home folder of its own."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.engine.environments import Environment
from benchmarks.engine.jobs import MODELS, Job
from benchmarks.engine.script import ClientFailedError

PATIENCE = 180  # seconds for one sample
# Without these, peers download price lists, look for updates and send telemetry.
STAY_ON_LOOPBACK = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_CACHE_ENABLED": "false",
}
KEY = "scripted-key"
_PROVIDERS = {"gemini": "google-gemini", "responses": "openai-responses"}


class Process:
    """A program that has only its own home folder, and a limit on its time."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._variables = {"PATH": os.environ["PATH"], "HOME": str(home), **STAY_ON_LOOPBACK}
        self._variables |= {"AXCREW_HOME": str(home), "SCRIPTED_KEY": KEY}

    def run_to_exit(self, command: list[str]) -> dict[str, Any]:
        """The lines that it printed, and the CPU time and peak memory of it and its children."""
        self._process = self._spawn(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")), *command]
        )
        with self._bounded():
            printed, _ = self._process.communicate()
        if self._process.returncode:
            raise self._ended()
        *answers, usage = filter(None, printed.splitlines())
        cpu, memory = map(float, usage.split())
        return {"answers": answers, "cpu": cpu, "memory": memory}

    def close(self) -> None:
        with suppress(AttributeError, BrokenPipeError), self._process:
            self._kill()

    def _spawn(self, command: list[str]) -> subprocess.Popen[str]:
        with (self.home / "errors.txt").open("w") as errors:
            return subprocess.Popen(
                command,
                cwd=self.home,
                env=self._variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )

    @contextmanager
    def _bounded(self) -> Iterator[None]:
        timer = threading.Timer(PATIENCE, self._kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def _ended(self) -> ClientFailedError:
        if self._process.wait() == -signal.SIGKILL:
            return ClientFailedError(f"no answer within {PATIENCE} s")
        return ClientFailedError("it crashed\n" + (self.home / "errors.txt").read_text()[-3000:])

    def recorded(self) -> int:
        """By plain SQL: our store would raise the format of an older checkout's file."""
        path = self.home / "history.sqlite"
        if not path.exists():
            return 0
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT count(*) FROM tasks WHERE status = 'done'").fetchone()[0]


class ClientProcess(Process):
    """For a start, each sample is a new process. For other jobs, one process waits for each size."""

    def __init__(
        self, environment: Environment, job: Job, url: str, home: Path, crew_keys: dict[str, Any]
    ) -> None:
        super().__init__(home)
        self._job, self._is_ours = job, bool(environment.client.checkout)
        settings = {
            "kind": job.kind,
            "size": job.size,
            "protocol": job.protocol,
            "model": MODELS[job.protocol],
            "url": url + {"anthropic": "", "gemini": "/v1beta"}.get(job.protocol, "/v1"),
            "key": KEY,
            "instructions": "Answer the question, with the tools if there are any.",
        }
        self._command = [*environment.command, json.dumps(settings)]
        self._variables["PYTHONPATH"] = str(Path(__file__).with_name("clients"))  # for the harness
        if self._is_ours:
            (home / "crew.json").write_text(json.dumps(crew_for(settings) | crew_keys))
        if job.kind != "start":
            self._process = self._spawn(self._command)
        elif self._is_ours:
            question = f"Job start of {job.size}"
            self._command = [f"{environment.folder}/bin/axcrew-tui", "run", "crew.json", question]

    def sample(self, size: int) -> dict[str, Any]:
        before = self.recorded()
        outcome = self.run_to_exit(self._command) if self._job.kind == "start" else self._ask_for(size)
        if self._is_ours and self.recorded() < before + len(outcome["answers"]):
            raise ClientFailedError("not every task was recorded")
        return outcome

    def _ask_for(self, size: int) -> dict[str, Any]:
        with self._bounded(), suppress(BrokenPipeError):
            print(size, file=self._process.stdin, flush=True)
            for line in self._process.stdout:
                if line.startswith('{"cpu"'):
                    return json.loads(line)
        raise self._ended()


def crew_for(settings: dict[str, str]) -> dict[str, Any]:
    agent = {"name": "Assistant", "definition": settings["instructions"]} | {
        "call": {"functions": ["add"]},
        "rows": {"signature": "question -> answer"},
        "typed": {"signature": "question -> title, answer, score:number"},
        "fan": {"agents": ["Worker"]},
    }.get(settings["kind"], {})
    return {
        "defaults": {
            "provider": _PROVIDERS.get(settings["protocol"], settings["protocol"]),
            "apiURL": settings["url"],
            "providerKeyName": "SCRIPTED_KEY",
            "ai": {"model": settings["model"]},
        },
        "crew": [agent, *({"name": name} for name in agent.get("agents", ()))],
        "limits": {"maxSteps": 100},
    }
