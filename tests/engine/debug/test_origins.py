"""Where a value came from."""

import json
import os
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from axcrew_tui import Crew
from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.core.events import RequestShortened
from axcrew_tui.engine.core.hooks import GoOnWith, UseResult
from axcrew_tui.engine.core.messages import Message
from axcrew_tui.engine.core.step_id import StepId
from axcrew_tui.engine.debug.origins import Origins, Place, values_in
from axcrew_tui.engine.debug.origins.matching import sought
from axcrew_tui.engine.history.exports import read_export, write_export
from axcrew_tui.engine.history.store import Store
from axcrew_tui.text.origins import hop_lines, verdict
from tests.support.provider import Reply, call
from tests.support.recorded import recorded, shell


def found(recording, text, place=None):
    origin = Origins(recording).trace(text, place)
    assert verdict(origin, recording.steps) and hop_lines(origin, recording.steps)
    return origin.source, origin.step


@pytest.mark.parametrize(
    ("text", "holder", "expected"),
    [
        ("1,200.50", {"total": 1200.5}, "exact"), ("1200.5", "It is $1,200.50.", "exact"), ("€1.200,50", 1200.5, "exact"),
        ("45 000", "45000", "exact"), ("45000", ["45\u00a0000 kr"], "exact"), ("1,200", 1200, "exact"), ("12", "12.0", "exact"),
        ("12", "in 2012", None), ("12", "12.5", None), ("12", "3.12", None), ("12", "OR-12", None), ("12", "2027-12-01", None),
        ("12", "at 12:30", None), ("200", "1,200", None), ("12", "a1b12", None), ("125", "0.125", None), ("1", True, None),
        ("12", ["a\n12", "x"], "exact"), ("12", ["$\u00a012"], "exact"), ("2027", "2027-03-04", "near"), ("12", "7,12,9", "exact"), ("12", "10-12 kg", "exact"), ("12%", "12kg", "exact"), ("0.00001", {"p": 1e-05}, "exact"),
        ("33.33", 33.33333, "near"), ("50", -50, "near"), ("-50", "is -50", "exact"), ("1234", "OR-1234", "near"), ("33", 33.3, None),
        ("12345678901234567891", 12345678901234567890, None), ("007", "7", None), ("007", "agent 007", "exact"),
        ("March 4, 2027", "2027-03-04T10:00", "exact"), ("2027-03-04", "4th of March 2027", "exact"), ("2027-03-04", "2027-04-03", None),
        ("ann", "Anna", None), ("New York", "new\nyork", "exact"), ("Zoë", '{"name": "Zo\\u00eb"}', "exact"), ("Paris", {"Paris": 1}, "exact"),
        ("東京", "今日は東京です", "exact"), ("a.c", "abc", None), ("QUJD", {"mimeType": "a/b", "data": "QUJD"}, None),
        ("ab " * 100 + "x", "ab " * 100 + "y", None), ("ab " * 100 + "x", "So " + "ab\n" * 100 + "x", "exact"),
    ],
)  # fmt: skip
def test_a_value_matches_by_what_it_means(text, holder, expected):
    match = sought(text).find(holder)
    assert (match and ("exact" if match.is_exact else "near")) == expected


def test_the_values_to_pick_come_best_first():
    prose = '1. Thanks. Ada Lovelace gets $1,200.50 for 3 of "Blue mug" by 2027-03-04, in order OR-26D4 from Oslo.'
    picked = values_in({"answer": prose, "sure": True, "lines": [{"count": 17, "unit": "box"}]})
    texts = [
        "$1,200.50",
        "OR-26D4",
        "17",
        "2027-03-04",
        "Blue mug",
        "Ada Lovelace",
        "Oslo",
        "box",
        "3",
        "true",
    ]
    assert [each.text for each in picked] == texts
    assert picked[2].path == ("lines", 0, "count")
    assert prose[picked[0].start :].startswith("$1,200.50")


async def test_each_kind_of_source_is_named(provider, direct, crew):
    def lookup(order: str, state):
        state["log"].append(7001)
        return {"order": order, "total": 1200.5, "share": 1 / 3, "limit": state["limit"]}

    def note(state):
        state["log"].append(7002)

    def broken():
        raise OSError("code E-503")

    agent = {"name": "Clerk", "definition": "The fee is 4.95.", "functions": ["lookup", "note", "broken"]}
    functions = {"lookup": lookup, "note": note, "broken": broken}
    session = crew(direct, agent, functions=functions, state={"limit": 900, "log": []})
    answer = "OR-77: $1,200.50, 0.33, limit 900, fee 4.95, code E-503, for Ada, in 14 days."
    provider.script("Hello.", call("lookup", order="OR-77"), call("note"), call("broken"), answer)
    task = await recorded(session, "I am Ada.", "Where is OR-77?")

    assert found(task, "1200.5") == found(task, "0.33") == ("tool", "1.2")
    assert found(task, "E-503") == ("tool", "1.6")
    assert found(task, "OR-77") == found(task, "OR-77", Place(StepId("1.2"))) == ("message", "")
    assert found(task, "900") == ("state", "")
    assert found(task, "4.95") == ("system", "1.7")
    assert found(task, "Ada") == ("earlier", "1.7")
    assert found(task, "14") == ("model", "1.7")
    assert found(task, "7001", Place(part="state")) == ("write", "1.2")
    assert found(task, "7002", Place(part="state")) == ("write", "1.4")
    assert [each.text for each in Origins(task).values(Place(StepId("1.2"), "state"))] == ["900", "7001"]
    for text in ("2012", " "):
        with pytest.raises(CrewError, match=r"does not hold|no text"):
            found(task, text)

    printed = shell("show", "last", "--origin", "$1,200.50").output
    assert printed.startswith("$1,200.50 came from the result of lookup at step 1.2.")
    assert re.search(r"1\.2 +lookup result · total +1200\.5", printed)
    data = json.loads(shell("show", "last", "--origin", "OR-77", "--step", "1.2", "--json").output)
    way = [("1.2", "result"), ("1.2", "request"), ("1.1", "result"), ("1", "request"), (None, "request")]
    assert (data["source"], [(hop["step"], hop["part"]) for hop in data["hops"]]) == ("message", way)


async def test_only_what_the_model_saw_counts(provider, direct, crew):
    """An edit puts one value in and takes one out, and a sub-agent's own tool result never reaches its caller."""

    async def edit(pending):
        if pending.step == "1.3" and pending.moment == "before":
            return UseResult(555)
        if pending.step == "1.5" and pending.moment == "before":
            kept = [
                replace(each, content="gone") if each.text == "111" else each
                for each in pending.request.messages
            ]
            return GoOnWith(replace(pending.request, messages=(*kept, Message("user", "Say 333."))))
        return None

    def echo(code: str):
        return ord(code) + 14

    lead, aide = (
        {"name": "Lead", "functions": ["echo"], "agents": ["Aide"]},
        {"name": "Aide", "functions": ["echo"]},
    )
    session = crew(direct, lead, aide, functions={"echo": echo})
    session.conversation.hooks.append(edit)
    calls = [("echo", {"code": "a"}), ("echo", {"code": "b"}), ("Aide", {"message": "Go"})]
    provider.script(Reply(calls=calls), call("echo", code="z"), "Done.", "111, 333, 555, 136")
    task = await recorded(session, "Go")
    assert found(task, "111") == found(task, "136") == ("model", "1.5")
    assert (found(task, "333"), found(task, "555")) == (("user", "1.5"), ("user", "1.3"))


async def test_a_result_that_was_cut_from_the_context_is_not_named(provider, direct, crew):
    def page(name: str):
        return "word " * 400 + f"{name} is 8{ord(name)}" + " word" * 400

    provider.script(call("page", name="a"), call("page", name="b"), "897")
    task = await recorded(crew(direct, {"name": "A", "functions": ["page"]}, functions={"page": page}), "Go")
    assert found(task, "897") == ("tool", "1.2")
    events = [*task.events[:-1], RequestShortened(task.id, StepId("1.5"), "A", 1000), task.events[-1]]
    assert found(replace(task, events=events), "897") == ("model", "1.5")


async def test_stages_are_followed_by_name_and_by_item(provider, direct, crew):
    def price(item: int, fee: int):
        return {"price": 40, "echo": [item, fee]}

    def decoy():
        return {"other": 40}

    def report(price: list, echo: list, owner: str):
        return {"all": [price, echo, owner]}

    stages = [
        {"function": "price", "forEach": "state.parts", "args": {"fee": 66}},
        {"function": "decoy"},
        {"function": "report"},
    ]
    functions = {"price": price, "decoy": decoy, "report": report}
    session = crew(direct, functions=functions, stages=stages, state={"parts": [71, 72, 73]})
    task = await recorded(session, "", owner="Ada")
    assert found(task, "40", Place(StepId("3"), "request", ("price", 1))) == ("tool", "1.2.1")
    assert found(task, "40", Place(part="state", path=("price", 2))) == ("tool", "1.3.1")
    assert (found(task, "72"), found(task, "66"), found(task, "Ada")) == (
        ("state", ""),
        ("stage", "1.1.1"),
        ("input", ""),
    )


async def test_a_playbook_is_told_from_the_rest_of_the_system_prompt(provider, direct, crew):
    async def teach(pending):
        if pending.kind == "model" and pending.moment == "before":
            return GoOnWith(replace(pending.request, instructions={"playbook": "- Quote 30 days."}))
        return None

    session = crew(direct)
    session.conversation.hooks.append(teach)
    provider.script("In 30 days.")
    assert found(await recorded(session, "When?"), "30") == ("playbook", "1.1")


async def test_the_calls_of_a_program_are_followed_through_its_code_and_a_history(provider, direct):
    provider.script("It is 41.", "It is 52.", "41, 52 and 63")
    async with Crew({"defaults": direct, "crew": [{"name": "A"}, {"name": "B"}]}, store=True) as own:
        agents = await own.add_all_agents()
        async with own.task("job"):
            await own.send("Go")
            other = await agents["B"].forward("Go")
            await own.send(f"{dict(other)} and 63")
    task = Store().recording("last")
    origins = [found(task, text) for text in ("41", "52", "63")]
    assert origins == [("model", "1.1"), ("model", "2.1"), ("input", "3")]


class World:
    """A generated crew whose model passes on some of the numbers that it sees.

    A number's digits repeat all over the task. Letters beside it say who made it, and the search never sees them.
    """

    def __init__(self, seed):
        self.rng, self.seed, self.count = random.Random(seed), seed, 0

    def mint(self, maker):
        self.count += 1
        return f"{self.rng.randint(100, 112)} {maker}" + "".join(chr(97 + int(d)) for d in str(self.count))

    def respond(self, request):
        rng, seen = self.rng, {}
        for message in request.messages:
            for number, tag in re.findall(r"(\d{3}) ([a-z]+)", str(message)):
                seen.setdefault(number, set()).add(tag)
        sure = [f"{number} {min(tags)}" for number, tags in seen.items() if len(tags) == 1]
        said = rng.sample(sure, min(len(sure), 4))
        if (own := self.mint("model")).split()[0] not in seen:
            said.append(own)
        text = " ; ".join(said) or "nothing"
        if not request.tools or len(request.results) > 2 or (request.results and rng.random() < 0.5):
            return Reply(text)
        names = rng.choices(request.tools, k=rng.randint(1, 3))
        return Reply(
            calls=[
                (name, {} if name == "fetch" or "transfer" in name else {"message": text}) for name in names
            ]
        )

    def open(self, crew, direct):
        def fetch():
            return {"value": self.mint("tool")}

        def relay(message: str):
            return message

        def agent(name, signature, **keys):
            return {"name": name, "signature": signature, "functions": ["fetch", "relay"], **keys}

        plain = "message:string -> reply:string"
        helpers = [agent("Aide", plain, handoffs=["Heir"]), agent("Heir", plain)]
        if self.seed % 3 == 0:
            return crew(
                direct,
                agent("Lead", plain, agents=["Aide"], handoffs=["Aide"]),
                *helpers,
                functions={"fetch": fetch, "relay": relay},
            )
        agents = [
            agent("First", "message:string -> a:string", agents=["Aide"]),
            agent("Left", "a:string -> b:string", handoffs=["Heir"]),
            agent("Right", "a:string -> c:string"),
            agent("Each", "item:string -> d:string"),
            agent("Last", "b:string, d:string[] -> e:string"),
        ]
        middle = {"parallel": ["Left", "Right"]}
        stages = [
            "First",
            {"repeat": [middle], "max": 2} if self.seed % 3 == 1 else middle,
            {"agent": "Each", "forEach": "[a, c]"},
            "Last",
        ]
        return crew(direct, *agents, *helpers, functions={"fetch": fetch, "relay": relay}, stages=stages)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ORIGIN_SEEDS", "3"))))
async def test_generated_crews_give_the_known_origins_live_stored_and_exported(provider, direct, crew, seed):
    world = World(seed)
    provider.respond = world.respond
    session = world.open(crew, direct)
    stored = await recorded(session, world.mint("message"))
    assert stored.status == "done", stored.finished.error
    write_export(stored, "task.json")
    checked = 0
    for task in (replace(stored, events=session.events), stored, read_export(Path("task.json"))):
        origins = Origins(task)
        for step in task.steps.in_order():
            for number, tag in set(
                re.findall(r"(\d{3}) ([a-z]+)", str(step.finished.result) if step.kind != "group" else "")
            ):
                origin = origins.trace(number, Place(step.id))
                match = origin.hops[-1].match
                assert tag.startswith(origin.source) and match.text[match.end :].split()[0] == tag, (
                    step.id,
                    origin,
                )
                checked += 1
    assert checked
