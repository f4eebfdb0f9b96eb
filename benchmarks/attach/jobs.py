"""The measurements. Each raises ClientFailedError unless it can prove that the whole job was done."""

import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

from axcrew_tui.engine.base.errors import CrewError
from benchmarks.attach import program
from benchmarks.attach.program import Program, deltas_in, result_for
from benchmarks.attach.proxies import Attached, Proxy
from benchmarks.engine.environments import Environment
from benchmarks.engine.peers import OURS
from benchmarks.engine.script import as_asked, expect
from tests.support.provider import Reply, Request, ScriptedProvider

DIRECT = "direct"
CALLS, CONVERSATIONS = 10, 5  # in a conversation, and in a round
_WORDS = [f"w{number} " for number in range(20)]  # the chunks of each reply


class Timed(NamedTuple):
    seconds: list[float]  # of each call
    cpu: float  # of the proxy, for a call


def _respond(request: Request) -> Reply:
    _, name, _, calls = request.messages[0]["text"].split()
    results = request.results
    if results != [result_for(f"{name}-{number}") for number in range(len(results))]:
        return Reply("A tool's result is wrong.", status=400)
    if len(results) + 1 < int(calls):
        return as_asked(request, Reply(_WORDS, [("status", {"order": f"{name}-{len(results)}"})]))
    return as_asked(request, Reply([*_WORDS, name]))


def _answer_to(name: str) -> str:
    return "".join([*_WORDS, name])


@contextmanager
def _scene() -> Iterator[tuple[ScriptedProvider, Path]]:
    with closing(ScriptedProvider()) as provider, tempfile.TemporaryDirectory() as folder:
        provider.respond = _respond
        yield provider, Path(folder)


def delay(environments: list[Environment], rounds: int) -> dict[bool, dict[str, Timed]]:
    """By whether it streams, and by proxy."""
    with _scene() as (provider, folder), ExitStack() as stack:
        proxies = {}
        for each in environments:
            (home := folder / each.client.name).mkdir()
            proxies[each.client.name] = stack.enter_context(closing(Proxy(each, home, provider.url)))
        urls = {DIRECT: f"{provider.url}/v1"} | {name: proxy.url for name, proxy in proxies.items()}
        figures = {}
        for streams in (False, True):
            for url in urls.values():
                _round(provider, url, "warm", streams)
            seconds: dict[str, list[float]] = {name: [] for name in urls}
            before = {name: proxy.cpu for name, proxy in proxies.items()}
            for number in range(rounds):
                for name, url in urls.items():
                    seconds[name] += _round(provider, url, str(number), streams)
            figures[streams] = {
                name: Timed(taken, (proxies[name].cpu - before[name]) / len(taken) if name in proxies else 0)
                for name, taken in seconds.items()
            }
        for proxy in proxies.values():
            _expect_recorded(proxy, 2 * (rounds + 1) * CONVERSATIONS)
    return figures


def _round(provider: ScriptedProvider, url: str, label: str, streams: bool) -> list[float]:
    provider.requests.clear()
    with closing(Program(url)) as client:
        for name in (f"{label}.{number}" for number in range(CONVERSATIONS)):
            expect(
                client.converse(name, CALLS, streams=streams) == _answer_to(name),
                f"a wrong answer from {url}",
            )
    expect(len(provider.requests) == CALLS * CONVERSATIONS, f"{len(provider.requests)} calls from {url}")
    return client.seconds


def _expect_recorded(proxy: Proxy, conversations: int) -> None:
    proxy.stop()
    if proxy.client is OURS:
        _expect_tree(proxy, conversations, CALLS)
    elif proxy.client.name == "mitmproxy":
        flows = (proxy.home / "flows").read_bytes().count(b"/v1/chat/completions")
        expect(flows >= conversations * CALLS, f"mitmproxy wrote {flows} calls")


def _expect_tree(process: Attached, conversations: int, calls: int) -> None:
    """Each conversation is one agent's step, with its own calls, results and answer."""
    agents = [step for step in process.steps() if step.kind == "agent"]
    expect(len(agents) == conversations, f"{len(agents)} of {conversations} conversations were recorded")
    for agent in agents:
        name = agent.started.request["message"].split()[1]
        results = [step.finished.result for step in agent.children if step.kind == "tool"]
        is_whole = len(agent.children) == 2 * calls - 1 and agent.finished.result == {
            "reply": _answer_to(name)
        }
        is_own = results == [result_for(f"{name}-{number}") for number in range(calls - 1)]
        expect(is_whole and is_own and not agent.id.parent, f"conversation {name} was recorded wrongly")


def at_once(ours: Environment, count: int) -> float:
    """The seconds for so many conversations of two calls. No reply comes before all have asked."""
    with _scene() as (provider, home), closing(Proxy(ours, home, provider.url)) as proxy:
        provider.respond = lambda request: replace(_respond(request), when=lambda: provider.busiest >= count)

        def converse(name: str) -> str:
            with closing(Program(proxy.url)) as client:
                return client.converse(name, 2, streams=True)

        names, started = [str(number) for number in range(count)], perf_counter()
        with ThreadPoolExecutor(count) as threads:
            answers = list(threads.map(converse, names))
        seconds = perf_counter() - started
        proxy.stop()
        expect(answers == list(map(_answer_to, names)), "an answer went to another caller")
        expect(
            (provider.busiest, len(provider.requests)) == (count, 2 * count), "calls were lost or repeated"
        )
        _expect_tree(proxy, count, 2)
    return seconds


def long_reply(ours: Environment, chunks: int, size: int) -> tuple[int, int]:
    """The bytes by which so many chunks of text raise our peak memory: as they pass, and once recorded."""
    pieces = [f"{number} ".rjust(size, "w") for number in range(chunks)]
    with (
        _scene() as (provider, home),
        closing(Proxy(ours, home, provider.url)) as proxy,
        closing(Program(proxy.url)) as client,
    ):
        client.converse("warm", CALLS, streams=True)
        _await_recorded(proxy, 2 * CALLS)
        before = proxy.peak_memory
        provider.script(Reply(pieces))
        response = client.post(client.body_for([{"role": "user", "content": "Go on."}], streams=True))
        got, passing = [], 0
        for delta in deltas_in(response):
            got.append(delta.get("content") or "")
            if len(got) % 100 == 1:
                peak = proxy.peak_memory
                passing = peak if provider.open_requests else passing
        expect(bool(passing), "no chunk came before the provider had sent its last")
        _await_recorded(proxy, 2 * CALLS + 2)
        growth = passing - before, proxy.peak_memory - before
        proxy.stop()
        expect(
            "".join(got) == "".join(pieces) == proxy.steps()[-1].finished.result.text,
            "the reply is not whole",
        )
    return growth


def _await_recorded(proxy: Proxy, steps: int) -> None:
    deadline = perf_counter() + 60
    while True:
        with suppress(CrewError):  # the task itself may not be there yet
            if sum(bool(step.finished) for step in proxy.steps()) >= steps:
                return
        expect(perf_counter() < deadline, "the reply was not recorded")
        sleep(0.05)


def conversation(ours: Environment, calls: int) -> dict[str, dict[str, float]]:
    """Whole processes, by how the program is run."""
    bare = [sys.executable, "-I", program.__file__, str(calls)]
    attach = [str(ours.folder / "bin/axcrew-tui"), "attach", "--headless"]
    commands = {
        "alone": bare,
        "recorded": [*attach, "--", *bare],
        "replayed": [*attach, "--replay", "last", "--", *bare],
    }
    figures = {}
    with _scene() as (provider, home), closing(Attached(home, provider.url)) as process:
        for name, command in commands.items():
            provider.requests.clear()
            started = perf_counter()
            outcome = process.run_to_exit(command)
            elapsed, printed = perf_counter() - started, json.loads(outcome["answers"][0])
            expect(printed["answer"] == _answer_to("long"), f"a wrong answer, {name}")
            expect(len(provider.requests) == calls * (name != "replayed"), f"a wrong count of calls, {name}")
            figures[name] = outcome | {"elapsed": elapsed, "call": printed["seconds"] / calls}
        _expect_tree(process, 1, calls)
    return figures
