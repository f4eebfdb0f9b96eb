"""What passes a limit is refused by name, within a cap on memory and CPU time."""

import json
import subprocess
import sys

import pytest

from axcrew_tui.engine.signature import FieldError, FieldStream, parse_signature
from axcrew_tui.engine.tools.arithmetic import evaluate
from tests.support.provider import Reply

CAPPED = """import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from axcrew_tui.cli import main
main()"""
ALIASES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
HUGE = None  # a file of 4 GB that takes no room


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("arguments", "name", "content", "said"),
    [
        ("check a.json", "a.json", HUGE, "limit of 20 MB"),
        ("check a.yaml", "a.yaml", "a: " + "[" * 1_000_000, "limit of 100 levels"),
        ("check a.yaml", "a.yaml", ALIASES + "? *a12\n: 1", "limit of 1,000,000 values"),
        ("check a.yaml", "a.yaml", f"a: &a {'x' * 100_000}\nb: [{'*a,' * 100_000}]", "limit of 20 MB"),
        ("run crew.json -", "stdin", HUGE, "limit of 20 MB"),
        ("check a.json", "a.json", {"crew": [{"name": "A"}] * 10_001}, "limit of 10,000 agents"),
        (
            "check a.json",
            "a.json",
            {"defaults": {"agents": ["A"] * 9999}, "crew": [{}] * 999},
            "limit of 1,000,000 values",
        ),
        ("check crew.json", ".env", HUGE, "limit of 1 MB"),
        (
            "check crew.json",
            ".env",
            "A0=x\n" + "".join(f"A{n + 1}={f'${{A{n}}}' * 9}\n" for n in range(12)),
            "limit of 1 MB",
        ),
        (
            "playbook crew.json A",
            "playbooks/crew.A.json",
            f'{{"sections": {{}}, "x": {nested(500)}}}',
            "limit of 100 levels",
        ),
        ("eval crew.json a.jsonl", "a.jsonl", HUGE, "limit of 20,000,000 characters"),
        ("eval crew.json a.jsonl", "a.jsonl", f'{{"x": {nested(900)}}}', "limit of 100 levels"),
        ("eval crew.json a.jsonl", "a.jsonl", f'{{"x": {nested(90_000)}}}', "limit of 100 levels"),
        (
            "eval crew.json a.csv",
            "a.csv",
            'text,reply\n"' + f"{'x' * 999}\n" * 21_000,
            "line 2: This row is longer than the limit",
        ),
        ("eval crew.json a.jsonl", "a.jsonl", "{" * 1_000_000, "limit of 100 levels"),
        ("run crew.json hi -i page=a.pdf", "a.pdf", HUGE, "larger than 32 MB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_past_a_limit_is_refused(write, direct, arguments, name, content, said):
    write(
        "crew.json", {"defaults": direct, "crew": [{"name": "A", "signature": "text, page?:file -> reply"}]}
    )
    with write(name, content or "xxxx").open("r+b") as file:
        if content is HUGE:
            file.truncate(1 << 32)
        done = subprocess.run(
            [sys.executable, "-c", CAPPED, *arguments.split()],
            stdin=file,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr[-500:]


def test_attachments_are_limited_together(write):
    path = write("a.txt", b"x" * 26_000_000)
    with pytest.raises(FieldError, match="100 MB together"):
        parse_signature("pages:file[] -> a").validate_inputs({"pages": [path] * 1000}, allow_paths=True)


def test_an_endless_json_reply_is_neither_shown_nor_read():
    signature, piece = parse_signature("q -> a, b"), "x" * 1_000_000
    stream = FieldStream(signature)
    assert [bool(stream.feed(text)) for text in ('{"a": "x', piece, piece, piece)] == [
        True,
        True,
        True,
        False,
    ]
    with pytest.raises(FieldError, match="limit of 2,000,000 characters"):
        signature.parse_reply(json.dumps({"a": piece, "b": piece}))


def test_a_number_too_long_to_print_is_refused():
    with pytest.raises(FieldError, match="limit of 4,000 digits"):
        parse_signature("n:number -> a").validate_inputs({"n": 10**5000}, allow_paths=False)


@pytest.mark.parametrize(
    ("expression", "said"),
    [("round(1.5, 10^6)", "whole number of places"), ("-" * 1999 + "1", "too many terms|not arithmetic")],
    ids=["places", "terms"],
)
def test_a_calculation_past_a_limit_is_refused(expression, said):
    with pytest.raises(ValueError, match=said):
        evaluate(expression)


async def test_a_model_cannot_put_too_deep_a_value_into_the_state(crew, direct, provider):
    provider.script(Reply(calls=[("SetState", f'{{"key": "k", "value": {nested(600)}}}')]), "Sorry.")
    session = crew(direct, {"name": "A", "functions": ["SetState"]})
    await session.send()
    assert "not one JSON object" in provider.requests[-1].results[0]
    assert "k" not in session.conversation.state


@pytest.mark.parametrize(
    ("pattern", "said"), [(r"^(\w+\s?)*$", "must be text that matches"), (r"^(\w|\w\w|\s)+$", "limit of 1 s")]
)
def test_a_pattern_that_backtracks_ends(pattern, said):
    with pytest.raises(FieldError, match=said):
        parse_signature(f'q -> a:string(pattern "{pattern}")').parse_reply(
            "Quite an ordinary sentence " * 9 + "it is."
        )


def test_too_deep_a_state_value_is_text(command, write, direct, provider):
    provider.script("Done.")
    crew = write("a.json", {"defaults": direct, "crew": [{"name": "A"}]})
    done = command("run", crew, "hi", "--state", f"a={nested(102)}", "--state", f"b={nested(100)}", "--json")
    assert json.loads(done.stdout)["state"] == {"a": nested(102), "b": json.loads(nested(100))}
