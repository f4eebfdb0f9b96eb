"""The real embedded model. Opt in with `pytest -m live`; set AXCREW_HOME to keep its download."""

import json

import pytest


@pytest.mark.live
def test_the_planner_counts_days_through_a_real_tool_call(command):
    question = "How many days are there from 2027-03-04 to 2027-12-25?"
    done = command("run", "planner", question, "--events", "--model", "local", "--yes", timeout=3600)
    assert done.returncode == 0, done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines()]
    finished = [event for event in events if event["type"] == "step_finished" and event["kind"] == "tool"]
    assert ("DaysBetweenDates", 296) in [(event["name"], event["result"]) for event in finished]
    [task] = [event for event in events if event["type"] == "task_finished"]
    assert "296" in task["outputs"]["answer"]
    assert "{" not in task["outputs"]["answer"]
