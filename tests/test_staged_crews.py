"""The bundled crews `helpdesk` and `review`."""

import os
import subprocess
from pathlib import Path

import pytest

from axcrew_tui import Crew, CrewError
from tests.support.provider import as_json


@pytest.fixture
def talk(provider):
    """talk(crew, messages, answers) gives the outputs, the questions and the approved arguments."""

    async def send_all(name, messages, answers=(), allows=True):
        asked, approved, left = [], [], list(answers)
        options = {
            "ask": lambda question: asked.append(question.message) or left.pop(0),
            "approve": lambda request: approved.append(request.arguments) or allows,
        }
        async with Crew(name, model="openai/scripted", api_url=f"{provider.url}/v1", **options) as crew:
            return [dict(await crew.send(each)) for each in messages], asked, approved

    return send_all


def routing(provider, *topics):
    """The other agents reply with what they were given."""
    left = list(topics)
    provider.respond = lambda request: (
        as_json(topic=left.pop(0)) if "Sort" in request.system else request.last
    )


@pytest.mark.parametrize(
    ("message", "answers", "asks", "reply"),
    [
        ("Where is #1002?", [], [], "stand mixer"),
        ("I paid $1001 in 2026 for ORD-1003.", [], [], "bread knife"),
        ("Where is it?", ["It is 1006."], ["What is your order number?"], "electric kettle"),
        ("Order 9999'; DROP TABLE orders", ["1001"], ["There is no order 9999."], "teapot"),
        ("1001 and 1002?", ["1002"], ["One order at a time"], "stand mixer"),
        ("Where is it?", ["No idea", "123"], ["What is your", "What is your"], "could not find your order"),
    ],
)
async def test_helpdesk_finds_the_order_or_asks(talk, provider, message, answers, asks, reply):
    routing(provider, "order_question")
    (result,), asked, approved = await talk("helpdesk", [message], answers)
    assert reply in result["reply"]
    assert ([question[: len(start)] for question, start in zip(asked, asks, strict=True)], approved) == (
        asks,
        [],
    )


async def test_helpdesk_refunds_once_and_only_with_approval(talk, provider):
    routing(provider, "refund_request", "shop_question", "refund_status", *["refund_request"] * 4)
    with pytest.raises(CrewError, match="denied"):
        await talk("helpdesk", ["Refund 1001."], allows=False)
    messages = [
        "Hello",
        "Was 1001 refunded?",
        "Refund it.",
        "Refund it.",
        "And the kettle.",
        "And my other order.",
    ]
    results, asked, approved = await talk("helpdesk", messages, ["1004", "1004"])
    assert results[2] == {"reply": "Order 1001 is refunded: $34.00 for the glass teapot."}
    assert ["refunded in full already" in each["reply"] for each in results[3:]] == [True] * 3
    assert (approved, len(asked)) == ([{"number": 1001}], 2)
    assert Crew("helpdesk").definition.functions["refund"](1001) == {
        "reply": "Order 1001 was refunded already."
    }


def git(*arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *who, *arguments], check=True, capture_output=True)


@pytest.fixture
def repository(tmp_path, monkeypatch, provider):
    def respond(request):
        if "Check the summary" in request.system:
            return as_json(verdict="revise", critique="Too vague.")
        return "A summary." if "Sum up" in request.system else f"Saw\n{request.last.split()[-1]}"

    provider.respond = respond
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    git("init", "-b", "main")


@pytest.mark.skipif(os.name == "nt", reason="has file names that Windows refuses")
async def test_review_covers_each_file_and_overwrites_nothing(talk, provider, repository, monkeypatch):
    Path("old.txt").write_text("same\n" * 9)
    git("add", ".")
    git("commit", "-m", "Start")
    git("mv", "old.txt", "new.txt")
    for number, name in enumerate(["--output=x", "*", "a\nb `c`.py", "größe.py"]):
        Path(name).write_bytes(b"\xe9 text%d\n" % number)
    Path("long.txt").write_text("line\n" * 1500)
    Path("logo.png").write_bytes(b"\0\1")
    git("add", ".")
    Path(".env").write_text("HIDDEN=value")
    Path("docs").mkdir()
    monkeypatch.chdir("docs")
    Path("review.md").write_text("Mine.")
    (declined, written), asked, _ = await talk("review", ["Review my changes."] * 2, ["no", "yes"])
    report = Path("review-2.md").read_text()
    assert (Path("review.md").read_text(), declined, len(list(Path().iterdir()))) == (
        "Mine.",
        {"report": report},
        2,
    )
    assert (asked[0].splitlines()[0], "review-2.md" in written["report"]) == (
        "Write the report to review-2.md?",
        True,
    )
    for line in (
        "`--output=x`: Saw text0",
        "`*`: Saw text1",
        "`` a\\nb `c`.py ``: Saw text2",
        "`größe.py`: Saw text3",
        "`long.txt`, part 2: Saw +line",
        "`new.txt`: Saw new.txt",
        "`logo.png` is binary.",
        "`.env` is untracked.",
    ):
        assert f"\n- {line}\n" in report
    assert "The critic did not pass this summary: Too vague." in report
    assert sum("Sum up" in each.system for each in provider.requests) == 6
    assert "HIDDEN" not in str([each.body for each in provider.requests])


async def test_review_takes_the_changes_that_are_named(talk, repository):
    nothing = "There is nothing to review in the uncommitted changes."
    assert (await talk("review", ["Go"]))[0] == [{"report": nothing}]
    for name in "abc":
        Path(name).write_text(name)
        git("add", ".")
        git("commit", "-m", name)
    results, _, _ = await talk("review", ["The last commit", "Changes since HEAD~2.", "HEAD~1"], ["no"] * 3)
    assert [[name for name in "abc" if f"`{name}`" in each["report"]] for each in results] == [
        ["c"],
        ["b", "c"],
        ["c"],
    ]
    with pytest.raises(CrewError, match="no branch or commit '--output=x'"):
        await talk("review", ["since --output=x"])


async def test_review_needs_a_repository(talk, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(CrewError, match="Start this crew in a git repository"):
        await talk("review", ["Go"])
