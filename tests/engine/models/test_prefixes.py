"""What the embedded model has read once of an agent's prompt, it does not read again."""

import asyncio
import stat
import sys

import pytest
from click.testing import CliRunner

from axcrew_tui import Crew, CrewError
from axcrew_tui.cli.group import commands
from axcrew_tui.engine.core.events import ModelCharged, Progress
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models import embedded
from axcrew_tui.engine.models.embedded import prefix_files
from axcrew_tui.engine.playbook.changes import Source
from axcrew_tui.engine.playbook.example import Example
from tests.support.tiny_model import CONTROL_TOKENS, TAG_TOKENS, tiny_agent_keys

pytestmark = pytest.mark.skipif(not embedded.is_supported(), reason="no xllamacpp wheel for this platform")

NEW = 40  # the most tokens of a short message and the start of its reply; the tiny model has one a letter


def agent(name):
    return {"name": name, "definition": f"{name} " * 200, "functions": ["Calculate"]}


@pytest.fixture
def tiny(tmp_path):
    yield tiny_agent_keys(tmp_path)
    embedded.stop()


@pytest.fixture
def saved(home):
    return lambda: sorted((home / "prefixes").iterdir())


async def read_by(session, name="A", history=()):
    """The tokens that the model read for one message, prefix included."""
    session.events.clear()
    session.conversation = session.runner.new_conversation(name)
    session.conversation.histories[""] += history
    await session.send("Hi")
    usage = session.of(ModelCharged)[0].usage
    return (
        usage.prompt
        - usage.cache_read
        + max((each.total for each in session.of(Progress) if each.unit == "tokens"), default=0)
    )


async def test_a_new_server_restores_the_prefix_from_a_private_file(crew, tiny, saved):
    first = crew(tiny, agent("A"))
    assert await read_by(first) > 400
    shares = [each.done / each.total for each in first.of(Progress) if each.unit == "tokens"]
    assert (len(shares) > 3, shares) == (True, sorted(shares))
    [file] = saved()
    if sys.platform != "win32":
        assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    embedded.stop()
    assert await read_by(crew(tiny, agent("A"))) < NEW
    assert await read_by(crew(tiny, agent("B") | {"name": "A"})) > 400


async def test_restoring_one_agent_loses_nothing_of_anothers_conversation(crew, tiny):
    session = crew(tiny, agent("A"), agent("B"))
    await read_by(session, "B")
    embedded.stop()
    history = [Message("user", "Long ago. " * 30), Message("assistant", "Yes.")]
    assert await read_by(session, "A", history) > 400
    assert await read_by(session, "B") < NEW
    assert await read_by(session, "A", history) < NEW


async def test_parallel_agents_each_save_their_own_prefix(crew, tiny, saved):
    runner = crew(tiny, *map(agent, "ABC")).runner
    await asyncio.gather(*(runner.run(runner.new_conversation(name), "Hi") for name in "ABC"))
    embedded.stop()
    session = crew(tiny, *map(agent, "ABC"))
    assert [await read_by(session, name) < NEW for name in "ABC"] == [True] * len(saved())


async def test_on_another_day_only_the_date_is_read(crew, tiny, saved, monkeypatch):
    monkeypatch.setenv("TZ", "AAA12")
    await read_by(crew(tiny, agent("A")))
    before = saved()
    embedded.stop()
    monkeypatch.setenv("TZ", "BBB-12")
    assert await read_by(crew(tiny, agent("A"))) < NEW
    assert (len(saved()), saved() == before) == (1, False)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b""])
async def test_a_damaged_file_is_written_anew(crew, tiny, saved, damage):
    await read_by(crew(tiny, agent("A")))
    [file] = saved()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    embedded.stop()
    assert await read_by(crew(tiny, agent("A"))) > 400
    assert file.stat().st_size == len(whole)


async def test_the_files_used_longest_ago_make_room(crew, tiny, saved, monkeypatch):
    session = crew(tiny, *map(agent, "ABC"))
    await read_by(session, "A")
    monkeypatch.setattr(prefix_files, "MOST_BYTES", saved()[0].stat().st_size * 2.5)
    for name in "BAC":
        await read_by(session, name)
    embedded.stop()
    assert len(saved()) == 2
    assert [await read_by(session, name) < NEW for name in "ACB"] == [True, True, False]


async def test_without_a_folder_the_model_still_answers(crew, tiny, write):
    write("home/prefixes", "in the way")
    assert await read_by(crew(tiny, agent("A"))) > 400


async def test_a_resumed_history_is_read_ahead_too(crew, tiny):
    session = crew(tiny, agent("A"))
    history = [Message("user", "Long ago. " * 30), Message("assistant", "Yes.")]
    session.conversation.histories[""] += history
    await session.runner.read_ahead(session.conversation, session.runner.crew.functions, lambda _: None)
    assert await read_by(session, "A", history) < NEW


async def test_a_lesson_replaces_its_agents_file_a_trial_saves_none_and_forget_leaves_none(
    tiny, saved, write
):
    path = write("crew.json", {"defaults": tiny, "crew": [{"name": "A", "definition": "A " * 200}]})
    async with Crew(path, store=True) as crew:
        with pytest.raises(CrewError):  # its reply is cut off, as is each of the tiny model's
            await crew.send("Hello")
        before, task = saved(), Store().recording("last").id
        example = Example.of({"message": "Hello"}, {"reply": "Hi"}, task=task)
        await crew.playbook_store("A").change(lambda draft: draft.put_example(example), Source())
        embedded.stop()
        runner, progress = await crew.runner(), []
        runner.events.subscribe(
            lambda event: type(event) is Progress and event.unit == "tokens" and progress.append(event.total)
        )
        await runner.run(runner.new_conversation(), "Bye")
        assert (0 < max(progress) < 300, len(saved()), saved() == before) == (True, 1, False)
        before = saved()
        await (await crew.add_agent("A")).evaluate([{"message": "Hello", "reply": "Hi"}])
        assert saved() == before
    await asyncio.to_thread(CliRunner().invoke, commands, ["forget", task], catch_exceptions=False)
    assert saved() == []


async def test_the_spelling_of_a_special_token_is_read_as_text(crew, tiny):
    async def tokens_of(text):
        session = crew(tiny, {"name": "A", "definition": text, "functions": ["Calculate"]})
        session.conversation.histories[""] += [
            Message("user", text),
            Message("assistant", text, tool_calls=(ToolCall("1", "Calculate", {text: text}),)),
            Message("tool", text, call_id="1"),
        ]
        await session.send("Hi")
        return session.of(ModelCharged)[0].usage.prompt

    text = "".join(CONTROL_TOKENS + TAG_TOKENS)
    # The tiny model has a token for each byte of text, and a zero-width space has three.
    assert await tokens_of(text) == await tokens_of(text.replace("<", "xxxx"))
