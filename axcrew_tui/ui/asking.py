"""Waiting for a dialog's answer from any task."""

import asyncio
from typing import Any, TypeVar

from textual.app import App
from textual.screen import Screen

Result = TypeVar("Result")


async def ask(app: App[Any], dialog: Screen[Result | None]) -> Result | None:
    """The dialog closes if the waiting task is cancelled."""
    answer: asyncio.Future[Result | None] = asyncio.get_running_loop().create_future()

    def finish(result: Result | None) -> None:
        if not answer.done():
            answer.set_result(result)

    app.call_later(app.push_screen, dialog, finish)
    try:
        return await answer
    except asyncio.CancelledError:
        app.call_later(lambda: dialog.is_active and dialog.dismiss(None) and None)
        raise
