"""An agent's loop in the chat protocol, with the standard library alone, so that it adds little of its own.

As a script, it holds one conversation of as many calls as its argument says.
"""

import json
import os
import sys
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPResponse
from time import perf_counter
from typing import Any
from urllib.parse import urlsplit

MODEL = "gpt-4.1"
KEY = f"sk-{os.urandom(32).hex()}"  # LiteLLM's proxy starts only with a strong one
_SYSTEM = "You are Clerk. " + "Look each order up before you answer, and quote only what the tools say. " * 28
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Gives the {name} of an order, as the warehouse last reported it.",
            "parameters": {"type": "object", "properties": {"order": {"type": "string"}}},
        },
    }
    for name in ("status", "price", "address", "weight", "courier")
]


def result_for(order: str) -> str:
    return f"Order {order} is packed. " + "It leaves the warehouse with the next van. " * 11


class Program:
    def __init__(self, url: str) -> None:
        self._address = urlsplit(url)
        self._connection = HTTPConnection(self._address.netloc, timeout=120)
        self.seconds: list[float] = []  # of each call, until its last byte

    def close(self) -> None:
        self._connection.close()

    def converse(self, name: str, calls: int, *, streams: bool) -> str:
        """The answer, after a tool call in each reply but the last."""
        messages: list[dict[str, Any]] = [{"role": "user", "content": f"Job {name} of {calls}"}]
        while True:
            body = self.body_for(messages, streams=streams)
            started = perf_counter()
            data = self.post(body).read()
            self.seconds.append(perf_counter() - started)
            reply = _joined(data) if streams else json.loads(data)["choices"][0]["message"]
            if not reply.get("tool_calls"):
                return reply["content"]
            (call,) = reply["tool_calls"]
            result = result_for(json.loads(call["function"]["arguments"])["order"])
            messages.append({"role": "assistant", "content": reply["content"], "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    def body_for(self, messages: list[dict[str, Any]], *, streams: bool) -> bytes:
        history = [{"role": "system", "content": _SYSTEM}, *messages]
        return json.dumps({"model": MODEL, "messages": history, "tools": _TOOLS, "stream": streams}).encode()

    def post(self, body: bytes) -> HTTPResponse:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
        self._connection.request("POST", f"{self._address.path}/chat/completions", body, headers)
        response = self._connection.getresponse()
        if response.status != 200:
            raise OSError(f"status {response.status}: {response.read(300)!r}")
        return response


def deltas_in(lines: Any) -> Iterator[dict[str, Any]]:
    for line in lines:
        if line.startswith(b"data: {"):
            yield from (choice["delta"] for choice in json.loads(line[6:])["choices"])


def _joined(data: bytes) -> dict[str, Any]:
    deltas = list(deltas_in(data.splitlines()))
    reply: dict[str, Any] = {"content": "".join(delta.get("content") or "" for delta in deltas)}
    if pieces := [piece for delta in deltas for piece in delta.get("tool_calls") or ()]:
        arguments = "".join(piece["function"]["arguments"] for piece in pieces)
        function = {"name": pieces[0]["function"]["name"], "arguments": arguments}
        reply["tool_calls"] = [{"id": pieces[0]["id"], "type": "function", "function": function}]
    return reply


if __name__ == "__main__":
    program = Program(os.environ["OPENAI_BASE_URL"])
    answer = program.converse("long", int(sys.argv[1]), streams=True)
    print(json.dumps({"answer": answer, "seconds": sum(program.seconds)}))
