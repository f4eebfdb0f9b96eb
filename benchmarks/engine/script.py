"""What the provider answers, and the proof that a client did the whole job.

A question names its job and size, as in "Job call of 60". Size 0 only opens a client's connection.
"""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.engine.jobs import SUB_AGENT_WAIT, Job
from benchmarks.engine.peers import SCORE, TITLE, Client
from tests.support import protocols
from tests.support.provider import Reply, Request, ScriptedProvider, call

_QUESTION = re.compile(r"Job (\w+) of (\d+)")


class ClientFailedError(Exception):
    pass


def expect(holds: bool, fault: str) -> None:
    if not holds:
        raise ClientFailedError(fault)


def respond(client: Client, request: Request) -> Reply:
    kind, size = _asked(request)
    done = len(request.results)
    if kind == "call" and done < size:
        reply = call("add", a=done, b=1000)
    elif kind == "fan" and done < size:
        reply = Reply(calls=[("Worker", {"message": f"Job wait of {size}"})] * size)
    elif "submit" in request.tools:  # how DSPy's agents end
        reply = call("submit", answer="".join(_pieces(kind, size)))
    else:
        before, after = client.frame(kind == "typed")
        pieces = [piece for piece in (before, *_pieces(kind, size), after) if piece]
        reply = Reply(pieces, delay=SUB_AGENT_WAIT if kind == "wait" else 0)
    return as_asked(request, reply)


def as_asked(request: Request, reply: Reply) -> Reply:
    return reply if request.is_streamed else whole(request, reply)


def verify(job: Job, provider: ScriptedProvider, outcome: dict[str, Any], home: Path) -> None:
    seen = [request for request in provider.requests if _asked(request)[1] == job.size]
    expect(len(seen) == job.model_calls, f"{len(seen)} model calls in place of {job.model_calls}")
    expect(all(request.protocol == job.protocol for request in seen), "another protocol was spoken")
    text = "".join(_pieces(job.kind, job.size))
    answer = {"title": TITLE, "answer": text, "score": SCORE} if job.kind == "typed" else text
    answers = outcome["answers"]
    expect(answers == [answer] * (job.size if job.kind == "tasks" else 1), f"the answer was {answers!s:.200}")
    if job.kind == "call":
        sums = [re.findall(r"\d+", result) for result in seen[-1].results]
        expect(sums == [[str(1000 + number)] for number in range(job.size)], "the tool's results were wrong")
    if job.streams:
        pieces = outcome["pieces"]
        expect(text in "".join(pieces), "the callback did not get the whole text")
        expect(len(pieces) >= 0.99 * job.size, f"the callback got only {len(pieces)} pieces")


def _asked(request: Request) -> tuple[str, int]:
    question = next(filter(None, (_QUESTION.search(message["text"]) for message in request.messages)))
    return question[1], int(question[2])


def _pieces(kind: str, size: int) -> list[str]:
    """They differ, since litellm takes a long run of equal chunks for a fault."""
    words = size - 1 if kind in ("chunk", "typed") else 0
    return [*(f"w{number % 1000} " for number in range(words)), "Done."]


def whole(request: Request, reply: Reply) -> Reply:
    """A reply that is not streamed, with all the fields that strict peers want."""
    if request.protocol == "gemini":  # it has the form of a stream's last event
        _, (body,) = protocols.STREAMS["gemini"](reply, 0)
        if not reply.calls:
            body["candidates"][0]["content"]["parts"] = [{"text": "".join(reply.pieces)}]
    else:
        body = protocols.WHOLE[request.protocol](reply, len(request.results))
    if request.protocol == "openai":
        body |= {"object": "chat.completion", "created": 1, "model": request.body["model"]}
    return Reply(raw=json.dumps(body), headers={"Content-Type": "application/json"}, delay=reply.delay)
