"""Takes the pictures of the README and the tutorial, and the first-start recording, on the embedded model.

Install the model and the fonts Fira Code, DejaVu Sans Mono and Noto Color Emoji. Then, in the checkout:
uv run python -m screenshots.take
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import resvg_py

from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.history.exports import write_export
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.runner import RunOptions
from benchmarks.engine.processes import STAY_ON_LOOPBACK
from tests.attach_programs import command_of
from tests.support.driving import User, app_attached, app_on, own_home

HERE = Path(__file__).resolve().parent
FONTS = ("Fira Code", "Fira Code:bold", "DejaVu Sans Mono", "Noto Color Emoji")  # others bring serifs
PATIENCE = 900
DAYS = "How many days are there from 2027-03-04 to 2027-12-25?"
HOUSE_RULES = (
    "Requests for a refund go to retention, goods that arrive damaged to legal, "
    "trouble with logging in to onboarding, and requests for an invoice to sales."
)


class PatientUser(User):
    async def until(self, condition, seconds=30):
        """Looks at the model's work once a second, which leaves the CPU to the model."""
        for _ in range(seconds if seconds >= PATIENCE else 0):
            if condition():
                break
            await asyncio.sleep(1)
        await super().until(condition)


def font_files():
    return [subprocess.check_output(["fc-match", "-f", "%{file}", each], text=True) for each in FONTS]


async def frame(user):
    user.app.clear_notifications()
    await user.settles()
    return user.app.export_screenshot(title="axcrew-tui")


async def picture(user, name, above=""):
    """`above` is an earlier frame of the same size."""
    svg = await frame(user)
    if above:
        width, height = map(float, re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
        frames = (
            each.replace("<svg", f'<svg y="{y}" width="{width}" height="{height}"', 1)
            for y, each in ((0, above), (height, svg))
        )
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {2 * height}">'
        svg = "".join([opening, *frames, "</svg>"])
    png = resvg_py.svg_to_bytes(
        svg, skip_system_fonts=True, font_files=font_files(), monospace_family="Fira Code", width=1400
    )
    (HERE / f"{name}.png").write_bytes(bytes(png))


async def ask(user, message):
    await user.enter(message)
    await user.waits(PATIENCE)


async def planner(user):
    await ask(user, "What is the square root of the number of days between now and Christmas?")
    await user.sees("DaysBetweenDates(", "Calculate(")
    await picture(user, "planner")
    await user.pilot.resize_terminal(140, 32)
    await user.press("f12", "end")
    await user.sees("New since step")
    await picture(user, "debug")
    await user.press("escape", "ctrl+n")
    await ask(user, "What is 17.5% of 2,340?")
    await user.sees("409.5")
    recording = HERE.parent / "crews/recordings/planner.json"
    recording.parent.mkdir(exist_ok=True)
    write_export(Store().recording("last"), recording)


async def tutorial(user):
    await user.pilot.resize_terminal(140, 32)
    await user.enter("/break DaysBetweenDates")
    await user.enter(DAYS)
    await user.is_paused("before", PATIENCE)
    await picture(user, "paused")
    await user.press("ctrl+e")
    await user.sees("Edit 2.2")
    await user.press("tab")
    await user.paste("2027-12-31")
    await user.press("enter")
    await user.waits(PATIENCE)
    await user.sees("302")
    await user.press("f12", "o")
    await user.sees("302 came from the result of DaysBetweenDates")
    await picture(user, "origin")
    await user.press("enter", "f7")
    await user.sees("Fork at 2.2")
    await user.paste("300")
    await user.press("enter")
    await user.until(lambda: len(user.session.timeline.tasks) == 2)
    await user.waits(PATIENCE)
    await picture(user, "forked")
    await user.enter("/compare")
    await user.until(lambda: user.app.screen is not user.main)
    await picture(user, "compared")


async def lesson(user):
    """The second message opens a conversation. In the first, this model would copy its wrong answer."""
    await user.pilot.resize_terminal(140, 27)
    await ask(user, "I don't like the blender. Can I get my money back?")
    await user.enter("/bad")
    await user.sees("Bad answer of Router")
    await user.press(*"ret", "enter")
    await user.enter("Refund requests go to retention.")
    await user.sees("Try again", seconds=PATIENCE)
    taught = await frame(user)
    await user.press("ctrl+n")
    await ask(user, "These shoes are not my style. I would like a refund.")
    answer = user.session.traces.by_task[user.session.activity.task_id].answer
    if answer.outputs["team"] != "retention":
        sys.exit(f"The lesson did not carry over: {answer.outputs}\n{user.screen}")
    await picture(user, "lesson", above=taught)


async def results(user):
    """The bundled router, against a copy that has been told its house rules."""
    crew = json.loads(user.session.path.read_text())
    crew["crew"][0]["definition"] += f" {HOUSE_RULES}"
    (copy := data_folder() / "with-rules.json").write_text(json.dumps(crew))
    await user.pilot.resize_terminal(140, 32)  # which twelve rows fill
    await user.enter("/eval")
    await user.sees("Other crews")
    await user.paste(str(HERE / "tickets.jsonl"))
    await user.press("tab", "tab")
    await user.paste(str(copy))
    await user.press("enter")
    await user.sees("12 rows", seconds=PATIENCE)
    await user.waits(2 * PATIENCE)
    await user.sees("Close", "Expected")
    await picture(user, "results")


async def attach(user):
    """A program on the OpenAI Agents SDK, which is run twice."""

    async def team_for(message):
        await user.until(lambda: user.session.output.lines() == ["Customer: "], PATIENCE)
        await ask(user, message)
        return json.loads(user.session.timeline.latest.finished.outputs["reply"])["team"]

    await user.pilot.resize_terminal(140, 43)
    if await team_for("I don't like the blender. Can I get my money back?") == "retention":
        sys.exit("It was right with no lesson.")
    await user.enter("/bad")
    await user.sees("Bad answer of Triage")
    await user.paste("Refund requests go to retention.")
    await user.press("tab")
    user.app.focused.select_all()
    await user.paste("retention")
    await user.press("enter")
    await user.sees("Try again", seconds=3 * PATIENCE)
    await user.press("ctrl+r")
    if (team := await team_for("These shoes are not my style. I would like a refund.")) != "retention":
        sys.exit(f"The lesson did not carry over: {team}")
    await picture(user, "attach")


@contextmanager
def app_for(source):
    """On a bundled crew, or on a copy of a program, with its framework in an environment of its own."""
    options = RunOptions(ModelChoice("local"))
    if not source.endswith(".py"):
        yield app_on(source, options=options)
        return
    python = Path(command_of("openai_agents", data_folder())[0])
    shutil.copy(HERE / source, data_folder())
    path = os.pathsep.join([str(python.parent), os.environ["PATH"]])
    with chdir(data_folder()), patch.dict(os.environ, STAY_ON_LOOPBACK, PATH=path):
        yield app_attached(["python", source], options)


SCENES = {
    "planner": ("planner", planner),
    "tutorial": ("planner", tutorial),
    "lesson": ("support", lesson),
    "attach": ("triage.py", attach),
    "results": ("support", results),
}


async def main(names):
    for name in names:
        source, scene = SCENES[name]
        with own_home(), app_for(source) as app:
            async with app.run_test(size=(140, 40)) as pilot:
                await scene(PatientUser(pilot))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or SCENES))
