"""The floor: the least that a client which always streams, as we do, must do."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from harness import IS_TYPED, JOB, STREAMS, Ask, OnChunk, serve, tool_result


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def ask(question: str, on_chunk: OnChunk) -> object:
            messages = [{"role": "user", "content": question}]
            while True:
                pieces, call = [], None
                body = {"model": JOB.model, "stream": True, "messages": messages}
                async with session.post(f"{JOB.url}/chat/completions", json=body) as response:
                    async for line in response.content:
                        if not (line.startswith(b"data: {") and (choices := json.loads(line[6:])["choices"])):
                            continue
                        if piece := choices[0]["delta"].get("content"):
                            pieces.append(piece)
                            if STREAMS:
                                on_chunk(piece)
                        for part in choices[0]["delta"].get("tool_calls", ()):
                            if call:
                                call["function"]["arguments"] += part["function"]["arguments"]
                            call = call or part
                if not call:
                    return json.loads("".join(pieces)) if IS_TYPED else "".join(pieces)
                result = tool_result(call["id"], call["function"]["arguments"])
                messages += [{"role": "assistant", "tool_calls": [call]}, result]

        yield ask


serve(open_agent)
