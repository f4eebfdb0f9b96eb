"""Keys come before the crew's work."""

import asyncio

import pytest

from axcrew_tui.ui.widgets import precedence as module
from axcrew_tui.ui.widgets.precedence import Precedence, gives_way


@pytest.fixture
async def precedence(monkeypatch):
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(loop, "call_soon", loop.call_soon)  # to put it back afterwards
    monkeypatch.setattr(module, "_LONGEST_SECONDS", 3600)
    precedence = Precedence()
    precedence.install(loop)
    return precedence


async def turns(count=10):
    for _ in range(count):
        await asyncio.sleep(0)


async def work(steps):
    gives_way.set(True)
    while True:
        await asyncio.sleep(0)
        steps.append(None)


async def test_work_waits_until_all_that_a_key_asked_for_is_drawn(precedence):
    task = asyncio.create_task(work(steps := []))
    await turns()
    precedence.begin()
    precedence.begin("details")
    steps.clear()
    await turns()
    precedence.end()
    await turns()
    assert not steps
    task.cancel()
    precedence.end("details")
    await turns()
    assert task.cancelled()


async def test_keys_that_are_never_drawn_do_not_stop_the_work(precedence, monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_SECONDS", 0.002)
    task = asyncio.create_task(work(steps := []))
    while len(steps) < 5:
        precedence.begin()
        await asyncio.sleep(0)
    assert not task.done()
    task.cancel()
