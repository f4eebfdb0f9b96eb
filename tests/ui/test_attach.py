"""A real child program, attached in the app."""

import asyncio
import os
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.runner import RunOptions
from tests.attach_programs import HERE, REPORT
from tests.attach_programs.upstream import Upstream
from tests.support.driving import User, app_attached

PLAIN = [sys.executable, "-S", str(HERE / "plain.py")]


@pytest.fixture(autouse=True)
def upstream(home, monkeypatch):
    server = Upstream()
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, f"{server.url}/v1")
    yield server
    server.close()


@asynccontextmanager
async def attached(command, size=(140, 40), **launch):
    async with app_attached(command, **launch).run_test(size=size, notifications=True) as pilot:
        await pilot.pause()
        yield User(pilot)


def script(code):
    Path("mine.py").write_text(code)
    return [sys.executable, "-S", "mine.py"]


def lookups():
    return Path("lookups.txt").read_text().split()


async def has_run(user, times):
    await user.until(lambda: len(user.session.timeline.tasks) == times and not user.session.is_busy)


async def test_a_program_is_typed_to_recorded_renamed_and_run_again():
    async with attached(PLAIN) as user:
        await user.sees("Ask:", "To plain.py")
        await user.enter("How is Oslo?")
        await user.sees("Ask: How is Oslo?", f"Answer: {REPORT}", "❯ How is Oslo?", "weather(", "─▶ Writer")
        await user.press("ctrl+d")
        await user.sees("exit code 0 · Ctrl+R runs it again")
        await user.enter("/eval")
        await user.until(lambda: "/eval is for a crew" in user.toasts)
        await user.enter("/rename planner=Boss")
        await user.sees("Planner is Boss")
        await user.enter("too late")
        await user.until(lambda: "not running" in user.toasts and user.typed == "too late")
        await user.press("ctrl+r")
        await user.until(lambda: user.session.output.lines() == ["Ask: "])
        await user.press("enter")
        await user.sees("Ask: too late", f"Answer: {REPORT}")
        await user.press("escape")
        await user.sees("stopped · Ctrl+R")
    second, first = (Store().recording(task.id) for task in Store().tasks())
    assert [each.steps.runs[0].name for each in (first, second)] == ["Planner", "Boss"]
    assert (first.status, second.status) == ("done", "cancelled")


async def test_a_breakpoint_set_before_the_first_call_stops_it_and_the_edit_reaches_the_program():
    async with attached(PLAIN, size=(80, 24)) as user:
        await user.sees("Ask:")
        await user.enter("/break weather")
        await user.enter("How is Oslo?")
        await user.is_paused("before 1.2")
        await user.press("ctrl+e")
        await user.sees("Edit 1.2")
        await user.paste("Bergen")
        await user.press("enter")
        await user.until(lambda: user.app.screen is user.main and not user.session.debugger.pauses)
        await user.sees("Output · Ask:")
        await user.press("escape")  # goes back, and leaves the program running
        await user.sees("Answer: Report: 12 degrees in Bergen", "running ·")
    assert lookups() == ["Bergen"]


async def test_a_fork_and_a_replay_name_the_tools_and_ask(upstream):
    command, source = [*script((HERE / "plain.py").read_text()), "How is Oslo?"], Path("mine.py")
    async with attached(command) as user:
        await has_run(user, 1)
        source.write_text(source.read_text().replace("in one line", "in verse"))
        for run in (2, 3):  # the second is of the original too, and not of the replay that differed
            await user.enter("/replay")
            await user.sees("really run again: weather, ask_writer")
            await user.answers("Replay")
            await has_run(user, run)
            await user.sees("+You are Writer. Report the weather in verse.")
        await user.enter("/fork 1.4.1")
        await user.sees("Fork at 1.4.1")
        await user.paste("Report: snow")
        await user.press("enter")
        await user.sees("really run again: weather")
        await user.answers("Fork")
        await user.sees("Answer: Report: snow", "/compare shows")
    assert (len(upstream.requests), lookups()) == (5, ["Oslo"] * 4)


async def test_a_stored_command_runs_only_once_it_is_seen_and_agreed_to(using, crew_file):
    async with attached([*PLAIN, "Oslo? [b]\x1b[2K"]) as user:
        await has_run(user, 1)
    async with using(crew_file(), agreed=True) as user:
        await user.press("ctrl+g")
        await user.sees("1 task")
        await user.press("enter")
        await user.sees("RECORDING", "Planner")
        await user.enter("/replay")
        await user.sees("This command is from the recording", "plain.py", r"[b]\x1b[2K")
        await user.press("enter")
        await user.answers("Cancel")
        await user.settles()
        assert (lookups(), len(user.main.host.sessions)) == (["Oslo"], 1)
        await user.enter("/replay")
        await user.answers("Replay")
        await user.sees("the same as its recording, in 4 model calls", f"Answer: {REPORT}")


async def test_output_is_text_and_bounded_and_a_failure_shows():
    code = r"""
import sys
print("\n".join(f"line {number}" for number in range(300_000)))
print("10%\r100% \x1b[31m[bold]red[/]\x1b[0m \x07", file=sys.stderr)
print(repr(input("Press Enter")), repr(input()))
sys.exit(3)
"""
    async with attached(script(code)) as user:
        await user.sees("line 299999", "100% [bold]red[/] ␇", "Press Enter")
        await user.press("enter")
        await user.enter("  indented")
        await user.sees("'' '  indented'", "exit code 3", "No model call came", "OPENAI_BASE_URL")
        await user.goes_to("output")
        await user.press("home")
        await user.sees("held")
        await user.press("home")
        await user.sees("earlier output is not kept", "line 29000")
        await user.press("end")
        await user.sees("line 299999")


async def test_not_even_yes_runs_the_command_of_a_fork_s_recording():
    async with attached([*PLAIN, "How is Oslo?"], agreed=True, is_agreed=False) as user:
        await user.sees("This command is from the recording")
        await user.press("escape", "ctrl+r")
        await user.sees("This command is from the recording")
    assert not Path("lookups.txt").exists()


async def test_it_listens_for_a_program_that_is_started_elsewhere_and_steps():
    async with attached([], steps=True) as user:
        await user.sees("export OPENAI_BASE_URL=")
        (url,) = re.findall(r"OPENAI_BASE_URL=(\S+)", user.session.exports)
        program = await asyncio.create_subprocess_exec(
            *PLAIN, "How is Oslo?", env=os.environ | {"OPENAI_BASE_URL": url}, stdout=asyncio.subprocess.PIPE
        )
        await user.is_paused("before 1")
        await user.press("f8")
        assert REPORT.encode() in (await program.communicate())[0]
        await user.press("escape", "escape")
        await has_run(user, 1)
    assert [task.status for task in Store().tasks()] == ["done"]


async def test_the_embedded_model_is_offered_before_the_program_starts():
    async with attached(script("open('ran', 'w')"), options=RunOptions(ModelChoice("local"))) as user:
        await user.sees("Download the model?")
        await user.press("escape")
        await user.sees("Ctrl+R asks again")
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
async def test_quitting_ends_the_program_and_its_children():
    code = """
import os, subprocess, time
child = subprocess.Popen(["sleep", "600"])
print(os.getpid(), child.pid, file=open("ids", "w"), flush=True)
print("started")
time.sleep(600)
"""
    async with attached(script(code)) as user:
        await user.sees("started")
        await user.press("ctrl+q")
        await user.until(lambda: user.app.return_code == 0)
    for process in Path("ids").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(process), 0)
