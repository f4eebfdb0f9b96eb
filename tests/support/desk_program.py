"""A help desk that calls a model by plain HTTP, so it starts quickly: desk_program.py PROTOCOL MESSAGE…

PROMPT is its system prompt, in which {now} is the time. With TOOL set, it can look up an order, and
with TYPED it asks for JSON.
"""

import json
import os
import sys
from datetime import datetime
from pathlib import Path
from urllib.request import Request, urlopen

protocol, *questions = sys.argv[1:]
system = os.environ["PROMPT"].replace("{now}", datetime.now().isoformat())
key = os.environ.get("DESK_KEY", "")


def post(variable, path, headers, body):
    data = json.dumps(body, indent=3).encode()
    headers["Content-Type"] = "application/json"
    with urlopen(Request(os.environ[variable] + path, data, headers)) as reply:
        return json.load(reply)


def chat(question):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    body = {"model": "gpt-4.1", "messages": messages, "temperature": 0.25}
    if os.environ.get("TOOL"):
        schema = {"type": "object", "properties": {"id": {"type": "string"}}}
        body["tools"] = [{"type": "function", "function": {"name": "order", "parameters": schema}}]
    if os.environ.get("TYPED"):
        shape = {"name": "ticket", "schema": {"type": "object", "properties": {"team": {"type": "string"}}}}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    while True:
        reply = post("OPENAI_BASE_URL", "/chat/completions", {"Authorization": f"Bearer {key}"}, body)
        messages.append(message := reply["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            with Path("lookups").open("a") as file:
                print(call["function"]["arguments"], file=file)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "sent on Monday"})


def responses(question):
    body = {"model": "gpt-4.1", "instructions": system, "input": question}
    reply = post("OPENAI_BASE_URL", "/responses", {"Authorization": f"Bearer {key}"}, body)
    return reply["output"][-1]["content"][0]["text"]


def anthropic(question):
    messages = [{"role": "user", "content": question}]
    body = {"model": "claude-haiku-4-5", "max_tokens": 99, "system": system, "messages": messages}
    return post("ANTHROPIC_BASE_URL", "/v1/messages", {"x-api-key": key}, body)["content"][0]["text"]


def gemini(question):
    contents = [{"role": "user", "parts": [{"text": question}]}]
    body = {"systemInstruction": {"parts": [{"text": system}]}, "contents": contents}
    path = "/v1beta/models/gemini-2.5-flash:generateContent"
    reply = post("GOOGLE_GEMINI_BASE_URL", path, {"x-goog-api-key": key}, body)
    return reply["candidates"][0]["content"]["parts"][0]["text"]


ask = {"openai": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}[protocol]
for question in questions or sys.stdin:
    print(ask(question.strip()), flush=True)
