"""Spans and metrics, in memory and at an OTLP receiver on loopback."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry import metrics, trace
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from axcrew_tui.engine.core.events import Warned
from axcrew_tui.engine.telemetry import export
from axcrew_tui.engine.telemetry.content import Content
from axcrew_tui.engine.telemetry.spans import Spans
from axcrew_tui.engine.telemetry.start import CAPTURE_CONTENT, start_telemetry
from tests.support.provider import Reply, as_json, call
from tests.support.staging import REVIEWER, answer, each_file, files

MANAGER = {"name": "Manager", "definition": "Hush.", "functions": ["Calculate"], "agents": ["Calculator"]}
CALCULATOR = {"name": "Calculator", "signature": "equation:string -> result:number"}
SCRIPT = (
    Reply(calls=[("Calculate", {"expression": "40+2"}), ("Calculator", {"equation": "hush"})]),
    as_json(result=2),
    "Hush, two.",
)


@pytest.fixture
def spans():
    return InMemorySpanExporter()


@pytest.fixture
def tracer(spans):
    tracers = TracerProvider(shutdown_on_exit=False)
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    return tracers.get_tracer("test")


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received[self.path] = self.headers, self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status, server.url = {}, 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def observed(provider, direct, crew):
    """Runs one task with these replies, under telemetry that is started with these arguments."""

    async def run(*replies, variables=None, message="Hush", **arguments):
        provider.script(*replies)
        session = crew(direct, MANAGER, CALCULATOR)
        stop = start_telemetry(session.runner.events, variables or session.runner.variables, **arguments)
        await session.send(message)
        stop()
        return session

    return run


def by_step(spans):
    return {span.attributes.get("axcrew.step.id", span.name): span for span in spans.get_finished_spans()}


@pytest.mark.parametrize(
    "variables",
    [
        {"OTEL_SERVICE_NAME": "x"},
        {"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "True"},
        {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:9", "OTEL_TRACES_EXPORTER": "none"},
    ],
)
def test_without_an_exporter_nothing_is_imported(variables):
    program = f"""
import sys
from axcrew_tui.engine.core.events import EventBus
from axcrew_tui.engine.telemetry.start import start_telemetry
start_telemetry(EventBus(), {variables})()
print("opentelemetry" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


async def test_spans_nest_as_the_steps_do_under_the_callers_span(observed, tracer, spans):
    with tracer.start_as_current_span("caller"):
        session = await observed(*SCRIPT, tracer=tracer)
    found = by_step(spans)
    steps = {span.context.span_id: step for step, span in found.items()}
    assert {step: (span.name, steps[span.parent.span_id]) for step, span in found.items() if span.parent} == {
        "invoke_workflow": ("invoke_workflow", "caller"),
        "1": ("invoke_agent Manager", "invoke_workflow"),
        "1.1": ("chat scripted", "1"),
        "1.2": ("execute_tool Calculate", "1"),
        "1.3": ("invoke_agent Calculator", "1"),
        "1.3.1": ("chat scripted", "1.3"),
        "1.4": ("chat scripted", "1"),
    }
    expected = {
        "gen_ai.provider.name": "openai",
        "gen_ai.agent.name": "Calculator",
        "gen_ai.conversation.id": session.conversation.id,
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
        "axcrew.cost.usd": 0.0002,
    }
    assert found["1.3.1"].attributes.items() >= expected.items()
    assert found["1.3.1"].kind == trace.SpanKind.CLIENT
    assert "hush" not in "".join(span.to_json() for span in found.values()).lower()


async def test_tasks_at_once_have_a_trace_each(provider, direct, crew, tracer, spans):
    provider.respond = lambda request: Reply("Hi", when=lambda: provider.busiest == 3)
    runner = crew(direct).runner
    stop = start_telemetry(runner.events, {}, tracer)
    await asyncio.gather(*(runner.run(runner.new_conversation(), "Hi") for _ in range(3)))
    stop()
    await runner.run(runner.new_conversation(), "Too late")
    pairs = [
        (span.context.trace_id, span.attributes["axcrew.task.id"]) for span in spans.get_finished_spans()
    ]
    assert (len(pairs), len(set(pairs)), len(dict(pairs))) == (9, 3, 3)


async def test_a_failure_gives_its_kind_and_not_its_words(observed, tracer, spans):
    await observed(Reply("busy", status=429), Reply("Hush is not allowed", status=400), tracer=tracer)
    found = by_step(spans)
    outcomes = [
        (span.attributes["error.type"], span.status.is_ok, span.status.description) for span in found.values()
    ]
    assert outcomes == [("provider", False, None)] * 3
    assert [event.attributes["error.type"] for event in found["1.1"].events] == ["rate_limit"]


@pytest.mark.parametrize(("setting", "argument"), [("true", None), ("SPAN_ONLY", None), ("false", True)])
async def test_content_on_request_by_the_conventions_and_without_keys(
    observed, tracer, spans, setting, argument
):
    variables = {CAPTURE_CONTENT: setting, "MY_TOKEN": "sk-1234567890"}
    await observed(
        *SCRIPT, message="Use sk-1234567890", variables=variables, tracer=tracer, capture_content=argument
    )
    found = {step: span.attributes for step, span in by_step(spans).items()}
    question, asked, result, _ = json.loads(found["1.4"]["gen_ai.input.messages"])
    assert question == {"role": "user", "parts": [{"type": "text", "content": "Use [redacted]"}]}
    assert result["parts"] == [
        {"type": "tool_call_response", "id": asked["parts"][0]["id"], "response": "42"}
    ]
    assert json.loads(found["1.4"]["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Hush, two."
    assert found["1.2"]["gen_ai.tool.call.arguments"] == '{"expression":"40+2"}'
    assert "sk-123" not in str([dict(attributes) for attributes in found.values()])
    standard = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}
    assert {
        name for attributes in found.values() for name in attributes if name.startswith("gen_ai")
    } <= standard


async def test_the_argument_overrides_the_variable(observed, tracer, spans):
    await observed("Hi", variables={CAPTURE_CONTENT: "true"}, tracer=tracer, capture_content=False)
    assert "gen_ai.input.messages" not in by_step(spans)["1.1"].attributes


async def test_metrics(observed):
    reader = InMemoryMetricReader()
    meter = MeterProvider([reader], shutdown_on_exit=False).get_meter("test")
    await observed(call("Calculate", expression="1/0"), "No.", meter=meter)
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    tokens = {
        point.attributes["gen_ai.token.type"]: point.sum for point in points["gen_ai.client.token.usage"]
    }
    assert tokens == {"input": 200, "output": 20}
    assert {
        (point.attributes["gen_ai.operation.name"], point.attributes.get("error.type"), point.count)
        for point in points["gen_ai.client.operation.duration"]
    } == {("chat", None, 2), ("execute_tool", "tool", 1), ("invoke_agent", None, 1)}
    assert points["axcrew.cost"][0].value == pytest.approx(0.0004)


async def test_a_collector_named_in_dotenv_gets_both_signals(observed, collector, write, monkeypatch):
    monkeypatch.setattr(export, "CLOSE_SECONDS", 60)
    settings = (
        f"OTEL_EXPORTER_OTLP_ENDPOINT={collector.url}",
        "OTEL_SERVICE_NAME=shop",
        "OTEL_EXPORTER_OTLP_HEADERS=x-team=a",
    )
    write(".env", "\n".join(settings))
    before = trace.get_tracer_provider(), metrics.get_meter_provider()
    session = await observed(*SCRIPT, message="Broken \ud83d", capture_content=True)
    headers, body = collector.received["/v1/traces"]
    (sent,) = ExportTraceServiceRequest.FromString(body).resource_spans
    assert (headers["x-team"], len(sent.scope_spans[0].spans)) == ("a", 7)
    assert {item.key: item.value.string_value for item in sent.resource.attributes}["service.name"] == "shop"
    (measured,) = ExportMetricsServiceRequest.FromString(
        collector.received["/v1/metrics"][1]
    ).resource_metrics
    assert len(measured.scope_metrics[0].metrics) == 3
    assert not session.of(Warned)
    assert "OTEL_SERVICE_NAME" not in os.environ
    assert (trace.get_tracer_provider(), metrics.get_meter_provider()) == before


async def test_an_endpoint_for_one_signal_sends_only_that(observed, collector, monkeypatch):
    monkeypatch.setattr(export, "CLOSE_SECONDS", 60)
    await observed("Hi", variables={"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/mine"})
    assert list(collector.received) == ["/mine"]
    assert b"axcrew-tui" in collector.received["/mine"][1]


async def test_the_console_exporter_leaves_standard_output_alone(observed, capsys, monkeypatch):
    monkeypatch.setattr(export, "CLOSE_SECONDS", 60)
    await observed("Hi", variables={"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "console"})
    out, err = capsys.readouterr()
    assert (out, "chat scripted" in err, "gen_ai.client.token.usage" in err) == ("", True, True)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "over grpc: that exporter is not installed"),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "'zipkin', which is not installed"),
        ({"OTEL_BSP_MAX_QUEUE_SIZE": "-1"}, "could not start"),
        ({}, "not sent"),
    ],
)
async def test_a_problem_is_one_warning_and_the_task_answers(observed, collector, variables, words):
    collector.status = 200 if variables else 401
    session = await observed("Hi", variables=variables | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})
    (warning,) = session.of(Warned)
    assert words in warning.message
    assert session.metrics["requests"]["totalRequests"] == 1


def test_a_silent_collector_does_not_hold_the_process():
    program = """
import os
from axcrew_tui.engine.core.events import EventBus, TaskStarted, Warned
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.telemetry.content import Content
from axcrew_tui.engine.telemetry.spans import Spans
from axcrew_tui.engine.telemetry.start import start_telemetry
bus = EventBus()
bus.subscribe(lambda event: type(event) is Warned and print(event.message))
stop = start_telemetry(bus, dict(os.environ))
bus.emit(TaskStarted("task", "", "A", "conversation", "Hi", {}, 0))
stop()"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600"}
        ended = subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "did not take it in time" in ended.stdout


async def test_a_chat_span_says_where_it_went_and_with_which_settings(provider, direct, crew, tracer, spans):
    provider.script("Hi")
    session = crew(direct, {"name": "Helper", "ai": {"maxTokens": 9, "topP": 0.5, "stopSequences": ["END"]}})
    stop = start_telemetry(session.runner.events, {}, tracer=tracer)
    await session.send()
    stop()
    said = by_step(spans)["1.1"].attributes
    assert f"http://{said['server.address']}:{said['server.port']}" == provider.url
    settings = [said[f"gen_ai.request.{name}"] for name in ("max_tokens", "top_p", "stop_sequences")]
    assert settings == [9, 0.5, ("END",)]


async def test_groups_of_stages_and_functions_are_spans(crew, direct, provider, tracer, spans):
    provider.respond = answer
    session = crew(direct, REVIEWER, functions={"files": files}, stages=each_file())
    session.runner.events.subscribe(Spans(tracer, Content({})).observe)
    await session.send("2")
    found = by_step(spans)
    assert [found[step].name for step in ("1", "2.2", "2.2.1")] == [
        "execute_tool files",
        "invoke_workflow item",
        "invoke_agent Reviewer",
    ]
    assert found["2.2.1"].parent.span_id == found["2.2"].context.span_id
    assert (
        found["2.2"].attributes.items() >= {"axcrew.stage.key": "stages[1]", "axcrew.stage.number": 2}.items()
    )
