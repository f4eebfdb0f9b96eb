"""Asking for a file, and exporting a task to it."""

from collections.abc import Callable
from typing import Any

from textual.app import App

from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text import page
from axcrew_tui.ui.dialogs.form import Form, FormField
from axcrew_tui.ui.widgets.asking import ask


async def export_task(app: App[Any], task: str, read: Callable[[str], Recording]) -> None:
    field = FormField("file", "it holds all that was said, and no key", value=f"task-{task[:8]}.json")
    if values := await ask(app, Form("Export the task", [field], lambda _: None, "Export")):
        path = values["file"].strip()
        await in_thread(lambda: page.export_task(read(task), path))
        way = f"Open {path} in a browser." if page.names_a_page(path) else f"Open it with: axcrew-tui {path}"
        app.notify(f"Exported. {way}")
