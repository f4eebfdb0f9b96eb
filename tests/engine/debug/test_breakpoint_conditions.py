"""A condition that can never be worked out is refused, and one that was stored says so."""

import json

import pytest

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.debug.breakpoints import Breakpoint, load_breakpoints, save_breakpoints
from axcrew_tui.engine.run.runner import RunOptions
from tests.support.provider import call


@pytest.mark.parametrize(
    ("on", "moment", "condition", "words"),
    [
        ("tool", "before", "result > 5", "no `result` before a step. Set the moment to after"),
        ("agent", "before", "'x' in error", "no `error` before a step"),
        ("tool", "before", "value == 1", "write args.value"),
        ("model", "after", "value", "no `value` at a model call"),
        ("handoff", "after", "value", "no `value` at a model call or a handoff"),
        ("error", "before", "result", "no `result` on an error"),
        ("model", "after", "reslt == 'a'", "has no `reslt`.*result"),
        ("tool", "after", "sorted(result)", "cannot call sorted"),
    ],
)
def test_it_is_refused(on, moment, condition, words):
    with pytest.raises(CrewError, match=words):
        Breakpoint(on, "", moment, condition).checked()


@pytest.mark.parametrize(
    ("on", "moment", "condition"),
    [
        ("tool", "after", "result > 5 or error or value"),
        ("tool", "before", "args.result > 5 and state.value and city == 'result'"),
        ("tool", "before", "[value for value in items if value.startswith('a')]"),
        ("state", "before", "value > 5 and result"),
        ("error", "before", "'busy' in error"),
        ("model", "before", "len(state) > cost"),
    ],
)
def test_it_is_accepted(on, moment, condition):
    assert Breakpoint(on, "", moment, condition).fault == ""


@pytest.mark.parametrize(
    ("moment", "condition", "stops"),
    [
        ("after", "result > 5", 0),
        ("after", "value > 5", 0),
        ("after", "error", 1),
        ("before", "result > 5", 1),
    ],
)
async def test_at_a_step_that_fails(provider, direct, crew, moment, condition, stops):
    reasons = []

    async def note(pending):
        reasons.append(Breakpoint("tool", "", moment, condition).reason_to_stop(pending))

    provider.script(call("Calculate", expression="1/0"), "Done.")
    await crew(direct, {"name": "A", "functions": ["Calculate"]}, options=RunOptions(hooks=[note])).send()
    assert len(list(filter(None, reasons))) == stops


@pytest.mark.parametrize(
    ("condition", "stops"),
    [("len(state.items) == 2", 1), ("state.values", 0), ("'items' in state.keys()", 1)],
)
async def test_a_key_may_have_the_name_of_a_method(provider, direct, crew, condition, stops):
    reasons, point = [], Breakpoint("tool", "", "after", condition)

    async def note(pending):
        reasons.append(point.reason_to_stop(pending))

    provider.script(call("SetState", key="items", value="ab"), "Done.")
    await crew(direct, {"name": "A", "functions": ["SetState"]}, options=RunOptions(hooks=[note])).send()
    assert list(filter(None, reasons)) == [str(point)] * stops


def test_one_that_was_stored_earlier_stays_and_says_what_is_wrong(write):
    entry = {"on": "tool", "name": "pay", "moment": "before", "condition": "result > 5", "is_enabled": True}
    path = write("home/breakpoints.json", {"version": 1, "crews": {"bundled:planner": [entry]}})
    (kept,) = load_breakpoints("bundled:planner")
    assert "before pay if result > 5 (to be mended: There is no `result` before a step." in str(kept)
    save_breakpoints("bundled:planner", [kept])
    assert json.loads(path.read_text())["crews"] == {"bundled:planner": [entry]}
    write("home/breakpoints.json", {"version": 1, "crews": {"bundled:planner": [entry | {"on": "moon"}]}})
    with pytest.raises(CrewError, match="a breakpoint that cannot be read"):
        load_breakpoints("bundled:planner")
