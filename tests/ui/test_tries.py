"""Trying a change at a step, in the app."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from axcrew_tui import assert_replays
from tests.attach_programs import HERE
from tests.attach_programs.upstream import Upstream
from tests.support.driving import User, app_attached
from tests.support.provider import Reply, call

CREW = """\
# The front desk
defaults:
  provider: openai
  apiURL: {url}/v1
  ai: {{model: scripted}}
  price: {{input: 1, output: 10}}
modules: [shop.py]
crew:
  - name: Desk
    definition: |  # keep it short
      Help the customer.
      Refund what they ask for.
    functions: [refund]
"""
SHOP = '''
def refund(amount: int):
    """Pays money back."""
    with open("paid.txt", "a") as file:
        file.write(f"{amount}\\n")
    return f"paid {amount}"
'''
RULE = " Never more than 50."


def respond(request):
    if request.results:
        return f"Done: {request.results[-1]}."
    return call("refund", amount=50 if RULE in request.system else 500)


@pytest.fixture
def desk(write, provider):
    """As a Windows editor saves it."""
    write("shop.py", SHOP)
    provider.respond = respond
    return write("desk.yaml", CREW.format(url=provider.url).replace("\n", "\r\n").encode("utf-8-sig"))


async def test_from_a_wrong_call_to_a_fork_a_test_and_the_file(using, provider, desk):
    saved = desk.read_bytes()
    async with using(desk, size=(80, 24), agreed=True) as user:
        await user.send("Give me 500 back.")
        await user.press("shift+tab", "up", "t")  # the tool's row stands for the call that asked for it
        await user.sees("Try a change at 1.1 · Desk", "Help the customer.", "Give me 500", "Times each")
        await user.paste(RULE)
        await user.press("escape")
        await user.until(lambda: not user.main.commands.under_way)
        await user.press("t")
        await user.sees(RULE)
        provider.script(call("refund", amount=500))
        await user.press("ctrl+r")
        await user.sees(
            "2× calls refund", "amount: 50 ", "= original", "1 of 3 as before", "3 tries · $0.0006"
        )
        await user.waits()
        assert Path("paid.txt").read_text() == "500\n"

        await user.press("enter")
        await user.answers("Go on")
        await user.sees("Done: paid 50.")
        await user.waits()
        assert Path("paid.txt").read_text() == "500\n50\n"
        assert len(provider.requests) == 6 and provider.requests[-1].system.endswith(RULE)

        await user.enter("/try 1.1")
        await user.sees("2× calls refund")
        await user.press("w")
        await user.sees("Write the definition of Desk to desk.yaml?", f"Refund what they ask for.{RULE}")
        desk.write_bytes(saved := saved + b"# mine\r\n")
        await user.press("enter")
        await user.sees("saved meanwhile")
        assert desk.read_bytes() == saved
        await user.press("enter")
        await user.until(lambda: RULE in user.session.runner.agents["Desk"].definition)
        assert desk.read_bytes() == saved.replace(b"ask for.", f"ask for.{RULE}".encode())
        await user.press("escape")
        await user.enter("/test")
        await user.sees("Saved tests/")
    assert_replays(*Path("tests").glob("*.task.json"))


async def test_models_side_by_side_and_bad_input(using, provider, crew_file):
    file = crew_file({"name": "Router", "signature": 'ticket:string -> team:class "billing, legal"'})
    replies = {"tiny": "[b]not\x1b[2J a team", "large": '{"team": "legal"}'}
    provider.respond = lambda request: replies.get(request.body["model"], '{"team": "billing"}')
    async with using(file, size=(160, 45)) as user:
        await user.enter("/try")
        await user.until(lambda: "no step to try" in user.toasts)
        await user.send("It came broken.")
        await user.press("f12", "t")
        await user.sees("Try a change at 1.1")
        await user.press("tab", "tab", "space", "ctrl+r")
        await user.sees("Tick a model")
        await user.press("tab")
        await user.enter("anthropic")
        await user.sees("ANTHROPIC_API_KEY is not set")
        await user.press("ctrl+u")
        await user.paste("openai/tiny, openai/large")
        await user.press("tab", "9", "9", "enter")
        await user.sees("from 1 to 50")
        assert len(provider.requests) == 1
        await user.press("ctrl+u", "2", "enter")
        await user.sees("2× cannot be used", "[b]not", "2× answers", "team: legal", "team: billing")
        await user.waits()
        await user.clicks("2× answers")
        await user.press("r")
        await user.sees("4× answers")
        await user.press("w")
        await user.answers("Write")
        await user.until(lambda: "Wrote the model" in user.toasts)
        assert json.loads(Path(file).read_text())["crew"][0]["ai"] == {"model": "large"}
        await user.waits()
        await user.press("escape")
        await user.is_in("trace")


async def test_tries_stream_can_be_added_to_and_stop(using, provider, crew_file):
    provider.script("\n".join(f"Line {number}" for number in range(60)))
    provider.respond = lambda _: Reply("Half a thought", cut="stall")
    async with using(crew_file(), size=(80, 24)) as user:
        await user.send("Hello")
        await user.press("f12", "t")
        await user.sees("Try a change")
        await user.press("ctrl+r")
        await user.sees("writing…", "Half a thought", "0 of 3 done", "esc Stop")
        await user.press("r")
        await user.sees("0 of 6 done")
        await user.press("escape")
        await user.sees("6× stopped", "esc Close")
        await user.until(lambda: provider.open_requests == 0)
        assert len(provider.requests) == 4 and "Line 59" not in user.screen
        await user.press("space", "end")
        await user.sees("Line 59", "· step 1.1")
        await user.press("escape", "escape")
        await user.is_in("trace")
        await user.sees("Helper", "answers")


async def test_on_a_lesson_the_key_tries_the_message_again(classroom, crew_file, using):
    classroom.agent = lambda request: "Bonjour" if "French" in request.system else "Hello"
    classroom.adds("Answer in French.")
    async with using(crew_file()) as user:
        await user.send("Greet me")
        await user.enter("/bad Use French")
        await user.sees("Try again")
        await user.press("shift+tab", "t")
        await user.sees("Before", "After", "Bonjour")
        await user.waits()


async def test_a_step_of_an_attached_program(home, monkeypatch, request):
    upstream = Upstream()
    request.addfinalizer(upstream.close)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
    usual = upstream.respond
    upstream.respond = lambda sent: call("weather", city="Bergen") if "coast" in sent.system else usual(sent)
    command = [sys.executable, "-S", shutil.copy(HERE / "plain.py", "plain.py"), "How is Oslo?"]
    async with app_attached(command).run_test(size=(80, 24), notifications=True) as pilot:
        user = User(pilot)
        await user.sees("exit code 0")
        await user.waits()
        await user.enter("/try 1.1")
        await user.sees("Try a change at 1.1 · Planner", "System")
        await user.paste(" Prefer the coast.")
        await user.press("ctrl+r")
        await user.sees("3× calls weather", "city: Bergen", "p Copy prompt")
        await user.waits()
        first, tried = upstream.requests[0], upstream.requests[-1]
        assert (tried.system, tried.key, tried.tools) == (
            f"{first.system} Prefer the coast.",
            first.key,
            first.tools,
        )
        assert "w Write" not in user.screen and not Path("playbooks").exists()
        assert Path("lookups.txt").read_text().split() == ["Oslo"]
        await user.press("enter")
        await user.answers("Fork")
        await user.sees("degrees in Bergen")
        await user.waits()
        assert Path("lookups.txt").read_text().split() == ["Oslo", "Bergen"]
