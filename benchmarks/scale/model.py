"""The scripted provider, in a process of its own. A message says what it is to do."""

import json
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection

from benchmarks.scale.inputs import Inputs
from tests.support.provider import Reply, Request, ScriptedProvider, as_json, call
from tests.support.teaching import role_of

_CHUNK = 1000  # characters


def respond(provider: ScriptedProvider, inputs: Inputs, request: Request) -> Reply:
    """`call TOOL N` calls it N times, `fan AGENT N` does so in one reply, and `echo TEXT` says it back."""
    provider.requests[-1] = None  # they would fill the memory, and their count still numbers the calls
    if role_of(request) == "judge":
        return as_json(shares=[{"agent": "Helper", "reason": inputs.text(12), "share": 1}])
    if role_of(request) == "reflector":
        return as_json(diagnosis=inputs.text(12), insight=inputs.text(15), bulletTags=[])
    if role_of(request) == "curator":
        return Reply(json.dumps({"operations": [{"type": "ADD", "content": inputs.text(15)}]}))
    asked = max(index for index, message in enumerate(request.messages) if message["role"] == "user")
    made = (len(request.messages) - asked) // 2
    match request.messages[asked]["text"].split(" ", 2):
        case ["call", tool, times] if made < int(times):
            return call(tool, query=inputs.text(3))
        case ["fan", tool, times] if not made:
            return Reply(calls=[(tool, {"message": inputs.text(10)}) for _ in range(int(times))])
        case ["echo", *_]:
            text = request.last
            return Reply([text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)])
    return Reply([f"{inputs.text(10)} " for _ in range(3)])


def _serve(pipe: Connection) -> None:
    provider = ScriptedProvider()
    provider.respond = partial(respond, provider, Inputs("model"))
    pipe.send(provider.url)
    pipe.recv()


@contextmanager
def provider_process() -> Iterator[str]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
