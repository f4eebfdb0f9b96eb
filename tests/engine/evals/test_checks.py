"""The checks of a row: the judge, calls and earlier messages."""

import csv
import json
from contextlib import suppress

import pytest
from openpyxl import Workbook

from axcrew_tui import CrewError
from axcrew_tui.engine.evals.rated_rows import rated_rows, row_of
from axcrew_tui.engine.evals.row_checks import read_calls, read_history
from axcrew_tui.engine.evals.row_files import append_row
from axcrew_tui.engine.signature import FieldError
from tests.engine.evals.test_data_training import team  # noqa: F401
from tests.support.provider import Reply, as_json, call

HELPER = {"name": "Helper", "signature": "question -> answer"}
CAPITAL = {"question": "The capital of France?", "answer": "The capital of France is Paris."}


def is_judge(request):
    return "You grade" in request.system


def grade(is_pass, reason="It names the city."):
    return json.dumps({"reason": reason, "pass": is_pass})


def judged(provider):
    return list(filter(is_judge, provider.requests))


def search(city: str, nights: int = 1) -> str:
    return "free"


def book(city: str) -> str:
    return "booked"


@pytest.fixture
def travel(team, provider):  # noqa: F811
    """It searches, books and answers."""
    steps = [call("search", city="Oslo", nights=2), call("book", city="Oslo"), "Done"]
    crew = team(HELPER | {"functions": ["search", "book"]}, functions=[search, book], store=True)
    provider.respond = lambda request: steps[len(request.results) % 3]
    return crew


@pytest.fixture
def helper(team, provider):  # noqa: F811
    def open_crew(answer="Paris.", verdict=grade(True), agent=HELPER, **options):  # noqa: B008
        provider.respond = lambda request: verdict if is_judge(request) else answer
        return team(agent, **options)

    return open_crew


async def test_a_paraphrase_fails_with_a_hint_and_passes_with_the_judge(helper, provider):
    crew = helper(store=True)
    exact = await crew.evaluate([CAPITAL])
    assert (exact.score, "--judge" in exact.warnings[0]) == (0, True)
    assert (await crew.evaluate([CAPITAL | {"answer": "Lyon"}])).warnings == []

    seen = []
    report = await crew.evaluate([CAPITAL], judge=True, on_result=lambda *pair: seen.append(pair))
    ((result, detail),) = seen
    assert (report.score, report.warnings, detail.judge_reason) == (1, [], "It names the city.")
    assert (report.to_data()["estimatedCostUSD"], report.to_data()["judgeCostUSD"]) == (0.0004, 0.0002)
    assert json.dumps(CAPITAL["answer"]) in judged(provider)[0].last
    assert [each.agent for each in crew.store.trace(result.judge_task).calls] == ["Judge"]
    assert [each.agent for each in crew.store.trace(result.task).calls] == ["Helper"]


async def test_typed_outputs_stay_exact_beside_the_judge(helper, provider):
    agent = HELPER | {"signature": 'question -> answer, mood:class "calm, angry", count:number'}
    crew = helper(as_json(answer="Paris.", mood="angry", count=2), agent=agent)
    report = await crew.evaluate([CAPITAL | {"mood": "calm", "count": 2}], judge=True)
    assert (report.score, report.failures[0].checks[0].name) == (pytest.approx(2 / 3), "mood")
    assert "calm" not in judged(provider)[0].last


async def test_a_rubric_needs_no_option_and_the_same_words_need_no_judge(helper, provider):
    crew = helper(verdict=grade(False, "It is curt."))
    rows = [{"question": "a", "_rubric": "Is polite."}, {"question": "b", "answer": "paris."}]
    for options in ({}, {"judge": True}):
        report = await crew.evaluate(rows, **options)
        assert (report.score, report.failures[0].checks) == (0.5, [("judge", "It is curt.")])
    assert len(judged(provider)) == 2
    await crew.evaluate(
        [rows[0], {"question": "c"}], judge="Is short.", judge_model="openai/other", concurrency=1
    )
    both, alone = judged(provider)[2:]
    assert ("Is short.\\nIs polite." in both.last, "polite" in alone.last) == (True, False)
    assert both.body["model"] == "other"


@pytest.mark.parametrize("fault", ["No JSON.", Reply("Refused", status=400)])
async def test_a_judge_that_fails_gives_an_error_and_no_zero(helper, provider, fault):
    crew = helper()
    provider.respond = lambda asked: (
        "Paris." if not is_judge(asked) else fault if "bad" in str(asked.messages) else grade(True)
    )
    data = (await crew.evaluate([CAPITAL, CAPITAL | {"question": "bad"}], judge=True)).to_data()
    assert [data[key] for key in ("score", "rows", "passed", "errors", "ungraded")] == [1, 2, 1, 1, 1]
    assert (data["failures"][0]["score"], data["failures"][0]["error"][:16]) == (None, "The judge failed")
    with pytest.raises(CrewError, match="No row could be graded"):
        await crew.evaluate([CAPITAL | {"question": "bad"}], judge=True)


async def test_the_judge_is_under_the_cap_and_an_answer_is_paid_for_once(helper, provider):
    with pytest.raises(CrewError, match="cost limit"):
        await helper(max_cost=0.0002).evaluate([CAPITAL], judge=True)
    assert judged(provider) == []
    report = await helper().evaluate([CAPITAL], judge=True)
    assert (report.score, report.is_resumed, len(provider.requests)) == (1, True, 2)


async def test_a_judge_with_no_key_is_found_before_any_row_runs(helper, provider):
    with pytest.raises(CrewError, match="ANTHROPIC_API_KEY"):
        await helper().evaluate([CAPITAL], judge_model="anthropic/claude-haiku-4-5")
    assert provider.requests == []


async def test_calls_that_must_and_must_not_happen(travel):
    cases = [
        ({"_calls": ["search", "book"]}, ""),
        ({"_calls": [{"name": "search", "arguments": {"city": "oslo"}}], "_never": "book(city='Rome')"}, ""),
        ({"_calls": "book, search"}, "search was not called after book."),
        ({"_calls": "search; search"}, "search was not called after search."),
        (
            {"_calls": "search(nights=3)"},
            'search({"nights": 3}) was not called, only search({"city": "Oslo", "nights": 2}).',
        ),
        ({"_calls": "serch"}, "serch was not called. It called search, book."),
        ({"_never": ["book"], "answer": "Done"}, 'book({"city": "Oslo"}) was called.'),
    ]
    report = await travel.evaluate([{"question": "?"} | checks for checks, _ in cases])
    found = {miss.line: (miss.score, miss.checks[0].reason) for miss in report.failures}
    assert found == {line: (0, reason) for line, (_, reason) in enumerate(cases, 1) if reason}
    assert (report.variants[0].tool_calls, len(report.warnings)) == (2, 1)
    assert "'serch', which is no tool" in report.warnings[0]
    with pytest.raises(CrewError, match=r"'bok', which is no tool .* Write 'book'"):
        await travel.evaluate([{"question": "?", "_never": "bok"}])


async def test_a_sub_agent_and_its_own_calls_count(team, provider):  # noqa: F811
    crew = team(
        HELPER | {"agents": ["Trip Desk"]},
        {"name": "Trip Desk", "signature": "wish -> answer", "functions": ["book"]},
        functions=[book],
    )
    provider.respond = None
    provider.script(call("Trip_Desk", wish="Oslo"), call("book", city="Oslo"), "Booked", "Done")
    report = await crew.evaluate([{"question": "?", "_calls": "Trip Desk(wish='Oslo') → book"}])
    assert (report.score, report.warnings) == (1, [])


BOTH = [{"name": "search", "arguments": {"city": "Oslo, NO"}}, {"name": "book", "arguments": {}}]


@pytest.mark.parametrize(
    "typed",
    [
        'search(city="Oslo, NO"), book',
        "search(city='Oslo, NO')\nbook()\n",
        "[search(city=“Oslo, NO”) -> book]",
        'search({"city": "Oslo, NO"}) | book;',
        '1. search(city="Oslo, NO")\n2) `book`',
        '- search(city="Oslo, NO")\r\n- book',
        'search(city="Oslo, NO"), and then book.',
        'search(city="Oslo, NO") => book',
        json.dumps(BOTH),
        str(BOTH),
        "[{“name”: “search”, “arguments”: {“city”: “Oslo, NO”}}, “book”]",
        [{"id": "1", "function": {"name": "search", "arguments": '{"city": "Oslo, NO"}'}}, "book"],
    ],
)
def test_calls_as_people_type_them(typed):
    assert read_calls("_calls", typed) == BOTH


@pytest.mark.parametrize(
    "typed", ['[{"name": "a"', "a(1)", "a(b=", 3, [{"name": "a", "args": {}}], [[]], [""]]
)
def test_calls_that_cannot_be_read(typed):
    with pytest.raises(FieldError, match="must list calls"):
        read_calls("_calls", typed)


EARLIER = [{"role": "user", "content": "I am Ann.\nHi."}, {"role": "assistant", "content": "Hello, Ann."}]


@pytest.mark.parametrize(
    "typed", [json.dumps(EARLIER), str(EARLIER), "User: I am Ann.\nHi.\nassistant: Hello, Ann."]
)
async def test_earlier_messages_from_a_table(helper, provider, tmp_path, typed):
    table = [
        ["question", "answer", "_History", "_never"],
        ["Who am I?", "Ann", typed, ""],
        ["And now?", "Ann", "", ""],
    ]
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)
    workbook = Workbook()
    for row in table:
        workbook.active.append(row)
    workbook.save("rows.xlsx")
    crew = helper("Ann")
    for name in ("rows.csv", "rows.xlsx"):
        provider.requests.clear()
        assert (await crew.evaluate(name, concurrency=1)).score == 1
        said = [[message["text"] for message in request.messages] for request in provider.requests]
        assert said == [["I am Ann.\nHi.", "Hello, Ann.", "Who am I?"], ["And now?"]]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("Hello", "must list messages"),
        ("User: Hello\nHelper: Hi", "must list messages"),
        ([{"role": "robot", "content": "x"}], r"_history\[0\] is not valid: its role"),
        (
            [
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "1", "function": {"name": "a", "arguments": "{}"}}],
                }
            ],
            "no result",
        ),
    ],
)
def test_earlier_messages_that_a_provider_would_refuse(typed, cause):
    with pytest.raises(FieldError, match=cause):
        read_history(typed)


@pytest.mark.parametrize(
    "typed",
    [
        "Customer: Hi.\r\nBot: Hello.",
        "Human: Hi.\n\nAI: Hello.",
        "user: Hi. assistant: Hello.",
        "user: Hi. | assistant: Hello.",
        "user: Hi.; Assistant: Hello.",
        "user: Hi.\\nassistant: Hello.",
    ],
)
def test_earlier_messages_as_people_type_them(typed):
    assert read_history(typed) == [
        {"role": "user", "content": "Hi."},
        {"role": "assistant", "content": "Hello."},
    ]


async def test_a_misspelt_check_is_an_error(helper):
    with pytest.raises(CrewError, match="Rename it to '_never'"):
        await helper().evaluate([CAPITAL | {"_nevr": "book"}])


async def test_a_rated_follow_up_becomes_a_row_with_its_history(helper):
    crew = helper(store=True)
    for messages in (["France?", "And its capital?"], ["Texas?", "And its capital?"]):
        crew.new_conversation()
        results = [await crew.send(message) for message in messages]
        await crew.apply_task_feedback(results[-1].task_id, good=True)
    rows = rated_rows(crew.store, crew.definition)
    assert [row["_history"] for row in rows] == [
        [{"role": "user", "content": place}, {"role": "assistant", "content": "Paris."}]
        for place in ("France?", "Texas?")
    ]
    assert (await crew.evaluate(rows)).score == 1


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("new/rows.jsonl", None),
        ("rows.json", None),
        ("rows.csv", None),
        ("rows.jsonl", '{"question": "a", "answer": "Done"}'),
        ("rows.json", '[\r\n  // mine\r\n  {"question": "a", "answer": "Done"},\r\n]\r\n'),
        ("rows.csv", "\ufeffMy rows\r\nAnswer;Question\r\nDone;a"),
        ("rows.csv", "question,answer\na,Done\n".encode("utf-16")),
    ],
)
async def test_a_recorded_answer_is_added_to_a_file_and_passes(travel, provider, write, name, before):
    await travel.send("First")
    provider.respond = lambda request: [call("search", city="Oslo"), "Done"][
        request.messages[-1]["role"] == "tool"
    ]
    row = row_of(travel.store.recording((await travel.send('=1+1; "é"')).task_id))
    assert row["_calls"] == [{"name": "search", "arguments": {"city": "Oslo"}}]
    assert [each["role"] for each in row["_history"]] == ["user", *["assistant", "tool"] * 2, "assistant"]
    if before:
        write(name, before)
    append_row(name, row)
    append_row(name, row)
    report = await travel.evaluate(name, concurrency=1)
    assert (report.score, report.scores.rows, report.warnings) == (1, 2 + bool(before), [])
    assert (provider.requests[-2].last, len(provider.requests[-2].messages)) == ('=1+1; "é"', 7)
    with open(name, encoding="utf-8-sig") as file:  # noqa: PTH123
        assert not any(cell.startswith("=") for line in csv.reader(file) for cell in line)


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("rows.xlsx", "PK"),
        ("rows.json", '{"question": {"0": "a"}, "answer": {"0": "b"}}'),
        ("rows.json", '{"data": [{"question": "a"}]}'),
        ("rows.jsonl", '{"question": "a", "answer": "b"}\n{"question": '),
        ("rows.csv", "other,columns\n1,2\n"),
    ],
)
def test_a_file_that_cannot_take_a_row_is_left_alone(write, name, before):
    path = write(name, before)
    with pytest.raises(CrewError):
        append_row(name, CAPITAL)
    assert path.read_text() == before


async def test_a_row_from_stages_that_begin_with_a_function(team, provider):  # noqa: F811
    stages = [{"function": "search", "output": "question"}, "Helper"]
    crew = team(HELPER, functions=[search], keys={"stages": stages}, store=True)
    provider.respond = lambda request: "Go"
    await crew.send("Rome")
    row = row_of(crew.store.recording((await crew.send("Oslo")).task_id))
    assert (row["city"], row["answer"], list(row)) == ("Oslo", "Go", ["city", "answer", "_history"])
    assert (await crew.evaluate([row | {"question": "free", "_calls": "search(city='Oslo')"}])).score == 1
    assert len(provider.requests[-1].messages) == 3


async def test_a_ratings_right_answer_is_what_its_row_expects(helper):
    crew = helper(store=True)
    result = await crew.send("Spain?")
    with suppress(CrewError):  # no teacher answers, and the rating is kept
        await crew.apply_task_feedback(result.task_id, good=False, answer="Madrid")
    assert rated_rows(crew.store, crew.definition) == [{"question": "Spain?", "answer": "Madrid"}]
