"""One scripted model for all the programs. It answers by what a request holds, so an edit shows in the report."""

import json
import re

from aiohttp import web

from tests.support import protocols
from tests.support.provider import Reply, Request, ScriptedProvider, call


def respond(request):
    said = "\n".join([request.system, *(message["text"] for message in request.messages)])
    facts = re.findall(r"-?\d+ degrees in \w+", said)
    label = "Final Answer: " if "`Final Answer`" in said else ""  # Ax reads labelled fields
    if "You are Writer" in said:
        return Reply(f"{label}Report: {facts[-1] if facts else 'nothing'}")
    if not request.results:
        return call("weather", city="Oslo")
    writer = next((name for name in request.tools if "writer" in name.lower()), None)
    if writer and len(request.results) == 1:
        return call(writer) if writer.startswith("transfer") else call(writer, notes=request.results[0])
    report = re.search(r"Report: [\w -]+", request.results[-1])
    return Reply(label + (report[0] if report else request.results[-1]))


class Upstream(ScriptedProvider):
    """It stores responses and their items, and refuses an id that it did not give, as OpenAI does."""

    def __init__(self):
        super().__init__()
        self.respond = respond
        self._histories, self._items = {}, {}

    async def _serve(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        status, kind, body = self.answer(http.path_qs, headers, await http.read())
        return web.Response(status=status, content_type=kind, body=body)

    def answer(self, path, headers, data):
        body, protocol = json.loads(data), protocols.protocol_of(path.partition("?")[0])
        try:
            body = self._with_history(body) if protocol == "responses" else body
        except KeyError as error:
            return _refusal(f"{error} was not found")
        request = Request(path, headers, body, protocol)
        self.requests.append(request)
        if fault := self.refusal(request):
            return _refusal(fault)
        reply, number = self.respond(request), len(self.requests)
        whole = protocols.WHOLE[protocol](reply, number)
        if protocol == "responses":
            self._histories[f"resp_{number}"] = [*body["input"], *whole["output"]]
            self._items |= {item["id"]: item for item in whole["output"]}
        if request.is_streamed:
            opening, closing = protocols.STREAMS[protocol](reply, number)
            kind, data = (
                "text/event-stream",
                b"".join(protocols.encode(protocol, event) for event in [*opening, *closing]),
            )
        else:
            kind, data = "application/json", json.dumps(whole).encode()
        return 200, kind, data.replace(b'"id": "resp"', b'"id": "resp_%d"' % number)

    def _with_history(self, body):
        given = (
            [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        )
        stored = [self._items[item["id"]] if item.get("id") else item for item in given]
        before = self._histories[earlier] if (earlier := body.get("previous_response_id")) else []
        return body | {"input": [*before, *stored]}


def _refusal(text):
    return (
        400,
        "application/json",
        json.dumps({"error": {"type": "invalid_request_error", "message": text}}).encode(),
    )
