"""`export … FILE.html`, and the inspector's data that it shows. The browser's tests are opt-in: -m browser."""

import json
import re
import shutil
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import pytest

from axcrew_tui.engine.core.rating import Rating
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from axcrew_tui.text.blocks import ABSENT, change_blocks
from axcrew_tui.text.inspector import Inspector
from tests.support.provider import Reply, call
from tests.support.recorded import recorded, shell

MARKUP = '</script><!--<script>document.title="ran"</script><img src=x onerror="document.title=1"> \u202eevil $data'
TOKEN = "tok-9f8e7d6c5b4a3210"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.html = [], [], Path(path).read_text(encoding="utf-8")
        self.feed(self.html)
        self.style, data, self.script = self.sources
        self.data = json.loads(data)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem in ("script", "style"):
            self.sources.append(data)


@pytest.fixture
async def task(provider, direct, crew):
    def lookup(order: str, state):
        state["seen"].append(order)
        return {"order": order, "total": 1200.5, "note": MARKUP, MARKUP: state["api_token"]}

    def refund(amount: float):
        raise OSError(f"The bank said no. {MARKUP}")

    desk = {"name": "Desk", "functions": ["lookup", "refund"], "handoffs": ["Billing"]}
    state = {"seen": ["OR-1"], "api_token": TOKEN}
    session = crew(
        direct, desk, {"name": "Billing"}, functions={"lookup": lookup, "refund": refund}, state=state
    )
    calls = [("lookup", {"order": "OR-77"}), ("refund", {"amount": 5})]
    provider.script(Reply(calls=calls), call("transferToBilling"), f"You get $1,200.50 in 14 days. {MARKUP}")
    recording, store = await recorded(session, f"Refund OR-77. {MARKUP}"), Store()
    Recorder(store, session.runner).keep_rating(Rating(recording.id, False, f"Too much. {TOKEN} {MARKUP}"))
    store.close()
    return recording


def test_the_inspector_says_what_a_step_decided_and_what_is_new(task):
    inspector = Inspector(task)
    steps = {step.id: inspector.inspect(step) for step in task.steps.in_order()}
    assert [steps[each].summary.line for each in ("1.1", "1.4", "2.1")] == [
        "1.1 scripted → calls lookup, refund",
        "1.4 scripted → hands off to Billing",
        "2.1 scripted → answers",
    ]
    assert steps["1.2"].summary.line.startswith("1.2 lookup(order: OR-77) → order: OR-77, total: 1200.5")
    assert (steps["1.3"].summary.status, steps["1"].summary.outcome) == ("failed", "hands off to Billing")
    assert {each.key: each.blocks for each in steps["1.2"].sections}["state"] == (
        ("seen[1]", "OR-77", "added"),
    )
    prompt = steps["1.4"].prompt
    assert (prompt.since, [each.role for each in prompt.new_messages]) == (
        "1.1",
        ["assistant", "tool", "tool"],
    )
    assert (steps["2.1"].prompt.since, steps["2.1"].prompt.kept) == ("", 0)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (ABSENT, 1, [("k", "1", "added")]),
        ({"a": 1, "b": 2}, {"a": 1, "c": 2}, [("k.b", "2", "removed"), ("k.c", "2", "added")]),
        ([1, 2, 3, 4], [1, 4], [("k[1:3]", "[2, 3]", "removed")]),
        ([{"n": 1}], [{"n": 2}], [("k[0].n", "1", "removed"), ("k[0].n", "2", "added")]),
        ("a" * 300, "a" * 300 + "b", [("k, after 300 characters", "b", "added")]),
    ],
)
def test_a_change_of_the_state_shows_only_what_differs(old, new, expected):
    assert list(change_blocks(("k",), old, new)) == expected


def test_a_page_keeps_outside_text_as_text_and_hides_secrets(task):
    assert shell("export", "last", "out/task.html").exit_code == 0
    page = Page("out/task.html")
    assert [tag for tag, _ in page.tags].count("script") == 2
    assert not [each for _, each in page.tags if each.keys() & {"src", "href", "onerror", "style"}]
    policy = next(each["content"] for _, each in page.tags if "http-equiv" in each)
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    for source in (page.style, page.script):
        assert b64encode(sha256(source.encode()).digest()).decode() in policy
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(", page.script)
    assert TOKEN not in page.html and "\u202e" not in page.html
    shown = MARKUP.replace("\u202e", "\ufffd")
    assert shown in page.data["texts"]
    assert any(text.startswith("Too much. [redacted") for text in page.data["texts"])
    sources = {each["text"]: each["source"] for each in page.data["origins"]}
    assert (sources["$1,200.50"], sources["14"]) == ("tool", "model")


def test_a_page_overwrites_only_a_page_and_can_be_made_from_a_file(task, write):
    own = write("index.html", "<p>Mine</p>")
    assert shell("export", "last", "index.html").exit_code == 2
    assert own.read_text() == "<p>Mine</p>"
    for arguments in (("last", "task.json"), ("last", "a.HTML"), ("task.json", "a.HTML")):
        assert shell("export", *arguments).exit_code == 0
    assert [step["id"] for step in Page("a.HTML").data["steps"][1:]] == [
        each.id for each in task.steps.in_order()
    ]


async def test_a_page_grows_no_faster_than_its_task(provider, direct, crew):
    def note(state):
        state["notes"].append(f"Note {len(state['notes'])}. " + "word " * 100)
        return state["notes"][-1]

    sizes = []
    for calls in (8, 32):
        agent = {"name": "A", "functions": ["note"], "options": {"maxSteps": 50}}
        provider.script(*[call("note")] * calls, "Done.")
        await recorded(crew(direct, agent, functions={"note": note}, state={"notes": []}), "Go")
        shell("export", "last", "task.html")
        sizes.append(len(json.dumps(Page("task.html").data)))
    assert sizes[1] < 4 * sizes[0]


@pytest.mark.browser
def test_the_page_in_a_browser(task):
    from playwright.sync_api import sync_playwright

    shell("export", "last", "task.html")

    def walk():
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            troubles, requests = [], []
            page.on("console", lambda message: troubles.append(message.text))
            page.on("pageerror", troubles.append)
            page.on("request", lambda request: requests.append(request.url))
            page.goto(Path("task.html").absolute().as_uri())
            details, title = page.locator("#details"), page.locator("#title .id")
            assert all(text in details.inner_text() for text in ("rated bad", "Too much.", "</script><!--"))
            page.get_by_role("button", name="14", exact=True).click()
            assert "the model's own" in details.inner_text()
            for keys, step in [
                ("e", "1.3"),
                ("ArrowUp", "1.2"),
                ("ArrowLeft ArrowLeft ArrowDown", "2"),
                ("/ b a n k Escape n", "1.3"),
            ]:
                for key in keys.split():
                    page.keyboard.press(key)
                assert title.inner_text() == step
            page.get_by_role("treeitem").filter(has_text="1.4").click()
            assert "new since step 1.1" in details.inner_text().lower()
            page.get_by_role("button", name="Next step").click()
            assert title.inner_text() == "1.5"
            assert (troubles, len(requests), page.locator("img").count()) == ([], 1, 0)
            assert task.id in page.title()

    with ThreadPoolExecutor() as thread:  # Playwright wants no event loop beside it
        thread.submit(walk).result()
