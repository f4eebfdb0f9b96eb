"""Step ids, the tree of steps, and what the teacher reads from it."""

import gc
import weakref
from decimal import Decimal

import pytest

from axcrew_tui.engine.core import events
from axcrew_tui.engine.core.messages import Message, ModelRequest
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.traces import Traces
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.core.usage import Cost, Usage

BEGUN = events.TaskStarted("t", ROOT, "A", "c", "Hi", {}, 100)


def start(step, kind, at=100, request=None):
    return events.StepStarted("t", StepId(step), "A", kind, kind, request, at)


def end(step, kind, seconds=1, result=None):
    return events.StepFinished("t", StepId(step), "A", kind, kind, result, None, seconds)


def charge(step, tokens):
    return events.ModelCharged(
        "t", StepId(step), "A", "p", "m", Usage(tokens), Cost(Decimal(tokens)), True, 0
    )


def test_a_wait_for_the_user_takes_no_working_time():
    resumed = events.StepResumed("t", StepId("2"), "A")
    tree = StepTree([BEGUN, start("1", "tool"), end("1", "tool"), resumed, start("2", "tool", at=160)])
    assert [tree.working_time(each) for each in (100, 101, 160, 162)] == [100, 101, 101, 103]


def test_an_id_knows_its_place():
    step = ROOT.child(1).child(12).child(3)
    assert (step, step.path, step.number, step.depth, step.top) == ("1.12.3", (1, 12, 3), 3, 2, "1")
    assert list(step.lineage()) == ["1.12.3", "1.12", "1", ""]


@pytest.mark.parametrize(
    ("step", "other", "is_under"),
    [("1.2", "1", True), ("1", "", True), ("1", "1", False), ("1.12", "1.1", False), ("", "", False)],
)
def test_an_id_is_under_whole_numbers_only(step, other, is_under):
    assert StepId(step).is_under(other) is is_under


def test_totals_roll_up_and_steps_stand_in_the_order_that_they_were_asked_for():
    tree = StepTree([BEGUN, start("1", "agent"), start("1.10", "agent"), start("1.10.1", "model", at=103)])
    for event in (charge("1.10.1", 7), end("1.10.1", "model", 2), start("1.9", "tool")):
        tree.observe(event)
    assert [step.id for step in tree.top[0].children] == ["1.9", "1.10"]
    for totals in (tree.totals, tree.by_id["1"].totals, tree.by_id["1.10"].totals):
        assert (totals.tokens, totals.cost.total, totals.ended_at) == (7, 7, 105)
    assert tree.by_id["1.9"].totals.cost is None


def test_a_caller_is_the_nearest_agent_also_of_a_step_that_is_paused_before_its_start():
    waiting = StepId("1.1.2")
    tree = StepTree([start("1", "agent"), start("1.1", "tool"), start("1.1.1", "model")])
    tree.observe(events.StepPaused("t", waiting, "A", "tool", "approval"))
    assert list(tree.paused) == [waiting]
    assert [tree.caller_of(step) for step in (StepId("1"), StepId("1.1.1"), waiting)] == ["", "1", "1"]


def test_a_step_that_runs_again_keeps_its_earlier_run():
    first = [start("1", "agent"), start("1.1", "model"), charge("1.1", 5), end("1", "agent")]
    tree = StepTree([*first, start("1", "agent"), start("1.2", "model"), charge("1.2", 3)])
    [step] = tree.top
    assert (step.finished, step.notes) == (None, [first[-1]])
    assert [child.id for child in step.children] == ["1.1", "1.2"]
    assert (step.run_totals.tokens, step.totals.tokens, tree.totals.tokens) == (3, 8, 8)


def test_a_trace_can_be_read_while_its_task_runs_and_keeps_no_whole_result_after():
    class Rows(list):
        pass

    traces, rows = Traces(), Rows(range(1000))
    held, asked = weakref.ref(rows), ModelRequest({}, (Message("user", "Hi"),))
    steps = start("1", "agent"), start("1.1", "model", request=asked), start("1.2", "tool")
    for event in (BEGUN, *steps):
        traces.observe(event)
    assert traces.by_task["t"].answer.inputs == {"message": "Hi"}
    traces.observe(end("1.2", "tool", result=rows))
    traces.observe(events.TaskFinished("t", ROOT, "A", "done", {}, None, 1))
    del rows
    gc.collect()
    assert held() is None
    assert traces.by_task["t"].answer.calls[0]["result"] == [*range(30), "…"]
