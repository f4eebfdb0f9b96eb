"""The forms of a stage, run from the top."""

import json
from dataclasses import dataclass

import pytest

from axcrew_tui import Crew
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import StepStarted, TaskStarted, Warned
from axcrew_tui.engine.core.traces import Traces
from axcrew_tui.engine.run import stages as running
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import Reply, call
from tests.support.staging import CRITIC, LEAD, REVIEWER, ROUTED, ROUTES, answer, each_file, files, speaker


def outline(session):
    return [
        (event.step, event.stage.form, event.name)
        for event in session.of(StepStarted)
        if event.kind != "model"
    ]


async def test_a_label_picks_the_branch_and_the_others_say_why_they_were_skipped(crew, direct, provider):
    provider.respond, session = answer, crew(direct, *ROUTED, stages=ROUTES)
    end = await session.send("tech: it is broken")
    assert (end.outputs, end.agent) == ({"reply": "Tech on tech: it is broken"}, "Tech")
    assert outline(session) == [("1", "call", "Router"), ("2", "skipped", "Billing"), ("3", "call", "Tech")]
    skipped = session.of(StepStarted)[2].stage
    assert skipped.reason == """kind == 'billing' does not hold. Here kind is "tech"."""
    assert session.of(TaskStarted)[0].stages[skipped.path[0]] == ROUTES[1]
    assert not session.of(Warned)


async def test_a_label_that_no_stage_takes_is_not_passed_off_as_an_answer(crew, direct, provider):
    provider.respond, session = answer, crew(direct, *ROUTED, stages=ROUTES)
    assert (await session.send("other: hello")).outputs == {"kind": "other"}
    assert 'No stage runs when kind is "other"' in session.of(Warned)[0].message


async def test_a_second_message_is_routed_anew_and_each_agent_remembers_its_own(crew, direct, provider):
    provider.respond, session = answer, crew(direct, *ROUTED, stages=ROUTES)
    for message in ("tech: one", "billing: two", "tech: three"):
        await session.send(message)
    asked = [each["text"] for each in provider.requests[-1].messages if each["role"] == "user"]
    assert asked == ["tech: one", "tech: three"]


async def test_items_keep_their_order_their_bound_and_histories_of_their_own(crew, direct, provider):
    def respond(request):  # the first waits for the last
        is_over = lambda: len(provider.requests) % 5 == 0  # noqa: E731
        return Reply(answer(request), when=is_over if request.last == "f0" else None)

    provider.respond = respond
    session = crew(direct, REVIEWER, functions={"files": files}, stages=each_file(concurrency=2))
    for _ in range(2):
        end = await session.send("5")
        assert end.outputs == {"finding": [f"Reviewer on f{n}" for n in range(5)]}
    assert provider.busiest == 2
    assert {len(request.messages) for request in provider.requests} == {1}
    assert dict(session.conversation.state) == {"files": files("5")["files"], **end.outputs}


async def test_no_items_give_empty_lists(crew, direct, provider):
    summary = {"name": "Summary", "definition": "Summary.", "signature": "finding:string[] -> text"}
    provider.respond = answer
    session = crew(direct, REVIEWER, summary, functions={"files": files}, stages=[*each_file(), "Summary"])
    assert (await session.send("0")).status == "done"
    assert (session.conversation.state["finding"], len(provider.requests)) == ([], 1)


async def test_a_function_that_hides_its_outputs_may_be_skipped_or_get_no_items(crew, direct):
    functions = {
        "hidden": lambda item=0: {"sizes": item},
        "total": lambda: {"ran": True},
        "count": count_sizes,
    }
    stages = [
        {"function": "hidden", "forEach": "[]"},
        {"function": "total", "when": "other"},
        {"function": "count"},
    ]
    assert (await crew(direct, functions=functions, stages=stages).send("")).outputs == {"count": 0}


def count_sizes(sizes: list[int]):
    return {"count": len(sizes)}


async def test_a_list_of_lists_is_flattened_only_for_an_input_of_plain_items(crew, direct):
    def split(line: str):
        return {"words": line.split()} if line != "-" else {}

    def count(words: list[str]):
        return {"count": len(words)}

    stages = [{"function": "split", "forEach": "lines", "as": "line"}, {"function": "count"}]
    session = crew(direct, functions={"split": split, "count": count}, stages=stages)
    assert (await session.send("", lines="a b, -, c")).outputs == {"count": 3}
    assert session.conversation.state["words"] == [["a", "b"], None, ["c"]]


@pytest.mark.parametrize(
    ("keys", "status", "rounds"),
    [({"max": 3}, "done", 3), ({"max": 2}, "failed", 2), ({"max": 2, "onMax": "continue"}, "done", 2)],
)
async def test_a_loop_hands_on_the_round_before_and_ends_at_its_max(crew, direct, provider, keys, status, rounds):  # fmt: skip
    provider.respond = answer
    loop = {"repeat": ["Lead", "Critic"], "until": "verdict == 'pass'", **keys}
    end = await crew(direct, LEAD, CRITIC, stages=[loop]).send("Write")
    assert (end.status, len(provider.requests)) == (status, 2 * rounds)
    assert "remark 1" in provider.requests[2].last
    if end.error:
        assert end.error.kind == "limit"
        assert "round 2 of 2" in end.error.message and 'verdict is "fail"' in end.error.message
    else:
        assert end.outputs.keys() == {"draft", "verdict", "critique"}


@dataclass
class Order:
    total: int


def look_up(number: int, currency="EUR") -> Order:
    return Order(number * 2)


def label(total: int, currency: str) -> str:
    return f"{total} {currency}"


def log(text, state):
    state["logged"] = text


async def test_a_function_takes_inputs_by_name_and_its_result_is_its_outputs(crew, direct):
    stages = [
        {"function": "look_up"},
        {"function": "label", "args": {"currency": "USD"}, "output": "text"},
        {"function": "log"},
    ]
    session = crew(direct, functions={each.__name__: each for each in (look_up, label, log)}, stages=stages)
    assert (await session.send("", number="21")).outputs == {"text": "42 USD"}
    assert session.conversation.state["logged"] == "42 USD"
    with pytest.raises(CrewError, match="Missing input: number"):
        await session.send("")


@pytest.mark.parametrize(
    ("result", "stage", "words"),
    [
        ({"files": "abc"}, {"agent": "Reviewer", "forEach": "files", "as": "file"}, 'should be a list, and is "abc"'),
        ({"files": []}, {"agent": "Reviewer", "when": "fils"}, "called 'fils'. Did you mean 'files'?"),
        ({"files": []}, {"agent": "Reviewer", "when": "files > 1"}, "stages[1].when: `files > 1` failed"),
        ({"x": 1}, {"parallel": [{"function": "start"}, {"function": "start"}]}, "both gave 'x'"),
        ({"files": [1, 2, 3, 4]}, {"agent": "Reviewer", "forEach": "files", "as": "file"}, "limit of 3 items"),
    ],
)  # fmt: skip
async def test_what_check_cannot_know_fails_clearly(crew, direct, monkeypatch, result, stage, words):
    monkeypatch.setattr(running, "MAX_ITEMS", 3)
    session = crew(
        direct, REVIEWER, functions={"start": lambda: result}, stages=[{"function": "start"}, stage]
    )
    assert words in str((await session.send("Go")).error)


@pytest.mark.parametrize("is_allowed", [True, False])
async def test_a_function_may_need_approval(crew, direct, is_allowed):
    asked, ran = [], []

    async def ask(request):
        asked.append((request.tool.name, request.arguments))
        return is_allowed

    def refund(order: str):
        ran.append(order)

    stages, options = [{"function": "refund", "approve": True}], RunOptions(ask_approval=ask)
    end = await crew(direct, functions={"refund": refund}, options=options, stages=stages).send("A1")
    assert asked == [("refund", {"order": "A1"})]
    assert (ran, end.status) == ((["A1"], "done") if is_allowed else ([], "failed"))


async def test_default_limits_count_for_each_item_and_stated_ones_for_the_task(crew, direct, provider):
    agents = [REVIEWER | {"handoffs": ["Other"]}, REVIEWER | {"name": "Other", "handoffs": ["Reviewer"]}]
    keys = {"functions": {"files": files}, "stages": each_file()}
    provider.respond = lambda request: "seen" if request.results else call(request.tools[0])
    assert len((await crew(direct, *agents, **keys).send("12")).outputs["finding"]) == 12
    for limits in ({"maxTurns": 10}, {"maxCalls": 5}, {"maxCostUSD": 0.001}):
        assert (await crew(direct, *agents, **keys, limits=limits).send("12")).error.kind == "limit"
    provider.respond = lambda request: call(request.tools[0])
    assert "10 handoffs in one item" in (await crew(direct, *agents, **keys).send("1")).error.message


async def test_blame_reaches_what_led_to_an_answer_and_not_what_ran_beside_it(crew, direct, provider):
    provider.respond, traces = answer, Traces()
    agents = [{"name": name, "definition": f"{name}.", "signature": f"topic -> {name.lower()}"} for name in "ABCDE"]  # fmt: skip
    session = crew(direct, *agents, stages=["A", {"parallel": ["B", ["C", "D"]]}, {"stages": ["E"], "when": "a"}])  # fmt: skip
    session.runner.events.subscribe(traces.observe)
    trace = traces.by_task[(await session.send()).task]
    assert trace.answer.agent == "E"
    assert sorted(each.agent for each in trace.behind(trace.answer)) == list("ABCDE")
    assert [each.agent for each in trace.behind(trace.at("2.2.2"))] == list("ACD")


async def test_python_streams_what_runs_in_order_and_scores_a_routed_crew(direct, provider):
    provider.respond, chunks = answer, []
    stages = ["Router", {"stages": ["Tech"], "when": "kind != 'billing'"}, ROUTES[1]]
    async with Crew({"defaults": direct, "crew": ROUTED, "stages": stages}) as crew:
        result = await crew.send("tech: x", on_stream=chunks.append)
        assert (
            "".join(each for each in chunks if each.agent == "Tech") == result["reply"] == "Tech on tech: x"
        )
        rows = [
            {"question": "tech: a", "kind": "tech", "reply": "Tech on tech: a"},
            {"question": "billing: b", "kind": "billing", "reply": "Billing on billing: b"},
            {"question": "billing: c", "kind": "tech", "reply": "Tech on billing: c"},
        ]
        assert (await crew.evaluate(rows)).score == pytest.approx(2 / 3)
    assert [speaker(each) for each in provider.requests].count("Billing") == 2


def test_the_commands_run_show_and_replay_a_crew_whose_modules_replay_does_not_load(direct, provider, write, command):  # fmt: skip
    provider.respond = answer
    write("tools.py", "def files(count: str):\n    return {'files': [f'f{n}' for n in range(int(count))]}")
    path = write("c.json", {"defaults": direct, "crew": [REVIEWER], "modules": ["tools.py"], "stages": each_file()})  # fmt: skip
    report = json.loads(command("run", path, "2", "--json").stdout)
    assert report["outputs"] == {"finding": ["Reviewer on f0", "Reviewer on f1"]}
    steps = {step["id"]: step for step in json.loads(command("show", "last", "--json").stdout)["steps"]}
    assert steps["2.2"]["stage"] == {
        "key": "stages[1]",
        "form": "item",
        "number": 2,
        "count": 2,
        "reason": "",
    }
    replayed = command("replay", "last")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
