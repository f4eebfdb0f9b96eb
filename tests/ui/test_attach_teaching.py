"""A thumb on an attached program's answer, in the app."""

from tests.support.driving import User, app_attached
from tests.support.teaching import DESK_KEY, DESK_RULE, open_desk, rules_in


async def test_a_thumb_teaches_a_running_program_with_its_own_key(classroom, provider, monkeypatch):
    command = [*open_desk(classroom, monkeypatch), "anthropic"]
    async with app_attached(command).run_test(size=(140, 50), notifications=True) as pilot:
        user = User(pilot)

        async def answer_to(message):
            count = len(user.session.output.lines())
            await user.enter(message)
            await user.until(lambda: len(user.session.output.lines()) >= count + 2)
            return provider.requests[-1]

        await user.sees("To desk.py")
        await answer_to("I want my money back.")
        await user.sees("billing", "👎")
        await user.enter("/bad That is a matter for another team.")
        await user.sees("Fixes this answer", "Playbook · Router", "Try again")
        assert {each.key for each in provider.requests} == {DESK_KEY}
        assert rules_in(await answer_to("Refund the lamp.")) == [DESK_RULE]
        await user.sees("Added to its system prompt: 1 rule and 1 example.")

        await user.goes_to("playbook")
        await user.press("home", "m")
        await user.until(lambda: any(rule.is_muted for rule in user.session.playbook_store.load().rules))
        await user.press("h")
        await user.sees("History of Router's playbook", "another team")
        await user.press("escape")
        await user.clicks("Try again")
        await user.until(lambda: len(user.session.timeline.tasks) == 2 and user.session.has_input)
        user.main.panes.composer.box.focus()
        muted = await answer_to("Refund the chair.")
        assert rules_in(muted) == [] and "I want my money back." in muted.system

        await user.enter("/undo")
        await user.until(lambda: "undone" in user.toasts)
        assert "money" not in (await answer_to("Refund the desk.")).system


async def test_the_rated_cases_of_a_program_that_has_ended_run_again(classroom, provider, monkeypatch):
    command = [*open_desk(classroom, monkeypatch), "responses", "I want my money back."]
    async with app_attached(command).run_test(size=(140, 50)) as pilot:
        user = User(pilot)
        await user.sees("exit code 0")
        await user.enter("/bad")
        await user.sees("Bad answer of Router")
        await user.press("tab", "home", "shift+end")
        await user.paste("retention")
        await user.press("enter")
        await user.sees("Its example fixes this answer")
        await user.goes_to("playbook")
        await user.press("r")
        await user.sees("0 of 1 right")
    assert {(each.protocol, each.key) for each in provider.requests} == {("responses", DESK_KEY)}
