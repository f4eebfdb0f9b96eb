"""A scripted teacher, beside scripted agents."""

import json

from tests.support.provider import Reply, as_json


def role_of(request):
    marks = {"shares": "judge", "bulletTags": "reflector", "bulletId": "curator"}
    return next((role for mark, role in marks.items() if mark in request.system), "agent")


class Classroom:
    """Set `operations`, `tags` and `shares` to what the teacher says next, and `agent` to how agents reply."""

    def __init__(self, provider):
        self.provider = provider
        self.operations, self.tags, self.shares, self.broken = [], {}, {}, {}
        self.agent = lambda request: "An answer"
        provider.respond = self._respond

    def adds(self, *contents, section=None):
        self.operations = [{"type": "ADD", "content": content, "section": section} for content in contents]

    def asked(self, role):
        return [request for request in self.provider.requests if role_of(request) == role]

    def _respond(self, request):
        role = role_of(request)
        if role in self.broken:
            return self.broken[role]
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
