"""An attachment that only listens, with the test as its program, and a program to run under the command."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import aiohttp

from axcrew_tui.engine.attach.attachment import Attachment, AttachOptions
from axcrew_tui.engine.attach.routes import VARIABLES
from axcrew_tui.engine.core.tree import StepTree
from axcrew_tui.engine.history.recorder import Recorder
from axcrew_tui.engine.history.store import Store
from tests.support.waiting import until

KEY = "sk-program-0123456789abcdef"


def point_at(monkeypatch, url):
    """So that no call can go to a provider's own host."""
    for provider, names in VARIABLES.items():
        for name in names:
            monkeypatch.setenv(name, f"{url}/v1" if provider == "openai" else url)


class Rig:
    def __init__(self, attachment, http):
        self.attachment, self.http, self.events = attachment, http, []
        attachment.events.subscribe(self.events.append)

    @property
    def url(self):
        return self.attachment.addresses["OPENAI_BASE_URL"]

    def post(self, messages, tools=(), *, seconds=None, **more):
        specs = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in tools]
        body = {"model": "gpt-4.1", "messages": messages, **({"tools": specs} if specs else {}), **more}
        headers, timeout = {"Authorization": f"Bearer {KEY}"}, aiohttp.ClientTimeout(seconds)
        return self.http.post(f"{self.url}/chat/completions", json=body, headers=headers, timeout=timeout)

    async def ask(self, messages, tools=(), **more):
        async with self.post(messages, tools, **more) as response:
            response.raise_for_status()
            return (await response.json())["choices"][0]["message"]

    async def agent(self, system, question, history=None, **functions):
        """The usual loop. `history` gets the turn's messages."""
        history = [] if history is None else history
        history.append({"role": "user", "content": question})
        while True:
            history.append(
                reply := await self.ask([{"role": "system", "content": system}, *history], functions)
            )
            if not reply.get("tool_calls"):
                return reply["content"]
            history += await asyncio.gather(*(_result(call, functions) for call in reply["tool_calls"]))

    def of(self, kind):
        return [event for event in self.events if type(event) is kind]

    @property
    def steps(self):
        return StepTree(self.events)

    @property
    def outline(self):
        return [
            f"{each.id} {'model' if each.kind == 'model' else each.name}" for each in self.steps.in_order()
        ]

    @property
    def recording(self):
        return Store().recording(self.end.task)


async def _result(call, functions):
    result = functions[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    result = await result if asyncio.iscoroutine(result) else result
    return {"role": "tool", "tool_call_id": call["id"], "content": result}


@asynccontextmanager
async def listening(playback=None, **options):
    attachment, store = Attachment([], AttachOptions(**options), playback), Store()
    Recorder(store, attachment).watch(attachment.conversation)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        rig, running = Rig(attachment, http), asyncio.create_task(attachment.run())
        try:
            await until(lambda: rig.events)
            yield rig
        finally:
            attachment.stop()
            rig.end = await running
            store.close()


_PROGRAM = """
import datetime, http.client, json, os, sys, urllib.parse

url, key = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"]), os.environ["OPENAI_API_KEY"]
tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("weather", "mail")]
system = f"You are Planner. It is {datetime.datetime.now()}. {os.environ.get('STYLE', 'Be brief.')}"
messages = [{"role": "system", "content": system}, {"role": "user", "content": "Weather in Oslo?"}]
while True:
    connection = http.client.HTTPConnection(url.netloc)
    body = json.dumps({"model": "gpt-4.1", "messages": messages, "tools": tools})
    connection.request("POST", url.path + "/chat/completions", body, {"Authorization": f"Bearer {key}"})
    reply = json.load(connection.getresponse())
    if "error" in reply:
        sys.exit(reply["error"]["message"])
    messages.append(message := reply["choices"][0]["message"])
    if not message.get("tool_calls"):
        break
    for call in message["tool_calls"]:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        print("ran", name)
        result = f"12 degrees in {arguments['city']}" if name == "weather" else f"sent {arguments['text']}"
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
print(message["content"])
"""


def program(write):
    """The command of an agent with two tools, which needs no library and so starts at once."""
    return [sys.executable, "-S", str(write("agent.py", _PROGRAM))]
