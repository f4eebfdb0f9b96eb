"""AskUser from Python: the answer, its absence, and what forks, replays and rows make of it."""

import asyncio

import pytest

from axcrew_tui import Crew, CrewError
from axcrew_tui.engine.core.events import StepFinished
from axcrew_tui.engine.debug.fork import Alteration, Fork
from axcrew_tui.engine.debug.unanswered import answering
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.run.observers import Observers
from tests.support.provider import Reply, call
from tests.support.recorded import difference_from

WHICH = call("AskUser", question="Which order?")


@pytest.fixture
def desk(direct):
    agents = [{"name": "Desk", "agents": ["Clerk"], "functions": ["AskUser"]}]
    agents += [{"name": "Clerk", "functions": ["AskUser"]}]
    return {"defaults": direct, "crew": agents}


@pytest.mark.parametrize(
    ("choices", "reply", "result"),
    [
        (None, " 0042 ", "0042"),
        (None, {"answer": "B-7"}, "B-7"),
        ([], 42, "42"),
        (None, "Error: disk full", "The user wrote: Error: disk full"),
        (["Red", " Blue", "Red", ""], "blue", "Blue"),
        (["Red", "Blue"], "1", "Red"),
        (["2", "1"], "1", "1"),
    ],
)
async def test_the_answer_goes_to_the_model(provider, desk, choices, reply, result):
    asked = []
    provider.script(call("AskUser", question="Which?", choices=choices), "Done.")
    async with Crew(desk, ask=lambda question: asked.append(question) or reply) as crew:
        await crew.send("Help")
    assert provider.requests[-1].results == [result]
    assert [(each.asker, each.message, len(each.choices)) for each in asked] == [
        ("Desk", "Which?", 2 if choices else 0)
    ]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (None, "Nobody can be asked. Give `Crew` an `ask` function."),
        (lambda _: None, "It was not answered."),
        (lambda _: "3", "'3' is none of the choices: 5, 10, 20."),
        (lambda _: " ", "The answer is empty."),
        (lambda _: True, "The answer to this question is text."),
        (lambda _: 1 / 0, "ZeroDivisionError"),
    ],
)
async def test_without_an_answer_the_task_fails_also_from_a_sub_agent(provider, desk, ask, cause):
    provider.script(
        call("Clerk", message="Ask."), call("AskUser", question="Size?", choices=["5", "10", "20"])
    )
    async with Crew(desk, ask=ask, approve=True) as crew:
        with pytest.raises(CrewError) as raised:
            await crew.send("Help")
    assert (raised.value.kind, len(provider.requests)) == ("question", 2)
    assert str(raised.value).startswith('Clerk asks: "Size?" (5 / 10 / 20)')
    assert cause in str(raised.value)


async def test_an_empty_question_goes_back_to_the_model(provider, desk):
    provider.script(call("AskUser", question=" "), "Done.")
    async with Crew(desk) as crew:
        await crew.send("Help")
    assert provider.requests[-1].results == ["Error: The question is empty."]


async def test_questions_and_approvals_wait_in_one_queue_and_no_time_limit_runs(provider, desk):
    order, ends = [], []

    async def slowly(answer):
        order.append("begins")
        await asyncio.sleep(0.6)  # longer than the limit
        order.append("ends")
        return answer

    async def refund():
        return "Refunded."

    desk["crew"][0] |= {"functions": ["AskUser", "refund"], "approve": ["refund"]}
    desk["limits"] = {"maxFunctionSeconds": 0.5}
    provider.script(Reply(calls=[*WHICH.calls, ("refund", {})]), "Done.")
    async with Crew(desk, [refund], ask=lambda _: slowly("7"), approve=lambda _: slowly(True)) as crew:
        crew.subscribe(lambda event: type(event) is StepFinished and ends.append(event.error))
        await crew.send("Help")
    assert (order, provider.requests[-1].results) == (["begins", "ends"] * 2, ["7", "Refunded."])
    assert not any(ends)


async def test_a_replay_and_a_later_fork_take_the_recorded_answer(provider, desk):
    answers = ["first", "second"]
    provider.script(WHICH, "Done.", "Again.", "Anew.", "Other.")
    async with Crew(desk, ask=lambda _: answers.pop(0), store=True) as crew:
        recording = Store().recording((await crew.send("Help")).task_id)
        assert await difference_from(crew.definition, recording) is None
        await Fork(await crew.runner(), recording, "1.3").run()
        assert (provider.requests[-1].results, answers) == (["first"], ["second"])
        await Fork(await crew.runner(), recording, "1.2").run()
        assert provider.requests[-1].results == ["second"]
        await Fork(await crew.runner(), recording, "1.2", Alteration("1.50")).run()
        assert provider.requests[-1].results == ["1.50"]


async def test_a_row_has_nobody_to_ask(provider, desk):
    asked = []
    provider.script(WHICH)
    async with Crew(desk, ask=asked.append) as crew:
        report = await crew.evaluate([{"message": "Help", "reply": "Done."}])
    assert (asked, report.score, len(provider.requests)) == ([], 0, 1)
    assert "A row has nobody to ask" in str(report.to_data())


async def test_the_questions_of_a_fan_out_are_answered_one_by_one_and_none_twice(desk):
    def plan():
        return {"questions": ["A?", "B?", "C?"]}

    desk["stages"] = [{"function": "plan"}, {"function": "AskUser", "forEach": "questions", "as": "question"}]
    async with Crew(desk, [plan], store=True) as crew:
        with pytest.raises(CrewError, match=r'"A\?"') as raised:
            await crew.send("Go")
        task = raised.value.task_id
        runner, store = await crew.runner(), Store()
        with Observers(runner, store, print, False) as observers:
            for answer in "abc":
                recording = store.recording(task)
                assert f'"{answer.upper()}?"' in recording.finished.error.message
                fork = answering(runner, recording, answer)
                observers.recorder.watch(fork.conversation)
                task = (end := await fork.run()).task
        store.close()
    assert end.outputs == {"answer": ["a", "b", "c"]}
