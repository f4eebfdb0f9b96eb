"""A thumbs-down with the right answer: its dialog, its card, and its example in the pane."""

import threading

import pytest

from tests.support.provider import Reply, as_json

ROUTER = {"name": "Router", "signature": 'ticket -> team:class "billing, pre_retention, retention, legal"'}


def examples_of(user):
    return [bullet.example for bullet in user.session.playbook_store.load().examples.values()]


def follows_examples(request):
    return as_json(team="retention" if '{"team":"retention"}' in request.system else "billing")


async def corrects(user, message, *keys):
    await user.send(message)
    await user.enter("/bad")
    await user.sees("Bad answer of")
    await user.bursts(*keys)


async def test_a_picked_label_is_checked_and_carries_over_and_the_pane_runs_the_cases(
    classroom, crew_file, using
):
    classroom.agent = follows_examples
    async with using(crew_file(ROUTER), size=(160, 45)) as user:
        await corrects(user, "Money [b]back[/b]?", *"zz", "enter")
        await user.sees("No label has that.", "Bad answer of Router")
        await user.bursts("backspace", "backspace", *"ret", "enter", "enter")
        await user.sees("+ Example: Money [b]back[/b]?", "→ retention", "fixes this answer", "Examples (1)")
        await user.send("A refund, please")
        assert user.session.traces.by_task[user.session.activity.task_id].answer.outputs == {
            "team": "retention"
        }
        await user.enter("/good")
        await user.sees("Examples (2)")
        await user.until(lambda: not user.session.lessons)
        await user.goes_to("playbook")
        await user.press("r")
        await user.sees("2 of 2 right, each without its own example", "Rated cases 2 of 2 right")
        await user.press("e")
        await user.sees("Edit an example")
        await user.bursts("down", "enter", *"Why", "enter")
        await user.sees("→ legal", "“Why”")
        assert [(each.outputs["team"], each.comment) for each in examples_of(user)] == [
            ("retention", ""),
            ("legal", "Why"),
        ]


async def test_an_answer_is_edited_in_place_and_a_bad_value_is_refused(classroom, crew_file, using):
    classroom.agent = lambda request: as_json(item="Pen", count=1, tags=["a"])
    async with using(
        crew_file({"name": "Clerk", "signature": "order -> item, count:number, tags:string[]"})
    ) as user:
        await corrects(user, "Twelve pens", "tab", "tab", "x", "enter")
        await user.sees("That cannot be the answer")
        await user.bursts("backspace", "2", "enter")
        await user.until(lambda: examples_of(user))
        assert examples_of(user)[0].outputs == {"item": "Pen", "count": 12, "tags": ["a"]}


@pytest.mark.parametrize("is_local", [True, False])
async def test_the_example_applies_at_once_and_only_a_local_check_gives_way(
    classroom, crew_file, using, direct, is_local
):
    is_free = threading.Event()

    def agent(request):
        is_check = request.last == "Money back?" and len(classroom.asked("agent")) > 1
        return Reply(follows_examples(request).text, when=is_free.is_set if is_check else None)

    classroom.agent = agent
    async with using(crew_file(ROUTER | (direct | {"provider": "lm-studio"} if is_local else {}))) as user:
        await corrects(user, "Money back?", "down", "down", "enter", "enter")
        await user.sees("The example is in use. Checking it…")
        await user.send("A refund")
        assert (
            "Input: Money back?" in next(r for r in classroom.asked("agent") if r.last == "A refund").system
        )
        await user.sees("Stopped, so that your message goes first" if is_local else "Checking it…")
        is_free.set()
        if is_local:
            await user.clicks("Resume")
        await user.sees("fixes this answer", "+ Example: Money back?")
        await user.enter("/undo")
        await user.sees("Lesson undone")
        assert not examples_of(user)


async def test_a_lesson_is_undone_while_it_is_checked(classroom, crew_file, using):
    classroom.agent = follows_examples
    async with using(crew_file(ROUTER)) as user:
        await user.send("Money back?")
        classroom.agent = lambda request: Reply("{}", when=lambda: False)
        await user.enter("/bad retention")
        await user.sees("Checking it…")
        await user.enter("/undo")
        await user.sees("Lesson undone")
        assert (examples_of(user), user.session.lessons) == ([], set())
