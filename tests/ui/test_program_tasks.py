"""A task that a program steered with `crew.task`, in the app."""

from axcrew_tui import Crew


async def test_the_history_opens_it_and_the_conversation_goes_on(using, provider, crew_file):
    provider.respond = lambda request: f"Read {request.last}."
    stages = [{"parallel": ["Reader"]}, {"agent": "Lead", "when": "False"}]
    path = crew_file({"name": "Reader"}, {"name": "Lead"}, stages=stages)
    async with Crew(path, store=True) as crew, crew.task("the review"):
        await (await crew.add_agent("Lead")).forward("one")
        await crew.send("two")
    async with using(path) as user:
        await user.press("ctrl+o")
        await user.sees("the review")
        await user.press("enter")
        await user.until(lambda: user.app.screen is user.main)
        await user.sees("Read one.", "Read two.")
        await user.send("three")
        await user.sees("Read three.")
