"""AskUser at a terminal, in a script and through `serve`."""

import json
import os
import subprocess
import sys

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from tests.support.provider import Reply, call

WHICH = call("AskUser", question="Which order?")
COLOUR = call("AskUser", question="Which colour?", choices=["Red", "Blue"])


@pytest.fixture
def desk(write, direct):
    write("shop.py", "def refund():\n    return 'Refunded.'\n")
    agent = {"name": "Desk", "functions": ["AskUser", "refund"], "approve": ["refund"], **direct}
    return write("crew.json", {"crew": [agent], "modules": ["shop.py"]})


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_asks_until_the_answer_fits(provider, desk):
    provider.script(WHICH, COLOUR, "Done")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"\n1042\ngreen\n2\n")
    line = [sys.executable, "-m", "axcrew_tui", "run", desk, "Help", "--yes"]
    done = subprocess.run(line, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, timeout=120)
    shown = os.read(keyboard, 65536).decode()
    os.close(keyboard)
    os.close(terminal)
    assert (done.stdout, provider.requests[-1].results) == (b"Done\n", ["1042", "Blue"])
    for text in ("Desk asks: Which order?", "The answer is empty.", "2. Blue", "'green' is none of"):
        assert text in shown


def test_a_script_answers_by_fork_one_question_at_a_time(command, provider, desk):
    provider.script(Reply(calls=[*WHICH.calls, *COLOUR.calls]), "Done")
    failed = command("run", desk, "Help", "--json")
    report = json.loads(failed.stdout)
    assert (failed.returncode, report["error"]["kind"]) == (1, "question")
    assert "Which order?" in report["error"]["message"]
    assert f"axcrew-tui fork {report['taskId'][:8]} --result TEXT" in failed.stderr
    assert "Which colour?" in command("fork", "last", "--result", "1.50").stderr
    assert "none of the choices: Red, Blue" in command("fork", "last", "--result", "green").stderr
    assert command("fork", "last", "--result", "blue").stdout == "Done\n"
    assert (len(provider.requests), provider.requests[-1].results) == (2, ["1.50", "Blue"])
    assert "has no open question" in command("fork", "last", "--result", "blue").stderr


def connect(desk, **options):
    line = ["-m", "axcrew_tui", "serve", str(desk)]
    return Client(StdioServerParameters(command=sys.executable, args=line, env=dict(os.environ)), **options)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_serve_elicits_answers_and_approvals(provider, desk, mode):
    asked, contents = [], [{"answer": "Blue"}, {"allow": True}, {"allow": False}, None]

    async def elicit(_, params):
        asked.append(params)
        content = contents.pop(0)
        return types.ElicitResult(action="accept" if content else "decline", content=content)

    provider.script(COLOUR, call("refund"), call("refund"), "Done", WHICH)
    async with connect(desk, mode=mode, elicitation_callback=elicit) as client:
        assert (client.protocol_version >= "2026") == (mode == "auto")
        done = await client.call_tool("Desk", {"message": "Help"})
        declined = await client.call_tool("Desk", {"message": "Help"})
    assert done.content[0].text == "Done"
    assert provider.requests[3].results == ["Blue", "Refunded.", "Error: The user denied this call."]
    assert asked[0].requested_schema["properties"]["answer"]["enum"] == ["Red", "Blue"]
    assert declined.is_error
    assert '"Which order?" It was not answered.' in declined.content[0].text


async def test_serve_fails_the_call_of_a_client_that_cannot_ask(provider, desk):
    provider.script(WHICH)
    async with connect(desk) as client:
        result = await client.call_tool("Desk", {"message": "Help"})
    assert result.is_error
    assert '"Which order?" Nobody can be asked. To answer it' in result.content[0].text


async def test_a_question_that_the_client_drops_holds_up_no_other_call_nor_the_exit(provider, desk):
    async def elicit(*_):
        return types.ElicitResult(action="accept", content={"answer": "7"})

    provider.script(WHICH, WHICH, "Done")
    async with connect(desk, elicitation_callback=elicit) as client:
        dropped = await client.session.call_tool("Desk", {"message": "Help"}, allow_input_required=True)
        done = await client.call_tool("Desk", {"message": "Help"})
        stale = await client.session.call_tool("Desk", {"message": "Help"}, request_state="gone")
    assert (type(dropped), done.content[0].text) == (types.InputRequiredResult, "Done")
    assert "no longer open" in stale.content[0].text
