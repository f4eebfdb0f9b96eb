"""`attach` at the shell, with a real program."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from axcrew_tui.cli.group import commands
from tests.support.attaching import KEY, point_at, program
from tests.support.provider import Reply, call

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="It needs signals.")


@pytest.fixture(autouse=True)
def _own_upstream(monkeypatch, provider):
    def respond(request):
        steps = [
            call("weather", city="Oslo"),
            call("mail", text=request.last),
            Reply(f"Done: {request.last}"),
        ]
        return steps[len(request.results)]

    point_at(monkeypatch, provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    provider.respond = respond


@pytest.fixture
def run(capfd):
    """The command in this process, which spares its start. Gives the exit code, output and errors."""

    def run_command(*arguments):
        with pytest.raises(SystemExit) as end:
            commands(list(arguments), prog_name="axcrew-tui")
        return end.value.code, *capfd.readouterr()

    return run_command


@pytest.fixture
def agent(write, run, provider):
    """The command of a program that has been recorded once."""
    command = ["--", *program(write)]
    code, output, errors = run("attach", "--headless", *command)
    assert (code, output) == (0, "ran weather\nran mail\nDone: sent 12 degrees in Oslo\n")
    assert "Recorded 3 model calls, $0.00084" in errors and provider.requests[0].key == KEY
    return command


def test_a_run_is_a_task_like_any_other(run, agent):
    first = json.loads(run("show", "last", "--json")[1])["taskId"]
    assert first in run("history", "Oslo")[1] and "Planner" in run("show", "last")[1]
    assert "step 1.2" in run("show", "last", "--origin", "12 degrees")[1]
    fork = run(
        "attach",
        "--headless",
        "--rename",
        "Planner=Boss",
        "--fork",
        "last",
        "--at",
        "1.2",
        "--result",
        "hot",
        *agent,
    )
    assert fork[:2] == (0, "ran mail\nDone: sent hot\n")
    assert json.loads(run("compare", first, "last", "--json")[1])["firstDifference"]
    assert run("export", "last", "page.html")[0] == 0 and "Boss" in Path("page.html").read_text("utf-8")


def test_a_saved_test_replays_with_no_key_and_shows_a_change(run, agent, provider, monkeypatch):
    saved = run("export", "last", "--test")[1]
    replay = shlex.split(saved.partition("Run it: axcrew-tui ")[2].splitlines()[0])
    monkeypatch.delenv("OPENAI_API_KEY")
    code, output, errors = run(*replay)
    assert code == 0 and "Done: sent 12" in output and "really run these tools again: weather, mail" in errors
    monkeypatch.setenv("STYLE", "Be wordy.")
    code, _, errors = run(*replay)
    changed = [line[0] + line.split()[-1] for line in errors.splitlines() if "You are" in line]
    assert (code, changed, len(provider.requests)) == (1, ["-brief.", "+wordy."], 3)


def test_a_fork_asks_before_tools_run_again(run, agent, provider):
    fork = ["attach", "--headless", "--fork", "last", "--at", "1.5"]
    code, output, errors = run(*fork, *agent)
    assert code and not output and "weather, mail" in errors and "--yes" in errors
    assert run(*fork, "--yes", *agent)[0] == 0 and len(provider.requests) == 3 + 1


def test_a_fork_keeps_the_recorded_model(run, write, provider):
    command = ["--", *program(write)]
    run("attach", "--headless", "--model", "openai/gpt-4.1-mini", *command)
    run("attach", "--headless", "--fork", "last", "--at", "1.1", *command)
    assert [each.body["model"] for each in provider.requests] == ["gpt-4.1-mini"] * 6


def test_a_stored_command_is_not_run_unseen(run, agent):
    code, output, errors = run("attach", "--replay", "last", "--yes")
    assert code and not output and "agent.py" in errors and "was not run" in errors


@pytest.mark.parametrize("words", [["replay", "last"], ["fork", "last", "--at", "1.2"]])
def test_the_commands_for_crews_point_to_attach(run, agent, words):
    code, _, errors = run(*words)
    assert code == 2 and f"attach --{words[0]}" in errors


def test_a_program_with_no_call_keeps_its_exit_code_and_gets_a_hint(run):
    code, _, errors = run("attach", "--headless", "--", sys.executable, "-S", "-c", "raise SystemExit(7)")
    assert code == 7 and "OPENAI_BASE_URL" in errors


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--", "no-such-program"], "was not found"),
        (["--at", "1.2", "--", sys.executable], "go together"),
        (["--replay", "", "--", sys.executable, "-c", "print('started')"], "is empty"),
        (["--fork", "", "--", sys.executable, "-c", "print('started')"], "is empty"),
        (["--model", "local", "--", sys.executable, "-c", "print('started')"], "--yes"),
    ],
)
def test_bad_input_starts_nothing(run, monkeypatch, words, said):
    from axcrew_tui.engine.models import embedded

    async def plan_download(model):
        return type("Download", (), {"fetch_bytes": 2e9})

    monkeypatch.setattr(embedded, "plan_download", plan_download)
    monkeypatch.setattr("axcrew_tui.text.display.describe_download", str)
    code, output, errors = run("attach", "--headless", *words)
    assert code in (1, 2) and not output and said in errors


def start(*words):
    command = [sys.executable, "-m", "axcrew_tui", "attach", "--headless", *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


@posix_only
def test_with_no_command_it_listens(run, write):
    with start() as attach:
        try:
            name, _, address = attach.stdout.readline().removeprefix("export ").strip().partition("=")
            subprocess.run(program(write), env=os.environ | {name: address}, check=True)
        finally:
            attach.send_signal(signal.SIGTERM)
    assert attach.returncode == 0 and "Done: sent 12" in run("show", "last")[1]


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is an orphan found.")
def test_the_program_has_our_input_and_its_children_end_with_us():
    script = "read word; (setsid sleep 300 & echo $word $$ $!); exec sleep 300"
    with start("--", "sh", "-c", script) as attach:
        try:
            print("typed", file=attach.stdin, flush=True)
            word, *processes = attach.stdout.readline().split()
            assert word == "typed" and all(Path(f"/proc/{each}").exists() for each in processes)
        finally:
            attach.kill()
        assert attach.stdout.read() == ""  # each of them held it open


def test_a_changed_fixed_date_fails_the_replay(run, write, monkeypatch):
    command = ["--", *program(write)]
    monkeypatch.setenv("STYLE", "Rent is due on 2031-05-10.")
    assert run("attach", "--headless", *command)[0] == 0
    monkeypatch.setenv("STYLE", "Rent is due on 2031-05-09.")
    code, _, errors = run("attach", "--replay", "last", *command)
    assert code == 1 and "2031-05-09" in errors


@pytest.mark.parametrize(
    "words",
    [
        ["agent", "--api-key", "{}"],
        ["agent", "--token={}"],
        ["MY_API_KEY='{}' agent"],
        ["agent --password {}; echo done"],
        ["agent", "-k", "sk-{}"],
    ],
)
def test_a_key_in_the_command_is_not_stored(run, home, words):
    key = "Zq7wLp4xRt9vBn2mKd8s"
    run("attach", "--headless", "--", sys.executable, "-Sc", "", *(each.format(key) for each in words))
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"agent" in stored and key.encode() not in stored


def test_the_last_error_shows_no_key(run, write, provider):
    provider.script(Reply(f"Wrong key: {KEY}", status=401))
    quiet = write("quiet.py", "import sys\ntry: import agent\nexcept SystemExit: sys.exit(3)")
    code, _, errors = run("attach", "--headless", "--", *program(write)[:-1], str(quiet))
    assert code == 3 and "Wrong key" in errors and KEY not in errors
