"""Large inputs, each beside a tenth of it: how long until it is shown, and how long a key waits meanwhile."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from benchmarks.app import texts
from benchmarks.app.goals import choose_conversation
from benchmarks.app.records import record_conversation
from benchmarks.app.stage import CREW, READY, Stage, send, staged
from benchmarks.app.terminal import END, ENTER, PAGE_UP, Terminal, control
from tests.support.provider import Reply, call

COLUMNS = ("Job", "Time", "At a tenth", "CPU", "At a tenth", "Slowest key", "At a tenth")
_DOWN, _RIGHT = "\x1b[B", "\x1b[C"


class Timing(NamedTuple):
    job: str
    seconds: float
    cpu: float
    slowest_key: float | None


Job = Callable[[Stage, float], Iterator[Timing]]


def compare(job: Job, scale: float) -> Iterator[list[str]]:
    def timings(share: float) -> list[Timing]:
        with staged() as stage:
            return list(job(stage, share))

    for whole, tenth in zip(timings(scale), timings(scale / 10), strict=True):
        figures = (figure for pair in zip(whole[1:], tenth[1:], strict=True) for figure in pair)
        yield [whole.job, *("" if figure is None else f"{figure * 1000:,.0f} ms" for figure in figures)]


def _watched(job: str, terminal: Terminal, act: Callable[[], float], text: str) -> Timing:
    """Until `text` is shown. The keys go on for a moment, as a stall may follow."""
    before, moment = terminal.cpu, act()
    with terminal.typing() as waits:
        shown = terminal.shown(text, moment)
        cpu = terminal.cpu - before
        time.sleep(0.4)
    return Timing(job, shown - moment, cpu, max(waits))


def _pressed(job: str, terminal: Terminal, keys: str) -> Timing:
    """Until the screen has come to rest."""
    before, moment = terminal.cpu, terminal.press(keys)
    return Timing(job, terminal.settled(moment) - moment, terminal.cpu - before, None)


def _started(job: str, terminal: Terminal, text: str = READY) -> Timing:
    """The CPU and the keys are those until it has done all that it does in the background."""
    shown = terminal.shown(text)
    with terminal.typing() as waits:
        time.sleep(1)
    return Timing(job, shown - terminal.started, terminal.cpu, max(waits))


def _answered(job: str, stage: Stage, terminal: Terminal, *replies: Reply) -> Timing:
    stage.provider.script(*replies)
    return _watched(job, terminal, partial(send, terminal), texts.LAST_WORD)


def _go_to(terminal: Terminal, pane: str) -> None:
    terminal.settled(send(terminal, f"/pane {pane}"))


def crews(stage: Stage, scale: float) -> Iterator[Timing]:
    count = round(500 * scale)
    for number in range(count - 1):
        others = ({"name": f"Agent{each}", "description": texts.words(20)} for each in range(3))
        stage.write_crew({}, *others, file=f"crews/crew{number}.json")
    with stage.app("crews") as terminal:
        yield _started(f"Start on {count:,} crews", terminal)


def agents(stage: Stage, scale: float) -> Iterator[Timing]:
    names = [f"Agent{number}" for number in range(round(200 * scale) - 1)]
    others = ({"name": name, "functions": ["Calculate"]} for name in names)
    stage.write_crew({"agents": names}, *others, limits={"maxCalls": 10_000})
    with stage.app(CREW) as terminal:
        yield _started(f"Start on {len(names) + 1:,} agents", terminal)
        calls = Reply(calls=[(name, {"message": "Write"}) for name in names])
        replies = (Reply(texts.chunks(texts.paragraph(), 40)[:-1], pause=0.05) for _ in names)
        yield _answered("Call them all at once", stage, terminal, calls, *replies, Reply(texts.LAST_WORD))


def state(stage: Stage, scale: float) -> Iterator[Timing]:
    rows = [{"id": number, "note": texts.words(12)} for number in range(round(50_000 * scale))]
    stage.write_crew(
        {"functions": ["SetState"]}, state={"rows": rows, "text": texts.markdown(round(5e6 * scale))}
    )
    with stage.app(CREW) as terminal:
        yield _started(f"Start on a state of {10 * scale:g} MB", terminal)
        replies = call("SetState", key="city", value="Oslo"), Reply(texts.LAST_WORD)
        yield _answered("Change one of its keys", stage, terminal, *replies)
        _go_to(terminal, "Trace")
        yield _pressed("See it at another step", terminal, _DOWN)
        yield _pressed("Open that step", terminal, ENTER)


def tool_result(stage: Stage, scale: float) -> Iterator[Timing]:
    rows = [{"id": number, "note": texts.words(12)} for number in range(round(50_000 * scale))]
    stage.write("rows.json", rows)
    stage.write("tools.py", "import json\ndef Fetch():\n    return json.load(open('rows.json'))")
    stage.write_crew({"functions": ["Fetch"]}, modules=["tools.py"])
    with stage.ready_app() as terminal:
        job = f"A tool result of {len(json.dumps(rows)) / 1e6:.0f} MB"
        yield _answered(job, stage, terminal, call("Fetch"), Reply(texts.LAST_WORD))
        terminal.settled(terminal.press(control("f")))
        yield _pressed("Search it, which unfolds it", terminal, "e")


def answer(job: str, size: int, write: Callable[[int], str], stage: Stage, scale: float) -> Iterator[Timing]:
    with stage.ready_app() as terminal:
        reply = Reply(texts.chunks(write(round(size * scale)), 1000), pause=0.001)
        yield _answered(f"{job} of {size * scale / 1e6:g} MB, streamed", stage, terminal, reply)


def paste(stage: Stage, scale: float) -> Iterator[Timing]:
    text = texts.words(round(31_000 * scale))
    with stage.ready_app() as terminal:
        job = f"Paste a line of {len(text) / 1000:.0f} KB"
        yield _watched(job, terminal, partial(terminal.paste, text), "characters]")


def tools(stage: Stage, scale: float) -> Iterator[Timing]:
    names = [f"Tool{number}" for number in range(round(500 * scale))]
    stage.write(
        "tools.py", "".join(f'def {name}(city: str) -> str:\n    "{texts.words(9)}"\n' for name in names)
    )
    stage.write_crew({"functions": names}, modules=["tools.py"])
    with stage.ready_app() as terminal:
        replies = call("Tool7", city="Oslo"), Reply(texts.LAST_WORD)
        yield _answered(f"The first answer with {len(names):,} tools", stage, terminal, *replies)
        _go_to(terminal, "Crews")
        terminal.settled(terminal.press(_DOWN * 2))
        yield _pressed("List them", terminal, _RIGHT)


def turns(stage: Stage, scale: float) -> Iterator[Timing]:
    count = round(1000 * scale)
    record_conversation(stage, turns=count, tool_calls=1)
    with stage.ready_app() as terminal:
        terminal.settled(choose_conversation(terminal))
        stage.provider.script(Reply("Giraffe"))
        yield _watched(f"The next answer after {count:,} turns", terminal, partial(send, terminal), "Giraffe")
        _go_to(terminal, "Trace")
        yield _pressed("See the panes at one of its steps", terminal, _DOWN)
        yield _pressed("Open that step", terminal, ENTER)


def steps(stage: Stage, scale: float) -> Iterator[Timing]:
    count = round(10_000 * scale)
    record_conversation(stage, turns=1, tool_calls=count // 2 - 1)
    with stage.ready_app() as terminal:
        before, moment = terminal.cpu, choose_conversation(terminal)
        shown = terminal.shown(texts.LAST_WORD, moment)
        yield Timing(f"Resume a task of {count:,} steps", shown - moment, terminal.cpu - before, None)
        terminal.settled()
        yield _pressed("Scroll its chat", terminal, PAGE_UP)
        _go_to(terminal, "Trace")
        yield _pressed("See the panes at its last step", terminal, END)
        yield _pressed("Open that step", terminal, ENTER)


def bullets(stage: Stage, scale: float) -> Iterator[Timing]:
    count = round(1000 * scale)
    rules = [
        {"id": f"rule-{number}", "section": "Rules", "content": texts.words(14)} for number in range(count)
    ]
    stage.write("playbooks/team.Helper.json", {"version": 1, "sections": {"Rules": rules}})
    stage.write_crew({"ace": {"options": {"tokenBudget": 10**7}}})
    with stage.app(CREW) as terminal:
        yield _started(f"Start on {count:,} bullets", terminal, "▲0")
        _go_to(terminal, "Playbook")
        yield _pressed("Pin one", terminal, "p")


def results(stage: Stage, scale: float) -> Iterator[Timing]:
    count = round(20_000 * scale)
    rows = ({"message": f"Row {number}", "reply": "Yes" if number % 5 else "No"} for number in range(count))
    stage.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    stage.provider.respond = lambda _: Reply("Yes")
    with stage.ready_app() as terminal:
        before, moment, waits = terminal.cpu, send(terminal, "/eval rows.jsonl"), list[float]()
        terminal.shown("Expected", moment)
        while len(stage.provider.requests) < count and len(waits) + 2 <= count:
            pressed = terminal.press(_DOWN)
            waits.append(terminal.shown(f"Line {len(waits) + 2} ", pressed) - pressed)
            time.sleep(0.2)
        seconds = terminal.shown("Close", moment) - moment
        yield Timing(f"Score {count:,} rows", seconds, terminal.cpu - before, max(waits, default=None))
        terminal.settled(moment)
        for job, keys in (("Go to the last", END), ("Show the worst", "w"), ("Go to the next", _DOWN)):
            yield _pressed(job, terminal, keys)


JOBS: dict[str, Job] = {
    "crews": crews,
    "agents": agents,
    "state": state,
    "result": tool_result,
    "line": partial(
        answer, "A line with no break", 1_000_000, lambda size: texts.words(size // 5).replace(" ", "")[:size]
    ),
    "code": partial(
        answer,
        "A code block",
        1_000_000,
        lambda size: f"```python\n{texts.repeated(texts.function, size)}```",
    ),
    "table": partial(answer, "A table", 1_000_000, partial(texts.table, columns=7)),
    "paste": paste,
    "tools": tools,
    "turns": turns,
    "steps": steps,
    "bullets": bullets,
    "results": results,
}
