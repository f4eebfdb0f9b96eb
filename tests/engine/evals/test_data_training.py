"""Training, against an agent that obeys its playbook and a teacher who knows the rules."""

import json
import sys
from pathlib import Path

import pytest

from axcrew_tui import Crew
from axcrew_tui.api.training import optimize_offline
from axcrew_tui.engine.base.errors import CrewError
from tests.support.mcp_rig import SCRIPT
from tests.support.provider import Reply, as_json, call

ROUTER = {"name": "Router", "signature": "ticket -> queue"}
UNCHECKED = {"ace": {"options": {"maxCheckCalls": 0}}}
RULES = {"refund": "Refunds go to billing.", "crash": "Send every crash report to the engineers."}
QUEUES = {"refund": "billing", "crash": "engineers", "hello": "general"}


def tickets(each=5):
    return [{"ticket": f"{word} {n}", "queue": queue} for n in range(each) for word, queue in QUEUES.items()]


def role(request):
    system = request.system
    return "curator" if "bulletId" in system else "reflector" if "diagnosis" in system else "agent"


def router(request):
    if role(request) == "reflector":
        word = next(word for word in RULES if f'"{word} ' in request.last)
        return as_json(diagnosis="It chose the wrong queue.", insight=RULES[word])
    if role(request) == "curator":
        rule = next(rule for rule in RULES.values() if rule in request.last.rpartition("nsight")[2])
        return as_json(operations=[{"type": "ADD", "content": rule}])
    known = (word for word, rule in RULES.items() if word in request.last and rule in request.system)
    return QUEUES[next(known, "hello")]


@pytest.fixture
async def team(direct, provider):
    provider.respond, opened = router, []

    def open_crew(*agents, functions=None, keys=None, **options):
        config = {"defaults": direct, "crew": list(agents) or [ROUTER], **(keys or {})}
        opened.append(Crew(config, functions, **options))
        return opened[-1]

    yield open_crew
    for crew in opened:
        await crew.aclose()


def rules_of(crew, agent="Router"):
    return {bullet.content for bullet in crew.playbook_store(agent).load().rules}


def of_teacher(provider):
    return [request for request in provider.requests if role(request) == "reflector"]


async def test_training_is_one_change_that_can_be_undone(team, provider):
    crew = team()
    report = await optimize_offline(crew, "Router", tickets(), epochs=5)
    assert (rules_of(crew), report.score, len(of_teacher(provider))) == (set(RULES.values()), 1, 2)
    assert [(epoch.number, epoch.bullets) for epoch in report.curve] == [(0, 0), (1, 4), (2, 4)]
    assert [change.source.by for change in crew.playbook_store("Router").history()] == ["training"]
    await crew.playbook_store("Router").undo()
    assert not rules_of(crew)


async def test_the_teacher_never_sees_a_held_out_row_and_the_split_ignores_order(team, provider):
    provider.respond = lambda request: router(request) if role(request) != "agent" else "wrong"
    seen = []
    for rows in (tickets()[::3] * 2, tickets()[::3][::-1]):
        provider.requests.clear()
        report = await optimize_offline(team(), "Router", rows, validation=0.4)
        held = {miss.inputs["ticket"] for miss in report.failures}
        taught = {
            row["ticket"] for row in rows for asked in of_teacher(provider) if row["ticket"] in asked.last
        }
        assert (len(held), len(taught), held & taught) == (2, 3, set())
        seen.append(held)
    assert seen[0] == seen[1]


async def test_a_playbook_that_scores_worse_is_not_kept(team, provider):
    provider.respond = lambda request: "wrong" if "Follow this" in request.system else router(request)
    crew = team(ROUTER | UNCHECKED)
    rows = [*tickets()[2::3], {"ticket": "refund 1", "_comment": "Billing!"}]
    report = await optimize_offline(crew, "Router", rows)
    assert [epoch.validation for epoch in report.curve] == [1, 0]
    assert (report.to_data()["kept"], report.score, crew.playbook_store("Router").path.exists()) == (
        False,
        1,
        False,
    )


async def test_a_change_made_meanwhile_is_not_lost(team, provider, write):
    def book(*bullets):
        return {"sections": {"Guidelines": [{"id": key, "content": text} for key, text in bullets]}}

    def respond(request):
        if "Old wording." in request.system:  # it is in the way, so it may go
            return "general"
        if role(request) != "curator":
            return router(request)
        write("playbooks/crew.Router.json", book(("a", "My wording."), ("b", "Stale."), ("c", "Mine too.")))
        removals = [{"type": "REMOVE", "bulletId": key} for key in "ab" if f"[{key}]" in request.last]
        return as_json(operations=[*removals, *json.loads(router(request).text)["operations"]])

    write("playbooks/crew.Router.json", book(("a", "Old wording."), ("b", "Stale.")))
    crew, provider.respond = team(), respond
    report = await optimize_offline(crew, "Router", tickets())
    assert rules_of(crew) == {"My wording.", "Mine too.", "Stale.", *RULES.values()}
    assert "My wording." in report.changes["Router"].notes[0]


async def test_comments_and_answers_reach_the_teacher_and_never_the_agent(team, provider):
    row = {"ticket": "refund 1", "queue": "accounts", "_comment": "Money matters."}
    await optimize_offline(team(), "Router", [row])
    assert all(text in of_teacher(provider)[0].last for text in ("accounts", "Money matters."))
    asked = json.dumps([request.body for request in provider.requests if role(request) == "agent"])
    assert "refund 1" in asked
    assert "accounts" not in asked
    assert "Money" not in asked


async def test_a_rambling_teacher_costs_one_lesson(team, provider):
    def respond(request):
        return (
            "Well…"
            if role(request) == "reflector" and "crash" in request.messages[0]["text"].partition("run")[2]
            else router(request)
        )

    crew, provider.respond = team(), respond
    report = await optimize_offline(crew, "Router", tickets(1), validation=0)
    assert (rules_of(crew), report.skipped_lessons) == ({RULES["refund"]}, 1)
    assert "The lesson of row 2 was skipped: Reflector gave no valid answer" in report.warnings[-1]


async def test_training_that_ran_out_of_money_goes_on_without_paying_twice(team, provider):
    with pytest.raises(CrewError, match="--max-cost"):
        await optimize_offline(team(max_cost=0.0024), "Router", tickets(), concurrency=1)
    assert of_teacher(provider)
    assert not rules_of(team())
    report = await optimize_offline(team(), "Router", tickets(), concurrency=1)
    assert (report.is_resumed, rules_of(team())) == (True, set(RULES.values()))
    assert len(provider.requests) == 3 + 12 + 2 * 2 + 6 + 3  # the two rules take 6 runs to check


async def test_the_agent_that_answered_is_taught_unless_its_learning_is_off(team, provider):
    front = {"name": "Front", "signature": "ticket -> reply", "handoffs": ["Router"]}
    provider.respond = lambda request: call("transferToRouter") if request.tools else _after_handoff(request)
    crew = team(front, ROUTER)
    report = await optimize_offline(crew, "", tickets())
    assert (list(report.changes), report.score) == (["Router"], 1)
    with pytest.raises(CrewError, match=r"ace\.enabled"):
        await optimize_offline(team(ROUTER | {"ace": {"enabled": False}}), "Router", tickets())


def _after_handoff(request):
    del request.messages[1:]
    return router(request)


async def test_compile_on_start_trains_once_and_hides_the_examples(team, provider):
    agent, told = ROUTER | {"examples": tickets(), "ace": {"compileOnStart": True}}, []
    crew = team(agent)
    crew.subscribe(lambda event: told.append(getattr(event, "message", "")))
    await crew.add_agent("Router")
    assert f"+ {RULES['refund']}" in told[-1]
    assert not any("hello 0" in request.system for request in provider.requests)
    provider.requests.clear()
    for again in (crew, team(agent)):
        again.agents.clear()
        await again.add_agent("Router")
    assert not provider.requests
    await team(agent | {"examples": tickets(2)}).add_agent("Router")
    assert provider.requests


async def test_a_passing_fault_at_the_start_does_not_let_a_worse_playbook_in(team, provider):
    provider.script(Reply("busy", status=503))
    provider.respond = lambda request: (
        "wrong" if "Follow this" in request.system and "hello 0" in request.last else router(request)
    )
    rows = [*tickets(2)[2::3], {"ticket": "refund 1", "_comment": "Billing!"}]
    report = await optimize_offline(
        team(ROUTER | UNCHECKED | {"options": {"maxRetries": 0}}), "Router", rows, validation=0
    )
    assert ([epoch.validation for epoch in report.curve], report.to_data()["kept"]) == ([1, 0.5], False)


async def test_the_stage_whose_output_is_wrong_is_taught(team, provider):
    provider.respond = lambda request: (
        "Dear" if "Write" in request.system and role(request) == "agent" else router(request)
    )
    writer = {"name": "Writer", "definition": "Write.", "signature": "queue -> letter"}
    report = await optimize_offline(
        team(ROUTER, writer, keys={"stages": ["Router", "Writer"]}), "", tickets()
    )
    assert (list(report.changes), report.score) == (["Router"], 1)


async def test_an_example_of_a_handoffs_target_gives_no_answer_away(team, provider):
    provider.respond = lambda request: call("transferToDesk") if request.tools else "general"
    desk = {
        "name": "Desk",
        "signature": "message -> queue",
        "examples": [{"message": "refund 0", "queue": "billing"}],
    }
    await team({"name": "Front", "signature": "ticket -> reply", "handoffs": ["Desk"]}, desk).evaluate(
        tickets(1)
    )
    assert not any("billing" in request.system for request in provider.requests)


@pytest.fixture
def served(write, provider):
    """An agent that is right only with a server's tool, and a server that starts only once `up` exists."""
    script = f"import runpy; open('up'); runpy.run_path({SCRIPT!r}, run_name='__main__')"

    def respond(request):
        if role(request) != "agent":
            return router(request)
        if "hello" in request.last and not Path("up").exists():
            return Reply("no", status=401)
        return "billing" if "echo" in request.tools else "wrong"

    provider.respond = respond
    return lambda **keys: (
        ROUTER | {"mcpServers": {"desk": {"command": sys.executable, "args": ["-c", script], **keys}}}
    )


@pytest.mark.parametrize("missing", ["server", "optional server", "playbook", "renamed playbook"])
async def test_a_resumed_eval_reuses_no_zero_from_a_missing_part(team, served, write, missing):
    agent = served(optional=missing == "optional server")
    rows = [{"ticket": ticket, "queue": "billing"} for ticket in ("refund 1", "refund 2", "hello")]
    books = {
        "playbook": ("Router", "{broken"),
        "renamed playbook": ("Old", {"sections": {"A": [{"content": "B"}]}}),
    }
    name, content = books.get(missing, ("Router", {"sections": {}}))
    book = write(f"playbooks/desk.{name}.json", content)
    with pytest.raises(CrewError, match="playbooks" if missing in books else "'desk'|refused|401"):
        await team(agent, keys={"name": "desk"}).evaluate(rows, concurrency=1)
    write("up", "")
    book.unlink()
    assert (await team(agent, keys={"name": "desk"}).evaluate(rows, concurrency=1)).score == 1


@pytest.mark.parametrize("fault", ["optional", "stops"])
async def test_nothing_is_learnt_from_a_row_that_lacked_a_server(team, served, provider, write, fault):
    if fault == "stops":
        write("up", "")
        provider.respond = lambda request: (
            router(request) if role(request) != "agent" else "wrong" if request.results else call("die")
        )
    crew = team(served(optional=fault == "optional"), approve=True)
    report = await optimize_offline(crew, "Router", tickets(1)[:1])
    assert (of_teacher(provider), rules_of(crew), report.skipped_lessons) == ([], set(), 1)
    assert "'desk' was down" in report.failures[0].error


async def test_a_failed_compile_on_start_is_an_error(team, provider):
    provider.respond = lambda request: (
        router(request) if role(request) == "agent" else Reply("no", status=401)
    )
    with pytest.raises(CrewError, match="Router could not be trained on start"):
        await team(ROUTER | {"examples": tickets(), "ace": {"compileOnStart": True}}).add_agent("Router")


async def test_a_rule_that_breaks_a_row_is_dropped_and_what_gains_nothing_is_not_kept(team, provider):
    def respond(request):
        return "billing" if role(request) == "agent" and "Follow this" in request.system else router(request)

    crew, provider.respond = team(), respond
    report = await optimize_offline(crew, "Router", [tickets()[2], tickets()[0]], validation=0)
    assert report.lessons[0].notes == [f'Not kept, as it broke "hello 0": "{RULES["refund"]}"']
    assert (report.changes, crew.playbook_store("Router").load().examples) == ({}, {})


async def test_only_training_rows_become_examples_and_they_can_gain_alone(team, provider):
    def respond(request):
        if role(request) == "agent":
            assert request.last not in request.system
            return "billing" if "billing" in request.system else "general"
        return as_json(operations=[]) if role(request) == "curator" else router(request)

    crew, provider.respond = team(), respond
    report = await optimize_offline(crew, "Router", tickets()[::3])
    (example,) = crew.playbook_store("Router").load().examples.values()
    assert (example.example.outputs, report.score, rules_of(crew)) == ({"queue": "billing"}, 1, set())


async def test_trying_a_rule_in_training_repeats_no_effect(team, provider):
    def respond(request):
        if role(request) == "agent" and not request.results:
            return call("note")
        return _after_handoff(request)

    notes, provider.respond = [], respond
    crew = team(ROUTER | {"functions": ["note"]}, functions={"note": lambda: notes.append(1)}, approve=True)
    await optimize_offline(crew, "Router", tickets(2)[::3], validation=0.5)
    assert (rules_of(crew), len(notes)) == (
        {RULES["refund"]},
        3,
    )  # the held-out row twice, and the other once
