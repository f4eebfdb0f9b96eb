"""The attached program as a child process."""

import asyncio
import codecs
import itertools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Secret, secrets_in
from axcrew_tui.engine.playbook.owners import safe

OnOutput = Callable[[str], object]
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb")
_PROVIDER_KEY = re.compile(r"\b(?:sk-|gsk_|xai-|pplx-|hf_|AIza)(?=[\w-]*[\dA-Z])[\w-]{20,}")


def name_of(command: Sequence[str]) -> str:
    """Its script, its module, or else the command itself."""
    scripts = [Path(word).name for word in command if word.endswith(SCRIPTS) and "\n" not in word]
    modules = [word for option, word in itertools.pairwise(command) if option == "-m"]
    return next(iter([*scripts, *modules]), Path(command[0]).name if command else "attached")


def path_of(command: Sequence[str], folder: Path) -> Path:
    """What names the program from run to run: its script, or else its name in that folder."""
    name = name_of(command)
    scripts = (folder / word for word in command if word.endswith(SCRIPTS) and Path(word).name == name)
    script = next(scripts, folder / name)
    return script.parent.resolve() / script.name if name.endswith(SCRIPTS) else folder.resolve() / safe(name)


def secrets_of(command: Sequence[str]) -> Iterator[Secret]:
    """By an option's or a variable's name, also inside `sh -c`, and by the look of a provider's key."""
    line = " ".join(command)
    for words in (command, [word.strip("'\";") for word in line.split()]):
        for before, word in itertools.pairwise(["", *words]):
            name, is_assigned, value = word.partition("=")
            if before.startswith("-"):
                yield from secrets_in({before.lstrip("-"): word})
            yield from secrets_in({name.lstrip("-"): value.strip("'\"")} if is_assigned else {"": word})
    yield from (Secret.named("API_KEY", key) for key in _PROVIDER_KEY.findall(line))


def check_command(command: Sequence[str]) -> None:
    if command and not shutil.which(command[0]):
        hint = "Put the whole command after --, such as: axcrew-tui attach -- python my_agent.py"
        raise CrewError("input", f"The command '{command[0]}' was not found, or cannot be run.", hint)


class Program:
    """With `on_output` it has pipes, and otherwise our own standard streams."""

    def __init__(self, command: Sequence[str], on_output: OnOutput | None) -> None:
        self._command, self._on_output = command, on_output
        self._process: asyncio.subprocess.Process | None = None
        self._lifeline: int | None = None
        self._typed_ahead: list[Callable[[], None]] = []

    async def run(self, environment: Mapping[str, str]) -> int:
        """Its exit code, once it and its children have ended. If this is cancelled, it ends them first."""
        command, watched = list(self._command), None
        if sys.platform == "win32":
            command[0] = shutil.which(command[0]) or command[0]
        else:
            watched, self._lifeline = os.pipe()
            os.set_inheritable(watched, True)
            keeper = str(Path(__file__).with_name("keeper.py"))
            command = [sys.executable, "-I", "-S", keeper, str(watched), *command]
        pipe = subprocess.PIPE if self._on_output else None
        try:
            process = self._process = await asyncio.create_subprocess_exec(
                *command,
                env={"PYTHONUNBUFFERED": "1", **environment} if pipe else environment,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.STDOUT if pipe else None,
                close_fds=watched is None,  # it gets the files that the shell gave us, such as <(…)
                start_new_session=bool(pipe),  # or it could open the terminal, and draw on the app
            )
        except BaseException:
            self.stop()
            raise
        finally:
            if watched is not None:
                os.close(watched)
        for typed in self._typed_ahead:
            typed()
        ending = asyncio.ensure_future(self._wait(process))
        try:
            return await asyncio.shield(ending)
        finally:
            self.stop()
            await asyncio.wait([ending])

    def type(self, text: str) -> None:
        """To its input, where it has a pipe."""
        if not self._process:
            self._typed_ahead.append(lambda: self.type(text))
        elif self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(text.encode(errors="replace"))

    def end_input(self) -> None:
        if not self._process:
            self._typed_ahead.append(self.end_input)
        elif self._process.stdin:
            self._process.stdin.close()

    def stop(self) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None
        elif sys.platform == "win32" and self._process and self._process.returncode is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self._process.pid)], capture_output=True)

    async def _wait(self, process: asyncio.subprocess.Process) -> int:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while self._on_output and process.stdout and (data := await process.stdout.read(1 << 16)):
            self._on_output(decoder.decode(data))
        return await process.wait()
