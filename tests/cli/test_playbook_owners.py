"""A playbook stays with its agent: none is dropped or shared without a word."""

import asyncio
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from axcrew_tui import Crew, CrewError
from axcrew_tui.cli.playbook import playbook
from tests.support.teaching import contents_of

RULE = "Parcels go to blue."
RELEASED = {"version": 1, "sections": {"Guidelines": [{"id": "g-1", "content": RULE}]}}
DESK = {"name": "Desk", "definition": "Route the ticket."}


@pytest.fixture
def save(write, direct):
    return lambda path, *agents: write(path, {"defaults": direct, "crew": list(agents) or [DESK]})


@pytest.fixture
def teach(classroom):
    async def run(source, rule=RULE, agent="Desk"):
        classroom.adds(rule)
        async with Crew(source) as crew:
            answer = await (await crew.add_agents_to_crew([agent]))[agent].forward("Hi")
            await crew.apply_task_feedback(answer.task_id, "No.", good=False)

    return run


@pytest.fixture
def rules(classroom):
    """Those in the agent's prompt."""

    async def run(source, agent="Desk"):
        async with Crew(source) as crew:
            await (await crew.add_agents_to_crew([agent]))[agent].forward("Hi")
        return re.findall(r"(?m)^- (.*)", classroom.asked("agent")[-1].system)

    return run


async def cli(*arguments):
    done = await asyncio.to_thread(CliRunner().invoke, playbook, arguments, catch_exceptions=False)
    return done.output


async def follow(error, agent):
    line = re.search("`axcrew-tui playbook (.*?)`", str(error.value))[1]
    return await cli(*(agent if word == "AGENT" else word for word in shlex.split(line)))


def files():
    return sorted(path.name for path in Path("playbooks").glob("*.json"))


@pytest.mark.parametrize(
    ("path", "agent", "is_released"),
    [
        ("desk.json", "Front", False),
        ("desk.json", "desk", False),
        ("front desk.json", "Desk", False),
        ("crews/desk.json", "Desk", False),
        ("desk.yaml", "Desk", False),
        ("front.json", "Front", False),
        ("desk.json", "Front", True),
        ("front.json", "Desk", True),
    ],
)
async def test_after_a_rename_the_orphan_is_named_with_the_way_to_adopt_it(
    save, teach, rules, write, provider, path, agent, is_released
):
    old = save("desk.json")
    write("playbooks/desk.Desk.json", RELEASED) if is_released else await teach(old)
    old.unlink()
    new = save(path, DESK | {"name": agent})
    provider.requests.clear()
    with pytest.raises(CrewError, match=r"desk\.Desk\.json") as error:
        await rules(new, agent)
    assert provider.requests == []
    await follow(error, agent)
    assert (await rules(new, agent), files()) == ([RULE], [f"{new.stem}.{agent}.json"])
    if not is_released:
        assert await cli(str(new), "--undo") == f"  - {RULE}\n  - Input: Hi Comment: No.\n"


def test_the_commands_refuse_and_then_go_on(save, write, command, classroom):
    write("playbooks/desk.Desk.json", RELEASED)
    save("desk.json", {"name": "Front"})
    for arguments in (["run", "desk.json", "Hi"], ["playbook", "desk.json"]):
        done = command(*arguments)
        assert (done.returncode, done.stdout, "--adopt desk.Desk.json" in done.stderr) == (2, "", True)
    assert command("playbook", "desk.json", "--adopt", "playbooks/desk.Desk.json").returncode == 0
    assert command("run", "desk.json", "Hi").returncode == 0
    assert RULE in classroom.asked("agent")[0].system


async def test_a_renamed_sub_agent_stops_the_crew_before_any_call(save, teach, rules, provider):
    path = save("desk.json", {"name": "Boss", "agents": ["Desk"]}, DESK, {"name": "Poet"})
    await teach(path, "Be brief.", "Boss")
    await teach(path)
    save("desk.json", {"name": "Boss", "agents": ["Front"]}, DESK | {"name": "Front"}, {"name": "Poet"})
    provider.requests.clear()
    with pytest.raises(CrewError, match="Front --adopt"):
        await rules(path, "Boss")
    assert provider.requests == []


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("desk.json", "Desk"), ("crews/desk.json", "Desk")),
        (("desk.json", "Desk"), ("desk.yaml", "Desk")),
        (("desk.json", "Desk"), ("crews/Desk.json", "desk")),
        (("desk.json", "A/B"), ("desk.json", "A:B")),
        (("desk.json", "Desk"), ("desk.json", "DESK")),
        (("a.b.json", "c"), ("a.json", "b.c")),
    ],
)
async def test_two_agents_whose_files_would_have_one_name_each_keep_their_own(
    save, teach, rules, first, second
):
    for path, _ in (first, second):
        save(path, *({"name": name} for own, name in (first, second) if own == path))
    await teach(first[0], "The first.", first[1])
    assert await rules(*second) == []
    await teach(second[0], "The second.", second[1])
    assert (await rules(*first), await rules(*second)) == (["The first."], ["The second."])
    assert len({name.casefold() for name in files()}) == 2


async def test_first_lessons_at_once_go_to_two_files(save, teach, rules):
    paths = [save("desk.json"), save("crews/desk.json")]
    await asyncio.gather(*map(teach, paths))
    assert [contents_of(Path("playbooks", name)) for name in files()] == [[RULE], [RULE]]


async def test_a_released_playbook_that_two_crews_shared_goes_to_the_one_that_adopts_it(save, rules, write):
    write("playbooks/desk.Desk.json", RELEASED)
    one, other = save("desk.json"), save("crews/desk.json")
    for path in (one, other):
        with pytest.raises(CrewError, match=r"Desk of crews/desk.json") as error:
            await rules(path)
    await follow(error, "Desk")
    assert (await rules(one), await rules(other)) == ([], [RULE])


async def test_what_is_no_orphan_stops_nothing(save, teach, rules, write, tmp_path, monkeypatch):
    named = {"name": "Writer", "ace": {"persistence": {"playbookPath": "playbooks/desk.notes.json"}}}
    desk = save("a/desk.json", DESK, {"name": "Poet"}, named)
    await teach(desk)
    await teach(save("a/gone.json", {"name": "Other"}), agent="Other")
    (tmp_path / "a/gone.json").unlink()
    save("a/crews/poems.yaml", {"name": "Poet"})
    for name in ("poems.Poet", "desk.notes", "unrelated"):
        write(f"a/playbooks/{name}.json", RELEASED)
    write("a/playbooks/desk.Emptied.json", {"sections": {"Guidelines": []}})
    shutil.copy("a/playbooks/desk.Desk.json", "a/playbooks/desk.Desk backup.json")
    Path("a").rename("moved")
    assert [await rules("moved/desk.json", name) for name in ("Desk", "Poet", "Writer")] == [
        [RULE],
        [],
        [RULE],
    ]


async def test_a_file_that_is_renamed_by_hand_goes_to_the_agent_of_that_name(save, teach, rules):
    await teach(save("desk.json"))
    Path("playbooks/desk.Desk.json").rename("playbooks/desk.Front.json")
    assert await rules(save("desk.json", {"name": "Front"}), "Front") == [RULE]


async def test_adopting_takes_nothing_from_another_agent_and_overwrites_nothing(save, teach, write):
    path = save("desk.json", DESK, {"name": "Poet"})
    await teach(path)
    write("playbooks/old.Clerk.json", RELEASED)
    for agent, name, said in [
        ("Poet", "desk.Desk.json", "is the playbook of Desk"),
        ("Desk", "old.Clerk.json", "has a playbook already"),
        ("Poet", "old.Clark.json", "Did you mean 'old.Clerk.json'"),
    ]:
        with pytest.raises(CrewError, match=said):
            await cli("desk.json", agent, "--adopt", name)
    assert files() == ["desk.Desk.json", "old.Clerk.json"]


async def test_a_crew_that_is_built_in_python(direct, save, teach, rules):
    def built(*agents, **keys):
        return {"defaults": direct, "crew": list(agents), **keys}

    await teach(built(DESK, name="shop"))
    assert await rules(built(DESK, name="other")) == []
    with pytest.raises(CrewError, match=r"playbookPath of Front to 'playbooks/shop.Desk.json'"):
        await rules(built({"name": "Front"}, name="shop"), "Front")
    adopter = {"name": "Front", "ace": {"persistence": {"playbookPath": "playbooks/shop.Desk.json"}}}
    assert await rules(built(adopter, {"name": "Poet"}, name="shop"), "Front") == [RULE]

    await teach(save("crew.json"))
    assert await rules(json.loads(Path("crew.json").read_text())) == [RULE]
    assert await rules(built({"name": "Poet"}), "Poet") == []
    with pytest.raises(CrewError, match=r"Desk of crew.json"):
        await rules(built(DESK | {"definition": "Write poems."}))
