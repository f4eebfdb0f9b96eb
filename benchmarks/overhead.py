"""Our own CPU beside a bare aiohttp client's, against the scripted provider in another process.

Run from the top of the checkout: uv run python -m benchmarks.overhead
"""

import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from axcrew_tui import Crew
from tests.support.provider import Reply, ScriptedProvider, call

CALLS, CHUNKS, TASKS, WORKERS, ROUNDS = 60, 20_000, 200, 8, 5
BARE_START = """
import asyncio, sys, aiohttp
async def main():
    async with aiohttp.ClientSession() as session:
        body = {"stream": True, "messages": [{"role": "user", "content": "hi"}]}
        async with session.post(sys.argv[1], json=body) as r:
            await r.read()
asyncio.run(main())
"""


def respond(request):
    job = request.messages[0]["text"]
    if job == "loop" and len(request.results) < CALLS:
        return call("Calculate", expression="1+1")
    if job.startswith("fan") and not request.results:
        return Reply(calls=[("Worker", {"message": "wait"})] * int(job[3:]))
    return Reply(["word "] * CHUNKS if job == "stream" else "Done", delay=0.3 if job == "wait" else 0)


def serve(pipe):
    provider = ScriptedProvider()
    provider.respond = respond
    pipe.send(provider.url)
    pipe.recv()


async def bare(session, url, job):
    """The least that any client must do: send, read each chunk, and answer the tool calls."""
    messages = [{"role": "user", "content": job}]
    while True:
        call_id = None
        async with session.post(url, json={"stream": True, "messages": messages}) as response:
            async for line in response.content:
                if line.startswith(b"data: {") and (choices := json.loads(line[6:])["choices"]):
                    call_id = call_id or (choices[0]["delta"].get("tool_calls") or [{}])[0].get("id")
        if not call_id:
            return
        asked = {"id": call_id, "function": {"name": "Calculate", "arguments": '{"expression": "1+1"}'}}
        messages += [
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": call_id, "content": "2"},
        ]


async def least(work, clock=time.process_time):
    timings = []
    for _ in range(ROUNDS):
        started = clock()
        await work()
        timings.append(clock() - started)
    return min(timings)


async def least_of_process(*arguments):
    async def run():
        await asyncio.to_thread(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)

    return await least(run, lambda: sum(os.times()[2:4]))


async def measure(url, folder):
    agents = [{"name": "Boss", "functions": ["Calculate"], "agents": ["Worker"]}, {"name": "Worker"}]
    config = {"defaults": {"apiURL": url, "ai": {"model": "m"}}, "crew": agents, "limits": {"maxSteps": 100}}
    path, endpoint = folder / "crew.json", f"{url}/chat/completions"
    path.write_text(json.dumps(config))

    def row(job, ours, theirs, unit, scale):
        print(f"| {job} | {ours * scale:.3g} {unit} | {theirs * scale:.3g} {unit} | {ours / theirs:.1f}× |")

    print("| Job | axcrew-tui | Bare aiohttp | Ratio |\n|---|---|---|---|")
    ours = await least_of_process("-m", "axcrew_tui", "run", str(path), "hi")
    row("`run`, start to exit", ours, await least_of_process("-c", BARE_START, endpoint), "s", 1)
    async with (
        Crew(config) as crew,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session,
    ):
        boss = (await crew.add_all_agents())["Boss"]
        for job, text, copies, unit, scale in (
            (f"Each model call, in a loop of {CALLS}", "loop", 1, "ms", 1e3 / (CALLS + 1)),
            (f"Each streamed chunk, of {CHUNKS:,}", "stream", 1, "µs", 1e6 / CHUNKS),
            (f"{TASKS} tasks at once", "hi", TASKS, "s", 1),
        ):
            texts = [text] * copies
            ours = await least(lambda texts=texts: asyncio.gather(*map(boss.forward, texts)))
            theirs = await least(
                lambda texts=texts: asyncio.gather(*(bare(session, endpoint, t) for t in texts))
            )
            row(job, ours, theirs, unit, scale)
        one, many = [await least(lambda n=n: boss.forward(f"fan{n}"), time.monotonic) for n in (1, WORKERS)]
        print(f"\n{WORKERS} sub-agents that each wait 300 ms: {many:.3f} s, against {one:.3f} s for one.")


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["AXCREW_HOME"] = scratch
        asyncio.run(measure(ours.recv(), Path(scratch)))
