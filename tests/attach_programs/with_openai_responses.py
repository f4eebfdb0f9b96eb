"""OpenAI's SDK, in the Responses protocol: the provider keeps the history, and the Writer is a tool."""

import json

from openai import OpenAI

client = OpenAI()


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


def ask_writer(notes: str) -> str:
    """Has the writer report the notes."""
    stream = client.responses.create(
        model="gpt-4.1",
        instructions="You are Writer. Report the weather in one line.",
        input=notes,
        stream=True,
    )
    return "".join(event.delta for event in stream if event.type == "response.output_text.delta")


def described(function, parameter):
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return {
        "type": "function",
        "name": function.__name__,
        "description": function.__doc__,
        "parameters": schema,
    }


functions = {"weather": weather, "ask_writer": ask_writer}
planner = {
    "model": "gpt-4.1",
    "instructions": "You are Planner. Look up the weather, and have the writer report it.",
    "tools": [described(weather, "city"), described(ask_writer, "notes")],
}
response = client.responses.create(**planner, input="What is the weather in Oslo?")
while calls := [item for item in response.output if item.type == "function_call"]:
    results = [
        {
            "type": "function_call_output",
            "call_id": call.call_id,
            "output": functions[call.name](**json.loads(call.arguments)),
        }
        for call in calls
    ]
    response = client.responses.create(**planner, input=results, previous_response_id=response.id)
print(response.output_text)
