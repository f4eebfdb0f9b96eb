"""A fork, a resume or a run on data asks before it repeats a call that may have effects."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.provider import Reply, call

TOOLS = """
from pathlib import Path

def look(order: int):
    return "damaged"

def refund(order: int, state):
    with Path("refunds.txt").open("a") as file:
        file.write(f"{order} ")
    state["refunded"] = order
    return "Refunded."
"""
LOOK, REFUND = call("look", order=7), call("refund", order=7)


@pytest.fixture
def desk(write, direct):
    write("tools.py", TOOLS)
    agent = {"name": "Desk", "functions": ["look", "refund"]}
    return lambda **keys: write(
        "desk.json", {"defaults": direct, "modules": ["tools.py"], "crew": [agent | keys]}
    )


@pytest.fixture
def refunds(tmp_path):
    return lambda: (
        (tmp_path / "refunds.txt").read_text().split() if (tmp_path / "refunds.txt").exists() else []
    )


@pytest.fixture
def refunded(command, provider, desk):
    """A task whose step 1.2 looks and 1.4 refunds."""
    provider.script(LOOK, REFUND, "Done.")
    return json.loads(command("run", desk(), "Refund 7", "--json").stdout)["taskId"]


@pytest.mark.parametrize("again", [REFUND, call("refund", order="7")])
def test_with_nobody_to_ask_a_fork_does_not_refund_twice(command, provider, refunded, refunds, again):
    provider.script(again)
    done = command("fork", refunded, "--at", "1.2", "--json")
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["kind"], refunds()) == (1, "approval", ["7"])
    assert all(word in error["message"] for word in ("refund", "--yes", "readOnly"))


def test_nor_does_resuming_that_fork(command, provider, refunded, refunds):
    provider.script(REFUND)
    command("fork", refunded, "--at", "1.2")
    error = json.loads(command("fork", "last", "--json").stdout)["error"]
    assert (error["kind"], refunds()) == ("approval", ["7"])


def test_nor_does_resuming_a_fork_that_failed_before_the_call(command, provider, refunded, refunds):
    provider.script(Reply("No.", status=400), REFUND)
    command("fork", refunded, "--at", "1.2")
    error = json.loads(command("fork", "last", "--json").stdout)["error"]
    assert (error["kind"], refunds()) == ("approval", ["7"])


@pytest.mark.parametrize(
    ("keys", "options"), [({}, ["--at", "1.3", "--yes"]), ({"readOnly": ["refund"]}, ["--at", "1.3"])]
)
def test_yes_or_read_only_lets_it_run(command, provider, desk, refunded, refunds, keys, options):
    desk(**keys)
    provider.script(REFUND, "Done.")
    assert (command("fork", refunded, *options).returncode, refunds()) == (0, ["7", "7"])


def test_the_step_that_is_forked_at_runs_as_asked_and_the_model_sees_that_call(
    command, provider, refunded, refunds
):
    provider.script("Done.")
    assert command("fork", refunded, "--at", "1.4", "--args", '{"order": 8}').returncode == 0
    assert refunds() == ["7", "8"]
    assert (
        provider.requests[-1].body["messages"][-2]["tool_calls"][0]["function"]["arguments"] == '{"order": 8}'
    )
    assert command("replay", "last").returncode == 0


def test_a_tool_that_the_original_never_started_is_no_repeat(command, provider, desk, refunds):
    provider.script(LOOK, "No refund.", REFUND, "Done.")
    command("run", desk(), "Refund 7")
    assert (command("fork", "last", "--at", "1.3").returncode, refunds()) == (0, ["7"])


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("typed", "count", "result", "state"),
    [
        (b"u\n", 1, "Refunded.", {"refunded": 7}),
        (b"r\n", 2, "Refunded.", {"refunded": 7}),
        (b"\n", 1, "Error: The user denied this call.", {}),
    ],
)
def test_in_a_terminal_the_user_chooses(provider, refunded, refunds, typed, count, result, state):
    provider.script(REFUND, "Done.")
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    arguments = [sys.executable, "-m", "axcrew_tui", "fork", refunded, "--at", "1.3", "--json"]
    done = subprocess.run(arguments, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert (len(refunds()), provider.requests[-1].results[-1]) == (count, result)
    assert json.loads(done.stdout)["state"] == state


def test_approve_brings_approval_to_a_function(command, provider, desk, refunds):
    provider.script(LOOK, REFUND, LOOK, REFUND, "Done.")
    crew = desk(approve=["refund"])
    assert (json.loads(command("run", crew, "Refund 7", "--json").stdout)["error"]["kind"], refunds()) == (
        "approval",
        [],
    )
    assert (command("run", crew, "Refund 7", "--yes").returncode, refunds()) == (0, ["7"])
    assert "Did you mean 'refund'" in command("check", desk(approve=["refnd"])).stderr


@pytest.mark.parametrize("words", [["train"], ["eval", "--ablate"]])
def test_a_run_that_repeats_rows_names_the_tools_and_asks_first(command, provider, desk, write, words):
    write("rows.csv", "message,reply\nRefund 7,Done.\n")
    provider.respond = lambda _: "Done."
    refused = command(*words, desk(), "rows.csv")
    assert (refused.returncode, provider.requests) == (1, [])
    assert all(word in refused.stderr for word in ("look, refund", "--yes", "readOnly"))
    assert command(*words, desk(), "rows.csv", "--yes").returncode == 0
    assert command(*words, desk(readOnly=["look", "refund"]), "rows.csv").returncode == 0


def test_resuming_one_task_twice_refunds_once(command, provider, desk, refunds):
    provider.script(LOOK, Reply("No.", status=400), REFUND, "Done.", REFUND)
    task = json.loads(command("run", desk(), "Refund 7", "--json").stdout)["taskId"]
    assert ([command("fork", task).returncode for _ in range(2)], refunds()) == ([0, 1], ["7"])


def test_approve_must_name_the_agents_own_function_unless_all_share_it(command, write, direct, desk):
    agents = [{"name": "A", "agents": ["B"]}, {"name": "B", "functions": ["refund"]}]
    crew = {"defaults": direct | {"approve": ["refund"]}, "modules": ["tools.py"], "crew": agents}
    assert command("check", write("shared.json", crew)).returncode == 0
    agents[0]["approve"] = ["refund"]
    assert "no tool 'refund'" in command("check", write("own.json", crew | {"defaults": direct})).stderr
