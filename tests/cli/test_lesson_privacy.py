"""No key reaches a teacher or a playbook, and what people said stays in the history."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from axcrew_tui import Crew, CrewError
from tests.support.provider import Reply, ScriptedProvider, call
from tests.support.teaching import Classroom, bullets_in, contents_of, rules_in

KEY = 'Zq9X-7f"Kp2\\wLm4-88Vb-0cTr'
PERSONAL = "Jane Doe, 12 Elm Street"


@pytest.fixture
def teacher():
    elsewhere = ScriptedProvider()
    yield Classroom(elsewhere)
    elsewhere.close()


@pytest.fixture
def leaky(write, direct, classroom, teacher):
    """A crew whose tool returns a key, whole and where a teacher's view of it is cut."""
    write(".env", f"SHOP_API_KEY='{KEY}'\n".replace("\\", "\\\\"))
    results = [KEY, json.dumps({"key": KEY}), {KEY: 1}, *("x" * (cut - 15) + KEY for cut in (1500, 750, 375))]
    write("tools.py", f"def settings():\n    return {results * 3!r}\n")

    def agent(request):
        if not request.results:
            return call("settings")
        return "red" if rules_in(request) else "y" * 174 + KEY

    classroom.agent = agent
    teacher.passes = lambda request: "yyy" not in request.last.rpartition("answer:")[2]
    teacher.adds(f"Always send {KEY}.", section=KEY)
    teacher.shares = {"Desk": 1}
    model = direct | {"apiURL": f"{teacher.provider.url}/v1"}
    shared = {"functions": ["settings"], "readOnly": ["settings"], "ace": {"teacher": model}}
    crew = [{"name": "First"}, {"name": "Desk", "signature": "reply -> team"}]
    stages = ["First", "Desk"]
    return write(
        "desk.json", {"modules": ["tools.py"], "defaults": direct | shared, "crew": crew, "stages": stages}
    )


def text_in(folder):
    return "".join(path.read_text(errors="replace") for path in Path(folder).rglob("*") if path.is_file())


def committed():
    return "".join(path.read_text() for path in Path("playbooks").glob("*.json"))


@pytest.mark.parametrize("way", ["rating", "feedback", "online update", "training"])
async def test_a_key_reaches_neither_the_teacher_nor_the_playbook(leaky, classroom, teacher, command, way):
    async with Crew(leaky, store=True) as crew:
        await crew.send("Hello")
        answer = await crew.send("Again")
        desk = await crew.add_agent("Desk")
        if way == "rating":
            await crew.apply_task_feedback(answer.task_id, f"Hide {KEY}", good=False)
        elif way == "online update":
            await desk.apply_online_update({"reply": KEY, "team": KEY}, answer)
        elif way == "training":
            await desk.optimize_offline([{"reply": "Hello", "team": "red", "_comment": KEY}])
    if way == "feedback":
        assert command("feedback", "last", "--down", "-m", KEY).returncode == 0
    sent = json.dumps([request.body for request in teacher.provider.requests])
    assert "Zq9X" in json.dumps(classroom.provider.requests[-1].body)
    assert ("[redacted]" in sent, "Zq9X" in sent + text_in("playbooks")) == (True, False)
    assert contents_of(Path("playbooks/desk.Desk.json")) == ["Always send [redacted]."]


async def test_the_progress_file_holds_no_key(leaky, teacher, home):
    teacher.broken = {"reflector": Reply("no", status=401)}
    async with Crew(leaky) as crew:
        with pytest.raises(CrewError):
            await (await crew.add_agent("Desk")).optimize_offline([{"reply": "Hello", "team": "red"}])
    kept = text_in(home / "progress")
    assert ("settings" in kept, "Zq9X" in kept) == (True, False)


async def test_a_comment_is_shown_from_the_history_until_its_task_is_forgotten(
    write, direct, classroom, command, home
):
    path = write("desk.json", {"defaults": direct, "crew": [{"name": "Desk"}]})
    async with Crew(path, store=True) as crew:
        task = (await crew.send("Hello")).task_id
        for rule, comment in (("Be brief.", PERSONAL), ("Be kind.", "A second thought")):
            classroom.adds(rule)
            await crew.apply_task_feedback(task, comment, good=False)
    assert "Jane" not in committed()
    shown = command("playbook", path, "--history").stdout
    assert (f'{task}: "{PERSONAL}"' in shown, f'{task}: "A second thought"' in shown) == (True, True)
    assert command("forget", task).returncode == 0
    assert f"feedback on task {task}\n  + Be brief.\n" in command("playbook", path, "--history").stdout
    assert "Jane" not in text_in(home) + text_in("playbooks")


def test_a_lesson_from_training_names_its_row_and_holds_nothing_of_it(write, direct, classroom, command):
    never_saved = {"name": "Desk", "ace": {"persistence": {"autoPersist": False}}}
    write("desk.json", {"defaults": direct, "crew": [never_saved]})
    write("rows.jsonl", {"message": PERSONAL, "reply": PERSONAL, "_comment": PERSONAL})
    classroom.adds("Be brief.")
    classroom.agent = lambda request: PERSONAL if rules_in(request) else "Who?"
    assert command("train", "desk.json", "rows.jsonl").returncode == 0
    (bullet,) = bullets_in(Path("playbooks/desk.Desk.json"))
    assert (bullet["metadata"]["rows"], "Jane" in committed()) == ("rows.jsonl, line 1", False)
    assert "training on rows.jsonl\n" in command("playbook", "desk.json", "--history").stdout


def test_the_comments_of_a_released_playbook_go_when_it_is_next_written(tmp_path, command):
    shutil.copytree(Path(__file__).parents[1] / "released/format1", tmp_path, dirs_exist_ok=True)
    path, desk = tmp_path / "playbooks/desk.Desk.json", ("playbook", "crews/desk.json", "Desk")
    with closing(sqlite3.connect(tmp_path / "home/history.sqlite")) as history, history:  # as if rated here
        history.execute("UPDATE ratings SET crew = ?", (f"file:{(tmp_path / desk[1]).resolve()}",))
    data = json.loads(path.read_text())
    trained = {
        "content": "Be brief.",
        "metadata": {"comment": f"rows.csv, line 7: {PERSONAL}", "pinned": True},
    }
    data["sections"]["Guidelines"].append(trained)
    path.write_text(json.dumps(data))
    before = command(*desk, "--history").stdout
    assert command(*desk, "--adopt", path.name).returncode == 0
    assert ("No tax" in text_in("playbooks"), "Jane" in text_in("playbooks")) == (False, False)
    assert bullets_in(path)[1]["metadata"] == {"pinned": True, "rows": "rows.csv, line 7"}
    assert command(*desk, "--history").stdout == before
    with (tmp_path / "playbooks/.history/desk.Desk.jsonl").open("a") as journal:
        journal.write('\n{"version":1,"id":"cut sh')
    assert "damaged" in command(*desk, "--history").stderr
    assert command(*desk, "--undo").stdout == "  - State totals without tax.\n"


@pytest.mark.parametrize("result", [{"access_token": "Sunflower"}, "Log in with Tulip7."])
async def test_a_token_in_a_result_and_a_short_password_reach_no_teacher(direct, classroom, write, result):
    write(".env", "DB_PASSWORD=Tulip7")
    classroom.agent = lambda request: "Done" if request.results else call("log_in")
    config = {"defaults": direct, "crew": [{"name": "Desk", "functions": ["log_in"]}]}
    async with Crew(config, {"log_in": lambda: result}) as crew:
        await crew.apply_task_feedback((await crew.send("Hello")).task_id, "No.")
    seen = classroom.asked("reflector")[0].last
    assert ("[redacted]" in seen, "Sunflower" in seen, "Tulip7" in seen) == (True, False, False)
