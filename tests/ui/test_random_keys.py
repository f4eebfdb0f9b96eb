"""Seeded random keys, in bursts, in every dialog and at pauses. RANDOM_KEYS=20000 makes it a long run."""

import asyncio
import os
import pkgutil
import random
import traceback
from collections import Counter
from importlib import import_module

import pytest
from textual import events

from axcrew_tui import ui
from axcrew_tui.engine.core.events import StepResumed
from axcrew_tui.engine.core.questions import Question
from axcrew_tui.engine.tools.read_only import save_marks
from axcrew_tui.ui.dialogs.dialog import Dialog
from tests.support.driving import User, app_on, key_event
from tests.support.provider import call

KEYS = int(os.environ.get("RANDOM_KEYS", 400))
SEED = int(os.environ.get("RANDOM_SEED", 1))
LETTERS = [*"aaaccdddeeefhijklmnoprstuvxyCEN$  019+-[].,?'\"{é中"]
MOVES = ["up", "down", "left", "right", "tab", "shift+tab", "home", "end", "pageup", "pagedown"]
CHORDS = [f"ctrl+{key}" for key in [*"abcdefgjnoprstuwxz", "up", "down", "right_square_bracket"]]
ANY_KEY = [*LETTERS, *MOVES * 2, *CHORDS, *["enter"] * 12, *["escape"] * 4, "/", "backspace", "delete"]
ANY_KEY += ["f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f12"]
WORDS = [
    "cancel",
    "continue",
    "y",
    "yes",
    "ok",
    "once",
    "always",
    "no",
    "stop",
    "delete",
    "fork",
    "c",
    "o",
    " ",
]
MODULE = '''
from typing import Literal

def refund(amount: int, way: Literal["card", "cash"] = "card"):
    """Pays back."""
    return "refunded"

def look(state):
    """Looks."""
    state["seen"] = [1, 2]
'''


def dialog_classes(base=Dialog):
    return {name for each in base.__subclasses__() for name in (each.__name__, *dialog_classes(each))}


class Monkey(User):
    """Each scene starts the app afresh, as random keys may have changed anything."""

    def __init__(self, pilot, rng, tally):
        super().__init__(pilot)
        self.rng, self.tally = rng, tally

    async def mashes(self):
        """One burst. Some keys follow at once, and others a few turns of the loop later."""
        self.tally[type(self.app.screen).__name__] += 1
        for key in self.rng.choices(ANY_KEY, k=self.rng.randint(1, 12)):
            self.app.post_message(key_event(key))
            self.tally["keys"] += 1
            for _ in range(self.rng.choice([0, 0, 0, 1, 5, 30])):
                await asyncio.sleep(0)
        await self.pilot.pause()

    async def types_prose(self):
        text = " ".join(self.rng.choices(WORDS, k=self.rng.randint(1, 3)))
        pasted = self.rng.random() < 0.2
        for event in [events.Paste(f"{text}\r\r")] if pasted else map(key_event, text):
            self.app.post_message(event)
        for _ in range(self.rng.randint(1, 2)):
            self.app.post_message(key_event("enter"))
        self.tally["keys"] += 1 if pasted else len(text) + 1
        self.tally["sentences"] += 1
        await self.pilot.pause()

    async def is_over(self, name):
        await self.until(lambda: type(self.app.screen).__name__ == name and self.app.screen.is_mounted)

    async def opens(self, command, name):
        await self.enter(command)
        await self.is_over(name)

    async def presses_in(self, pane, keys, name):
        await self.goes_to(pane)
        await self.press(*keys)
        await self.is_over(name)

    @property
    def has_a_waiting_step(self):
        """And no key is still at work, no form is open, and no command is half typed."""
        screen, session = self.app.screen, self.main.host.session
        if (
            self.main.commands.under_way
            or self.typed.startswith("/")
            or not session.is_busy
            or session.job.cancelling()
        ):
            return False
        if type(screen).__name__ == "Approval":
            return not screen.is_answered
        return screen is self.main and any(not pause.answer.done() for pause in session.debugger.pauses)

    async def waits_unmoved(self):
        """While a step waits for the user, no sentence may release it."""
        resumed = []
        self.main.host.session.events.subscribe(
            lambda event: type(event) is StepResumed and resumed.append(event)
        )
        for _ in range(3):
            await self.types_prose()
        await self.settles()
        assert not resumed, self.screen
        self.tally["waits"] += 1


async def pause(user):
    await user.enter("/break refund")
    await user.enter("refund")
    await user.is_paused("before 1.2")


async def at_a_pause(user):
    await pause(user)
    await user.press(*user.rng.choices(["left", "right"], k=user.rng.randint(0, 3)))
    await user.waits_unmoved()


async def in_a_pane_at_a_pause(user):
    await pause(user)
    await user.goes_to(user.rng.choice(["crews", "flow", "trace", "state", "metrics", "playbook"]))
    await user.waits_unmoved()


async def at_an_approval(user):
    await user.opens("refund", "Approval")
    await user.press(*["right"] * user.rng.randint(0, 2))
    await user.waits_unmoved()


async def in_the_arguments(user):
    await pause(user)
    await user.press("ctrl+e")
    await user.is_over("ArgumentsForm")


async def in_the_breakpoints(user):
    await user.enter("/break refund")
    await user.opens("/break", "BreakpointList")


async def in_a_breakpoint(user):
    await in_the_breakpoints(user)
    await user.press("e")
    await user.is_over("Form")


async def in_the_marks(user):
    save_marks(user.session.crew, ["function look"])
    await user.opens("/readonly", "ReadOnlyList")


async def in_the_palette(user):
    await user.press("ctrl+p")
    await user.is_over("Palette")


async def at_a_deletion(user):
    await user.send("look")
    await user.opens("/history", "History")
    await user.sees("1 task")
    await user.press("ctrl+d")
    await user.is_over("Question")


async def at_a_question(user):
    question = Question("A server", "Where?", {"type": "object", "properties": {"city": {"type": "string"}}})
    user.main.host.attempt(user.main.host.approvals.ask_user(user.session, question))
    await user.is_over("_Opening")


async def in_an_answer(user):
    await at_a_question(user)
    await user.answers("Answer")
    await user.is_over("_AnswerForm")


async def in_training(user):
    await user.opens("/train rows.jsonl", "Approval")
    await user.answers("Deny")
    await user.is_over("RunDialog")


async def in_the_results(user):
    await user.opens("/eval rows.jsonl", "ResultsScreen")
    await user.sees("100%", "Close")


async def in_the_runs(user):
    await in_the_results(user)
    await user.press("o")
    await user.is_over("RunList")


async def in_the_tries(user):
    await user.send("look")
    await user.opens("/try 1.1", "TryForm")
    await user.press(*" Be brief.", "ctrl+r")
    await user.sees("3× calls look")


async def at_a_write_back(user):
    await in_the_tries(user)
    await user.press("w")
    await user.is_over("WriteBackDialog")


def after(tasks, open_dialog):
    async def scene(user):
        for _ in range(tasks):
            await user.send("look")
        await open_dialog(user)

    return scene


SCENES = [
    at_a_pause,
    in_a_pane_at_a_pause,
    at_an_approval,
    in_the_arguments,
    in_the_breakpoints,
    in_a_breakpoint,
    in_the_marks,
    in_the_palette,
    at_a_deletion,
    at_a_question,
    in_an_answer,
    after(0, lambda user: user.opens("/help", "Help")),
    after(0, lambda user: user.opens("/model", "ModelPicker")),
    after(0, lambda user: user.opens("/doctor", "DoctorDialog")),
    after(0, lambda user: user.opens("/inputs", "InputsForm")),
    in_training,
    after(0, lambda user: user.opens("/eval", "RunForm")),
    in_the_results,
    in_the_runs,
    in_the_tries,
    at_a_write_back,
    after(1, lambda user: user.opens("/try 1.1", "TryForm")),
    after(0, lambda user: user.presses_in("playbook", ["h"], "Viewer")),
    after(1, lambda user: user.opens("/bad", "RatingDialog")),
    after(1, lambda user: user.opens("/history", "History")),
    after(1, lambda user: user.opens("/resume", "Conversations")),
    after(1, lambda user: user.opens("/fork 1.2", "Form")),
    after(1, lambda user: user.press("f12", "down", "down", "enter")),
    after(1, lambda user: user.press("f12", "down", "down", "o")),
    after(2, lambda user: user.opens("/compare", "ComparisonDialog")),
]


@pytest.fixture
def nothing_leaves(monkeypatch):
    """Random keys may copy, export to any path, quit, or pick a model."""

    async def no_models(*_):
        return []

    monkeypatch.setattr("axcrew_tui.text.page.export_task", lambda recording, path: None)
    monkeypatch.setattr("axcrew_tui.engine.evals.row_files.append_row", lambda path, row: None)
    monkeypatch.setattr("axcrew_tui.ui.commands.view.quitting.Quitting.do_quit", lambda quitting: None)
    monkeypatch.setattr("pyperclip.copy", lambda text: None)
    monkeypatch.setattr("pyperclip.paste", lambda: "")
    monkeypatch.setattr("axcrew_tui.engine.models.embedded.is_supported", lambda: False)
    monkeypatch.setattr("axcrew_tui.engine.models.listing.served_models", no_models)
    monkeypatch.setattr("axcrew_tui.ui.dialogs.model_picker.ModelPicker.dismiss", picks_nothing)


def picks_nothing(picker, result=None):
    return Dialog.dismiss(picker)


async def play(scene, crew, rng, tally):
    enough = tally["keys"] + min(KEYS // len(SCENES), 150)
    async with app_on(crew).run_test(size=rng.choice([(140, 40), (80, 24)])) as pilot:
        user = Monkey(pilot, rng, tally)
        await user.until(lambda: user.main and user.app.focused)
        await scene(user)
        await user.mashes()
        while tally["keys"] < enough and user.app.is_running:
            if user.has_a_waiting_step and rng.random() < 0.3:
                await user.waits_unmoved()
            await user.mashes()
        await user.until(lambda: user.app.screen.is_mounted)
        assert user.main in user.app.screen_stack
        assert "This is a bug" not in user.screen


@pytest.mark.usefixtures("nothing_leaves")
async def test_random_keys_crash_nothing_and_typing_runs_no_waiting_step(
    classroom, crew_file, write, tmp_path, monkeypatch
):
    def agent(request):
        if request.messages[-1]["role"] == "tool":
            return "Done"
        return call("refund", amount=5) if "refund" in request.last else call("look")

    classroom.agent = agent
    classroom.adds("Look first.")
    tally, number, failures = Counter(), 0, []
    while (tally["keys"] < KEYS or number < len(SCENES)) and len(failures) < 10:
        folder, rng = f"scene{number}", random.Random(f"{SEED} {number}")
        write(f"{folder}/desk.py", MODULE)
        write(f"{folder}/rows.jsonl", '{"message": "look", "reply": "Done"}\n')
        desk = {"name": "Desk", "functions": ["refund", "look"], "approve": ["refund"]}
        crew = crew_file(desk, file=f"{folder}/crews/team.json", modules=["desk.py"], state={"mode": "plain"})
        monkeypatch.chdir(tmp_path / folder)
        monkeypatch.setenv("AXCREW_HOME", str(tmp_path / folder / "home"))
        try:
            await play(SCENES[number % len(SCENES)], tmp_path / crew, rng, tally)
        except Exception:
            failures.append(f"Scene {number} of seed {SEED}: {traceback.format_exc(-6)}")
        number += 1
    print(dict(tally))
    assert not failures, "\n".join(failures)
    for module in pkgutil.walk_packages(ui.__path__, "axcrew_tui.ui."):  # so that a new dialog needs a scene
        if not module.name.endswith("terminal"):
            import_module(module.name)
    assert dialog_classes() | {"Palette", "MainScreen"} <= set(tally)
    assert tally["waits"] >= 3
