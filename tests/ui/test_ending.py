"""However the app ends, a real terminal gets its screen and its modes back."""

import os
import select
import signal
import subprocess
import sys

import pytest

termios = pytest.importorskip("termios")

TAKEN, GIVEN_BACK = "\x1b[?1049h", "\x1b[?1049l"
KEY = "sk-live-4f9a8b7c6d5e"
BUGS = """
from axcrew_tui.ui.commands.view.commands import ViewCommands
from axcrew_tui.ui.app.main_screen import MainScreen

def fail(*_, **__):
    unsaid = "a local " + "variable"
    raise ValueError("refused " + open(".env").read())

async def fail_later(_):
    fail()
"""


def ended(arguments, *, before="", when="", then=None):
    """The exit code, and what was printed after the screen was given back."""
    near, far = os.openpty()
    termios.tcsetwinsize(far, (40, 140))
    modes, output = termios.tcgetattr(far), b""
    program = f"{before}\nfrom axcrew_tui.cli import main\nmain()"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far)
    process = subprocess.Popen([sys.executable, "-c", program, *arguments], start_new_session=True, **streams)
    try:
        for _ in range(5000):
            has_ended = process.poll() is not None
            if select.select([near], [], [], 0.01)[0]:
                output += os.read(near, 1 << 16)
            elif has_ended:
                break
            if then and when.encode() in output:
                then, _ = None, then(process, near)
        assert termios.tcgetattr(far) == modes
    finally:
        process.kill()
        os.close(near)
        os.close(far)
    _, given_back, after = output.decode().rpartition(GIVEN_BACK)
    assert given_back and TAKEN not in after
    return process.wait(), after


@pytest.mark.parametrize(
    ("name", "when"), [("SIGHUP", TAKEN), ("SIGTERM", "Playbook"), ("SIGINT", "To Helper")]
)
def test_a_signal_ends_it_while_it_opens_and_afterwards(crew_file, name, when):
    code, printed = ended(
        [crew_file()], when=when, then=lambda app, _: app.send_signal(getattr(signal, name))
    )
    assert (code, "Traceback" in printed) == (130, False)


SLOW_CERTIFICATES = """
import os, signal, ssl, threading, time

def read(_):
    ssl.SSLContext.set_default_verify_paths = lambda _: None
    os.kill(os.getpid(), signal.SIGTERM)
    threading.main_thread().join()
    time.sleep(0.3)
    print("Certificates read", flush=True)

ssl.SSLContext.set_default_verify_paths = read
"""


def test_the_process_outlasts_the_reading_of_certificates(crew_file):
    code, printed = ended([crew_file()], before=SLOW_CERTIFICATES)
    assert (code, "Certificates read" in printed) == (130, True)


@pytest.mark.parametrize(
    "bug", ["MainScreen.__init__ = fail", "ViewCommands.do_zoom = fail", "ViewCommands.do_zoom = fail_later"]
)
def test_a_crash_is_told_once_without_variables_or_keys(crew_file, write, bug):
    write(".env", f"SERVICE_KEY={KEY}")
    code, printed = ended(
        [crew_file()], before=BUGS + bug, when="To Helper", then=lambda _, keys: os.write(keys, b"\x1bOR")
    )
    assert code == 1
    assert "ValueError: refused SERVICE_KEY=[redacted]" in printed
    assert (printed.count("Traceback"), printed.count("Please report it")) == (1, 1)
    assert not any(text in printed for text in (KEY, "a local variable", "NOTE"))
