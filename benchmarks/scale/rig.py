"""A project folder with a data folder of its own, in which processes are run and measured."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.scale.inputs import Inputs

HERE = Path(__file__).parent
# A process starts with its parent's peak memory as its own, so a small one stands in between.
_METER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024


class Figures(NamedTuple):
    seconds: float  # of CPU, with start-up and any MCP server's
    memory: int
    disk: int


class Rig:
    """A step with an empty label only prepares for others, and is left out of the table."""

    def __init__(self, folder: Path, url: str, seed: int) -> None:
        folder.mkdir(parents=True)
        self.folder, self.inputs = folder.absolute(), Inputs(seed)
        self.model = {"apiURL": url, "ai": {"model": "scripted"}, "price": {"input": 0.01, "output": 0.04}}
        self.figures: dict[str, Figures] = {}

    def write(self, name: str, content: Any) -> None:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        path.write_text(text, encoding="utf-8")

    def write_crew(self, **agent: Any) -> None:
        """crew.json, whose first agent has the functions of functions.py."""
        own = {"name": "Helper", "definition": self.inputs.text(120)}
        own["functions"] = ["Lookup", "ReadFile", "LoadOrders", "CountOrders", "AddOrder"]
        crew = [own | self.model | agent, {"name": "Worker"} | self.model]
        limits, modules = {"maxSteps": 10**6, "maxCalls": 10**6}, [str(HERE / "functions.py")]
        self.write("crew.json", {"crew": crew, "limits": limits, "modules": modules})

    def command(self, label: str, *arguments: object, text: str = "", exit_code: int = 0) -> None:
        with self.process(label, "axcrew_tui", *arguments, exit_code=exit_code) as process:
            process.communicate(text)

    def program(self, label: str, *arguments: object) -> None:
        """One of programs.py."""
        with self.process(label, "benchmarks.scale.programs", *arguments) as process:
            process.communicate()

    @contextmanager
    def process(self, label: str, *arguments: object, exit_code: int = 0) -> Iterator[subprocess.Popen[str]]:
        before, log = self._disk(), self.folder.with_name(f"{self.folder.name}.log")
        with (
            log.open("w") as errors,
            subprocess.Popen(
                [sys.executable, "-S", "-c", _METER, sys.executable, "-m", *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | {"AXCREW_HOME": str(self.folder), "PYTHONPATH": str(HERE.parents[1])},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            ) as process,
        ):
            yield process
        said, seconds, memory = f".{log.read_text(encoding='utf-8')}".rsplit(maxsplit=2)
        if process.returncode != exit_code:
            sys.exit(f"{arguments} ended with code {process.returncode}:\n{said[-2000:]}")
        if label:
            self.figures[label] = Figures(float(seconds), int(memory) * _MEMORY_UNIT, self._disk() - before)

    def _disk(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())
