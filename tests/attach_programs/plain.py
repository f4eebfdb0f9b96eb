"""No SDK, so that it starts at once. Its questions are its arguments, or else the lines of its input."""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

PLANNER = "You are Planner. Look up the weather, and have the writer report it."


def weather(city):
    print(f"Looking up {city}")
    with Path("lookups.txt").open("a") as file:
        print(city, file=file)
    return f"12 degrees in {city}"


def ask_writer(notes):
    return turn("You are Writer. Report the weather in one line.", notes, {})


def turn(system, question, functions):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    tools = [
        {"type": "function", "function": {"name": name, "parameters": schema_of(function)}}
        for name, function in functions.items()
    ]
    while True:
        body = {"model": "gpt-4.1", "messages": messages} | ({"tools": tools} if tools else {})
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})) as reply:
            message = json.load(reply)["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"]
        messages.append(message)
        for call in message["tool_calls"]:
            result = functions[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def schema_of(function):
    name = function.__code__.co_varnames[0]
    return {"type": "object", "properties": {name: {"type": "string"}}, "required": [name]}


def questions():
    while True:
        try:
            yield input("Ask: ")
        except EOFError:
            return


for question in sys.argv[1:] or questions():
    print("Answer:", turn(PLANNER, question, {"weather": weather, "ask_writer": ask_writer}))
