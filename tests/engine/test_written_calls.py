"""Tool calls that a model on the user's machine writes as text."""

import pytest

from axcrew_tui.engine.events import OutputDelta
from tests.support.provider import Reply

SUM = '{"name": "Calculate", "arguments": {"expression": "2 + 3"}}'
PRODUCT = '{\n  "arguments": {"expression": "2 * 3"},\n  "name": "Calculate"\n}'
HELPER = {"name": "Helper", "functions": ["Calculate"]}


@pytest.fixture
def own_machine(direct):
    return direct | {"provider": "lm-studio"}


def shown(session):
    return [event.text for event in session.of(OutputDelta)]


@pytest.mark.parametrize("split", [list, str])
@pytest.mark.parametrize(
    ("text", "results"),
    [
        (SUM, ["5"]),
        (f"{SUM} \n{PRODUCT}", ["5", "6"]),
        (f"<tool_call>\n{PRODUCT}\n</tool_call>\n<tool_call>{SUM}", ["6", "5"]),
        (f"```json\n{SUM}\n```\n", ["5"]),
        (f"<think>Add.</think>\n```\n{SUM}\n```", ["5"]),
    ],
)
async def test_written_calls_are_made_and_never_shown(crew, provider, own_machine, split, text, results):
    provider.script(Reply(split(text)), "Done.")
    session = crew(own_machine, HELPER)
    assert (await session.send()).status == "done"
    assert provider.requests[1].results == results
    assert not provider.requests[1].body["messages"][-len(results) - 1]["content"]
    assert shown(session) == ["Done."]


async def test_written_calls_join_real_ones_without_repeating_them(crew, provider, own_machine):
    provider.script(Reply(SUM + PRODUCT, calls=[("Calculate", {"expression": "2 * 3"})]), "Done.")
    await crew(own_machine, HELPER).send()
    assert provider.requests[1].results == ["5", "6"]


@pytest.mark.parametrize(
    "text",
    [
        f"Write {SUM}",
        f"{SUM} is how to call it.",
        SUM + SUM.replace("Calculate", "Other"),
        SUM[:-1],
        '{"name": "Calculate"}',
        "```",
    ],
)
async def test_anything_else_is_the_answer(crew, provider, own_machine, text):
    provider.script(text)
    session = crew(own_machine, HELPER)
    assert list((await session.send()).outputs.values()) == [text]
    assert "".join(shown(session)) == text


@pytest.mark.parametrize("pieces", [["Five", " it is."], ['{"name": "Ada', '"}'], ["```py", "\n5\n```"]])
async def test_an_answer_streams_as_soon_as_it_cannot_be_a_call(crew, provider, own_machine, pieces):
    provider.script(Reply(pieces))
    session = crew(own_machine, HELPER)
    await session.send()
    assert shown(session) == pieces


async def test_hosted_models_and_agents_without_tools_keep_their_text(crew, provider, direct, own_machine):
    for session in (crew(direct, HELPER), crew(own_machine)):
        provider.script(SUM)
        assert list((await session.send()).outputs.values()) == [SUM]
