"""The real embedded model. Opt in with `pytest -m live`; set AXCREW_HOME to keep its download."""

import json
from datetime import date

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


@pytest.mark.live
def test_the_planner_takes_the_root_of_the_days_to_christmas_by_two_tools(command):
    question = "What is the square root of the number of days between now and Christmas?"
    done = command("run", "planner", question, "--events", "--model", "local", "--yes", timeout=3600)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    results = {each["name"]: each["result"] for each in events if each["type"] == "step_finished"}
    days = (date(date.today().year, 12, 25) - date.today()).days % 365
    assert (results["DaysBetweenDates"], results["Calculate"]) == (days, pytest.approx(days**0.5))
    assert f"{days**0.5:.3f}"[:-2] in events[-1]["outputs"]["answer"]
