"""Commands that are interrupted at any moment, or cannot write."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support.provider import Reply, call
from tests.support.waiting import wait_for

resource = pytest.importorskip("resource", reason="needs POSIX")
COMMAND = [sys.executable, "-m", "axcrew_tui"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
STUCK = """
import asyncio, pathlib, signal, time

def _report():
    stop = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *given: (stop(*given), pathlib.Path("heard").touch()))
    pathlib.Path("called").touch()

async def block():
    _report()
    for _ in range(1000):  # a signal that comes just before a sleep waits for its end
        time.sleep(0.1)

async def ignore():
    _report()
    while True:
        try:
            await asyncio.sleep(100)
        except asyncio.CancelledError:
            pass
"""
# Sends the signal as the import of a module begins, from a finaliser if so asked.
AT_IMPORT = """
import signal, sys
from axcrew_tui.cli import main

module, number, is_lost = sys.argv.pop(1), int(sys.argv.pop(1)), sys.argv.pop(1) == "True"

class Finaliser:
    def __del__(self):
        signal.raise_signal(number)

def hear(event, arguments):
    if event == "import" and arguments[0] == module:
        Finaliser() if is_lost else signal.raise_signal(number)

sys.addaudithook(hear)
main()
"""


@pytest.fixture
def crew_file(write, direct, provider):
    provider.respond = lambda request: "Fine"
    return write("crew.json", {"crew": [direct | {"name": "Helper", "functions": ["Calculate"]}]})


@pytest.mark.parametrize(
    ("module", "stop", "is_lost"),
    [("click", signal.SIGINT, False), ("aiohttp", signal.SIGTERM, False), ("aiohttp", signal.SIGINT, True)],
)
def test_a_signal_during_the_imports(provider, crew_file, module, stop, is_lost):
    script = [sys.executable, "-c", AT_IMPORT, module, str(int(stop)), str(is_lost)]
    done = subprocess.run([*script, "run", crew_file, "Hello"], timeout=60, **PIPES)
    assert (done.returncode, done.stdout, done.stderr, provider.requests) == (130, "", "Interrupted.\n", [])


def test_a_signal_at_any_later_moment_leaves_exit_code_output_and_record_agreed(provider, crew_file, command):
    provider.respond = lambda r: Reply("Fine", pause=0.01) if r.results else call("Calculate", expression="1")
    chance, statuses = random.Random(3), []
    for stop in (signal.SIGINT, signal.SIGTERM) * 2:
        provider.requests.clear()
        with subprocess.Popen([*COMMAND, "run", crew_file, "Hello", "--json"], **PIPES) as process:
            wait_for(lambda: provider.requests, process)
            time.sleep(chance.uniform(0, 0.02))  # no wait: it picks the moment
            process.send_signal(stop)
            output, errors = process.communicate(timeout=60)
        assert "Traceback" not in errors
        if output:
            is_done = json.loads(output)["outputs"] == {"reply": "Fine"}
            assert process.returncode == 130 or (is_done and process.returncode == 0)
        statuses.insert(0, "cancelled" if '"cancelled"' in output else "done")
    assert [task["status"] for task in json.loads(command("history", "--json").stdout)] == statuses


@pytest.mark.parametrize("function", ["block", "ignore"])
def test_a_function_that_will_not_stop_is_left_behind(provider, direct, write, command, tmp_path, function):
    write("stuck.py", STUCK)
    crew = write(
        "crew.json", {"modules": ["stuck.py"], "crew": [direct | {"name": "A", "functions": [function]}]}
    )
    provider.script(call(function))
    with subprocess.Popen([*COMMAND, "run", crew, "Hello"], **PIPES) as process:
        wait_for((tmp_path / "called").exists, process)
        process.send_signal(signal.SIGTERM)
        wait_for((tmp_path / "heard").exists, process)  # two at the same moment may merge into one
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, "")
    assert errors.endswith("Interrupted, without waiting for what would not stop.\n")


def test_a_full_disk_costs_neither_the_answer_nor_the_history(crew_file, command):
    command("run", crew_file, "First")
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*COMMAND, "run", crew_file, "Second"], env=variables, **full, **PIPES)
    assert (done.returncode, done.stdout, done.stderr.count("warning: ")) == (0, "Fine\n", 1)
    assert "disk has room" in done.stderr
    assert "First" in command("history").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("form", ["--json", "--events"])
def test_output_that_cannot_be_written_is_a_failure(crew_file, form):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([*COMMAND, "run", crew_file, "Hello", form], **PIPES | {"stdout": full})
    assert (done.returncode, done.stderr) == (1, "error: The output: No space left on device.\n")


def test_a_read_only_history_can_be_read(crew_file, command, home):
    bound = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []  # modes don't bind root
    if bound and not (shutil.which("setpriv") and subprocess.run([*bound, "true"]).returncode == 0):
        pytest.skip("root can write anywhere")
    command("run", crew_file, "First")
    (home / "history.sqlite").chmod(0o400)
    home.chmod(0o500)
    done = subprocess.run([*bound, *COMMAND, "run", crew_file, "Second", "--continue", "last"], **PIPES)
    home.chmod(0o700)
    assert (done.returncode, done.stdout, done.stderr.count("cannot be saved")) == (0, "Fine\n", 1)


def test_init_on_a_full_disk_fails_and_leaves_no_empty_file(tmp_path):
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*COMMAND, "init", "new"], env=variables, **full, **PIPES)
    assert (done.returncode, "cannot be written" in done.stderr) == (2, True)
    assert [path for path in (tmp_path / "new").rglob("*") if path.is_file()] == []
