"""The jobs that have a goal: a share of what the baseline takes, or a limit."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.app import texts
from benchmarks.app.records import FIRST_WORD, record_conversation
from benchmarks.app.stage import CREW, READY, Stage, send
from benchmarks.app.terminal import END, ENTER, F12, PAGE_UP, UP, WIDTH, Terminal, control, delays
from tests.support.provider import Reply

COLUMNS = ("Job", "axcrew-tui", "Baseline", "Ratio", "Goal", "Met")
_FRAME, _TWO_FRAMES = 17, 33
_IDLE = 2  # ms a second, which `top` shows as 0.2% of a core
_MARKS_A_STREAM = 10_000
_TAKEN_AS_EQUAL = 1.25  # two medians of the same keys differ by this much


class Result(NamedTuple):
    job: str
    unit: str
    ours: float
    baseline: float | None = None
    share: float | None = None  # of the baseline
    limit: float | None = None

    def cells(self) -> list[str]:
        def amount(value: float | None) -> str:
            return "" if value is None else f"{value:,.{0 if value >= 10 else 1}f} {self.unit}"

        ratio = f"{self.ours / self.baseline:.2f}×" if self.baseline else ""
        goal = f"{self.share:g}×" if self.share else amount(self.limit)
        most = self.share * self.baseline if self.share and self.baseline else self.limit
        met = "" if most is None else "yes" if self.ours <= most else "no"
        return [self.job, amount(self.ours), amount(self.baseline), ratio, goal, met]


def start(stage: Stage) -> Iterator[Result]:
    """With no arguments, so the bundled crews are listed too."""

    def milliseconds(terminal: Terminal, *texts: str) -> list[float]:
        with terminal:
            return [(terminal.shown(text) - terminal.started) * 1000 for text in texts]

    rounds = [
        (*milliseconds(stage.app(), "Playbook", READY), *milliseconds(stage.baseline(), "Metrics"))
        for _ in range(10)
    ]
    panes, crew, baseline = map(median, zip(*rounds[1:], strict=True))  # the first compiles
    yield Result("Start to a first frame that shows the panes", "ms", panes, baseline, share=1)
    yield Result("Start to the crew in those panes", "ms", crew, baseline)


def first_answer(stage: Stage) -> Iterator[Result]:
    """Three seconds after the start, as a user first types."""
    models = {"OpenAI": ("openai", "/v1"), "Anthropic": ("anthropic", ""), "Gemini": ("google-gemini", "")}
    stage.write(".env", "KEY=scripted")
    for label, (provider, path) in models.items():
        stage.write_crew(
            {"provider": provider, "apiURL": stage.provider.url + path, "providerKeyName": "KEY"}
        )
        stage.provider.script(Reply(f"**{texts.LAST_WORD}**"))
        with stage.app(CREW) as terminal:
            time.sleep(max(terminal.started + 3 - terminal.shown(READY), 0))
            sent = send(terminal)
            wait = terminal.shown(texts.LAST_WORD) - sent
        yield Result(f"The first Enter to its answer, on {label}'s protocol", "ms", wait * 1000, limit=100)


def stream(stage: Stage) -> Iterator[Result]:
    def cpu(terminal: Terminal) -> float:
        stage.provider.script(Reply(texts.chunks(texts.markdown(12_000), 24), pause=1 / 50))
        before, sent = terminal.cpu, send(terminal)
        terminal.settled(terminal.shown(texts.LAST_WORD, sent) - 0.001)
        return (terminal.cpu - before) * 1000

    yield Result(
        "CPU to stream 12 KB of Markdown at 50 chunks a second", "ms", *_both(stage, cpu), share=0.25
    )


def long_stream(stage: Stage) -> Iterator[Result]:
    """The baseline falls seconds behind here, so it is left out."""
    with _warm(stage, stage.ready_app()) as terminal:
        stage.provider.script(Reply(texts.marked_chunks(texts.markdown(90_000), 64, 0), pause=1 / 200))
        yield from _waits("100 KB streams", stage, terminal, streams=1)


def eight_agents(stage: Stage) -> Iterator[Result]:
    names = [f"Writer{letter}" for letter in "ABCDEFGH"]
    stage.write_crew({"agents": names}, *({"name": name} for name in names))
    with _warm(stage, stage.ready_app()) as terminal:
        pieces = [texts.marked_chunks(texts.markdown(6000 + n), 24, n * _MARKS_A_STREAM) for n in range(8)]
        stage.provider.script(
            Reply(calls=[(name, {"message": "Write"}) for name in names]),
            *(Reply(each, pause=1 / 50) for each in pieces),
            Reply("Done."),
        )
        yield from _waits("eight agents stream", stage, terminal, streams=8)


def long_chat(messages: int, stage: Stage) -> Iterator[Result]:
    record_conversation(stage, turns=messages // 2)
    with stage.ready_app() as terminal, stage.ready_app() as beside:
        pressed = choose_conversation(terminal)
        opened = terminal.shown(texts.LAST_WORD, pressed) - pressed
        loaded = terminal.settled(pressed) - pressed
        key, empty = map(
            median, zip(*((_key_wait(terminal), _key_wait(beside)) for _ in range(25)), strict=True)
        )
        scroll = median(terminal.response(partial(terminal.press, PAGE_UP)) for _ in range(9))
        resize = median(terminal.response(partial(terminal.resize, WIDTH + n)) for n in range(1, 6))
        terminal.response(partial(terminal.press, control("f")))
        search = max(terminal.response(partial(terminal.press, letter)) for letter in FIRST_WORD)
        terminal.shown("1 of 1", pressed)
        memory = terminal.megabytes
    chat = f"{messages:,} messages"
    yield Result(f"Open {chat}", "ms", opened * 1000, limit=200)
    yield Result(f"Have all of {chat} read", "ms", loaded * 1000)
    yield Result(f"Key to screen at {chat}, against an empty chat", "ms", key, empty, share=_TAKEN_AS_EQUAL)
    yield Result(f"Scroll {chat} by a page", "ms", scroll * 1000, limit=_TWO_FRAMES)
    yield Result(f"Resize {chat}", "ms", resize * 1000, limit=200)
    yield Result(f"Search {chat}, the slowest letter", "ms", search * 1000, limit=200)
    yield Result(f"Memory at {chat}", "MB", memory, limit=120 if messages <= 5000 else None)


def idle(stage: Stage) -> Iterator[Result]:
    """Textual's own reader of keys wakes ten times a second, so nothing reaches zero."""

    def cpu(terminal: Terminal) -> float:
        time.sleep(1)
        before = terminal.cpu
        time.sleep(4)
        return (terminal.cpu - before) * 1000 / 4

    yield Result("CPU of an idle second", "ms", *_both(stage, cpu), limit=_IDLE)


def cursor(stage: Stage) -> Iterator[Result]:
    """In the debug layout of a resumed task of 10,000 steps, going up from its end."""
    record_conversation(stage, turns=1, tool_calls=4999)
    with stage.ready_app() as terminal:
        terminal.settled(terminal.shown(texts.LAST_WORD, choose_conversation(terminal)) - 0.001)
        terminal.settled(terminal.press(F12), quiet=1)
        terminal.settled(terminal.press(END), quiet=1)
        moves, cpu, inspections = list[float](), terminal.cpu, dict[str, list[float]](model=[], tool=[])
        for number in range(9998, 9898, -1):
            pressed = terminal.press(UP)
            moves.append((terminal.shown("▎", pressed) - pressed) * 1000)
            shown = terminal.shown(f"New since step 1.{number - 2}" if number % 2 else "Arguments", pressed)
            inspections["model" if number % 2 else "tool"].append((shown - pressed) * 1000)
            time.sleep(0.08)
        cpu = (terminal.cpu - cpu) * 1000 / len(moves)
        yield Result("A key to the cursor, in 10,000 steps: median", "ms", median(moves), limit=_FRAME)
        yield Result("The same, 95th percentile", "ms", quantiles(moves, n=20)[-1], limit=_FRAME)
        for kind, waits in inspections.items():
            yield Result(f"The key to its {kind} call in the inspector: median", "ms", median(waits))
        yield Result("All the CPU that such a key takes", "ms", cpu)
        terminal.settled(terminal.press(END), quiet=1)
        cpu, pressed = terminal.cpu, terminal.press("o")
        wait = terminal.shown("Helper reply", pressed) - pressed
        yield Result("A key to the origin of a value in its answer", "ms", wait * 1000, limit=100)
        yield Result("The CPU until then", "ms", (terminal.cpu - cpu) * 1000)


def choose_conversation(terminal: Terminal) -> float:
    """Resumes the newest, and says when Enter was pressed."""
    terminal.settled(terminal.shown(FIRST_WORD, terminal.press(control("o"))) - 0.001)
    return terminal.press(ENTER)


@contextmanager
def _warm(stage: Stage, opening: AbstractContextManager[Terminal]) -> Iterator[Terminal]:
    """After one answer, so that no import is counted."""
    with opening as terminal:
        terminal.shown("Metrics")
        stage.provider.script(Reply([texts.markdown(1), "Ready\n\n"]))
        terminal.settled(terminal.shown("Ready", send(terminal)) - 0.001)
        yield terminal


def _both(stage: Stage, measure: Callable[[Terminal], float]) -> tuple[float, float]:
    with _warm(stage, stage.ready_app()) as terminal:
        ours = measure(terminal)
    with _warm(stage, stage.baseline()) as terminal:
        return ours, measure(terminal)


def _waits(what: str, stage: Stage, terminal: Terminal, streams: int) -> Iterator[Result]:
    terminal.shown("q0q", send(terminal))
    with terminal.typing() as keys:
        while stage.provider.open_requests:
            time.sleep(0.05)
    seen = [(int(mark[1]), moment) for mark, moment in terminal.sightings(texts.MARK)]
    chunks: list[float] = []
    for stream in range(streams):
        chunks += delays({n: at for n, at in stage.sent.items() if n // _MARKS_A_STREAM == stream}, seen)
    if len(chunks) < 0.95 * len(stage.sent):
        raise RuntimeError(f"Only {len(chunks)} of {len(stage.sent)} chunks reached the screen.")
    yield Result(f"Key to screen while {what}, p95", "ms", p95(keys), limit=_TWO_FRAMES)
    yield Result(f"Chunk to screen while {what}, p95", "ms", p95(chunks), limit=_TWO_FRAMES)


def _key_wait(terminal: Terminal) -> float:
    time.sleep(0.02)
    pressed = terminal.press("€")
    return (terminal.shown("€", pressed) - pressed) * 1000


def p95(seconds: Sequence[float]) -> float:
    return quantiles(seconds, n=20, method="inclusive")[-1] * 1000


JOBS: dict[str, Callable[[Stage], Iterator[Result]]] = {
    "start": start,
    "enter": first_answer,
    "stream": stream,
    "100kb": long_stream,
    "eight": eight_agents,
    "5000": partial(long_chat, 5000),
    "50000": partial(long_chat, 50_000),
    "cursor": cursor,
    "idle": idle,
}
