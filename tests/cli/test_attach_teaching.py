"""A rating of an attached program's run teaches its agent."""

import json
import os
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from axcrew_tui.cli.group import commands
from tests.attach_programs import HERE, PROGRAMS, REPORT, command_of, variables_of
from tests.attach_programs.upstream import Upstream, respond
from tests.support.provider import Reply, ScriptedProvider, call
from tests.support.teaching import DESK_KEY, DESK_PROMPT, DESK_RULE, Classroom, open_desk, role_of, rules_in

REFUND = "I want my money back."
USER_KEY = "sk-user-77d1e09b3a5c"


@pytest.fixture
def cli():
    """In this process, as each test takes many commands."""

    def run(*words, code=0):
        result = CliRunner().invoke(commands, list(words), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def desk(classroom, monkeypatch, cli):
    command = open_desk(classroom, monkeypatch)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, USER_KEY)

    def run(*messages, protocol="openai", options=(), script=command[-1]):
        words = [*command[:-1], script, protocol, *(messages or [REFUND])]
        return cli("attach", "--headless", *options, "--", *words)

    return run


def lesson_of(cli, *words):
    return json.loads(cli("feedback", *words, "--json").stdout)["lessons"][0]


def teach(cli, task="last"):
    return lesson_of(cli, task, "--down", "-m", "That is a matter for another team.")


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic", "gemini"])
def test_a_lesson_is_checked_and_then_added(desk, cli, classroom, provider, protocol):
    assert "playbook" not in desk(protocol=protocol).stderr
    bare = provider.requests[-1]
    assert teach(cli)["check"] == {"fixes": True, "held": 0, "of": 0}
    assert {(each.protocol, each.key) for each in provider.requests[1:]} == {(protocol, USER_KEY)}
    checked = classroom.asked("agent")[-1]
    assert (checked.messages, checked.path.split(":")[0]) == (bare.messages, bare.path.split(":")[0])
    assert checked.system.startswith(f"{bare.system}\n\nFollow") and rules_in(checked) == [DESK_RULE]

    told = desk("Please refund the lamp.", protocol=protocol).stderr
    assert "Added to the system prompt of Router: its playbook, with 1 rule and 1 example." in told
    taught = provider.requests[-1]
    assert taught.system.startswith("You are Router.") and taught.key == DESK_KEY
    assert rules_in(taught) == [DESK_RULE] and f"Input: {REFUND}" in taught.system


def test_the_check_takes_results_from_the_record(desk, cli, classroom, provider, monkeypatch):
    monkeypatch.setenv("TOOL", "1")
    answer = classroom.agent
    classroom.agent = lambda request: answer(request) if request.results else call("order", id="7")
    desk()
    lesson = lesson_of(cli, "last", "--answer", "retention")
    assert lesson["check"]["fixes"] and not lesson["byExample"]  # words that follow a call are not shown
    roles = [role_of(each) for each in provider.requests]
    assert roles == ["agent", "agent", "reflector", "curator", "agent", "agent"]
    last = provider.requests[-1]
    assert rules_in(last) == [DESK_RULE]
    assert (last.results, last.tools, last.body["temperature"]) == (["sent on Monday"], ["order"], 0.25)
    assert len(Path("lookups").read_text().splitlines()) == 1


def test_a_rule_that_breaks_an_earlier_answer_is_dropped_also_after_a_rename(desk, cli, classroom, provider):
    desk("Send me an invoice.")
    cli("feedback", "last", "--up")
    desk(options=["--rename", "Router=Desk"])
    classroom.passes = lambda request: "invoice" not in request.last and 'answer: "retention"' in request.last
    lesson = teach(cli)
    assert lesson["agent"] == "Desk" and any('it broke "Send me an invoice."' in n for n in lesson["notes"])
    assert "system prompt of Desk: its playbook, with 2 examples." in desk().stderr
    assert rules_in(provider.requests[-1]) == []


def test_only_that_agent_of_that_program_gets_it(desk, cli, classroom, provider, monkeypatch, tmp_path):
    desk()
    teach(cli)
    open_desk(classroom, monkeypatch, "other/desk.py")
    desk(script="other/desk.py")
    untaught = provider.requests[-1]
    assert int(untaught.headers["content-length"]) == len(json.dumps(untaught.body, indent=3))
    assert "playbook" not in untaught.system

    monkeypatch.chdir("other")
    desk(script="../desk.py")
    assert rules_in(provider.requests[-1]) == [DESK_RULE]

    monkeypatch.setenv("PROMPT", "You are Router of calls, and pick a phone line.")
    assert "rename Router 2 to Router." in desk(script="../desk.py").stderr
    assert rules_in(provider.requests[-1]) == []
    desk(script="../desk.py", options=["--rename", "Router 2=Router"])
    assert rules_in(provider.requests[-1]) == [DESK_RULE]


def test_replay_and_fork_match_after_a_lesson(desk, cli, provider):
    before = desk(REFUND, "Refund, please.").stderr.split()[-1]
    teach(cli)
    after = desk(REFUND, "Refund, please.").stderr.split()[-1]
    cli("playbook", "desk.py", "--undo")
    teach(cli, before)
    provider.requests.clear()
    for task in (before, after):
        assert "same, in 2" in desk(REFUND, "Refund, please.", options=["--replay", task]).stderr
    assert "changed" not in desk(REFUND, "Refund, please.", options=["--fork", before, "--at", "2"]).stderr
    assert [(each.last, rules_in(each)) for each in provider.requests] == [("Refund, please.", [DESK_RULE])]


def test_a_teacher_sees_only_the_rated_one_of_many_answers(desk, cli, classroom):
    desk("Where is my parcel?", REFUND)
    teach(cli)
    (asked,) = classroom.asked("reflector")
    assert REFUND in asked.last and "parcel" not in asked.last


def test_what_is_pasted_is_not_added_again(desk, cli, classroom, provider, monkeypatch):
    desk()
    teach(cli)
    desk()
    text = cli("playbook", "desk.py", "--prompt").stdout.strip()
    assert provider.requests[-1].system.endswith(f"\n\n{text}")

    pasted = f"{DESK_PROMPT}\n" + "".join(f"    {line}\n" for line in text.splitlines())
    monkeypatch.setenv("PROMPT", pasted)
    assert "playbook" not in desk("My lamp is broken.").stderr
    assert provider.requests[-1].system.count(DESK_RULE) == 1
    lesson_of(cli, "last", "--answer", "legal")
    assert "system prompt of Router: its playbook, with 1 example." in desk().stderr
    system = provider.requests[-1].system
    assert (system.count(REFUND), system.count(DESK_RULE), system.count("Reply: legal")) == (1, 1, 1)


def test_forget_takes_the_example_along(desk, cli, provider, tmp_path):
    task = desk().stderr.split()[-1]
    teach(cli)
    later = desk("Refund the lamp.").stderr.split()[-1]
    cli("forget", task)
    desk("Refund the lamp.")
    assert REFUND not in provider.requests[-1].system and rules_in(provider.requests[-1]) == [DESK_RULE]
    assert REFUND not in cli("show", later, "--json").stdout
    files = [each for each in Path("playbooks").rglob("*") if each.is_file()]
    assert files and not any(REFUND in each.read_text() for each in files)


def test_with_no_key_the_example_is_kept_unchecked(desk, cli, provider, monkeypatch):
    desk()
    monkeypatch.delenv("OPENAI_API_KEY")
    said = cli("feedback", "last", "--down", "-m", "Not that team.").stdout
    assert "Unchecked." in said and "OPENAI_API_KEY is not set" in said and len(provider.requests) == 1
    assert "with 1 example" in desk().stderr

    monkeypatch.setenv("OPENAI_API_KEY", USER_KEY)
    assert lesson_of(cli, said.split()[-2], "--retry")["check"]["fixes"]
    stored = [
        each for folder in (Path(os.environ["AXCREW_HOME"]), Path("playbooks")) for each in folder.rglob("*")
    ]
    assert not any(
        key.encode() in each.read_bytes() for each in stored if each.is_file() for key in (DESK_KEY, USER_KEY)
    )


def test_the_users_key_goes_to_no_other_host(desk, cli, classroom, provider, monkeypatch):
    desk()
    home = ScriptedProvider()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{home.url}/v1")
    classroom.broken = dict.fromkeys(("agent", "reflector"), Reply("No key was sent.", status=401))
    lesson = teach(cli)
    home.close()
    assert lesson["kept"] and lesson["check"]["fixes"] is None
    assert [each.key for each in provider.requests[1:]] == [None] and not home.requests


def test_a_file_picks_no_host_and_no_folder(desk, cli, provider, monkeypatch, tmp_path):
    desk(script=str(Path("desk.py").resolve()))
    cli("export", "last", "run.json")
    sent = Path("run.json").read_text()
    monkeypatch.setenv("AXCREW_HOME", str(tmp_path / "second-home"))
    Path("inbox").mkdir()
    monkeypatch.chdir("inbox")
    Path("far.json").write_text(sent.replace(provider.url, f"{provider.url}/${{OPENAI_API_KEY}}"))
    refusal = cli("feedback", "far.json", "--answer", "retention", code=2).stderr
    assert "not trusted" in refusal and "--api-url" in refusal and len(provider.requests) == 1

    Path("run.json").write_text(sent)
    assert teach(cli, "run.json")["check"]["fixes"]
    assert DESK_RULE in cli("playbook", "desk.py").stdout and not Path("../playbooks").exists()


@pytest.mark.parametrize("options", [(), ("--model", "anthropic/claude-haiku-4-5")])
def test_a_typed_answer_keeps_its_form(desk, cli, classroom, provider, monkeypatch, options):
    monkeypatch.setenv("TYPED", "1")

    def answer(request):
        return json.dumps(
            {"urgent": False, "team": "retention" if "retention" in request.system else "billing"}, indent=1
        )

    classroom.agent = answer
    desk(options=options)
    assert "several keys: urgent, team" in cli("feedback", "last", "--answer", "retention", code=2).stderr
    assert lesson_of(cli, "last", "--answer", '{"team": "retention"}')["check"]["fixes"]
    assert 'Reply: {"urgent": false, "team": "retention"}' in provider.requests[-1].system
    first, checked = provider.requests  # and no judge
    for sent in (first, checked):
        assert ("fits this schema" in sent.system) == bool(options)
    assert (checked.protocol, checked.body.get("response_format")) == (
        first.protocol,
        first.body.get("response_format"),
    )


def test_a_label_is_compared_and_not_left_to_the_judge(desk, cli, classroom):
    classroom.agent = lambda request: "Refunds: see retention" if "retention" in request.system else "billing"
    classroom.passes = lambda request: True
    desk()
    assert lesson_of(cli, "last", "--answer", "retention")["check"]["fixes"] is False


def test_the_agent_that_is_to_blame_is_taught(cli, monkeypatch):
    with closing(Upstream()) as upstream:
        classroom = Classroom(upstream)
        classroom.agent, classroom.shares = respond, {"Planner": 0, "Writer": 1}
        for variable, value in variables_of(upstream.url, Path.cwd()).items():
            monkeypatch.setenv(variable, value)
        command = [
            "attach",
            "--headless",
            "--",
            sys.executable,
            "-S",
            shutil.copy(HERE / "plain.py", "."),
            "Oslo?",
        ]
        cli(*command)
        assert lesson_of(cli, "last", "--down", "-m", "Give the wind too.")["agent"] == "Writer"
        upstream.requests.clear()
        cli(*command)
    taught = [each.system.split(".")[0] for each in upstream.requests if "the wind" in each.system]
    assert taught == ["You are Writer"]
    assert "Give the wind too." in cli("playbook", "plain.py", "--prompt").stdout


@pytest.mark.frameworks
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_real_framework_is_taught(name, cli, monkeypatch, tmp_path, capfd):
    upstream = Upstream()
    classroom = Classroom(upstream)

    def answer(request):
        reply = respond(request)
        is_taught = "- End each answer" in json.dumps(request.body)
        return replace(reply, text=f"{reply.text} sir") if reply.text and is_taught else reply

    classroom.agent = answer
    classroom.passes = lambda request: " sir" in request.last.partition("answer:")[2]
    classroom.adds("End each answer with sir.")
    *runner, script = command_of(name, tmp_path)
    Path(own := Path(script).name).write_bytes(Path(script).read_bytes())
    if (packages := Path(script).with_name("node_modules")).exists():
        Path("node_modules").symlink_to(packages)
    for variable, value in variables_of(upstream.url, tmp_path).items():
        monkeypatch.setenv(variable, value)
    try:
        cli("attach", "--headless", "--", *runner, own)
        lesson = lesson_of(cli, "last", "--down", "-m", "Be polite.", "--strategy", "primary")
        assert lesson["check"]["fixes"]
        capfd.readouterr()
        told = cli("attach", "--headless", "--", *runner, own).stderr
        assert told.count("Added to the system prompt") == 1 and f"{REPORT} sir" in capfd.readouterr().out
    finally:
        upstream.close()
