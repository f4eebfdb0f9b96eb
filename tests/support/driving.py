"""Using the app through Textual's pilot, as a user would."""

import asyncio
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from textual import events
from textual.keys import _character_to_key
from textual.widgets._toast import Toast

from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.config.discovery import find_crews
from axcrew_tui.ui.app.application import CrewApp
from axcrew_tui.ui.state.launch import Launch


def key_event(key):
    """A key by its name, or a character as a terminal reports it."""
    return events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        self.press = pilot.press

    @property
    def main(self):
        return self.app.main

    @property
    def session(self):
        return self.main.host.session

    @property
    def screen(self):
        """All the text on the screen."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text for strip in strips)

    @property
    def typed(self):
        return self.main.panes.composer.box.text

    @property
    def toasts(self):
        return " ".join(toast.message for toast in self.app._notifications)

    async def until(self, condition, seconds=30):
        try:
            async with asyncio.timeout(seconds):
                while not condition():
                    await self.pilot.pause(0.02)
        except TimeoutError:
            raise AssertionError(f"It never happened. The screen:\n{self.screen}") from None

    async def settles(self):
        """Until the drawing that is already due has been done, and that which it leads to."""
        for _ in range(2):
            await self.pilot.pause()
            widgets = [each for each in self.app.screen.walk_children() if not isinstance(each, Toast)]
            timers = [timer._task for each in widgets for timer in each._timers if timer._repeat == 0]
            frames = [(each, each._frame_timer) for each in widgets if getattr(each, "_frame_timer", None)]
            await self.until(
                lambda timers=timers, frames=frames: (
                    all(task is None or task.done() for task in timers)
                    and all(each._frame_timer is not frame or not each.is_running for each, frame in frames)
                )
            )
        await self.pilot.pause()

    async def sees(self, *texts, seconds=30):
        await self.until(lambda: all(text in self.screen for text in texts), seconds)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def bursts(self, *keys):
        """All at once, as over a slow connection."""
        for key in keys:
            self.app.post_message(key_event(key))
        await self.settles()

    async def enter(self, text):
        await self.paste(text)
        await self.press("enter")

    async def send(self, text):
        await self.enter(text)
        await self.waits()

    async def goes_to(self, pane):
        await self.enter(f"/pane {pane}")
        await self.is_in(pane)

    async def is_in(self, pane):
        await self.until(lambda: self.main.query_one(f"#{pane}").has_focus_within)

    async def is_paused(self, where, seconds=30):
        await self.sees("Paused", where, seconds=seconds)

    async def chooses(self, action):
        """At a pause, with the arrows."""
        await self.press(*["right"] * (list(self.main.panes.bar.actions).index(action) + 1), "enter")

    async def answers(self, button):
        """A question, with the arrows."""
        await self.sees(f" {button} ")
        await self.until(lambda: self.app.screen.query("Button"))
        while getattr(self.app.focused, "name", "") != button:
            await self.press("right")
        await self.press("enter")

    async def waits(self, seconds=30):
        await self.until(lambda: not self.main.host.session.is_busy, seconds)
        await self.settles()

    async def clicks(self, text):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y))


def app_on(*paths, **options):
    """As the command opens it: with no paths, on the crews that it finds."""
    app = CrewApp(find_crews([str(path) for path in paths]), trusted=bool(paths), **options)
    app.animation_level = "none"
    return app


def app_attached(command, options=None, agreed=False, **launch):
    """As `attach -- COMMAND` opens it."""
    app = CrewApp([Launch(list(map(str, command)), **launch)], options, agreed=agreed)
    app.animation_level = "none"
    return app


@contextmanager
def own_home():
    """For a run on your embedded model that leaves your playbooks and history out of it."""
    own = data_folder()
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, AXCREW_HOME=home):
        for shared in ("models", "prefixes"):
            (own / shared).mkdir(mode=0o700, exist_ok=True)
            (Path(home) / shared).symlink_to(own / shared)
        yield
