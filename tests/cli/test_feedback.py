import json

import pytest
from click.testing import CliRunner

from axcrew_tui import Crew, CrewError
from axcrew_tui.cli.group import commands
from tests.support.provider import Reply, as_json
from tests.support.teaching import contents_of, rules_in


def playbook(*arguments):
    return CliRunner().invoke(commands, ["playbook", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def crew_file(write, direct):
    return write(
        "crews/desk.json",
        {"defaults": direct, "crew": [{"name": "Desk", "signature": 'ticket -> team:class "red, blue"'}]},
    )


@pytest.fixture
def answer(classroom, crew_file):
    def run(ticket, team):
        classroom.agent = lambda request: as_json(team=team)
        with Crew(crew_file, store=True) as crew:
            return crew.sync(crew.send(ticket)).task_id

    return run


def test_feedback_prints_the_diff_and_playbook_prints_and_undoes_it(
    command, classroom, crew_file, answer, tmp_path
):
    task = answer("A parcel", "red")
    classroom.adds("Parcels go to blue.")
    classroom.agent = lambda request: as_json(team="blue" if rules_in(request) else "red")
    done = command("feedback", task[:5], "--down", "-m", "Parcels are blue's")
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        [
            "Desk",
            "  It missed a rule.",
            "  + Input: A parcel Comment: Parcels are blue's",
            "  + Parcels go to blue.",
            "  Fixes this answer.",
        ],
    )
    assert "A parcel" in classroom.asked("reflector")[0].last
    assert "- Parcels go to blue.  ▲0 ▼0" in playbook(crew_file, "Desk").stdout
    assert json.loads(playbook(crew_file, "Desk", "--json").stdout)["stats"]["bulletCount"] == 2
    assert f'on task {task}: "Parcels are blue\'s"' in playbook(crew_file, "Desk", "--history").stdout
    assert "  - Parcels go to blue.\n" in playbook(crew_file, "Desk", "--undo").stdout
    assert contents_of(tmp_path / "playbooks/desk.Desk.json") == []
    assert playbook(crew_file, "Desk", "--undo").exit_code == 2
    assert "The playbook is empty" in playbook(crew_file).stdout
    assert "Name the agent: Planner" in playbook("planner").stderr


def test_a_failed_lesson_exits_1_and_its_rating_is_kept_for_a_retry(command, classroom, answer, tmp_path):
    answer("A parcel", "red")
    classroom.adds("Parcels go to blue.")
    classroom.broken = {"curator": Reply("I would rather not.")}
    failed = command("feedback", "last", "--down", "-m", "Parcels are blue's")
    assert (failed.returncode, "--retry" in failed.stderr) == (1, True)
    classroom.broken = {}
    assert command("feedback", "last", "--retry").returncode == 0
    assert "Parcels are blue's" in classroom.asked("reflector")[-1].last
    assert command("feedback", "last", "--retry").returncode == 2


def test_rated_answers_become_rows(command, crew_file, answer):
    for ticket, team, rating in [
        ("one", "red", ["--up"]),
        ("two", "red", ["--down", "-m", "Not red"]),
        ("three", "red", ["--down", "-m", "Blue"]),
        ("three", "blue", ["--up"]),
    ]:
        command("feedback", answer(ticket, team), *rating)
    assert [json.loads(line) for line in command("ratings", crew_file).stdout.splitlines()] == [
        {"ticket": "one", "team": "red"},
        {"ticket": "two", "_rejected": {"team": "red"}, "_comment": "Not red"},
        {"ticket": "three", "_comment": "Blue", "team": "blue"},
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nothing", "--up"], "no task 'nothing'"),
        (["last"], "--up, --down"),
        (["last", "--up", "--step", "7"], "It has: 1 (Desk)"),
    ],
)
def test_bad_usage_exits_2(command, answer, arguments, said):
    answer("A parcel", "red")
    done = command("feedback", *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_the_teacher_sees_what_a_follow_up_follows(command, classroom, crew_file):
    classroom.agent = lambda request: as_json(team="red")
    command("run", crew_file, "A parcel")
    command("run", crew_file, "And a second one?", "--continue", "last")
    command("feedback", "last", "--down", "-m", "Blue")
    seen = classroom.asked("reflector")[0].last
    assert ("earlierMessages" in seen, "A parcel" in seen, "And a second one?" in seen) == (True, True, True)


async def test_a_comment_alone_is_no_thumbs_down(command, classroom, crew_file):
    classroom.agent = lambda request: as_json(team="red")
    classroom.broken = {"reflector": Reply("I would rather not.")}
    async with Crew(crew_file, store=True) as crew:
        with pytest.raises(CrewError):
            await crew.apply_task_feedback((await crew.send("A parcel")).task_id, "Be quicker.")
    assert [task["rating"] for task in json.loads(command("history", "--json").stdout)] == [None]
    assert json.loads(command("history", "--down", "--json").stdout) == []
    assert json.loads(command("ratings", crew_file).stdout) == {
        "ticket": "A parcel",
        "_comment": "Be quicker.",
    }
    classroom.broken = {}
    assert command("feedback", "last", "--retry").returncode == 0
    asked = classroom.asked("reflector")[-1].last
    assert ("Be quicker." in asked, "Thumbs" in asked) == (True, False)
