"""The real requests of other frameworks are read and patched, and the frameworks take the replies that we write."""

import subprocess
from dataclasses import replace

import pytest

from axcrew_tui.engine.attach import wire
from tests.attach_programs import FACT, PROGRAMS, REPORT, command_of, variables_of
from tests.attach_programs.upstream import Upstream

pytestmark = pytest.mark.frameworks


class Watched(Upstream):
    """The upstream with our layer before it. If it `edits`, it changes a result and writes every reply anew."""

    def __init__(self, edits):
        super().__init__()
        self.edits, self.store, self.calls = edits, wire.ResponseStore(), []

    def answer(self, path, headers, data):
        sent = native = self.store.expand(wire.parse_request("POST", path, data))
        if self.edits:
            results = {at: each for at, each in enumerate(native.request.messages) if each.role == "tool"}
            edits = {at: replace(each, content=each.text.replace("12", "30")) for at, each in results.items()}
            sent = native.with_messages(edits).with_system_suffix("Use Celsius.")
        status, kind, body = super().answer(sent.path, headers, sent.body)
        reader = wire.ReplyReader(native, status)
        reader.feed(body)
        reply = reader.finish()
        if self.edits and not reply.fault:
            status, kind, body, reply = wire.write_reply(native, reply.message, reply.usage)
            body = wire.keep_alive(native) + body
        self.store.remember(native, reply)
        self.calls.append((native, reply))
        return status, kind, body


@pytest.mark.parametrize("edits", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_understood(name, edits, tmp_path, tmp_path_factory, request):
    upstream = Watched(edits)
    request.addfinalizer(upstream.close)
    command, variables = (
        command_of(name, tmp_path_factory.getbasetemp()),
        variables_of(upstream.url, tmp_path),
    )
    done = subprocess.run(
        command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    assert (REPORT.replace("12", "30") if edits else REPORT) in done.stdout.splitlines(), done.stderr
    assert {(native.protocol, reply.fault) for native, reply in upstream.calls} == {(PROGRAMS[name], None)}
    assert all(("Use Celsius." in seen.system) == edits for seen in upstream.requests)

    (first, reply), (second, _), *later = upstream.calls
    assert "You are Planner" in first.request.system
    assert "What is the weather in Oslo?" in first.request.messages[0].text
    assert {tool.name: list(tool.parameters.get("properties", ())) for tool in first.request.tools}[
        "weather"
    ] == ["city"]
    (call,) = reply.message.tool_calls
    assert (call.name, call.arguments) == ("weather", {"city": "Oslo"})
    asked, echo, result = second.request.messages[:3]
    assert (asked, echo.tool_calls, result.call_id, result.text) == (
        first.request.messages[0],
        (call,),
        call.id,
        FACT,
    )
    assert any("You are Writer" in native.request.system for native, _ in later)
