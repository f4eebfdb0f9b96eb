"""A lesson is tried before it is kept, through Python and the `feedback` command."""

import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from axcrew_tui import Crew, CrewError
from axcrew_tui.api.training import optimize_offline
from axcrew_tui.cli.group import commands
from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.learning.answers import stated_in
from axcrew_tui.engine.learning.feedback import learn
from axcrew_tui.engine.learning.scores import rescore, score_history
from axcrew_tui.engine.run.observers import Observers
from axcrew_tui.engine.signature import parse_signature
from tests.support.provider import Reply, as_json, call
from tests.support.teaching import rules_in

SIGNATURE = 'ticket -> team:class "general, billing, security, card_arrival"'
DESK = {"name": "Desk", "signature": SIGNATURE}


def all_text(request):
    return "\n".join([request.system, *(message["text"] for message in request.messages)])


def desk(request):
    """It copies the example of this very ticket, or else follows the last rule `WORD: TEAM` that fits."""
    ticket = request.last.splitlines()[-1]
    if shown := re.search(rf"{re.escape(ticket)}\n.*?(billing|security|general)", all_text(request)):
        return as_json(team=shown[1])
    rules = (rule.partition(": ") for rule in rules_in(request))
    return as_json(
        team=["general", *(team for word, _, team in rules if team and word in f"{ticket} any")][-1]
    )


@pytest.fixture
async def school(direct, classroom, write, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the command runs in a thread
    crews, classroom.agent = [], desk

    def open_crew(*agents, functions=None, **options):
        config = {"defaults": direct | {"ace": {"options": options}}, "crew": list(agents) or [DESK]}
        crews.append(
            Crew(config if functions else write("desk.json", config), functions, store=not functions)
        )
        return crews[-1]

    yield open_crew
    for crew in crews:
        await crew.aclose()


async def rate(crew, message, comment="", good=False, **options):
    crew.new_conversation()
    task = (await crew.send(message)).task_id
    return (await crew.apply_task_feedback(task, comment, good=good, **options)).lessons[0]


async def feedback(*arguments):
    run = CliRunner().invoke
    return await asyncio.to_thread(run, commands, ["feedback", *arguments], catch_exceptions=False)


def rules_of(crew, agent="Desk"):
    return [bullet.content for bullet in crew.playbook_store(agent).load().rules]


def examples_of(crew, agent="Desk"):
    examples = (each.example for each in crew.playbook_store(agent).load().examples.values())
    return [(*each.inputs.values(), each.outputs, each.comment) for each in examples]


@pytest.mark.parametrize("way", ["python", "command"])
@pytest.mark.parametrize("examples", [True, False])
@pytest.mark.parametrize(
    ("rule", "cause"), [("refund: security", "did not give"), ("any: billing", 'broke "hello"')]
)
async def test_a_rule_that_is_wrong_or_breaks_a_case_is_never_kept(
    school, classroom, way, examples, rule, cause, tmp_path
):
    crew = school(examples=examples)
    await rate(crew, "hello", good=True)
    classroom.adds(rule)
    crew.new_conversation()
    task, comment = (await crew.send("a refund")).task_id, "Refunds go to billing."
    if way == "python":
        told = (await crew.apply_task_feedback(task, comment, good=False)).lessons[0].to_data()
    else:
        (told,) = json.loads((await feedback(task, "--down", "-m", comment, "--json")).stdout)["lessons"]
    assert not any(rule in path.read_text() for path in tmp_path.glob("playbooks/**/*.json*"))
    assert (rules_of(crew), told["agent"], told["kept"], cause in told["notes"][0]) == (
        [],
        "Desk",
        examples,
        True,
    )
    assert told["check"] == {"fixes": examples, "held": int(examples), "of": int(examples)}


async def test_a_rule_that_passes_is_kept_and_was_tried_on_one_prompt_with_no_answer_in_it(school, classroom):
    crew = school(checkCases=2)
    for ticket in ("my refund policy question", "hello", "good day", "thanks"):
        await rate(crew, ticket, good=True)
    assert classroom.asked("reflector") == []
    classroom.adds("late: billing")
    await crew.send("late refund")
    classroom.provider.requests.clear()
    done = await feedback("last", "--answer", "Billing", "-m", "All that is late is money")
    assert done.stdout.endswith("  + late: billing\n  Fixes this answer; 2 of 2 earlier ones still hold.\n")
    *tried, without_it = classroom.asked("agent")
    assert (without_it.last, rules_in(without_it)) == ("late refund", [])
    assert [each.last for each in tried] == ["late refund", "my refund policy question", "thanks"]
    assert len({each.system for each in tried}) == 1
    assert ("refund" in tried[0].system, "hello" in tried[0].system) == (False, True)
    assert examples_of(crew)[-1] == ("late refund", {"team": "billing"}, "All that is late is money")


async def test_a_wrong_rule_does_not_get_in_beside_a_right_one(school, classroom):
    classroom.adds("refund: security", "refund: billing")
    crew = school()
    lesson = await rate(crew, "a refund", "Refunds go to billing")
    assert (rules_of(crew), "refund: security" in lesson.notes[0]) == (["refund: billing"], True)


async def test_a_wrong_rule_does_not_get_in_beside_one_that_the_judge_passes(school, classroom):
    classroom.adds("refund: security", "refund: billing")
    classroom.passes = lambda request: "security" not in request.last
    crew = school()
    await rate(crew, "a refund", "It is about money")
    assert rules_of(crew) == ["refund: billing"]


@pytest.mark.parametrize("good", [False, True])
async def test_a_wrong_rule_that_other_examples_outweigh_is_not_kept(school, classroom, good):
    def agent(request):
        return as_json(team="billing") if "my invoice" in request.system else desk(request)

    crew, classroom.agent = school(checkCases=0), agent
    early = (await crew.send("a refund")).task_id
    await rate(crew, "my invoice", answer="billing")
    crew.new_conversation()
    task = (await crew.send("a refund")).task_id if good else early
    classroom.adds("refund: security")
    (lesson,) = (await crew.apply_task_feedback(task, "Refunds go to billing", good=good)).lessons
    assert (rules_of(crew), lesson.check.fixes, "refund: security" in lesson.notes[0]) == ([], True, True)


async def test_a_rule_against_a_case_that_needs_its_example_is_not_kept(school, classroom):
    crew = school()
    await rate(crew, "my password", answer="security")
    classroom.adds("any: billing")
    lesson = await rate(crew, "a refund", "Refunds go to billing")
    assert (rules_of(crew), 'broke "my password"' in lesson.notes[0]) == ([], True)


@pytest.mark.parametrize(
    ("rule", "kept"), [("refund: security", "It is about money"), ("refund: billing",) * 2]
)
async def test_with_no_judge_a_rule_must_agree_with_the_users_words(school, classroom, rule, kept):
    classroom.agent = lambda request: (
        as_json(team="billing") if "It is about money" in rules_in(request) else desk(request)
    )
    classroom.broken = {"grader": Reply("down", status=400)}
    crew = school()
    classroom.adds(rule)
    lesson = await rate(crew, "a refund", "It is about money")
    assert (rules_of(crew), lesson.check.fixes) == ([kept], None)


async def test_training_keeps_no_such_rule_either_and_its_check_repeats_no_stage(school, classroom):
    filed = []

    def file_it(ticket: str):
        filed.append(ticket)

    def agent(request):  # an example carries over to tickets with its first word
        shown = re.search(rf"Input: {request.last.split()[0]}.*\n.*(billing|security)", request.system)
        return desk(request) if rules_in(request) or not shown else as_json(team=shown[1])

    classroom.agent, defaults = agent, school().definition.path
    classroom.adds("any: billing")
    config = json.loads(defaults.read_text()) | {"stages": [{"function": "file_it"}, "Desk"]}
    rows = [
        {"ticket": f"{word} {n}", "team": team}
        for n in "12"
        for word, team in (("password", "security"), ("refund", "billing"))
    ]
    async with Crew(config, {"file_it": file_it}, approve=True) as crew:
        await optimize_offline(crew, "", rows, validation=0, epochs=1, concurrency=1)
        assert (rules_of(crew), len(examples_of(crew))) == ([], 2)
    assert max(map(filed.count, filed)) <= 3  # at the start, in the epoch, and after it


@pytest.mark.parametrize("needs_both", [True, False])
async def test_the_teachers_rule_joins_the_users_words_only_if_both_are_needed(school, classroom, needs_both):
    needed = ["A refund is money.", "Money goes to billing"][0 if needs_both else 1 :]
    classroom.agent = lambda request: as_json(
        team="billing" if set(needed) <= set(rules_in(request)) else "general"
    )
    classroom.adds("A refund is money.")
    crew = school()
    lesson = await rate(crew, "a refund", "Money goes to billing")
    assert (rules_of(crew), lesson.check.fixes, len(lesson.notes)) == (needed, True, int(not needs_both))


@pytest.mark.parametrize("examples", [True, False])
async def test_the_users_words_as_a_rule_are_private_and_go_with_their_task(
    school, classroom, tmp_path, examples
):
    classroom.agent = lambda request: as_json(team="billing" if rules_in(request) else "general")
    crew = school(examples=examples)
    task = (await crew.send("a refund")).task_id
    await crew.apply_task_feedback(task, "Jane's refunds go to billing", good=False)
    assert rules_of(school()) == ["Jane's refunds go to billing"]
    assert "Jane" not in (tmp_path / "playbooks/desk.Desk.json").read_text()
    await crew.aclose()
    await asyncio.to_thread(CliRunner().invoke, commands, ["forget", task], catch_exceptions=False)
    assert not any(b"Jane" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


async def test_a_lesson_only_adds_to_the_changes(school, tmp_path):
    crew = school()
    await rate(crew, "hello", "Quick", good=True)
    journal = tmp_path / "playbooks/.history/desk.Desk.jsonl"
    with journal.open("a") as file:
        file.write("\ncut short")
    before = journal.read_text()
    await rate(crew, "bye", good=True)
    assert journal.read_text().startswith(before)


async def test_the_score_follows_an_adopted_playbook(school):
    crew = school()
    await rate(crew, "hello", good=True)
    await crew.aclose()
    renamed = school(DESK | {"name": "Front"})
    adopt = ["playbook", "desk.json", "Front", "--adopt", "desk.Desk.json"]
    assert (await asyncio.to_thread(CliRunner().invoke, commands, adopt)).exit_code == 0
    assert [
        score.passed for score in score_history((await renamed.runner()).agents["Front"].playbook_store)
    ] == [1]


async def test_an_earlier_case_that_is_wrong_anyway_is_not_held_against_a_rule(school, classroom):
    crew = school()
    first = await rate(crew, "my password", answer="security")
    assert (first.check.fixes, first.check.is_by_example, classroom.asked("reflector")) == (True, True, [])
    classroom.adds("refund: billing")
    lesson = await rate(crew, "a refund", "Refunds go to billing")
    assert (rules_of(crew), lesson.check.to_data()) == (
        ["refund: billing"],
        {"fixes": True, "held": 0, "of": 0},
    )


async def test_the_teacher_is_asked_about_a_bare_answer_only_if_its_example_does_not_do(school, classroom):
    classroom.agent = lambda request: as_json(team="billing" if rules_in(request) else "general")
    classroom.adds("refund: billing")
    crew = school()
    await rate(crew, "a refund", answer={"team": "billing"})
    assert (rules_of(crew), '"billing"' in classroom.asked("reflector")[0].last) == (
        ["refund: billing"],
        True,
    )


@pytest.mark.parametrize("is_heeded", [True, False])
async def test_the_users_words_are_the_last_candidate(school, classroom, is_heeded):
    classroom.agent = lambda request: as_json(
        team="billing" if is_heeded and rules_in(request) else "general"
    )
    crew = school()
    await crew.send("a refund")
    said = (await feedback("last", "--down", "-m", "Refunds go to billing")).stdout
    assert rules_of(crew) == (["Refunds go to billing"] if is_heeded else [])
    assert examples_of(crew) == [("a refund", {"team": "billing"}, "Refunds go to billing")]
    assert ("Nothing that was tried fixes" in said) is not is_heeded


async def test_a_rule_changes_only_if_its_cases_pass_or_were_rated_anew(school, classroom):
    crew = school(checkCases=0)
    classroom.adds("refund: billing")
    await rate(crew, "a refund", "Refunds go to billing")
    (rule,) = crew.playbook_store("Desk").load().rules

    def updates(content):
        classroom.operations = [{"type": "UPDATE", "bulletId": rule.id, "content": content}]

    updates("password: security")
    await rate(crew, "my password", "Passwords go to security")
    assert rules_of(crew) == ["refund: billing", "password: security"]
    updates("re: billing")
    await rate(crew, "a receipt", "Receipts go to billing")
    assert rules_of(crew) == ["re: billing", "password: security"]
    updates("re: security")
    await rate(crew, "a refund", "Refunds go to security")
    assert rules_of(crew) == ["re: billing", "password: security"]
    await rate(crew, "a receipt", "Receipts go to security")
    assert rules_of(crew) == ["re: security", "password: security"]


@pytest.mark.parametrize(("typed", "left"), [("parcel: security", 2), ("refund: security", 0)])
async def test_a_rule_with_no_case_goes_only_if_it_is_in_the_way(school, classroom, write, typed, left):
    write("playbooks/desk.Desk.json", {"sections": {"Rules": [{"id": "a", "content": typed}]}})
    classroom.operations = [{"type": "REMOVE", "bulletId": "a"}]
    if left:
        classroom.operations.append({"type": "ADD", "content": "refund: billing"})
    crew = school()
    await rate(crew, "a refund", f"Refunds go to {'billing' if left else 'general'}")
    assert len(rules_of(crew)) == left


async def test_a_lesson_on_tools_repeats_no_effect_and_leaves_the_state(school, classroom):
    done = []

    def refund(order: int, state):
        done.append("refund")
        state["refunded"] = order
        return "Paid"

    def escalate():
        done.append("escalate")

    def count(state):
        state["counted"] = True
        return state.get("refunded")

    def agent(request):
        plan = [call("refund", order=1), *([call("count"), call("escalate")] if rules_in(request) else [])]
        return plan[len(request.results)] if len(request.results) < len(plan) else "Done"

    classroom.agent, classroom.passes = agent, lambda request: '"tool": "escalate"' in request.last
    classroom.adds("Escalate each refund.")
    tools = {"refund": refund, "escalate": escalate, "count": count}
    crew = school({"name": "Desk", "functions": list(tools), "readOnly": ["count"]}, functions=tools)
    lesson = await rate(crew, "Refund me", "Always tell a person")
    assert (lesson.check.fixes, done, crew.state.get_all()) == (True, ["refund"], {"refunded": 1})
    assert classroom.asked("agent")[-1].results[:2] == ["Paid", "1"]
    assert examples_of(crew) == [("Refund me", {}, "Always tell a person")]


async def test_a_rule_that_adds_an_effect_to_a_praised_answer_breaks_it(school, classroom):
    classroom.agent = lambda request: call("close") if rules_in(request) and not request.results else "Done"
    crew = school({"name": "Desk", "functions": ["close"]}, functions={"close": lambda: 1 / 0})
    await rate(crew, "Hello", good=True)
    classroom.adds("Close every ticket.")
    lesson = await rate(crew, "Bye", "Close it")
    assert (rules_of(crew), 'broke "Hello"' in lesson.notes[0]) == ([], True)


async def test_a_handoff_is_tried_without_running_its_target(school, classroom):
    classroom.agent = lambda request: (
        call("transferToB" if rules_in(request) else "transferToA") if request.tools else "Said"
    )
    classroom.adds("Hand off to B.")
    classroom.shares = {"Desk": 1}
    crew = school({"name": "Desk", "handoffs": ["A", "B"]}, {"name": "A"}, {"name": "B"})
    lesson = await rate(crew, "Hello", "That is for B")
    assert (lesson.agent, lesson.check.fixes, len(classroom.asked("agent"))) == ("Desk", True, 3)
    assert ("transferToB" in classroom.asked("grader")[0].last, examples_of(crew, "A")) == (True, [])


async def test_a_sub_agents_recorded_answer_is_used_again(school, classroom):
    def agent(request):
        if request.tools and not request.results:
            return call("Clerk", message="Look it up")
        return "Dear user" if rules_in(request) else "Found"

    classroom.agent = agent
    classroom.adds("Be polite.")
    crew = school({"name": "Desk", "agents": ["Clerk"]}, {"name": "Clerk"})
    lesson = await rate(crew, "Hello", "Too curt", answer="Dear user", strategy="primary")
    clerks = [each for each in classroom.asked("agent") if not each.tools]
    assert (lesson.check.fixes, rules_of(crew), len(clerks)) == (True, ["Be polite."], 1)


async def test_a_local_teacher_sees_the_nearest_rules_and_a_bare_thumbs_up_takes_one_call(
    school, classroom, write, direct
):
    words = ("refund", "parcel", "password", "card", "address")
    rules = [{"content": f"{word}: general"} for word in words]
    write("playbooks/desk.Desk.json", {"sections": {"Rules": rules}})
    crew = school(DESK | {"provider": "lm-studio", "apiURL": direct["apiURL"], "ai": {"model": "small"}})
    await rate(crew, "hello", good=True)
    await rate(crew, "thanks", good=True)
    assert len(classroom.provider.requests) == 4
    await rate(crew, "a refund", "Refunds go to billing")
    shown = classroom.asked("reflector")[0].last
    assert (shown.count(": general"), "refund: general" in shown, "thanks" in shown) == (3, True, False)


async def test_the_case_behind_a_released_rule_is_found_by_its_task(school, classroom, write):
    rule = {"id": "a", "content": "refund: billing"}
    write("playbooks/desk.Desk.json", {"sections": {"Rules": [rule]}})
    crew = school(examples=False, checkCases=0)
    task = (await crew.send("a refund")).task_id
    await crew.apply_task_feedback(task, good=True)
    write("playbooks/desk.Desk.json", {"sections": {"Rules": [rule | {"metadata": {"task": task}}]}})
    classroom.operations = [{"type": "UPDATE", "bulletId": "a", "content": "re: billing"}]
    lesson = await rate(crew, "a receipt", answer="billing")
    assert (rules_of(crew), lesson.check.held) == (["re: billing"], 1)


async def test_a_case_runs_with_the_history_and_on_the_model_that_it_had(school, classroom, direct):
    path = school().definition.path
    async with Crew(path, store=True, model="openai/other", api_url=direct["apiURL"]) as crew:
        await crew.send("hello")
        await crew.send("a refund")
    assert (await feedback("last", "--answer", "billing")).exit_code == 0
    _, original, again = classroom.asked("agent")
    assert (again.messages, again.body["model"]) == (original.messages, "other")


async def test_a_lesson_that_cannot_be_judged_is_kept_as_unchecked(school, classroom):
    classroom.adds("refund: billing")
    classroom.broken = {"grader": Reply("down", status=400)}
    crew = school()
    await crew.send("a refund")
    said = (await feedback("last", "--down", "-m", "It is about money")).stdout
    assert (rules_of(crew), "  Unchecked.\nThe judge failed" in said) == (["refund: billing"], True)


async def test_the_check_keeps_to_its_calls_and_then_keeps_no_untried_rule(school, classroom):
    classroom.adds("refund: billing")
    crew = school(maxCheckCalls=1)
    lesson = await rate(crew, "a refund", "It is about money")
    assert (rules_of(crew), lesson.check.fixes, classroom.asked("grader")) == ([], None, [])
    assert (lesson.is_kept, "maxCheckCalls" in lesson.notes[0]) == (True, True)


async def test_the_example_outlasts_a_failure_and_a_new_rating_replaces_it(school, classroom):
    crew = school()
    task = (await crew.send("a refund")).task_id
    classroom.broken = {"reflector": Reply("down", status=400)}
    assert (await feedback(task, "--answer", "billing", "-m", "Money")).exit_code == 1
    kept = [("a refund", {"team": "billing"}, "Money")]
    assert examples_of(crew) == kept
    classroom.broken = {}
    assert ((await feedback(task, "--retry")).exit_code, examples_of(crew)) == (0, kept)
    await rate(crew, "a refund", "Be quicker", good=None)
    assert examples_of(crew) == [("a refund", {"team": "billing"}, "Be quicker")]
    await feedback(task, "--up")
    assert examples_of(crew) == [("a refund", {"team": "general"}, "")]
    await feedback(task, "--down")
    assert examples_of(crew) == []


async def test_a_stop_keeps_the_example_and_no_rule(school, classroom):
    crew, stop, told = school(), asyncio.Event(), []
    task = (await crew.send("a refund")).task_id
    classroom.adds("refund: billing")
    loop, classroom.provider.requests = asyncio.get_running_loop(), []
    classroom.agent = lambda request: loop.call_soon_threadsafe(stop.set) and Reply(when=lambda: False)
    outcome = await learn(
        await crew.runner(),
        Store().trace(task),
        Rating(task, False, "Refunds go to billing"),
        on_example=lambda lesson: told.append((len(examples_of(crew)), len(classroom.provider.requests))),
        stop=stop,
    )
    assert (told, outcome.is_stopped, outcome.lessons[0].check.fixes, rules_of(crew)) == (
        [(1, 0)],
        True,
        None,
        [],
    )


async def test_the_score_follows_the_lessons_and_all_cases_can_run_again(school, classroom):
    crew = school()
    await rate(crew, "hello", good=True)
    await rate(crew, "my password", answer="security")
    await rate(crew, "bye", good=True)
    await (await crew.add_agent("Desk")).undo()
    runner, store = await crew.runner(), Store()
    with Observers(runner, store, print, False) as observers:
        rescored = await rescore(runner, "Desk", observers.recorder)
    store.close()
    scores = [(each.passed, each.of) for each in score_history(runner.agents["Desk"].playbook_store)]
    assert (rescored.failed, scores) == (("my password",), [(1, 1), (1, 2), (2, 3), (1, 2)])


async def test_a_secret_in_an_answer_is_stored_nowhere(school, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_API_KEY", "k3y-0f-the-shop")
    crew = school({"name": "Desk"})
    await rate(crew, "Use k3y-0f-the-shop", answer="It is k3y-0f-the-shop")
    await crew.aclose()
    assert examples_of(crew) == [("Use [redacted]", {"reply": "It is [redacted]"}, "")]
    assert not any(b"k3y" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("outputs", "answer", "said"),
    [
        ("", "biling", "Did you mean 'billing'?"),
        ("", '{"taem": "billing"}', "Did you mean 'team'?"),
        ("", "general", "That is what Desk answered"),
        ("", " ", "empty"),
        (", days?:number", "3", "several outputs: team, days"),
        (", days?:number", '{"days": "soon"}', "'days'"),
        (", days?:number", '{"days": 3', "JSON"),
    ],
)
async def test_a_bad_answer_is_refused_and_nothing_is_kept(school, outputs, answer, said):
    crew = school(DESK | {"signature": SIGNATURE + outputs})
    with pytest.raises(CrewError, match=re.escape(said)):
        await rate(crew, "a refund", answer=answer)
    assert (examples_of(crew), Store().ratings(crew.definition)) == ([], [])


async def test_the_same_answer_with_a_comment_keeps_the_comment(school):
    crew = school(DESK)
    await rate(crew, "a refund", "Look the order up first.", answer="general")
    assert examples_of(crew) == [("a refund", {}, "Look the order up first.")]


async def test_an_answer_may_give_only_some_outputs_and_becomes_a_row(school):
    crew = school(DESK | {"signature": SIGNATURE + ", days?:number"})
    await rate(crew, "a refund", answer='{"days": 3}')
    await crew.aclose()
    rows = CliRunner().invoke(commands, ["ratings", "desk.json"]).stdout
    assert (examples_of(crew), json.loads(rows)) == (
        [("a refund", {"days": 3}, "")],
        {"ticket": "a refund", "days": 3},
    )


STATED = {
    "billing": [
        "Billing.",
        "No, it's billing",
        "It should be billing, not general.",
        "Not general, billing",
        "The right answer is billing because it is about money.",
        "Refund requests go to billing.",
        "This is billing. Money is their business.",
        'Expected: {"team": "billing"}',
        "team: billing",
    ],
    "card_arrival": ["this is card arrival", "Should be `card_arrival`"],
    None: [
        "not billing",
        "Not general",
        "general",
        "This isn't billing.",
        "It is never billing",
        "Anything but billing",
        "nicht billing",
        "Billing is wrong",
        "billing, no way",
        "Is it billing?",
        "Maybe it is billing",
        "billing or security",
        "Not general, billing, security",
        "Only invoices go to billing",
        "Invoices go to billing, and this is a password.",
        "If it is a refund, it is billing",
        "Don't send it to billing",
        "You said it is billing",
        "The worst answer is billing",
        "Wrong team: billing",
        "Avoid: billing",
        "Neither of these: billing",
    ],
}


@pytest.mark.parametrize(("label", "comments"), STATED.items())
def test_a_label_is_read_only_from_a_comment_that_states_it(label, comments):
    signature = parse_signature(SIGNATURE)
    read = {each: stated_in(each, signature, {"team": "general"}).answer.get("team") for each in comments}
    assert read == dict.fromkeys(comments, label)


@pytest.mark.parametrize(
    ("output", "comment", "value"),
    [
        ("reply", 'Too long. It should be "Paris."', "Paris."),
        ("reply", "The right answer is New York.", "New York"),
        ("reply", "Correct answer: 2h15", "2h15"),
        ("reply", "It should be shorter.", None),
        ("reply", "The right answer is not Paris.", None),
        ("reply", 'It should not be "Paris"', None),
        ("reply:number", "It should be 4.5, not 7", 4.5),
        ("reply:number", "Round to 2", None),
        ("reply:number", "It should be 1, 2 or 3", None),
    ],
)
def test_a_value_is_read_only_from_a_comment_that_states_it(output, comment, value):
    assert stated_in(comment, parse_signature(f"ask -> {output}"), {"reply": 7}).answer.get("reply") == value
