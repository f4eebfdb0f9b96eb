"""OpenAI's SDK, in the chat protocol: a loop by hand, with the Writer as a tool."""

import json

from openai import OpenAI

client = OpenAI()


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


def ask_writer(notes: str) -> str:
    """Has the writer report the notes."""
    messages = [
        {"role": "system", "content": "You are Writer. Report the weather in one line."},
        {"role": "user", "content": notes},
    ]
    stream = client.chat.completions.create(model="gpt-4.1", messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


def described(function, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {
        "type": "function",
        "function": {"name": function.__name__, "description": function.__doc__, "parameters": schema},
    }


functions = {"weather": weather, "ask_writer": ask_writer}
tools = [described(weather, "city"), described(ask_writer, "notes")]
messages = [
    {"role": "system", "content": "You are Planner. Look up the weather, and have the writer report it."},
    {"role": "user", "content": "What is the weather in Oslo?"},
]
while True:
    message = (
        client.chat.completions.create(model="gpt-4.1", messages=messages, tools=tools).choices[0].message
    )
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = functions[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(message.content)
