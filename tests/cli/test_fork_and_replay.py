import json
import subprocess
import sys

import pytest

from axcrew_tui import assert_replays
from tests.support.mcp_rig import received, small
from tests.support.provider import Reply, as_json, call
from tests.support.waiting import wait_for

MODULE = '''
def Pay(amount: int, state):
    """Pay."""
    open("paid.txt", "a").write(f"{amount}\\n")
    state["paid"] = amount
    return "paid"
'''
BOSS = {"name": "Boss", "definition": "Be fair.", "functions": ["Pay", "Calculate"], "agents": ["Clerk"]}
CLERK = {"name": "Clerk", "signature": "task -> total:number"}


@pytest.fixture
def crew_file(write):
    write("own.py", MODULE)
    return lambda boss=BOSS, clerk=CLERK: write(
        "crews/pay.json", {"modules": ["own.py"], "crew": [boss, clerk]}
    )


@pytest.fixture
def task(command, provider, crew_file):
    """1.1 asks for 1.2 (Calculate), 1.3 (Pay) and 1.4 (Clerk), and 1.5 answers."""
    provider.script(
        Reply(
            calls=[("Calculate", {"expression": "1+1"}), ("Pay", {"amount": 5}), ("Clerk", {"task": "sum"})]
        ),
        as_json(total=3),
        "First",
    )
    options = ("--model", "openai/gpt-5.4-mini", "--api-url", provider.url, "--api-key-name", "MINE")
    return json.loads(command("run", crew_file(), "Go", "--json", *options, MINE="a-k3y").stdout)["taskId"]


@pytest.mark.parametrize(
    ("option", "result"), [(["--result", "99"], "99"), (["--args", '{"expression": "6*7"}'], "42"), ([], "2")]
)
def test_a_fork_serves_what_came_before_and_its_parallel_siblings_for_free(
    command, provider, task, tmp_path, option, result
):
    provider.script("Second")
    report = json.loads(command("fork", task, "--at", "1.2", *option, "--json", MINE="a-k3y").stdout)
    assert (report["outputs"], report["state"], report["taskId"] != task) == (
        {"reply": "Second"},
        {"paid": 5},
        True,
    )
    assert (len(provider.requests), report["metrics"]["requests"]["totalRequests"]) == (4, 1)
    assert provider.requests[3].results == [result, "paid", '{"total": 3}']
    assert (tmp_path / "paid.txt").read_text() == "5\n"


def test_a_fork_uses_the_crew_as_it_is_now_and_another_model_and_can_be_continued(
    command, provider, task, crew_file
):
    path = crew_file(BOSS | {"definition": "Be strict."})
    provider.script("Second", "Third")
    options = ("--model", "openai/other", "--api-url", provider.url)
    assert command("fork", "last", "--at", "1.5", *options).stdout == "Second\n"
    assert (provider.requests[3].system, provider.requests[3].body["model"]) == ("Be strict.", "other")
    command("run", path, "More", "--continue", "last", *options)
    assert provider.requests[4].messages[-2]["text"] == "Second"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--at", "9"], "1.3 (tool Pay)"),
        (["--at", "1.4", "--result", "many"], "does not fit the outputs of Clerk"),
        (["--at", "1.3", "--args", '{"amount": "x"}'], "not of type 'integer'"),
        (["--at", "1.3", "--args", "5"], "one JSON object"),
        ([], "nothing to resume"),
    ],
)
def test_a_bad_fork_exits_2_before_any_cost(command, provider, task, arguments, said):
    done = command("fork", task, *arguments)
    assert (done.returncode, len(provider.requests)) == (2, 3)
    assert said in done.stderr


def test_a_killed_task_is_resumed_without_repeating_a_side_effect(command, provider, crew_file, tmp_path):
    provider.script(call("Pay", amount=5), Reply("Half", cut="stall"), "Whole")
    arguments = ["run", crew_file(), "Go", "--model", "openai/m", "--api-url", provider.url]
    with subprocess.Popen([sys.executable, "-m", "axcrew_tui", *arguments]) as process:
        wait_for(lambda: len(provider.requests) == 2, process)
        process.kill()
    assert command("fork", "last").stdout == "Whole\n"
    assert ((tmp_path / "paid.txt").read_text(), provider.requests[2].results) == ("5\n", ["paid"])


def test_a_replay_needs_no_model_tool_or_key_and_ignores_what_was_learnt_since(
    command, provider, task, write, tmp_path
):
    write("playbooks/pay.Boss.json", {"sections": {"Rules": [{"content": "Learnt since."}]}})
    done = command("replay", task)
    assert done.stdout == f"{task}: same\n2 tool results from the recording, 0 run for real.\n"
    assert (done.returncode, len(provider.requests)) == (0, 3)
    assert (tmp_path / "paid.txt").read_text() == "5\n"


@pytest.mark.parametrize(
    ("boss", "clerk", "lines"),
    [
        ({"definition": "Be strict."}, {}, ["Step 1.1", "-Be fair.", "+Be strict."]),
        ({"ai": {"temperature": 1}}, {}, ['+ "temperature": 1.0']),
        ({"functions": ["Pay"]}, {}, ["-[tool Calculate]"]),
        ({"functions": ["Pay", "Calculate", "GetState"]}, {}, ["+[tool GetState]"]),
        ({}, {"definition": "Add up."}, ["Step 1.4.1", "+Add up."]),
        ({"signature": "message, when:date -> reply"}, {}, ["no longer fits"]),
    ],
)
def test_a_changed_crew_fails_the_replay_with_a_diff(command, task, crew_file, boss, clerk, lines):
    crew_file(BOSS | boss, CLERK | clerk)
    done = command("replay", "last")
    assert done.returncode == 1
    assert [line for line in lines if line not in done.stdout] == []


def test_an_export_is_a_test_in_one_call(command, task, crew_file, monkeypatch, tmp_path):
    (tmp_path / "tests").mkdir()
    command("export", task, "tests/pay.task.json")
    monkeypatch.setenv("AXCREW_HOME", str(tmp_path / "another machine"))
    assert_replays("tests/pay.task.json")
    crew_file(BOSS | {"definition": "Be strict."})
    with pytest.raises(AssertionError, match=r"\+Be strict"):
        assert_replays("tests/pay.task.json")


def test_a_replay_starts_no_server(command, provider, direct, write):
    provider.script(call("echo", text="x"), "Done")
    command(
        "run",
        write("crew.json", {"defaults": direct, "crew": [{"name": "A", "mcpServers": {"s": small()}}]}),
        "Go",
    )
    assert (command("replay", "last").returncode, received().count("start")) == (0, 1)
    write("crew.json", {"defaults": direct, "crew": [{"name": "A"}]})
    assert "-[tool echo]" in command("replay", "last").stdout


def test_a_refused_fork_is_not_resumed_into_a_second_payment(command, provider, task, crew_file, tmp_path):
    crew_file(BOSS | {"name": "Chief"})
    assert "The crew has changed" in command("fork", task, "--at", "1.5", MINE="a-k3y").stderr
    crew_file()
    done = command("fork", "last", MINE="a-k3y")
    assert (done.returncode, len(provider.requests), (tmp_path / "paid.txt").read_text()) == (2, 3, "5\n")
    assert f"fork {task} --at 1.5" in done.stderr


def test_a_result_that_is_no_finite_json_stays_text(task, command, provider):
    provider.script("Second")
    assert command("fork", task, "--at", "1.2", "--result", "[1e999]", MINE="a-k3y").returncode == 0
    assert provider.requests[-1].results[0] == "[1e999]"
