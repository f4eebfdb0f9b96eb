"""A program in a pseudo-terminal: what it writes and when, and what that costs it."""

import os
import re
import signal
import subprocess
import termios
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

WIDTH, HEIGHT = 140, 40
ENTER, ESCAPE, PAGE_UP, END = "\r", "\x1b", "\x1b[5~", "\x1b[F"
UP, F12 = "\x1b[A", "\x1b[24~"
_BACKSPACE = "\x7f"
_PATIENCE = 60
_QUIET_SECONDS = 0.25
_KEY_SECONDS = 0.073  # a fast typist, and out of step with the frames
_LETTER = re.compile(rb"[\xe4-\xe9][\x80-\xbf]{2}")


def control(letter: str) -> str:
    return chr(ord(letter) & 0x1F)


def delays(sent: Mapping[int, float], seen: Iterable[tuple[int, float]]) -> Iterator[float]:
    """Of things that are numbered in the order of sending. One has arrived once it or a later one is seen."""
    waiting = sorted(sent, reverse=True)
    for number, moment in seen:
        while waiting and number in sent and waiting[-1] <= number:
            yield moment - sent[waiting.pop()]


class Terminal:
    """Times are those of `time.monotonic`."""

    def __init__(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> None:
        self._end, far_end = os.openpty()
        termios.tcsetwinsize(far_end, (HEIGHT, WIDTH))
        self._output = bytearray()
        self._lengths: list[int] = []  # of the output, after each read
        self._times: list[float] = []
        self._letter = 0x4E00  # each key is a letter that has not been on the screen before
        self.started = time.monotonic()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
        self._process = subprocess.Popen(
            command, cwd=folder, env=variables, start_new_session=True, **streams
        )
        os.close(far_end)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._process.kill()
        self._process.wait()
        self._reader.join(5)
        os.close(self._end)

    @property
    def cpu(self) -> float:
        """The seconds that all of its threads have used."""
        return time.clock_gettime(~self._process.pid << 3 | 2)  # what clock_getcpuclockid gives

    @property
    def megabytes(self) -> float:
        """The most memory that it has held."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def press(self, keys: str) -> float:
        moment, data = time.monotonic(), keys.encode()
        while data:
            data = data[os.write(self._end, data) :]
        return moment

    def paste(self, text: str) -> float:
        return self.press(f"\x1b[200~{text}\x1b[201~")

    def resize(self, width: int) -> float:
        moment = time.monotonic()
        termios.tcsetwinsize(self._end, (HEIGHT, width))
        self._process.send_signal(signal.SIGWINCH)
        return moment

    def shown(self, text: str, since: float = 0) -> float:
        """Waits for text of one style, and says when it came."""
        wanted, deadline = text.encode(), time.monotonic() + _PATIENCE
        start = self._length_at(since)
        while time.monotonic() < deadline and self._process.poll() is None:
            length = self._length_at(time.monotonic())
            if (found := self._output.find(wanted, start, length)) >= 0:
                return self._time_of(found + len(wanted))
            start = max(length - len(wanted), start)
            time.sleep(0.005)
        time.sleep(0.1)  # for a traceback
        ending = re.sub(r"\x1b\[[\d;?]*\w| {3,}", "", self._output[-60_000:].decode(errors="replace"))
        raise TimeoutError(f"'{text}' was never shown. The output ends:\n{ending[-1500:]}")

    def sightings(self, pattern: re.Pattern[bytes]) -> Iterator[tuple[re.Match[bytes], float]]:
        for match in pattern.finditer(self._output[: self._lengths[-1]]):
            yield match, self._time_of(match.end())

    def settled(self, since: float = 0, quiet: float = _QUIET_SECONDS) -> float:
        """Waits until it has drawn something and come to rest, and says when it drew last."""
        for _ in range(int(_PATIENCE / quiet)):
            cpu, now = self.cpu, time.monotonic()
            time.sleep(quiet)
            if self._times and since < self._times[-1] < now and self.cpu - cpu < quiet / 20:
                return self._times[-1]
        raise TimeoutError("The screen never came to rest.")

    def response(self, act: Callable[[], float]) -> float:
        """The seconds from an action to the last that it made the program draw."""
        moment = act()
        return self.settled(moment, quiet=0.05) - moment

    @contextmanager
    def typing(self) -> Iterator[list[float]]:
        """Types all the while. Afterwards the list has the seconds that each key took to show."""
        pressed: dict[int, float] = {}
        waits: list[float] = []
        done = threading.Event()

        def type_on() -> None:
            while not done.wait(_KEY_SECONDS if pressed else 0.01):
                self._letter += 1
                pressed[self._letter] = self.press(chr(self._letter))

        typist = threading.Thread(target=type_on, daemon=True)
        typist.start()
        try:
            yield waits
        finally:
            done.set()
            typist.join()
        self.shown(chr(self._letter))
        waits += delays(
            pressed, ((ord(found[0].decode()), moment) for found, moment in self.sightings(_LETTER))
        )
        self.response(lambda: self.press(_BACKSPACE * len(pressed)))

    def _read(self) -> None:
        with suppress(OSError):  # the program has ended
            while data := os.read(self._end, 1 << 16):
                self._output += data
                self._times.append(time.monotonic())
                self._lengths.append(len(self._output))

    def _length_at(self, moment: float) -> int:
        reads = bisect_left(self._times, moment, hi=len(self._lengths))
        return self._lengths[reads - 1] if reads else 0

    def _time_of(self, length: int) -> float:
        return self._times[bisect_left(self._lengths, length)]
