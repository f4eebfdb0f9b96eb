"""Runs a server, and ends its whole process tree once the server or the client has ended.

A script for Linux and macOS: `guard.py CLIENT_PID COMMAND…`, as the leader of a new process group. It is a
process of its own because a client that is killed cleans up nothing. On Windows a job object does this.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

assert sys.platform != "win32"

_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0  # less than the SDK waits before it kills the guard too
_PR_SET_CHILD_SUBREAPER = 36


def main(client: int, command: list[str]) -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    _adopt_orphans()
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    with Path(os.devnull).open() as nothing:  # the pipes must close when the server ends
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    try:
        while not signals and os.getppid() == client:
            if (code := _reap().get(server.pid)) is not None:
                how = f"(Exit code {code}.)" if code >= 0 else f"(Ended by signal {-code}.)"
                print(how, file=sys.stderr, flush=True)
                break
            time.sleep(_POLL_SECONDS)
    finally:
        _end_tree()


def _adopt_orphans() -> None:
    """So that a process which leaves the group and loses its parent can still be found."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _reap() -> dict[int, int]:
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _end_tree() -> None:
    tree = _tree(set())
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in tree:
            with suppress(OSError):
                os.kill(process, number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while tree and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS / 4)
            _reap()
            tree = _tree(tree)
    os.killpg(os.getpid(), signal.SIGKILL)  # also whatever the table missed


def _tree(known: set[int]) -> set[int]:
    """Those still running of our group, of `known`, and of all their descendants."""
    me, table = os.getpid(), _processes()
    tree = {pid for pid, _, group in table if group == me or pid in known}
    while children := {pid for pid, parent, _ in table if parent in tree} - tree:
        tree |= children
    return tree - {me}


def _processes() -> list[tuple[int, int, int]]:
    """Each process with its parent and its group."""
    table = []
    if sys.platform == "linux":  # a slim container has no `ps`
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, ValueError):
                _, parent, group = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:3]
                table.append((int(folder.name), int(parent), int(group)))
    else:
        command = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
        with suppress(OSError), subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
            rows = map(bytes.split, ps.communicate()[0].splitlines())
            table = [(int(pid), int(parent), int(group)) for pid, parent, group in rows if int(pid) != ps.pid]
    return table


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
