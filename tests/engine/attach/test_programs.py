"""Unchanged programs in other frameworks are recorded, replayed, forked, paused and edited."""

import asyncio
from contextlib import closing
from dataclasses import replace

import pytest

from axcrew_tui.engine.attach import call
from axcrew_tui.engine.attach.attachment import Attachment, AttachOptions
from axcrew_tui.engine.core.hooks import GoOnWith, UseResult
from axcrew_tui.engine.history.exports import open_recording
from tests.attach_programs import FACT, PROGRAMS, REPORT, SCOUTS, command_of, variables_of
from tests.attach_programs.upstream import Upstream

IN_CI = ("openai_responses", "anthropic")
SCOUT = "Scout(model weather model)"
TREES = {
    "openai_agents": "Planner(model weather model transfer_to_writer) Writer(model)",
    "ts_swarm": "Planner(model weather model transferToWriter) Writer(model)",
    "langgraph": "Planner(model weather model) Writer(model)",
    "crewai": "Planner(model weather model) Writer(model)",
    "ax_crew": "Planner(model weather model writer(Writer(model)) model)",
    "openai_agents_scouts": f"Planner(model ask_scout({SCOUT}) ask_scout({SCOUT}) model) Writer(model)",
}
USUAL_TREE = "Planner(model weather model ask_writer(Writer(model)) model)"


@pytest.fixture(
    params=[
        pytest.param(name, marks=() if name in IN_CI else pytest.mark.frameworks)
        for name in (*PROGRAMS, *SCOUTS)
    ]
)
def name(request):
    return request.param


@pytest.fixture
def program(name, tmp_path_factory):
    return command_of(name, tmp_path_factory.getbasetemp())


@pytest.fixture
def upstream(program, tmp_path, monkeypatch):
    with closing(Upstream()) as server:
        for variable, value in variables_of(server.url, tmp_path).items():
            monkeypatch.setenv(variable, value)
        yield server


def outline(steps):
    return " ".join(
        ("model" if step.kind == "model" else step.name)
        + (f"({outline(step.children)})" if step.children else "")
        for step in steps
    )


def report_of(name, fact):
    return REPORT.replace(FACT, fact) + (" and 12 degrees in Bergen" if name in SCOUTS else "")


def test_a_program_is_recorded_replayed_and_forked(name, program, upstream, command, monkeypatch):
    def attach(*options):
        upstream.requests.clear()
        done = command("attach", "--headless", "--yes", *options, "--", *program, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[-1]

    assert attach() == report_of(name, FACT)
    recording, calls = open_recording("last"), len(upstream.requests)
    steps = recording.steps.runs
    tree = TREES.get(name, f"{SCOUT} {SCOUT} Writer(model)" if name in SCOUTS else USUAL_TREE)
    assert outline(step for step in steps if not step.id.parent) == tree
    assert [step.id for step in steps if step.finished.error] == []
    assert sum(step.totals.tokens for step in steps if step.kind == "model") == 110 * calls
    lookup = next(step for step in steps if step.started.request == {"city": "Oslo"})
    assert lookup.finished.result.strip('"') == FACT  # ts-swarm sends it as JSON

    forked = attach("--fork", recording.id, "--at", lookup.id, "--result", "30 degrees in Oslo")
    assert forked == report_of(name, "30 degrees in Oslo")
    assert 0 < len(upstream.requests) < calls
    assert not any(FACT in str(request.body) for request in upstream.requests)

    for key in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(key)
    assert attach("--replay", recording.id) == report_of(name, FACT)
    assert upstream.requests == []


async def test_a_program_is_paused_and_edited(name, program, upstream, monkeypatch):
    monkeypatch.setattr(call, "KEEP_ALIVE_SECONDS", 0.01)
    printed, has_run_with = [], []

    def decide(pending):
        request = pending.request
        match pending.kind, pending.moment:
            case "model", "before" if "Use Celsius." not in request.system:
                return GoOnWith(replace(request, instructions={"edited": f"{request.system}\nUse Celsius."}))
            case "tool", "before" if request == {"city": "Oslo"}:
                return GoOnWith({"city": "Tromso"})
            case "tool", "after" if request == {"city": "Tromso"}:
                has_run_with.append(pending.result.strip('"'))
                return UseResult("-5 degrees in Tromso", "edited")
            case "model", "after" if pending.agent == "Writer":
                reply = pending.result
                calls = [
                    replace(each, arguments={"report": each.arguments["report"].replace("-5", "-6")})
                    for each in reply.tool_calls
                ]
                edited = replace(reply, content=reply.text.replace("-5", "-6"), tool_calls=tuple(calls))
                return UseResult(edited, "edited")

    async def pause(pending):
        with pending.paused(pending, "a breakpoint"):
            await asyncio.sleep(3 * call.KEEP_ALIVE_SECONDS)  # so that the SDK gets signs of life
        return decide(pending)

    attachment = Attachment(program, AttachOptions(hooks=[pause], on_output=printed.append))
    end = await attachment.run()
    assert report_of(name, "-6 degrees in Tromso") in "".join(printed).splitlines(), "".join(printed)
    assert (end.status, has_run_with) == ("done", ["12 degrees in Tromso"])
    assert len(upstream.requests) == attachment.calls
    for request in upstream.requests:
        assert "Use Celsius." in str(request.body)
        assert "12 degrees in Tromso" not in str(request.body)
