"""What an attached program's requests and replies hold beside texts and calls, and what is odd in them."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axcrew_tui.engine.attach import wire
from axcrew_tui.engine.core.messages import Message, ToolCall
from axcrew_tui.engine.core.usage import Usage

PATHS = {
    "openai": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages?beta=true",
    "gemini": "/v1beta/models/gemini-3-pro:generateContent",
}
CACHE = {"cache_control": {"type": "ephemeral"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SEARCH = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "q"}}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
FUNCTION = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "c",
    "name": "add",
    "arguments": '{"a":1}',
    "status": "completed",
}
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
# A reply in each protocol that thinks "Hm.", and calls add(a=1), with the signs of what an edit must keep.
REPLIES = {
    "openai": ({"id": "r", "choices": [{"finish_reason": "tool_calls", "message": {"reasoning_content": "Hm.", "tool_calls": [{"id": "c", "function": {"name": "add", "arguments": '{"a":1}'}, **SIGNED}]}}], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}, ['"thought_signature": "c2ln"']),
    "responses": ({"id": "r", "status": "completed", "output": [REASONING | {"encrypted_content": "c2ln"}, FUNCTION], "usage": {"input_tokens": 5, "output_tokens": 2}}, ['"encrypted_content": "c2ln"']),
    "anthropic": ({"id": "r", "type": "message", "stop_reason": "tool_use", "content": [THOUGHT, SEARCH, {"type": "tool_use", "id": "c", "name": "add", "input": {"a": 1}}], "usage": {"input_tokens": 5, "output_tokens": 2}}, [json.dumps(THOUGHT), json.dumps(SEARCH)]),
    "gemini": ({"responseId": "r", "candidates": [{"finishReason": "STOP", "content": {"parts": [{"text": "Hm.", "thought": True}, {"functionCall": {"id": "c", "name": "add", "args": {"a": 1}}, "thoughtSignature": "c2ln"}]}}], "usageMetadata": {"promptTokenCount": 5, "totalTokenCount": 7}}, ['"thoughtSignature": "c2ln"']),
}  # fmt: skip


def asked(protocol, streams=False, **data):
    path = (
        PATHS[protocol].replace(":generateContent", ":streamGenerateContent?alt=sse")
        if streams
        else PATHS[protocol]
    )
    extra = {"stream": True, "stream_options": {"include_usage": True}} if streams else {}
    return wire.parse_request("POST", path, json.dumps(data | extra).encode())


def read(request, body, status=200, size=7, **listeners):
    reader, data = (
        wire.ReplyReader(request, status, **listeners),
        body if isinstance(body, bytes) else json.dumps(body, indent=1).encode(),
    )
    for at in range(0, len(data), size):
        reader.feed(data[at : at + size])
    return reader.finish()


def test_only_model_calls_are_recognised():
    assert [wire.protocol_of("POST", f"/secret{path}") for path in PATHS.values()] == list(PATHS)
    others = [
        "/v1/embeddings",
        "/v1/messages/count_tokens",
        "/v1/threads/t/messages",
        "/v1/responses/r/cancel",
        "/v1beta/models/m:countTokens",
        "/x?y=/responses",
    ]
    assert not any(wire.protocol_of("POST", path) for path in others)
    assert wire.protocol_of("GET", "/v1/chat/completions") is None
    for body in (b"", b"[]", b"\xff{", b"[" * 100_000, b'{"background": true}'):
        assert wire.parse_request("POST", "/v1/responses", body) is None


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("protocol", PATHS)
def test_an_edited_reply_keeps_what_is_signed(protocol, streams):
    body, signs = REPLIES[protocol]
    reply = read(asked(protocol), body)
    assert (reply.id, reply.usage, reply.fault, reply.message.thinking) == ("r", Usage(5, 2), None, "Hm.")
    assert [(call.id, call.name, call.arguments) for call in reply.message.tool_calls] == [
        ("c", "add", {"a": 1})
    ]

    edited = replace(reply.message, content="Ünd so", tool_calls=(ToolCall("c", "add", {"a": 2}),))
    request, deltas = asked(protocol, streams), []
    written = wire.write_reply(request, edited, reply.usage).body
    again = read(request, written, on_text=deltas.append)
    assert (again.message.text, again.message.tool_calls, again.usage) == (
        "Ünd so",
        edited.tool_calls,
        reply.usage,
    )
    assert (again.message.thinking, again.fault, "".join(deltas)) == ("Hm.", None, "Ünd so")
    assert all(sign in json.dumps(again.output) for sign in signs)
    assert read(request, written[: len(written) // 2]).fault.kind == "connection"
    for other in PATHS.keys() - {protocol}:
        assert b"c2ln" not in wire.write_reply(asked(other), edited).body


@pytest.mark.parametrize("protocol", PATHS)
def test_errors_are_read_and_a_plain_reply_keeps_nothing(protocol):
    request = asked(protocol, True)
    assert read(request, wire.write_error(request, 429, "Slow down").body, 429).fault.kind == "rate_limit"
    assert (
        "Slow down"
        in read(request, wire.keep_alive(request) + wire.stream_error(request, 429, "Slow down")).fault.detail
    )
    assert read(request, b"<html>Hello</html>").fault
    text = "\n<think>Kept</think> as it is"
    message = wire.write_reply(request, Message("assistant", text)).reply.message
    assert (message.text, message.private) == (text, {})


def test_a_reply_that_was_cut_off_is_replayed_so():
    reply = read(
        asked("anthropic"),
        {"type": "message", "stop_reason": "max_tokens", "content": [{"type": "text", "text": "Once"}]},
    )
    assert wire.write_reply(asked("anthropic", True), reply.message).reply.finish_reason == "max_tokens"
    finished = replace(reply.message, content="Once upon a time.")
    assert wire.write_reply(asked("anthropic"), finished).reply.finish_reason == "end_turn"


def test_geminis_stream_may_be_an_array_and_its_chat_keeps_each_chunk_as_a_turn():
    request = wire.parse_request("POST", "/v1beta/models/m:streamGenerateContent", b"{}")
    chunks = [
        {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]} for text in ("On", "ce")
    ]
    reply = read(request, [*chunks, {"candidates": [{"finishReason": "STOP"}]}])
    assert (reply.message.text, reply.fault) == ("Once", None)
    assert json.loads(wire.write_reply(request, reply.message).body)[0]["candidates"][0]["content"][
        "parts"
    ] == [{"text": "Once"}]
    history = asked("gemini", contents=[chunk["candidates"][0]["content"] for chunk in chunks])
    assert history.request.messages == (Message("assistant", "Once"),)


def test_a_patch_changes_the_least():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}
    use = {"type": "tool_use", "id": "c", "name": "add", "input": {"a": 1}, **CACHE}
    result = {
        "type": "tool_result",
        "tool_use_id": "c",
        "is_error": True,
        "content": [{"type": "text", "text": "No"}, image],
        **CACHE,
    }
    data = {
        "system": [{"type": "text", "text": "One", **CACHE}, {"type": "text", "text": "Two", **CACHE}],
        "messages": [{"role": "user", "content": [image, {"type": "new"}, {"type": "text", "text": "Hi", **CACHE}]}, {"role": "assistant", "content": [THOUGHT, use]}, {"role": "user", "content": [result, {"type": "text", "text": "Well?"}]}],
        "unknown": [1],
    }  # fmt: skip
    native = asked("anthropic", **data)
    user, reply, failed, last = native.request.messages
    assert (user.content[0]["image_url"]["url"], failed.images[0]) == ("data:image/png;base64,AA==",) * 2
    assert (failed.is_error, last.text) == (True, "Well?")
    edits = {
        0: replace(user, content="Ho"),
        1: replace(reply, tool_calls=(ToolCall("c", "add", {"a": 2}),)),
        2: replace(failed, content="Yes"),
    }
    expected = (
        json.dumps(data)
        .replace('"Hi"', '"Ho"')
        .replace('"a": 1', '"a": 2')
        .replace('"No"', '"Yes"')
        .replace('"is_error": true, ', "")
    )
    assert native.with_messages(edits).with_system("One\n\nToo").data == json.loads(
        expected.replace("Two", "Too")
    )
    assert native.with_system_suffix("Three").data == data | {
        "system": [*data["system"], {"type": "text", "text": "Three"}]
    }


@pytest.mark.parametrize(
    ("response", "text", "edit", "edited"),
    [
        ({"result": 3}, "3", "4", {"result": 4}),
        ({"output": "3"}, "3", "4", {"output": "4"}),
        ({"name": "add", "content": "3"}, "3", "four", {"name": "add", "content": "four"}),
        ({"a": 1, "b": 2}, '{"a": 1, "b": 2}', '{"a": 2}', {"a": 2}),
        ({"error": "No"}, "Error: No", "Yes", {"output": "Yes"}),
    ],
)
def test_a_result_for_gemini_keeps_its_shape(response, text, edit, edited):
    call = {"role": "model", "parts": [{"function_call": {"name": "add"}}]}
    native = asked(
        "gemini", contents=[call, {"parts": [{"function_response": {"name": "add", "response": response}}]}]
    )
    assert native.request.messages[1] == Message("tool", text, call_id="call00000")
    signed, result = (
        turn["parts"][0] for turn in native.with_messages({1: Message("tool", edit)}).data["contents"]
    )
    assert result["function_response"]["response"] == edited
    assert signed["thoughtSignature"] == "skip_thought_signature_validator"


def test_a_stored_history_is_rebuilt_and_goes_inline_only_when_it_must():
    store, result = wire.ResponseStore(), {"type": "function_call_output", "call_id": "c", "output": "3"}
    first = store.expand(asked("responses", input="Add"))
    reply = read(first, {"id": "resp_1", "status": "completed", "output": [REASONING, FUNCTION]})
    store.remember(first, reply)
    user = {"role": "user", "content": "Add"}

    given = asked("responses", previous_response_id="resp_1", input=[result])
    second = store.expand(given)
    assert ([message.role for message in second.request.messages], second.body) == (
        ["user", "assistant", "tool"],
        given.body,
    )
    assert second.with_system_suffix("More").with_model("o").data == given.data | {
        "instructions": "More",
        "model": "o",
    }
    assert second.with_messages({2: Message("tool", "4")}).data == {
        "input": [user, REASONING, FUNCTION, result | {"output": "4"}]
    }

    ours = wire.write_reply(first, reply.message).reply
    store.remember(first, ours)
    references = [{"type": "item_reference", "id": item["id"]} for item in ours.output]
    inline = {"input": [user, {key: value for key, value in FUNCTION.items() if key != "id"}, result]}
    for data in (
        {"previous_response_id": ours.id, "input": [result]},
        {"input": [user, *references, result]},
        {"input": [user, *ours.output, result]},
    ):
        third = store.expand(asked("responses", **data))
        assert (json.loads(third.body), third.request.messages) == (inline, second.request.messages)
        assert json.loads(third.with_system("New").body) == inline | {"instructions": "New"}


NAMES = (
    "messages input contents parts role content type text system tools tool_calls function name id arguments output "
    "user assistant model tool tool_use tool_result function_call function_call_output functionCall functionResponse "
    "response source image_url systemInstruction instructions tool_choice choices delta message candidates usage"
)
WORDS = st.sampled_from([*NAMES.split(), chr(0xD800)])
ODD = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


def spoiled(value, draw):
    """The value with one of its inner values replaced."""
    if not (value and isinstance(value, dict | list)) or not draw(st.integers(0, 5)):
        return draw(ODD)
    copy, key = (
        value.copy(),
        draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))),
    )
    copy[key] = spoiled(value[key], draw)
    return copy


@settings(max_examples=100, deadline=None, database=None, derandomize=True)
@given(st.sampled_from(list(PATHS)), st.data())
def test_odd_requests_and_replies_never_raise(protocol, data):
    body = REPLIES[protocol][0]
    parts = read(asked(protocol), body).output
    history = {
        "openai": {"messages": [{"role": "system", "content": "S"}, {"role": "assistant", "tool_calls": parts[:1]}, {"role": "tool", "tool_call_id": "c", "content": "3"}]},
        "responses": {"input": [{"role": "developer", "content": "S"}, *parts, {"type": "function_call_output", "call_id": "c", "output": "3"}]},
        "anthropic": {"messages": [{"role": "assistant", "content": parts}, {"role": "user", "content": [{"type": "tool_result", "content": "3"}]}]},
        "gemini": {"contents": [{"role": "model", "parts": parts}, {"parts": [{"functionResponse": {"name": "add", "response": {"result": 3}}}]}]},
    }[protocol]  # fmt: skip
    odd = {key: spoiled(value, data.draw) for key, value in history.items()}
    native = wire.ResponseStore().expand(
        asked(protocol, **odd, tools=data.draw(ODD), tool_choice=data.draw(ODD))
    )
    edits = {at: replace(message, content="New") for at, message in enumerate(native.request.messages)}
    patched = native.with_messages(edits).with_system_suffix("More")
    assert patched.request.system.endswith("More")
    assert [message.text for message in patched.request.messages] == ["New"] * len(edits)
    reply = read(native, spoiled(body, data.draw), size=1000)
    assert (
        wire.write_reply(asked(protocol, True), replace(reply.message, content="New")).reply.message.text
        == "New"
    )


def test_a_conversation_is_rebuilt_and_goes_inline_from_our_first_reply_on():
    store, user = wire.ResponseStore(), {"role": "user", "content": "Add"}
    result = {"type": "function_call_output", "call_id": "c", "output": "3"}
    first = store.expand(asked("responses", conversation="conv_1", input=[user]))
    store.remember(first, read(first, {"id": "resp_1", "status": "completed", "output": [FUNCTION]}))
    given = asked("responses", conversation={"id": "conv_1"}, input=[result])
    second = store.expand(given)
    assert (second.body, len(second.request.messages)) == (given.body, 3)

    store.remember(second, wire.write_reply(second, Message("assistant", "Three")).reply)
    for count in (5, 7):
        later = store.expand(asked("responses", conversation="conv_1", input=[user]))
        assert (list(later.data), len(later.data["input"])) == (["input"], count)
        store.remember(later, read(later, {"id": "resp_2", "status": "completed", "output": [FUNCTION]}))


def test_a_thread_is_rebuilt_and_a_change_creates_a_new_one():
    store, user = wire.ResponseStore(), {"role": "user", "content": "Add"}
    said = {"role": "assistant", "content": [{"type": "text", "text": "What?"}]}
    created = {"system": "Be brief.", "tools": [{"name": "add"}], "thread": {"type": "create"}}
    first = store.expand(asked("anthropic", **created, messages=[user]))
    store.remember(first, read(first, said | {"id": "msg_1", "type": "message", "stop_reason": "end_turn"}))
    given = asked("anthropic", thread={"type": "continue", "previous_message_id": "msg_1"}, messages=[user])
    second = store.expand(given)
    assert (second.body, second.request.system, len(second.request.tools)) == (given.body, "Be brief.", 1)
    assert second.with_system("New").data == created | {"system": "New", "messages": [user, said, user]}


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic", "gemini"])
def test_a_growing_history_is_read_once_and_rightly(protocol):
    store, key = wire.ResponseStore(), {"responses": "input", "gemini": "contents"}.get(protocol, "messages")
    native = asked(protocol, **{key: [{"role": "user", "content": "Add", "parts": [{"text": "Add"}]}]})
    firsts = []
    for number in range(5):
        reply = Message("assistant", "Next", tool_calls=(ToolCall(f"c{number}", "add", {"a": number}),))
        exchange = reply, Message("tool", str(number), call_id=f"c{number}")
        grown = native.with_messages({}, {2 * number: exchange})
        native = store.expand(wire.parse_request("POST", grown.path, grown.body))
        assert native.request.messages == grown.request.messages
        firsts.append(native.request.messages[0])
    assert firsts[-1] is firsts[-2]
