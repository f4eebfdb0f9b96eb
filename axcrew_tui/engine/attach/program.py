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
from contextlib import closing, suppress
from pathlib import Path
from typing import cast

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Secret, secrets_in
from axcrew_tui.engine.playbook.owners import safe

OnOutput = Callable[[str], object]
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb")
_LAST_OUTPUT_SECONDS = 0.5  # as a child that could not be ended may keep the pipe open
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


class Program(asyncio.SubprocessProtocol):
    """With `on_output` it has pipes, and otherwise our own standard streams."""

    def __init__(self, command: Sequence[str], on_output: OnOutput | None) -> None:
        self._command, self._on_output = command, on_output
        self._process: asyncio.SubprocessTransport | None = None
        self._lifeline: int | None = None
        self._once_started: list[Callable[[], None]] = []
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._exited, self._output_ended = asyncio.Event(), asyncio.Event()

    async def run(self, environment: Mapping[str, str]) -> int:
        """Its exit code, once it and its children have ended. If this is cancelled, it ends them first."""
        # A start that is cancelled would kill the keeper alone, and then wait for the program's pipes.
        running = asyncio.ensure_future(self._run(environment))
        try:
            return await asyncio.shield(running)
        finally:
            self.stop()
            await asyncio.wait([running])

    def type(self, text: str) -> None:
        """To its input, where it has a pipe."""
        if not self._process:
            self._once_started.append(lambda: self.type(text))
        elif (pipe := self._process.get_pipe_transport(0)) and not pipe.is_closing():
            cast(asyncio.WriteTransport, pipe).write(text.encode(errors="replace"))

    def end_input(self) -> None:
        if not self._process:
            self._once_started.append(self.end_input)
        elif pipe := self._process.get_pipe_transport(0):
            pipe.close()

    def stop(self) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None
        elif not self._process:
            self._once_started.append(self.stop)
        elif sys.platform == "win32" and not self._exited.is_set():
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(self._process.get_pid())], capture_output=True
            )

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        assert self._on_output
        self._on_output(self._decoder.decode(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._output_ended.set()

    def process_exited(self) -> None:
        self._exited.set()

    async def _run(self, environment: Mapping[str, str]) -> int:
        with closing(await self._start(environment)) as self._process:
            for each in self._once_started:
                each()
            await self._exited.wait()
            if self._on_output:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._output_ended.wait(), _LAST_OUTPUT_SECONDS)
            return self._process.get_returncode() or 0

    async def _start(self, environment: Mapping[str, str]) -> asyncio.SubprocessTransport:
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
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self,
                *command,
                env={"PYTHONUNBUFFERED": "1", **environment} if pipe else environment,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.STDOUT if pipe else None,
                close_fds=watched is None,  # it gets the files that the shell gave us, such as <(…)
                start_new_session=bool(pipe),  # or it could open the terminal, and draw on the app
            )
        finally:
            if watched is not None:
                os.close(watched)
        return process
