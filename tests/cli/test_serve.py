import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from mcp import Client, StdioServerParameters

from tests.support.mcp_rig import received, small
from tests.support.provider import Reply, as_json, call
from tests.support.staging import ROUTED, ROUTES, answer
from tests.support.waiting import until

NOISY = """
import atexit, os, subprocess, sys

def noise():
    print("print")
    sys.__stdout__.write("buffered")
    os.write(1, b"descriptor")
    subprocess.run([sys.executable, "-c", "import sys; print('child', sys.stdin.read())"])
    return "made"

noise()
atexit.register(noise)
"""


@pytest.fixture
def serve(write, direct):
    """serve(*agents, **top_level_keys) gives the command line."""

    def command_line(*agents, options=(), **keys):
        path = write("crew.json", {"defaults": direct, "crew": list(agents) or [{"name": "Helper"}], **keys})
        return [sys.executable, "-m", "axcrew_tui", "serve", str(path), *options]

    return command_line


def connect(line, **options):
    return Client(StdioServerParameters(command=line[0], args=line[1:], env=dict(os.environ)), **options)


def text_of(result):
    return result.content[0].text


def statuses(home):
    (path,) = (each for each in home.iterdir() if each.suffix in (".db", ".sqlite", ".sqlite3"))
    with closing(sqlite3.connect(path)) as database:
        return sorted(status for (status,) in database.execute("SELECT status FROM tasks"))


@contextmanager
def calling(line):
    """The server's process, in the middle of a call."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(line, text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        try:
            send(id=1, method="initialize", params=hello)
            assert json.loads(server.stdout.readline())["id"] == 1
            send(method="notifications/initialized")
            send(id=2, method="tools/call", params={"name": "Helper", "arguments": {"message": "Hi"}})
            yield server
        finally:
            server.kill()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_is_a_tool_with_typed_inputs_and_outputs(serve, provider, mode):
    signature = "text, limit?:number -> why!:string, score:number, stay:dateRange, note?:string, extra?:json"
    outputs = {"score": 3, "stay": {"start": "2027-01-01", "end": "2027-01-03"}}
    provider.script(as_json(why="hidden", note=None, **outputs))
    agent = {"name": "The judge", "description": "Scores.", "signature": signature}
    progress = []

    async def note(done, total, message):
        progress.append((done, message))

    async with connect(serve(agent), mode=mode) as client:
        (tool,) = (await client.list_tools()).tools
        result = await client.call_tool(tool.name, {"text": "Hi", "limit": None}, progress_callback=note)
    assert (tool.name, tool.description, tool.input_schema["required"]) == ("The_judge", "Scores.", ["text"])
    assert list(tool.output_schema["properties"]) == ["score", "stay", "note", "extra"]
    assert result.structured_content == json.loads(text_of(result)) == outputs
    assert progress == [(1, "The judge is waiting for openai/scripted")]


async def test_stages_are_one_more_tool(serve, provider):
    first = {"name": "Plan", "signature": "task -> plan"}
    second = {"name": "Do", "signature": "question, plan, words:number -> answer"}
    provider.script("Think.", "Done.")
    async with connect(serve(first, second, stages=["Plan", "Do"], name="Do")) as client:
        tools = (await client.list_tools()).tools
        result = await client.call_tool("Do_2", {"task": "Why?", "words": 5})
    assert [tool.name for tool in tools] == ["Plan", "Do", "Do_2"]
    assert tools[2].input_schema["required"] == ["task", "words"]
    assert provider.requests[1].last == "question: Why?\nplan: Think.\nwords: 5"
    assert (text_of(result), result.structured_content) == ("Done.", {"answer": "Done."})


async def test_stages_that_branch_promise_no_outputs_and_give_those_of_the_branch(serve, provider):
    provider.respond = answer
    async with connect(serve(*ROUTED, stages=ROUTES, name="Desk")) as client:
        tool = (await client.list_tools()).tools[-1]
        result = await client.call_tool("Desk", {"question": "billing: x"})
    assert (tool.input_schema["required"], tool.output_schema) == (["question"], None)
    assert result.structured_content == {"reply": "Billing on billing: x"}


async def test_after_a_handoff_the_outputs_are_the_other_agents(serve, provider):
    provider.script(call("transferToCounter"), as_json(count=2))
    agents = {"name": "Front", "handoffs": ["Counter"]}, {"name": "Counter", "signature": "q -> count:number"}
    async with connect(serve(*agents)) as client:
        result = await client.call_tool("Front", {"message": "Count."})
    assert result.structured_content == {"count": 2}


async def test_faults_are_error_results_and_no_local_file_can_be_named(serve, provider, write):
    secret = write("secret.txt", "mine")
    provider.script(Reply("Out of order.", status=400))
    async with connect(serve({"name": "Reader", "signature": "question, page?:file -> answer"})) as client:
        for name, arguments, expected in [
            ("Raeder", {}, "Did you mean 'Reader'?"),
            ("Reader", {}, "'question' is a required property"),
            ("Reader", {"question": "?", "page": str(secret)}, "an http(s) URL or a base64 data: URL"),
            ("Reader", {"question": "?"}, "Out of order."),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error
            assert expected in text_of(result)
    assert len(provider.requests) == 1


async def test_calls_overlap_share_nothing_and_can_be_cancelled(serve, provider, home):
    provider.script(Reply("Late.", delay=600), call("SetState", key="city", value="Oslo"), "Set.")
    provider.script(call("GetState", key="city"), "Got.")
    async with connect(serve({"name": "Helper", "functions": ["GetState", "SetState"]})) as client:
        slow = asyncio.create_task(client.call_tool("Helper", {"message": "Wait."}))
        await until(lambda: provider.requests)
        for message in ("Set it.", "Get it."):
            await client.call_tool("Helper", {"message": message})
        assert not slow.done()
        slow.cancel()
        await until(lambda: not provider.open_requests)
    assert [message["text"] for message in provider.requests[3].messages] == ["Get it."]
    assert "Oslo" not in provider.requests[4].results[0]
    assert statuses(home) == ["cancelled", "done", "done"]


@pytest.mark.parametrize("options", [(), ("--yes",)])
async def test_a_tool_that_needs_approval_needs_yes(serve, provider, options):
    provider.script(call("grow"), "Grown.")
    async with connect(serve({"name": "Helper", "mcpServers": {"s": small()}}, options=options)) as client:
        result = await client.call_tool("Helper", {"message": "Grow."})
    assert ("tools/call grow" in received()) == bool(options) == (not result.is_error)
    assert ("Grown." if options else "Pass --yes, or list it in its server's autoApprove") in text_of(result)


def test_standard_output_carries_only_the_protocol(serve, provider, write):
    write("noisy.py", NOISY)
    provider.script(call("noise"), "Done.")
    with calling(serve({"name": "Helper", "functions": ["noise"]}, modules=["noisy.py"])) as server:
        assert json.loads(server.stdout.readline())["result"]["structuredContent"] == {"reply": "Done."}
        rest, errors = server.communicate(timeout=60)
    assert (server.returncode, rest, errors.count("child")) == (0, "", 3)


@pytest.mark.parametrize("ending", ["input closes", "client vanishes", "SIGINT", "SIGTERM"])
async def test_it_ends_cleanly_in_the_middle_of_a_call(serve, provider, home, ending):
    if ending.startswith("SIG") and sys.platform == "win32":
        pytest.skip("Windows has no such signals")
    provider.script(Reply("Late.", delay=600))
    with calling(serve()) as server:
        await until(lambda: provider.requests)
        if ending == "client vanishes":
            server.stdout.close()
        if ending.startswith("SIG"):
            server.send_signal(getattr(signal, ending))
        else:
            server.stdin.close()
        outcome = server.wait(60), server.stderr.read().strip()
    assert outcome == ((130, "Interrupted.") if ending.startswith("SIG") else (0, ""))
    assert statuses(home) == ["cancelled"]


def test_a_broken_crew_is_reported_on_standard_error(command, write):
    done = command("serve", write("crew.json", {"crew": [{"name": "A", "functions": ["Missing"]}]}))
    assert (done.returncode, done.stdout) == (2, "")
    assert "there is no function 'Missing'" in done.stderr


async def test_a_call_is_recorded_whole_and_replays(serve, provider, command):
    provider.script(call("SetState", key="city", value="Oslo"), "Set.")
    async with connect(serve({"name": "Helper", "functions": ["SetState"]})) as client:
        await client.call_tool("Helper", {"message": "Set it."})
    shown = json.loads(command("show", "last", "--json").stdout)
    assert (shown["inputs"], shown["outputs"]) == ({"message": "Set it."}, {"reply": "Set."})
    assert (shown["state"], len(shown["steps"])) == ({"city": "Oslo"}, 4)
    assert command("replay", "last").stdout.startswith("last: same\n")
