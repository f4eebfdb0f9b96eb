"""What we read and write for an attached program, held to the providers' own SDKs over loopback."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.core.usage import Usage
from tests.support.sdk_types import check

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CALLS = (ToolCall("call_1", "weather", {"city": "Oslo"}), ToolCall("call_2", "weather", {"city": "Köln"}))
USAGE = Usage(prompt=30, completion=7, cache_read=10)


class Server(ThreadingHTTPServer):
    """Answers with the next of `replies`: a message, or the status of an error."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.replies, self.requests = f"http://127.0.0.1:{self.server_port}", [], []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = wire.parse_request("POST", self.path, self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply, status, waiting = self.server.replies.pop(0), 200, wire.keep_alive(request) * 2
        if isinstance(reply, Message):
            body = waiting + wire.write_reply(request, reply, USAGE).body
        elif request.is_streamed:
            body = waiting + wire.stream_error(request, reply, "Stopped here.")
        else:
            status, _, body, _ = wire.write_error(request, reply, "Stopped here.")
        self.send_response(status)
        self.send_header("Content-Type", wire.content_type(request))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def chat(url, streams):
    """Each of these holds a conversation as its SDK's manual does, and yields each reply's text and tokens."""
    from openai import OpenAI
    from openai.types.chat import ChatCompletion

    api = OpenAI(base_url=url, api_key="k", max_retries=0).chat.completions
    history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]
    tools = [
        {"type": "function", "function": {"name": "weather", "description": "Today's", "parameters": SCHEMA}}
    ]
    asked = {
        "model": "m",
        "messages": history,
        "tools": tools,
        "max_completion_tokens": 50,
        "tool_choice": "required",
    }
    while True:
        if streams:
            with api.stream(**asked, stream_options={"include_usage": True}) as stream:
                reply = stream.get_final_completion()
        else:
            reply = ChatCompletion.model_validate(api.create(**asked).to_dict())
        message = reply.choices[0].message
        history.append(message.to_dict())
        for call in message.tool_calls or ():
            history.append(
                {
                    "role": "tool",
                    "tool_call_id": call.id,
                    "content": json.loads(call.function.arguments)["city"],
                }
            )
        yield message.content, reply.usage.prompt_tokens


def responses(url, streams):
    from openai import OpenAI
    from openai.types.responses import Response

    api = OpenAI(base_url=url, api_key="k", max_retries=0).responses
    history = [{"role": "user", "content": "Weather?"}]
    tools = [
        {
            "type": "function",
            "name": "weather",
            "description": "Today's",
            "parameters": SCHEMA,
            "strict": False,
        }
    ]
    asked = {
        "model": "m",
        "instructions": "Be brief.",
        "input": history,
        "tools": tools,
        "max_output_tokens": 50,
        "tool_choice": "required",
    }
    while True:
        if streams:
            with api.stream(**asked) as stream:
                events = list(stream)
                reply = stream.get_final_response()
            assert (
                "".join(event.delta for event in events if event.type == "response.output_text.delta")
                == reply.output_text
            )
            for event in events:
                type(event).model_validate(event.to_dict(warnings=False))
        else:
            reply = Response.model_validate(api.create(**asked).to_dict())
        history += reply.output
        for call in (item for item in reply.output if item.type == "function_call"):
            history.append(
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": json.loads(call.arguments)["city"],
                }
            )
        yield reply.output_text, reply.usage.input_tokens


def anthropic(url, streams):
    from anthropic import Anthropic, types

    api = Anthropic(base_url=url, api_key="k", max_retries=0).messages
    history = [{"role": "user", "content": "Weather?"}]
    tools = [{"name": "weather", "description": "Today's", "input_schema": SCHEMA}]
    asked = {
        "model": "m",
        "system": "Be brief.",
        "messages": history,
        "tools": tools,
        "max_tokens": 50,
        "tool_choice": {"type": "any"},
    }
    while True:
        if streams:
            with api.stream(**asked) as stream:
                reply = stream.get_final_message()
        else:
            reply = types.Message.model_validate(api.create(**asked).to_dict())
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": call.input["city"]} for call in calls
        ]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        yield (
            "".join(block.text for block in reply.content if block.type == "text"),
            reply.usage.input_tokens + reply.usage.cache_read_input_tokens,
        )


def gemini(url, streams):
    from google.genai import Client, types

    client = Client(api_key="k", http_options={"base_url": url})
    config = {
        "system_instruction": "Be brief.",
        "tools": [
            {"function_declarations": [{"name": "weather", "description": "Today's", "parameters": SCHEMA}]}
        ],
        "tool_config": {"function_calling_config": {"mode": "ANY"}},
        "max_output_tokens": 50,
    }
    api, asked = client.chats.create(model="m", config=config), "Weather?"
    while True:
        reply = list(api.send_message_stream(asked))[-1] if streams else api.send_message(asked)
        asked = [
            types.Part.from_function_response(name=call.name, response={"result": call.args["city"]})
            for call in reply.function_calls or ()
        ]
        yield (
            "".join(part.text for part in reply.parts if part.text and not part.thought),
            reply.usage_metadata.prompt_token_count,
        )


def sdk_accepts(request):
    if request.protocol == "gemini":
        from google.genai import types

        for turn in (*request.data["contents"], request.data["systemInstruction"]):
            types.Content.model_validate_json(json.dumps(turn))
    elif request.protocol == "anthropic":
        from anthropic.types import MessageParam

        check(json.loads(request.body)["messages"], list[MessageParam])


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("program", [chat, responses, anthropic, gemini])
def test_an_sdk_takes_our_replies_and_errors_and_its_requests_are_read_and_patched(server, program, streams):
    first = Message("assistant", "Let me see ☀", tool_calls=CALLS)
    server.replies += [first, Message("assistant", "Mild."), 400]
    conversation = program(server.url, streams)
    assert [next(conversation), next(conversation)] == [("Let me see ☀", 30), ("Mild.", 30)]
    with pytest.raises(Exception, match="Stopped here"):
        next(program(server.url, streams))

    native = server.requests[1]
    request, results = (
        native.request,
        (Message("tool", "Oslo", call_id="call_1"), Message("tool", "Köln", call_id="call_2")),
    )
    assert (native.model, native.is_streamed, request.system) == ("m", streams, "Be brief.")
    assert request.messages == (Message("user", "Weather?"), first, *results)
    assert [(tool.name, tool.description, tool.parameters) for tool in request.tools] == [
        ("weather", "Today's", SCHEMA)
    ]
    assert (request.settings["max_tokens"], request.settings["tool_choice"]) == (50, "required")

    assert (
        native.with_messages(dict(enumerate(request.messages))).with_system("Be brief.").with_model("m")
        is native
    )
    call = replace(CALLS[1], arguments={"city": "Bonn"})
    edits = {
        0: Message("user", "Rain?"),
        1: Message("assistant", "Hm.", tool_calls=(CALLS[0], call)),
        3: replace(results[1], content="Wet"),
    }
    patched = native.with_messages(edits).with_system_suffix("Use Celsius.").with_model("other")
    sent = wire.parse_request("POST", patched.path, patched.body)
    assert (sent.model, sent.request.system) == ("other", "Be brief.\n\nUse Celsius.")
    assert sent.request.messages == (edits[0], edits[1], results[0], edits[3]) == patched.request.messages
    assert json.loads(native.body) == native.data
    sdk_accepts(sent)

    hidden = (
        Message("assistant", "", tool_calls=(ToolCall("call_3", "weather", {"city": "Rome"}),)),
        Message("tool", "Hot", call_id="call_3"),
    )
    patched = native.with_messages({3: edits[3]}, {0: hidden, 3: hidden})
    sent = wire.parse_request("POST", patched.path, patched.body)
    assert sent.request.messages == (request.messages[0], *hidden, first, results[0], edits[3], *hidden)
    sdk_accepts(sent)
