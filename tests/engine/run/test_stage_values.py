"""What the expressions and inputs of stages read: empty values, earlier rounds, and the state in a branch."""

import json

import pytest

from axcrew_tui.engine.run.approval import nobody_to_ask
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.staging import ROUTED, answer, each_file, files

DATA = {"kind": "".join(["te", "ch"]), "order": {"items": [], "_id": 7}, "tags": ["a"], "nothing": None}


def mark():
    return {"ran": True}


async def run_after_data(crew, direct, **keys):
    stages = [{"function": "data"}, {"function": "mark", **keys}]
    session = crew(direct, functions={"data": lambda: DATA, "mark": mark}, stages=stages, state={"values": 0})
    return await session.send("Go")


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("order.items", False),
        ("state.values or state.keys", False),
        ("order._id == 7 and len(order.items()) == 2", True),
        ("kind is 'tech'", True),
        ("len(nothing) > 0 or tags", True),
        ("nothing > 1 or nothing.lower() == 'a' or nothing[0].name or tags[5]", False),
        ("len(nothing) == 0", True),
        ("not order.refunded and not order['paid']", True),
        ("'a' not in nothing", True),
        ("not any(each.bad for each in nothing)", True),
        ("kind[:2].upper() == 'TE'", True),
    ],
)
async def test_a_condition_reads_keys_and_empty_values_as_it_looks(crew, direct, condition, holds):
    end = await run_after_data(crew, direct, when=condition)
    assert (end.error, "ran" in end.outputs) == (None, holds)


@pytest.mark.parametrize(
    ("condition", "words"),
    [("tags.length > 0", "a list has no 'length'"), ("kind.lower == 'tech'", "needs ()"), ("kind.__class__", "has no")],
)  # fmt: skip
async def test_a_member_that_is_not_there_is_a_fault(crew, direct, condition, words):
    assert words in str((await run_after_data(crew, direct, when=condition)).error)


HIDDEN = {"function": "hidden"}


@pytest.mark.parametrize(
    ("before", "name", "is_fault"),
    [
        (HIDDEN | {"when": "kind == 'tech'"}, "other_name", True),
        (HIDDEN | {"forEach": "[1]"}, "other_name", True),
        ({"repeat": [HIDDEN], "max": 1}, "other_name", True),
        (HIDDEN | {"when": "kind != 'tech'"}, "knid", True),
        (HIDDEN | {"when": "kind != 'tech'"}, "kind == tech", True),
        (HIDDEN | {"when": "kind != 'tech'"}, "status", False),
        ({"repeat": [{"function": "mark", "when": "status"}, HIDDEN], "max": 2}, "status", False),
    ],
)
async def test_a_misspelt_name_after_a_function_that_hides_its_outputs(crew, direct, provider, before, name, is_fault):  # fmt: skip
    provider.respond, functions = answer, {"hidden": lambda item=0: {"status": 1}, "mark": mark}
    stages = ["Router", before, {"function": "mark", "when": name}]
    end = await crew(direct, *ROUTED, functions=functions, stages=stages).send("tech: x")
    assert "no stage has given a value" in str(end.error) if is_fault else end.error is None


@pytest.mark.parametrize("last", [{"ok": True}, None])
async def test_what_a_function_no_longer_gives_is_gone_in_the_next_round(crew, direct, last):
    results, seen = iter([{"error": "no"}, last]), []

    def note(error: str = "none"):
        seen.append(error)

    stages = [{"repeat": [{"function": "attempt"}, {"function": "note"}], "until": "not error"}]
    session = crew(direct, functions={"attempt": lambda: next(results), "note": note}, stages=stages)
    end = await session.send("")
    assert (end.status, end.outputs, seen) == ("done", last or {}, ["no", "none"])
    assert session.conversation.state["error"] is None


async def test_an_output_that_an_agent_leaves_out_is_not_the_round_befores(crew, direct, provider):
    provider.script(json.dumps({"draft": "one", "issues": ["typo"]}), json.dumps({"draft": "two"}))
    writer = {"name": "Writer", "signature": "topic -> draft, issues?:string[]"}
    end = await crew(direct, writer, stages=[{"repeat": ["Writer"], "until": "len(issues) == 0"}]).send()
    assert end.outputs == {"draft": "two"}


@pytest.mark.parametrize("function", ["review", "hidden"])
@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("len(findings) > 0 or findings or findings != []", False),
        ("len([each for each in findings]) == 3", True),
        ("findings[0] == []", True),
    ],
)
async def test_items_that_found_nothing_count_as_nothing(crew, direct, function, condition, holds):
    def review(file: str):
        return {"findings": []} if file != "f1" else {}

    functions = {"files": files, "mark": mark, "review": review, "hidden": lambda file: review(file)}
    stages = [*each_file(function=function), {"function": "mark", "when": condition}]
    end = await crew(direct, functions=functions, stages=stages).send("3")
    assert (end.error, "ran" in end.outputs) == (None, holds)


@pytest.mark.parametrize(
    ("is_there", "words"),
    [(True, "The task ends at mark: The user denied this call."), (False, "take `approve` out of its stage")],
)
async def test_a_function_without_approval_is_named_and_the_conversation_goes_on(crew, direct, is_there, words):  # fmt: skip
    asked = []

    async def ask(request):
        asked.append(request)
        if len(asked) == 1 and not is_there:
            raise nobody_to_ask(request)
        return len(asked) > 1

    stages, options = [{"function": "mark", "approve": True}], RunOptions(ask_approval=ask)
    session = crew(direct, functions={"mark": mark}, stages=stages, options=options)
    assert words in str((await session.send("Go")).error)
    assert (await session.send("Go")).outputs == {"ran": True}
