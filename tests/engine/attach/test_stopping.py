"""A run ends when it is stopped, whatever its program is doing."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from axcrew_tui.engine.attach.attachment import Attachment, AttachOptions
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
SLEEPER = ["sh", "-c", "echo $$ $PPID > new; mv new ids; exec sleep 100"]


async def test_a_stop_while_the_program_starts_on_a_busy_machine_ends_it(monkeypatch):
    loop = asyncio.get_running_loop()
    attachment, connect = Attachment(SLEEPER, AttachOptions(on_output=print)), loop.connect_write_pipe

    async def connect_late(*arguments):
        await until(Path("ids").exists)
        attachment.stop()
        await asyncio.sleep(0.01)
        return await connect(*arguments)

    monkeypatch.setattr(loop, "connect_write_pipe", connect_late)
    assert (await asyncio.wait_for(attachment.run(), 60)).status == "cancelled"
    assert not Path("/proc", Path("ids").read_text().split()[0]).exists()


async def test_a_child_that_outlives_its_keeper_does_not_hold_up_the_end():
    running = asyncio.create_task(Attachment(SLEEPER, AttachOptions(on_output=print)).run())
    await until(Path("ids").exists)
    program, keeper = map(int, Path("ids").read_text().split())
    os.kill(keeper, signal.SIGKILL)
    try:
        await until(running.done)
    finally:
        os.kill(program, signal.SIGKILL)
    assert running.result().status == "failed"
