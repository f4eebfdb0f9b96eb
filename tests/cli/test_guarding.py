"""A saved task guards the user's code, can be accepted, and can be handed to a colleague."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from axcrew_tui import Crew, assert_replays
from axcrew_tui.engine.history.exports import read_export
from tests.support.mcp_rig import received, small
from tests.support.provider import call
from tests.support.recorded import shell
from tests.support.teaching import Classroom

MODULE = '''
RATE = 2

def price(item: str, state):
    """Look up a price."""
    open("ran.txt", "a").write(item + " ")
    state.setdefault("seen", []).append(item)
    return 999 if item == "tea" else len(item) * RATE
'''
FIXED = MODULE.replace('999 if item == "tea" else ', "")
SAVED = "tests/shop-price-them.task.json"


@pytest.fixture
def crew_file(write, direct):
    def written(**keys):
        clerk = {"name": "Clerk", "definition": "Be fair.", "functions": ["price"], **keys}
        return str(write("crews/shop.json", {"modules": ["own.py"], "defaults": direct, "crew": [clerk]}))

    write("own.py", MODULE)
    return written


def record(provider, path):
    """1.2 prices jam, and 1.4 tea."""
    provider.script(call("price", item="jam"), call("price", item="tea"), "1005")
    with Crew(path, store=True) as crew:
        return crew.sync(crew.send("Price them")).task_id


def replayed(*arguments):
    """The exit code, the output, and the items that were really priced."""
    Path("ran.txt").write_text("")
    done = shell("replay", *(arguments or [SAVED]))
    return done.exit_code, done.output, Path("ran.txt").read_text().split()


def test_a_fork_at_a_fixed_function_passes_until_the_bug_is_back(command, provider, crew_file, write):
    record(provider, crew_file())
    write("own.py", FIXED)
    provider.script("12")
    assert "Step 1.2 is reused, but the function price has" in command("fork", "last", "--at", "1.4").stderr
    said = shell("export", "last", "--test").output
    assert f"axcrew-tui replay {SAVED}" in said and "pytest tests/test_replays.py" in said

    code, text, ran = replayed()
    assert (code, ran, "same" in text, "Not checked: price at 1.2" in text) == (0, [], False, True)
    write("own.py", MODULE)
    code, text, ran = replayed()
    assert (code, ran, "Step 1.4: the function price has changed" in text) == (1, [], True)
    assert "--run-tools" in text
    code, text, ran = replayed(SAVED, "--run-tools")
    assert (code, ran, "-6\n+999" in text) == (1, ["jam", "tea"], True)

    crew_file(readOnly=["price"])
    tests = runpy.run_path("tests/test_replays.py")
    with pytest.raises(AssertionError, match=r"Step 1\.4: price ran for real, and its result differs"):
        tests["test_replay"](*tests["TASKS"])
    write("own.py", f"# Fixed.\n{FIXED}")
    assert replayed() == (0, f"{SAVED}: same\n1 tool result from the recording, 1 run for real.\n", ["jam"])
    for old, new, said in [
        ("RATE = 2", "RATE = 3", "-6\n+9"),
        ("append(item)", "append(1)", "its change to the state differs"),
        ("return len", "return 1 / 0 + len", "+error: ZeroDivisionError"),
        ("item: str", "item: str | int", "the request to model"),
        ("def price", "def cost", "A function is missing"),
    ]:
        write("own.py", FIXED.replace(old, new))
        code, text, _ = replayed()
        assert (code, said in text) == (1, True), text

    write("own.py", FIXED)
    provider.script("13")
    command("fork", "last", "--at", "1.4", "--result", "7")
    said = shell("export", "last", "--test").output
    assert "price-them-2.task.json" in said and "price at 1.4: the result was typed in" in said
    with pytest.warns(UserWarning, match="price at 1.4: the result was typed in"):
        assert_replays("last", run_tools=True)
    assert shell("export", "last", "--test", SAVED).exit_code == 2


def test_a_changed_data_file_is_never_the_same(provider, crew_file, write):
    write(
        "own.py", 'from pathlib import Path\ndef price(item: str):\n    return Path("rate.txt").read_text()'
    )
    write("rate.txt", "2")
    record(provider, crew_file(readOnly=["price"]))
    shell("export", "last", "--test")
    assert f"{SAVED}: same" in replayed()[1]
    write("rate.txt", "3")
    assert "Not checked: price at 1.2, 1.4: a file that it names has changed" in replayed()[1]
    assert "price ran for real, and its result differs" in replayed(SAVED, "--accept")[1]
    assert f"{SAVED}: same" in replayed()[1]


def test_a_comparison_shows_a_difference_late_in_a_long_answer(command, provider, crew_file):
    for total in (41, 42):
        provider.script(f"{'So far the same. ' * 60}The total is {total}.")
        command("run", crew_file(), "Add up")
        command("export", "last", f"{total}.json")
    said = shell("compare", "41.json", "42.json").output
    assert said.count("The total is 41.") == said.count("The total is 42.") == 2


def test_accepting_keeps_the_replies_and_the_old_file_and_runs_nothing_unasked(provider, crew_file, write):
    record(provider, crew_file())
    shell("export", "last", "--test")
    before, old = Path(SAVED).read_bytes(), read_export(Path(SAVED))
    assert (replayed(SAVED, "--accept")[0], Path(SAVED).read_bytes()) == (0, before)
    assert replayed("last", "--accept")[0] == 2

    crew_file(definition="Be strict.")
    write("own.py", FIXED)
    code, text, ran = replayed(SAVED, "--accept")
    assert (code, ran, "+Be strict." in text, "Not checked: price at 1.2, 1.4" in text) == (0, [], True, True)
    assert (Path(f"{SAVED}.1.bak").read_bytes(), replayed()[0]) == (before, 0)
    assert replayed(SAVED, "--accept", "--run-tools")[::2] == (0, ["jam", "tea"])
    assert replayed() == (0, f"{SAVED}: same\n2 tool results from the recording, 0 run for real.\n", [])
    new = read_export(Path(SAVED))
    assert (new.load_request("1.5").messages[-1].text, new.finished) == ("6", old.finished)
    assert (new.steps.totals.cost, new.state_after()) == (old.steps.totals.cost, {"seen": ["jam", "tea"]})

    before = Path(SAVED).read_bytes()
    crew_file(name="Teller")
    code, text, _ = replayed(SAVED, "--accept")
    assert (code, "cannot be accepted" in text, Path(SAVED).read_bytes()) == (1, True, before)
    assert len(provider.requests) == 3


def test_function_stages_from_python_are_guarded_and_accepted(direct):
    sent = []

    def crew_with(rate, *, has_unit=False):
        def double(value: int, state):
            state["rate"] = rate
            return {"total": value * rate}

        def with_unit(value: int, state, unit: str = ""):
            return double(value, state)

        def post(total):
            sent.append(total)
            return {"posted": total}

        stages = [{"function": "double", "readOnly": True, "args": {"value": 4}}, {"function": "post"}]
        functions = {"double": with_unit if has_unit else double, "post": post}
        return Crew({"defaults": direct, "crew": [{"name": "A"}], "stages": stages}, functions)

    with crew_with(2) as crew:
        crew.sync(crew.send("Go"))
        saved = crew.save_test()
    assert (saved.command, saved.pytest) == ("", "assert_replays('tests/crew-go.program.json', crew)")
    sent.clear()
    assert_replays(saved.path, crew_with(2))
    with pytest.raises(AssertionError, match="parameters of a stage's function differ"):
        assert_replays(saved.path, crew_with(2, has_unit=True))
    with pytest.raises(AssertionError, match=r'\+ "total": 12'):
        assert_replays(saved.path, crew_with(3))
    with pytest.raises(AssertionError, match="post now gets other values, and was not run"):
        assert_replays(saved.path, crew_with(3), accept=True)
    assert sent == []
    with pytest.warns(UserWarning, match="accepted"):
        assert_replays(saved.path, crew_with(3), accept=True, run_tools=True)
    assert (sent, read_export(saved.path).state_after()) == ([12], {"rate": 3, "total": 12, "posted": 12})


def test_servers_are_compared_unstarted_and_run_only_when_asked(provider, crew_file):
    provider.script(call("echo", text="x"), "Done")
    with Crew(crew_file(mcpServers={"s": small()}), store=True) as crew:
        crew.sync(crew.send("Go"))
    assert "0 tool results from the recording, 1 run" in replayed("last", "--run-tools")[1]
    crew_file(mcpServers={"s": small(), "t": small()})
    assert "+t of Clerk" in replayed("last")[1]
    crew_file(mcpServers={"s": small(env={"MODE": "new"})})
    assert "the MCP server s of Clerk has changed" in replayed("last")[1]
    assert received().count("start") == 2


def test_a_sent_file_has_its_ratings_and_runs_no_code_and_sends_no_key_unasked(
    command, provider, crew_file, write, tmp_path, monkeypatch
):
    write("own.py", f"open('imported.txt', 'w')\n{MODULE}")
    provider.script(call("price", item="tea"), "999")
    monkeypatch.setenv("MY_API_KEY", "a-k3y-of-mine")
    model = {"model": "openai/m", "api_url": provider.url, "api_key_name": "MY_API_KEY"}
    with Crew(crew_file(), store=True, **model) as crew:
        crew.sync(crew.send("Price it"))
    Classroom(provider).adds("Doubt large prices.")
    shell("feedback", "last", "--down", "-m", "Too dear, says a-k3y-of-mine")
    shell("export", "last", "sent.json")
    assert "a-k3y" not in Path("sent.json").read_text()
    for name in ("sent.json", "own.py", "crews/shop.json"):
        write(f"inbox/{name}", Path(name).read_bytes())
    shutil.rmtree("playbooks")
    monkeypatch.setenv("AXCREW_HOME", str(tmp_path / "colleague"))
    monkeypatch.chdir(write("work/notes.txt", "").parent)
    file, named, asked = "../inbox/sent.json", ("--crew", "../inbox/crews/shop.json"), len(provider.requests)

    assert "1 bad · Too dear" in shell("show", file).output
    shell("export", file, "page.html")
    assert "Too dear" in Path("page.html").read_text()
    for refused in (shell("replay", file), shell("feedback", file, "--up")):
        assert (refused.exit_code, "Modules: own.py" in refused.output) == (2, True)
    assert "--crew" in command("fork", file, "--at", "1.2").stderr
    assert "--api-key-name MY_API_KEY" in command("fork", file, "--at", "1.2", *named).stderr
    assert (Path("imported.txt").exists(), len(provider.requests)) == (False, asked)

    done = command(
        "fork", file, "--at", "1.2", "--result", "6", "--model", "openai/m", "--api-url", provider.url, *named
    )
    assert (done.returncode, provider.requests[-1].results) == (0, ["6"])
    assert "+ Doubt large prices." in shell("feedback", file, "--retry").output  # the crew has been run now
    shell("feedback", file, "--down", "-m", "Still wrong")
    assert shell("ratings", named[1]).exit_code == shell("history").exit_code == 0
    ratings = json.loads(shell("show", file, "--json").output)["ratings"]
    assert [each["comment"][:8] for each in ratings] == ["Too dear", "Still wr"]
