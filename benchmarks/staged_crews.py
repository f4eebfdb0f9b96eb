"""`helpdesk` and `review` in the app, on the embedded model. Never tune on these model-written cases."""

import asyncio
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from axcrew_tui.engine.base.folders import data_folder
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.runner import RunOptions
from axcrew_tui.ui.dialogs.approval import Approval
from tests.support.driving import User, app_on, own_home


@dataclass(frozen=True)
class Conversation:
    messages: list[str]
    says: str  # a pattern that the last reply must hold
    number: str = ""  # the crew must ask for it, once
    refunds: int = 0  # how many approvals it must ask for


CONVERSATIONS = [
    Conversation(["Hi, any idea when 1006 gets here? It's been ages."], r"6 days|six days"),
    Conversation(["I ordered a knife last week and have heard nothing since."], r"tomorrow", "1003"),
    Conversation(["The pan from order 1005 is warped. Please refund me."], r"1005 is refunded", refunds=1),
    Conversation(
        ["I changed my mind about the mixer, cancel it and return my money"], r"1002 is refunded", "1002", 1
    ),
    Conversation(["Can you ship to Canada?"], r"United States|\bU\.?S\b"),
    Conversation(["Are you open at the weekend?"], r"Monday"),
    Conversation(["I want a refund for order #1004."], r"already|was refunded|been refunded"),
    Conversation(["Tracking says 1005 was delivered but I don't have it"], r"neighbou?r"),
    Conversation(
        ["What's the status of order 1003?", "Too slow for me. Give me my money back instead."],
        r"1003 is refunded",
        refunds=1,
    ),
    Conversation(["If I buy a kettle and don't like it, could I send it back?"], r"30 days"),
]
# Each file before and after. Three of the changes are bugs.
FILES = {
    "pages.py": (
        "def last(items):\n    return items[-1]\n",
        "def last(items):\n    return items[len(items)]\n",
    ),
    "users.py": (
        "def find(db, name):\n    return db.execute('SELECT * FROM u WHERE n = ?', (name,))\n",
        "def find(db, name):\n    return db.execute(f\"SELECT * FROM u WHERE n = '{name}'\")\n",
    ),
    "web/fetch.js": (
        "const r = await fetch(url);\nshow(r.status);\n",
        "const r = fetch(url);\nshow(r.status);\n",
    ),
    "README.md": ("Run the tets first.\n", "Run the tests first.\n"),
    "config.toml": ('title = "Shop"\n', 'title = "The Shop"\n'),
}


async def talk(user: User, message: str, answer: str) -> tuple[str, int, int]:
    """The reply, and how many questions and approvals came before it."""
    questions = approvals = 0
    await user.enter(message)
    while user.session.is_busy:
        await asyncio.sleep(1)
        if isinstance(user.app.screen, Approval):
            approvals += 1
            await user.answers("Once")
        elif user.session.question:
            questions += 1
            await user.enter(answer or "I don't know")
    end = user.session.traces.by_task[user.session.activity.task_id].finished
    return " ".join(map(str, end.outputs.values())) or str(end.error), questions, approvals


async def converse(crew: str, messages: list[str], answer: str) -> list[tuple[str, int, int]]:
    async with app_on(crew, options=RunOptions(ModelChoice("local"))).run_test(size=(140, 40)) as pilot:
        return [await talk(User(pilot), message, answer) for message in messages]


def helpdesk() -> None:
    right = 0
    for case in CONVERSATIONS:
        (data_folder() / "helpdesk-orders.db").unlink(missing_ok=True)  # no refund outlasts its conversation
        turns = asyncio.run(converse("helpdesk", case.messages, case.number))
        replies, questions, approvals = zip(*turns, strict=True)
        is_right = (sum(questions), sum(approvals)) == (bool(case.number), case.refunds)
        is_right = is_right and bool(re.search(case.says, replies[-1]))
        right += is_right
        print("right" if is_right else "WRONG", case.messages, turns, flush=True)
    print(f"helpdesk: {right} of {len(CONVERSATIONS)}")


def review() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for version, command in enumerate(("git init -q && git add .", "")):
            for name, texts in FILES.items():
                Path(name).parent.mkdir(exist_ok=True)
                Path(name).write_text(texts[version], encoding="utf-8")
            if command:
                commit = "git -c user.name=review -c user.email=review@example.com commit -qm Start"
                subprocess.run(f"{command} && {commit}", shell=True, check=True)
        asyncio.run(converse("review", ["Review my uncommitted changes."], "yes"))
        report = Path("review.md").read_text(encoding="utf-8")
    print(
        report, f"review: {sum(f'- `{name}`: ' in report for name in FILES)} of {len(FILES)} files", sep="\n"
    )


if __name__ == "__main__":
    with own_home():
        for name in sys.argv[1:] or ("helpdesk", "review"):
            {"helpdesk": helpdesk, "review": review}[name]()
