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

    def close() -> None:
        if dialog.is_active:
            dialog.dismiss(None)
        elif dialog in app.screen_stack:  # under another dialog, so it goes when that one has gone
            app.set_timer(0.1, close)

    app.call_later(app.push_screen, dialog, finish)
    try:
        return await answer
    except asyncio.CancelledError:
        app.call_later(close)
        raise
