"""Runs a program, and ends it and all its children once it or its parent has ended.

A script for Linux and macOS: `keeper.py PIPE COMMAND…`. The pipe closes even if the parent is killed. The
program stays in the parent's process group, so that it can read from the terminal and gets its Ctrl+C.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

assert sys.platform != "win32"

_GRACE_SECONDS = 2.0


def main(pipe: int, command: list[str]) -> int:
    from axcrew_tui.engine.tools.mcp.guard import _adopt_orphans, _tree

    def end_all() -> None:
        tree = _tree({os.getpid()})
        for number in (signal.SIGTERM, signal.SIGKILL):
            for process in tree:
                with suppress(OSError):
                    os.kill(process, number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while tree and time.monotonic() < deadline:
                time.sleep(0.01)
                tree = _tree({os.getpid(), *tree})

    def reap() -> None:
        with suppress(ChildProcessError):
            while True:
                process, status = os.wait()
                if process == program.pid:
                    codes.append(os.waitstatus_to_exitcode(status))
                    is_over.set()

    def watch_parent() -> None:
        os.read(pipe, 1)
        is_over.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):  # those are for the others
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    _adopt_orphans()
    os.set_inheritable(pipe, False)
    try:
        program = subprocess.Popen(command, close_fds=False)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 126
    codes, is_over = list[int](), threading.Event()
    for job in (reap, watch_parent):
        threading.Thread(target=job, daemon=True).start()
    is_over.wait()
    end_all()
    code = codes[0] if codes else -signal.SIGKILL
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3]))
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
