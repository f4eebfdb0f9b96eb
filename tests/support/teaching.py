"""A scripted teacher, beside scripted agents."""

import json
import shutil
import sys
from pathlib import Path
from zlib import crc32

from tests.support.provider import Reply, as_json


def role_of(request):
    marks = {"You grade": "grader", "shares": "judge", "bulletTags": "reflector", "bulletId": "curator"}
    return next((role for mark, role in marks.items() if mark in request.system), "agent")


def rules_in(request):
    """The lines of the playbook's rules, as the agent is shown them."""
    listed = request.system.partition("Follow this playbook.")[2].split("\n\n")[0]
    return [line[2:] for line in listed.splitlines() if line.startswith("- ")]


def swayed(request, text="An answer"):
    """A reply that changes with the rules, as a lesson's must for it to be kept."""
    rules = rules_in(request)
    return f"{text} {crc32(repr(rules).encode())}" if rules else text


class Classroom:
    """Set `operations`, `tags` and `shares` to what the teacher says next, `agent` to how agents reply, and
    `passes` to how the judge of free text grades."""

    def __init__(self, provider):
        self.provider = provider
        self.operations, self.tags, self.shares, self.broken = [], {}, {}, {}
        self.agent, self.passes = swayed, lambda request: True
        provider.respond = self._respond

    def adds(self, *contents, section=None):
        self.operations = [{"type": "ADD", "content": content, "section": section} for content in contents]

    def asked(self, role):
        return [request for request in self.provider.requests if role_of(request) == role]

    def _respond(self, request):
        role = role_of(request)
        if role in self.broken:
            return self.broken[role]
        if role == "grader":
            return as_json(reason="So it seems.", **{"pass": self.passes(request)})
        if role == "judge":
            shares = [
                {"agent": agent, "share": share, "reason": f"{agent} did it"}
                for agent, share in self.shares.items()
            ]
            return as_json(shares=shares)
        if role == "reflector":
            tags = [{"id": bullet, "tag": tag} for bullet, tag in self.tags.items()]
            return as_json(diagnosis="It missed a rule.", insight="Follow the rule.", bulletTags=tags)
        return (
            Reply(json.dumps({"operations": self.operations})) if role == "curator" else self.agent(request)
        )


def bullets_in(path):
    sections = json.loads(path.read_text(encoding="utf-8"))["sections"]
    return [bullet for listed in sections.values() for bullet in listed]


def contents_of(path):
    return [bullet["content"] for bullet in bullets_in(path)] if path.exists() else []


DESK_PROMPT = "You are Router. It is {now}. Name the team for each message."
DESK_RULE = "Refunds go to retention."
DESK_KEY = "sk-desk-4f9a81c07be2"


def open_desk(classroom, monkeypatch, script="desk.py"):
    """The command of a program that sends refunds to billing until it is taught. It has a key of its own."""
    url, path = classroom.provider.url, Path(script)
    path.parent.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("desk_program.py"), path)
    variables = {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
    for name, value in (variables | {"PROMPT": DESK_PROMPT, "DESK_KEY": DESK_KEY}).items():
        monkeypatch.setenv(name, value)
    classroom.agent = lambda request: "retention" if "retention" in request.system else "billing"
    classroom.passes = lambda request: 'answer: "retention"' in request.last
    classroom.adds(DESK_RULE)
    return [sys.executable, "-S", script]
