"""From a command in the app to training or ablation, as the session's job."""

import asyncio
from typing import Any, Literal

from rich.text import Text
from textual.app import App

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.evals.ablation import Estimate
from axcrew_tui.engine.evals.eval_run import EvalOptions
from axcrew_tui.engine.evals.evaluation import evaluate
from axcrew_tui.engine.evals.report import Report
from axcrew_tui.engine.evals.training import train
from axcrew_tui.text import reports as wording
from axcrew_tui.ui.dialogs.data_run import RunDialog
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.state.data_files import agent_under_test, located
from axcrew_tui.ui.state.live_session import LiveSession
from axcrew_tui.ui.widgets.asking import ask

Mode = Literal["train", "ablate"]
_VERBS: dict[Mode, str] = {"train": "Train", "ablate": "Ablate"}


async def run_on_data(app: App[Any], session: LiveSession, mode: Mode, path: str) -> None:
    """On whoever gets the next message. It returns when the dialog is closed."""
    if session.is_busy:
        app.notify("The crew is still working. Esc stops it.", severity="warning")
        return
    runner, agent = session.runner, agent_under_test(session)
    title = f"{_VERBS[mode]} {' → '.join(session.recipients)}"
    if not (path := path.strip() or await _ask_for_file(app, title, _VERBS[mode])):
        return
    file = located(path, session)

    async def confirm(estimate: Estimate) -> bool:
        question = Question(
            "Leave out each bullet?", Text(wording.estimate_text(estimate)), ["Go on", "Cancel"]
        )
        return await ask(app, question) == "Go on"

    async def work() -> Report:
        job = EvalOptions(file, agent, on_progress=dialog.observe)
        if mode == "train":
            return await train(runner, job)
        return await evaluate(runner, job, confirm)

    dialog = RunDialog(f"{title} on {file.name}", session.cancel)
    unsubscribe = session.events.subscribe(dialog.hear)
    session.job = asyncio.create_task(dialog.follow(work))
    try:
        await ask(app, dialog)
    finally:
        unsubscribe()
        await session.stop()


async def _ask_for_file(app: App[Any], title: str, verb: str) -> str:
    def accept(values: dict[str, str]) -> None:
        if not values["File"].strip():
            raise CrewError("input", "Name a file.")

    field = FormField("File", "JSONL, JSON or CSV, keyed by the signature's fields", "data/rows.csv")
    values = await ask(app, Form(title, [field], accept, verb))
    return values["File"].strip() if values else ""
