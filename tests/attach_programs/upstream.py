"""One scripted model for all the programs. It answers by what a request holds, so an edit shows in the report."""

import itertools
import json
import re

from aiohttp import web

from tests.support import protocols
from tests.support.provider import Reply, Request, ScriptedProvider, as_json, call

_SCHEMA_KEYS = re.compile(r'"type": "json_schema"|"response_?mime_?type": "application/json"', re.IGNORECASE)


def respond(request):
    said = "\n".join([request.system, *(message["text"] for message in request.messages)])
    label = "Final Answer: " if "`Final Answer`" in said else ""  # Ax reads labelled fields
    if "You are Writer" in said and "You are Planner" not in request.system:  # Ax lists its sub-agents
        facts = {city: fact for fact, city in re.findall(r"(-?\d+ degrees in (\w+))", said)}
        report = f"Report: {' and '.join(facts.values()) or 'nothing'}"
        if "final_result" in request.tools:
            return call("final_result", report=report)
        return (
            as_json(report=report) if _SCHEMA_KEYS.search(json.dumps(request.body)) else Reply(label + report)
        )
    if not request.results:
        cities = re.findall(r"Oslo|Bergen", said) or ["Oslo"]
        if "ask_scout" in request.tools:
            return Reply(
                calls=[("ask_scout", {"input": f"What is the weather in {each}?"}) for each in cities]
            )
        return call("weather", city=cities[0])
    writer = next((name for name in request.tools if "writer" in name.lower()), None)
    if writer and len(request.results) == 1:
        return call(writer) if writer.startswith("transfer") else call(writer, notes=request.results[0])
    report = re.search(r"Report: [\w -]+", request.results[-1])
    return Reply(label + (report[0] if report else "\n".join(request.results)))


class Upstream(ScriptedProvider):
    """It stores responses, their items and threads, and refuses an id that it did not give, as providers do."""

    def __init__(self):
        super().__init__()
        self.respond, self._numbers = respond, itertools.count(1)
        self._histories, self._items, self._threads = {}, {}, {}

    async def _serve(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        status, kind, body = self.answer(http.path_qs, headers, await http.read())
        return web.Response(status=status, content_type=kind, body=body)

    def answer(self, path, headers, data):
        body, protocol = json.loads(data), protocols.protocol_of(path.partition("?")[0])
        try:
            body = self._with_history(body) if protocol == "responses" else self._with_thread(body)
        except KeyError as error:
            return _refusal(f"{error} was not found")
        request = Request(path, headers, body, protocol)
        self.requests.append(request)
        if fault := self.refusal(request):
            return _refusal(fault)
        reply, number = self.respond(request), next(self._numbers)
        whole = protocols.WHOLE[protocol](reply, number)
        if protocol == "responses":
            self._histories[f"resp_{number}"] = [*body["input"], *whole["output"]]
            self._items |= {item["id"]: item for item in whole["output"]}
        elif "thread" in body:
            said = {"role": "assistant", "content": whole["content"]}
            self._threads[f"msg_{number}"] = body | {"messages": [*body["messages"], said]}
        if request.is_streamed:
            opening, closing = protocols.STREAMS[protocol](reply, number)
            kind, data = (
                "text/event-stream",
                b"".join(protocols.encode(protocol, event) for event in [*opening, *closing]),
            )
        else:
            kind, data = "application/json", json.dumps(whole).encode()
        return 200, kind, re.sub(rb'"id": "(resp|msg)"', rb'"id": "\1_%d"' % number, data)

    def _with_thread(self, body):
        if not (earlier := body.get("thread", {}).get("previous_message_id")):
            return body
        if "system" in body or "tools" in body:
            raise KeyError("a thread without a system prompt and tools")
        held = self._threads.pop(earlier)
        return held | body | {"messages": [*held["messages"], *body["messages"]]}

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
