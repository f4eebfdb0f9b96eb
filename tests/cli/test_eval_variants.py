"""Variants, gates for CI, and rows as recorded tasks."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from axcrew_tui import Crew, CrewError, assert_scores
from axcrew_tui.cli.group import commands
from axcrew_tui.engine.debug.fork import Fork
from axcrew_tui.engine.history import eval_runs
from axcrew_tui.engine.history.store import Store
from tests.engine.evals.test_checks import book, grade, is_judge
from tests.support.provider import Reply, call

ROWS = [{"question": f"q{number}", "answer": "yes"} for number in range(10)]
FILES = "old.json", "rows.jsonl"
HOSTILE = "a | b\n<b>&amp; ]]> \x1b[31m\x00\ufffe ![x](http://x) `c` _d_ e_f \\"


def axcrew(*words, code=0):
    done = CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def report_of(*words, code=0):
    return json.loads(axcrew(*words, "--json", code=code).stdout)


def lines_of(rows):
    return "\n".join(map(json.dumps, rows))


def answer(request):
    """The old prompt misses one row. The new one misses all, but only on the small model."""
    if "New" in request.system:
        return "no" if request.body["model"] == "small" else "yes"
    return "no" if request.last == "q0" else "yes"


@pytest.fixture(autouse=True)
def files(write, direct, provider):
    provider.respond = answer
    write("rows.jsonl", lines_of(ROWS))
    for name in ("Old", "New"):
        agent = {"name": "Helper", "definition": name, "signature": "question -> answer"}
        write(f"{name.lower()}.json", {"defaults": direct, "crew": [agent]})


@pytest.fixture
def on(provider):
    return lambda *models: [f"--api-url={provider.url}/v1", *(f"--model=openai/{each}" for each in models)]


def test_two_prompts_on_two_models_and_then_the_worst_row(on, provider, command):
    report = report_of("eval", *FILES, "--against", "new.json", *on("large", "small"), "--repeat", 2)
    assert [(each["name"], each["score"], each["verdict"]) for each in report["variants"]] == [
        ("old.json · openai/large", 0.9, None),
        ("old.json · openai/small", 0.9, "unclear"),
        ("new.json · openai/large", 1, "unclear"),
        ("new.json · openai/small", 0, "worse"),
    ]
    assert [report[key] for key in ("score", "rows", "passed", "repeats")] == [0.9, 10, 9, 2]
    assert (report["interval"], len(provider.requests)) == (pytest.approx([0.596, 0.982], abs=1e-3), 80)
    assert report_of("results", "last") == report
    assert "| unclear: 10 points up; about " in axcrew("results", report["runId"][:6]).stdout
    assert [each["score"] for each in report_of("results")[0]["variants"]] == [0.9, 0.9, 1, 0]

    worst = report["variants"][3]["failures"][2]
    row = report_of("results", worst["taskId"])
    assert row == report_of("results", "last", "--row", worst["line"])
    assert [each["outputs"]["answer"] for each in row] == ["yes"] * 6 + ["no"] * 2
    assert f"task {worst['taskId']}" in axcrew("results", "--row", worst["line"]).stdout
    assert report_of("show", worst["taskId"])["outputs"] == {"answer": "no"}
    axcrew("export", worst["taskId"], "row.json")
    compared = report_of("compare", row[0]["taskId"], "row.json")
    assert compared["firstDifference"]["step"] == "1.1"
    assert [each["outputs"]["answer"] for each in compared["tasks"]] == ["yes", "no"]
    assert report_of("compare", worst["taskId"], "row.json")["firstDifference"] is None
    prompts = axcrew("compare", row[2]["taskId"], worst["taskId"]).stdout
    assert all(part in prompts for part in ("- Old\n+ New\n", "  answer  - yes\n          + no\n")), prompts
    assert "nothing" in axcrew("compare", "nothing", "row.json", code=2).stderr
    assert report_of("history") == []
    assert "no task" in axcrew("show", "last", code=2).stderr
    assert Store().conversations(Crew("old.json").definition) == []

    axcrew("feedback", row[0]["taskId"], "--up")
    assert json.loads(axcrew("ratings", "old.json").stdout) == ROWS[worst["line"] - 1]
    forked = command("fork", worst["taskId"], "--at", "1.1")
    assert (forked.stdout, provider.requests[-1].body["model"]) == ("no\n", "small")


def test_the_first_variant_judges_for_all(on, provider):
    provider.respond = lambda request: grade(True) if is_judge(request) else "yep"
    report = report_of("eval", *FILES, "--judge", *on("large", "small"))
    assert [each["score"] for each in report["variants"]] == [1, 1]
    assert {request.body["model"] for request in provider.requests if is_judge(request)} == {"large"}


def test_no_variant_is_shown_a_rows_own_answer(write, direct, provider):
    examples = [{"question": "q1", "answer": "given away"}, {"question": "other", "answer": "kept"}]
    write(
        "new.json",
        {
            "defaults": direct,
            "crew": [{"name": "A", "signature": "question -> answer", "examples": examples}],
        },
    )
    axcrew("eval", *FILES, "--against", "new.json")
    assert {("given away" in each.system, "kept" in each.system) for each in provider.requests} == {
        (False, False),
        (False, True),
    }


@pytest.mark.parametrize(
    ("signature", "cause"),
    [
        ("question -> reply", "has no output 'answer'"),
        ("text -> answer", "has no input 'question'"),
        ("question, tone -> answer", "'tone'"),
    ],
)
def test_a_variant_that_does_not_fit_the_rows_costs_nothing(write, direct, provider, signature, cause):
    write("new.json", {"defaults": direct, "crew": [{"name": "A", "signature": signature}]})
    assert cause in axcrew("eval", *FILES, "--against", "new.json", code=2).stderr
    assert provider.requests == []


@pytest.mark.parametrize("how", ["repeat", "agent", "stage"])
async def test_running_a_row_twice_asks_about_effects_first(direct, provider, how):
    plain = {"defaults": direct, "crew": [{"name": "A", "signature": "question -> answer"}]}
    booking = plain | {"crew": [plain["crew"][0] | {"functions": ["book"]}]}
    staged = plain | {"stages": [{"function": "book", "args": {"city": "Oslo"}}, "A"]}
    source, options = {
        "repeat": (booking, {"repeat": 2}),
        "agent": (plain, {"against": booking}),
        "stage": (plain, {"against": [staged]}),
    }[how]
    async with Crew(source, [book]) as crew:
        with pytest.raises(CrewError, match=r"(?s)book.*--yes.*readOnly"):
            await crew.evaluate(ROWS, **options)
    assert provider.requests == []
    async with Crew(source, [book], approve=True) as crew:
        assert (await crew.evaluate(ROWS, **options)).done == 20


def test_a_stopped_run_keeps_its_id_and_pays_for_nothing_twice(provider):
    words = "eval", *FILES, "--against", "new.json", "--repeat", 2
    assert report_of(*words, "--max-cost", 0.003, code=1)["error"]["kind"] == "limit"
    (stopped,) = report_of("results")
    assert (stopped["status"], "not finished" in axcrew("results", "last").stderr) == ("stopped", True)
    axcrew("eval", *FILES)  # the run that is resumed comes after this one
    report = report_of(*words)
    assert (report["runId"], report["totalCostUSD"], len(provider.requests)) == (stopped["runId"], 0.008, 50)
    assert report_of("results", "last")["variants"] == report["variants"]


def test_a_baseline_fails_on_a_drop_and_not_on_noise(write, on, provider):
    write("base.json", axcrew("eval", *FILES, "--json").stdout.encode("utf-16"))
    write("rows.jsonl", lines_of([*ROWS[::-1], {"question": "added", "answer": "yes"}]))
    provider.respond = lambda request: "no" if request.last in ("q0", "q4", "q5", "added") else "yes"
    noisy = report_of("eval", *FILES, "--baseline", "base.json")
    assert [noisy["baseline"][key] for key in ("verdict", "difference", "rows")] == ["unclear", -0.2, 10]
    assert "not compared: 1" in noisy["warnings"][0]
    provider.respond = lambda request: "no"
    assert "worse by 90 points" in axcrew("eval", *FILES, "--baseline", "base.json", code=1).stderr

    write("base.json", {"score": 0.9, "rows": 10, "passed": 9, "failures": []})  # as release 0.1 wrote it
    assert "only the totals" in axcrew("eval", *FILES, "--baseline", "base.json", code=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read"),
        ("", "not a report"),
        ("[1]", "not a report"),
        ('{"score": null}', "a run that failed"),
        ('{"score": 1, "rows": 1, "rowScores": {"a": "1"}}', "not a report"),
        ('{"score": 1, "rows": 1, "rowScores": {"a": 1}}', "none of these rows"),
    ],
)
def test_a_bad_baseline_costs_nothing(write, provider, text, cause):
    if text is not None:
        write("base.json", text)
    assert cause in axcrew("eval", *FILES, "--baseline", "base.json", code=2).stderr
    assert provider.requests == []


@pytest.mark.parametrize(
    ("then", "now", "cause"),
    [
        ([], ["--judge"], "without --judge"),
        (["--judge"], [], "with --judge and no rubric"),
        (["--judge", "Is polite"], ["--judge", "Is short"], "with --judge 'Is polite'"),
        (["--judge-model", "openai/kind"], ["--judge-model", "openai/strict"], "--judge-model openai/kind"),
    ],
)
def test_a_baseline_that_was_scored_another_way_is_refused(write, on, provider, then, now, cause):
    grade = '{"reason": "Fine.", "pass": true}'
    provider.respond = lambda request: grade if is_judge(request) else answer(request)
    report = report_of("eval", *FILES, *then)
    assert report_of("results", "last")["grader"] == report["grader"]
    write("base.json", report)
    assert report_of("eval", *FILES, "--baseline", "base.json", *then)["baseline"]["difference"] == 0
    provider.requests.clear()
    assert cause in axcrew("eval", *FILES, "--baseline", "base.json", *now, code=2).stderr
    assert provider.requests == []


def test_a_gate_does_not_pass_what_the_judge_failed_to_grade(provider):
    provider.respond = lambda request: "No JSON." if is_judge(request) else answer(request)
    assert "1 not graded" in axcrew("eval", *FILES, "--judge").stdout
    assert "cannot pass" in axcrew("eval", *FILES, "--judge", "--min-score", 0.5, code=1).stderr


def test_min_score_holds_for_each_variant_and_says_when_it_is_a_matter_of_chance(on):
    assert "inside the 95% interval" in axcrew("eval", *FILES, "--min-score", 0.85).stderr
    assert "interval" not in axcrew("eval", *FILES, "--min-score", 0.3).stderr
    done = axcrew("eval", "new.json", FILES[1], *on("large", "small"), "--min-score", 0.3, code=1)
    assert "The score 0 of openai/small is under" in done.stderr


def test_junit_and_markdown_keep_any_text_as_text(provider, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdefghij")
    replies = {"q1": HOSTILE + " sk-0123456789abcdefghij", "q2": Reply("Refused", status=400)}
    provider.respond = lambda request: replies.get(request.last, "yes")
    done = axcrew("eval", *FILES, "--against", "new.json", "--repeat", 2, "--junit", "out/junit.xml")
    suites = ElementTree.parse("out/junit.xml").getroot()
    counts = [[suite.get(key) for key in ("name", "tests", "failures", "errors")] for suite in suites]
    assert counts == [["old.json", "10", "1", "1"], ["new.json", "10", "1", "1"]]
    assert "]]>" in suites.find(".//testcase[@name='line 2: q1']/failure").text
    assert "sk-0123" not in Path("out/junit.xml").read_text() + done.stdout

    page = MarkdownIt().enable("table").render(done.stdout)
    assert set(re.findall(r"<(\w+)", page)) == {"table", "thead", "tbody", "tr", "th", "td", "p", "br"}
    assert "<td>a | b<br>&lt;b&gt;&amp;amp; ]]&gt; ␛[31m␀\ufffe ![x](http://x) `c` _d_ e_f \\ " in page


def test_junit_says_when_the_run_stopped_and_replaces_no_input(provider):
    axcrew("eval", *FILES, "--junit", "junit.xml", "--max-cost", 0.0002, code=1)
    assert "cost limit" in ElementTree.parse("junit.xml").find(".//error").get("message")
    provider.requests.clear()
    for path in ("rows.jsonl", "old.json", "rows.jsonl/junit.xml", "."):
        axcrew("eval", *FILES, "--junit", path, code=2)
    assert (provider.requests, Path("rows.jsonl").read_text()) == ([], lines_of(ROWS))


def test_one_assertion_shows_the_whole_text_of_the_worst_rows(home):
    assert assert_scores(*FILES, 0.9).score == 0.9
    long = "Yes, and a sentence that goes on for a good deal more than a narrow column would hold."
    with pytest.raises(AssertionError) as caught:
        assert_scores("old.json", [{"question": "q0", "answer": long}])
    message = str(caught.value)
    assert all(part in message for part in ("under min_score 1", f"Expected  {long}", "Got       no"))
    assert report_of("show", re.search(r"task (\w+)", message)[1])["outputs"] == {"answer": "no"}


def test_python_records_nothing_without_a_store(home, on, provider):
    with Crew("new.json", api_url=f"{provider.url}/v1") as crew:
        good = assert_scores(crew, ROWS, models=["openai/large"])
        with pytest.raises(AssertionError, match="worse by 100 points"):
            assert_scores(crew, ROWS, models=["openai/small"], baseline=good)
    assert not (home / "history.sqlite").exists()


def stored(home, table):
    with closing(sqlite3.connect(home / "history.sqlite")) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_forgetting_a_row_takes_its_text_and_its_judge(home, provider):
    provider.respond = lambda request: (
        grade(False) if is_judge(request) else answer(request).replace("no", "zebra")
    )
    (miss,) = report_of("eval", *FILES, "--judge")["failures"]
    assert "judge's grade" in axcrew("feedback", miss["judgeTaskId"], "--up", code=2).stderr
    assert miss["judgeTaskId"] in axcrew("results", miss["taskId"]).stdout
    axcrew("forget", miss["taskId"])
    assert (report_of("results", "last")["rows"], stored(home, "tasks")) == (9, 9)
    assert "forgotten: it has 9 of 10" in axcrew("results", "last").stderr
    assert not any(b"zebra" in path.read_bytes() for path in home.glob("history.sqlite*"))
    axcrew("forget", "--older-than", "0s")
    assert (report_of("results"), stored(home, "eval_results")) == ([], 0)


@pytest.mark.parametrize(("limit", "value"), [("MOST_RUNS", 3), ("MOST_RESULTS", 25)])
async def test_old_runs_go_but_a_rated_or_forked_row_stays(home, monkeypatch, limit, value):
    monkeypatch.setattr(eval_runs, limit, value)
    monkeypatch.setattr(eval_runs, "SPARED_SECONDS", 0 if limit == "MOST_RUNS" else 3600)
    tasks = []
    async with Crew("old.json", store=True) as crew:
        message = (await crew.send("Hello")).task_id
        await crew.evaluate(ROWS, on_result=lambda result, _: tasks.append(result.task))
        await crew.apply_task_feedback(tasks[1], good=True)
        fork = Fork(await crew.runner(), crew.store.recording(tasks[2]), "1.1")
        crew._record.recorder.watch(fork.conversation)
        await fork.run(crew.store)
        for _ in range(5):
            await crew.evaluate(ROWS)
        assert [bool(each) for each in crew.store.recordings([message, *tasks[:3]])] == [
            True,
            False,
            True,
            True,
        ]
    assert (stored(home, "eval_runs"), stored(home, "tasks WHERE purpose = 'row'")) == (2, 22)


async def test_a_rows_fork_and_replay_are_not_shown_its_answer_either(write, direct, provider):
    examples = [{"question": "q1", "answer": "given away"}, {"question": "other", "answer": "kept"}]
    agent = {"name": "A", "signature": "question -> answer", "examples": examples}
    write("new.json", {"defaults": direct, "crew": [agent]})
    async with Crew("new.json", store=True) as crew:
        await crew.apply_task_feedback((await crew.send("q0")).task_id, good=True)
        await crew.send("other")
        assert "q0" in provider.requests[-1].system
        provider.requests.clear()
        task = (await crew.evaluate(ROWS[:2], concurrency=1)).failures[0].task
        assert "same" in axcrew("replay", task).stdout
        for _ in range(2):  # and the fork's own fork
            fork = Fork(await crew.runner(), crew.store.recording(task), "1.1")
            crew._record.recorder.watch(fork.conversation)
            task = (await fork.run(crew.store)).task
    scored, _, *forks = (request.system for request in provider.requests)
    assert (forks, "q0" in scored, "given away" in scored) == ([scored, scored], False, False)


def test_a_row_keeps_its_fallback_where_an_example_is_left_out(write, direct, provider):
    agent = {"name": "A", "signature": "question -> answer", "examples": ROWS[:1]}
    agent["fallback"] = [{"ai": {"model": "spare"}}]
    write("new.json", {"defaults": direct, "crew": [agent]})
    provider.respond = lambda request: "yes" if request.body["model"] == "spare" else Reply("No", status=404)
    assert report_of("eval", "new.json", FILES[1])["score"] == 1


def test_last_is_the_run_of_this_project(write, monkeypatch):
    runs, crew, rows = {}, Path("old.json").read_text(), Path("rows.jsonl").absolute()
    folders = [write(f"{name}/crews/old.json", crew).parents[1] for name in "abc"]
    for folder in folders[:2]:
        monkeypatch.chdir(folder)
        runs[folder] = report_of("eval", "crews/old.json", rows)["runId"]
    for folder, run in runs.items():
        monkeypatch.chdir(folder)
        assert report_of("results", "last")["runId"] == run
    monkeypatch.chdir(folders[2])
    assert "no run of the project" in axcrew("results", "last", code=2).stderr


def test_a_baseline_holds_for_each_variant(write, on, provider):
    def verdicts(*words, code):
        report = report_of("eval", *words, "--baseline", "base.json", code=code)
        return [each["baseline"]["verdict"] for each in report["variants"]]

    files = "new.json", FILES[1]
    write("base.json", report_of("eval", *files, *on("large", "small", "medium")))
    assert verdicts(*files, *on("small", "large"), code=0) == ["unclear", "unclear"]  # each as it was
    assert verdicts(*files, *on("small"), code=0) == ["unclear"]
    provider.respond = lambda request: "yes" if request.body["model"] == "large" else "no"
    assert verdicts(*files, *on("large", "medium", "unseen"), code=1) == ["unclear", "worse", "worse"]


def test_copies_of_one_row_settle_nothing_and_a_gate_that_cannot_fail_says_so(write, on):
    write("rows.jsonl", lines_of(ROWS[1:2] * 10))
    report = report_of("eval", "new.json", FILES[1], *on("large", "small"))
    assert (report["variants"][1]["verdict"], report["interval"][0] < 0.25) == ("unclear", True)
    assert "Copies of a row" in report["warnings"][0]
    write("base.json", report)
    assert "No drop can show" in axcrew("eval", *FILES, "--baseline", "base.json").stderr


def test_a_variant_does_not_win_by_what_the_judge_failed_to_grade(write, provider):
    """Each knows half of the rows, and the new one's misses break the judge."""

    def respond(request):
        if is_judge(request):
            return Reply("Filtered", status=400) if "rude" in request.last else grade(False)
        is_known = int(request.last[1:]) % 2 == ("New" in request.system)
        return "yes" if is_known else "rude" if "New" in request.system else "no"

    provider.respond = respond
    write("rows.jsonl", lines_of({"question": f"q{number}", "answer": "yes"} for number in range(14)))
    done = axcrew("eval", *FILES, "--against", "new.json", "--judge")
    assert "unclear: the answers that failed or were not graded" in done.stdout


def test_a_provider_s_outage_decides_no_verdict_and_lowers_no_baseline(write, provider):
    def respond(request):
        is_down = "Old" in request.system and int(request.last[1:]) % 2
        return Reply("Busy", status=429, headers={"Retry-After": "3600"}) if is_down else "yes"

    provider.respond = respond
    write("rows.jsonl", lines_of({"question": f"q{number}", "answer": "yes"} for number in range(14)))
    report = report_of("eval", *FILES, "--against", "new.json", "--concurrency", 1)
    assert (report["score"], report["errors"], report["variants"][1]["verdict"]) == (0.5, 7, "unclear")
    assert list(report["rowScores"].values()) == [1] * 7
    assert report_of("results", "last")["variants"][1]["verdict"] == "unclear"


async def test_a_resumed_row_asks_before_it_repeats_an_effect(direct, provider):
    booked = []

    def reserve(seat: str) -> str:
        """Reserves a seat."""
        booked.append(seat)
        return "done"

    def respond(request):
        if len(request.results) < 2:
            return call("reserve", seat=request.messages[0]["text"])
        return Reply("Expired", status=401) if is_down and booked[-1] == "q1" else "yes"

    async def evaluate(**options):
        agent = {"name": "A", "signature": "question -> answer", "functions": ["reserve"]}
        async with Crew({"defaults": direct, "crew": [agent]}, [reserve], **options) as crew:
            return await crew.evaluate(ROWS[:3], concurrency=1)

    provider.respond, is_down = respond, True
    with pytest.raises(CrewError, match="Expired"):
        await evaluate()
    is_down = False
    with pytest.raises(CrewError, match=r"(?s)reserve.*row 2 before it stopped.*readOnly"):
        await evaluate()
    assert booked == ["q0", "q0", "q1", "q1"]
    assert ((await evaluate(approve=True)).score, booked[4:]) == (1, ["q1", "q1", "q2", "q2"])


async def test_stages_that_end_in_a_function_can_be_judged(direct, provider):
    def shout(answer: str) -> str:
        return answer.upper()

    provider.respond = lambda request: grade(True) if is_judge(request) else "yep"
    agent = {"name": "A", "signature": "question -> answer"}
    async with Crew(
        {"defaults": direct, "crew": [agent], "stages": ["A", {"function": "shout"}]}, [shout]
    ) as crew:
        assert (await crew.evaluate(ROWS[:1], judge=True)).score == 1


def test_reports_hold_no_password_of_a_call_and_nothing_that_the_crew_prints(
    write, direct, provider, command
):
    write(
        "tools.py",
        "import os\nprint('loaded')\n"
        "def login(password: str):\n    'Signs in.'\n    print('a')\n    os.write(1, b'b')\n",
    )
    agent = {"name": "A", "signature": "question -> answer", "functions": ["login"]}
    write("new.json", {"defaults": direct, "modules": ["tools.py"], "crew": [agent]})
    write("rows.jsonl", {"question": "q", "_never": ["login"]})
    provider.respond = lambda request: "yes" if request.results else call("login", password="hunter2-Zq81")
    done = command("eval", "new.json", FILES[1], "--json", "--junit", "junit.xml")
    assert "login({" in json.loads(done.stdout)["failures"][0]["checks"][0]["reason"]
    assert "hunter2" not in done.stdout + Path("junit.xml").read_text()


def test_a_suite_of_many_small_runs_keeps_them_all(home, monkeypatch):
    monkeypatch.setattr(eval_runs, "MOST_RUNS", 2)
    for _ in range(4):
        assert_scores("old.json", ROWS[1:2])
    assert stored(home, "eval_runs") == 4
