"""`eval` and `train`, as commands."""

import json
import signal
import stat
import subprocess
import sys

import pytest

from tests.engine.evals.test_data_training import ROUTER, RULES, router, tickets
from tests.support.mcp_rig import small
from tests.support.provider import Reply, call
from tests.support.waiting import wait_for


@pytest.fixture
def files(write, direct, provider):
    provider.respond = router
    write("rows.jsonl", "\n".join(map(json.dumps, tickets())))
    write("crew.json", {"defaults": direct, "crew": [ROUTER]})
    return "crew.json", "rows.jsonl"


def test_train_raises_the_score_and_ablation_asks_first(command, files, provider):
    before = command("eval", *files, "--min-score", "0.9")
    assert before.returncode == 1
    assert "Score 33.3% · 5 of 15 rows right · cost $0.00300" in before.stdout
    assert "| 1 | 0% | refund 0 | billing | general | " in before.stdout
    assert "Scoring 15/15 · cost $0.00300" in before.stderr

    trained = command("train", *files)
    assert trained.returncode == 0
    assert all(f"+ {rule}" in trained.stdout and f"+ {rule}" in trained.stderr for rule in RULES.values())
    assert "← kept" in trained.stdout

    provider.requests.clear()
    asked = command("eval", *files, "--ablate")
    assert "15 rows × 4 bullets = 60 more runs. Cost: about $0.01200." in asked.stderr
    assert (asked.returncode, len(provider.requests)) == (1, 15)
    ablated = command("eval", *files, "--ablate", "--yes", "--json", "--min-score", "1")
    report = json.loads(ablated.stdout)
    assert (ablated.returncode, report["score"], len(provider.requests)) == (0, 1, 75)
    assert sorted(effect["gain"] for effect in report["ablation"]) == pytest.approx([0, 0, 1 / 3, 1 / 3])


def test_bad_rows_exit_2_before_any_call(command, files, provider, write):
    write("rows.jsonl", '{"ticket": "a", "queue": "billing"}\n{"queue": "billing"}')
    done = command("eval", *files, "--json")
    assert (done.returncode, provider.requests) == (2, [])
    assert "line 2: Missing input 'ticket'" in done.stderr
    assert json.loads(done.stdout)["score"] is None


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_goes_on_where_it_was(command, files, provider, home, how, code):
    provider.respond = lambda request: Reply(delay=60) if len(provider.requests) == 7 else router(request)
    process = subprocess.Popen([sys.executable, "-m", "axcrew_tui", "eval", *files, "--concurrency", "1"])
    wait_for(lambda: len(provider.requests) == 7, process)
    process.send_signal(how)
    assert process.wait() == code
    assert {stat.S_IMODE(path.stat().st_mode) for path in (home / "progress").iterdir()} == {0o600}

    report = json.loads(command("eval", *files, "--json").stdout)
    assert (report["rows"], report["passed"], report["resumed"]) == (15, 5, True)
    assert len(provider.requests) == 16
    assert not list((home / "progress").iterdir())


def test_an_approval_with_nobody_to_ask_stops_the_run(command, files, provider, write, direct):
    write("crew.json", {"defaults": direct, "crew": [ROUTER | {"mcpServers": {"small": small()}}]})
    provider.respond = lambda request: call("grow")
    done = command("eval", *files, "--concurrency", "1", "--json")
    assert (done.returncode, json.loads(done.stdout)["error"]["kind"], len(provider.requests)) == (
        1,
        "approval",
        1,
    )


@pytest.mark.parametrize(
    ("kind", "expected", "answer", "score"),
    [
        ("string", "01234", "1234", 0),
        ("string", "3.10", "3.1", 0),
        ("string", "caf\u00e9", " Cafe\u0301", 1),
        ("number", "3.10", 3.1, 1),
        ("json", {"n": 2}, {"n": 2.0}, 1),
        ('class[] "a, b, c"', ["c", "a"], ["a", "c"], 1),
        ('class[] "a, b, c"', ["c", "a"], ["a"], 0),
        ("string[]", ["c", "a"], ["a", "c"], 0),
    ],
)
def test_an_output_matches_by_its_type(command, provider, direct, write, kind, expected, answer, score):
    write(
        "crew.json",
        {"defaults": direct, "crew": [{"name": "A", "signature": f"q -> why:string, value:{kind}"}]},
    )
    write("rows.jsonl", json.dumps({"q": "?", "value": expected}))
    provider.script(json.dumps({"why": "x", "value": answer}))
    assert json.loads(command("eval", "crew.json", "rows.jsonl", "--json").stdout)["score"] == score
