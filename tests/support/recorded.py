"""Running a crew with its history on, and the commands in the test's own process."""

from click.testing import CliRunner

from axcrew_tui.cli.group import commands
from axcrew_tui.engine.debug.replay import replay
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store


async def recorded(session, *messages, **inputs):
    """The last of these tasks, as the history gives it back."""
    store = Store()
    Recorder(store, session.runner).watch(session.conversation)
    for message in messages:
        end = await session.send(message, **inputs)
    store.close()
    return Store().recording(end.task)


async def difference_from(crew, recording):
    return (await replay(crew, recording)).difference


def shell(*arguments):
    return CliRunner().invoke(commands, list(arguments))
