"""DSPy with its default adapter: `Predict`, `ReAct` for tools, and `streamify` with a listener."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import dspy
from harness import HAS_TOOL, IS_TYPED, JOB, MOST_STEPS, STREAMS, Ask, OnChunk, add, serve

dspy.configure(
    lm=dspy.LM(f"openai/{JOB.model}", model_type="chat", api_base=JOB.url, api_key=JOB.key, cache=False)
)


@asynccontextmanager
async def open_agent() -> AsyncIterator[Ask]:
    outputs = "title, answer, score: int" if IS_TYPED else "answer"
    signature = dspy.Signature(f"question -> {outputs}", JOB.instructions)
    program = dspy.ReAct(signature, [add], max_iters=MOST_STEPS) if HAS_TOOL else dspy.Predict(signature)

    async def ask(question: str, on_chunk: OnChunk) -> object:
        if JOB.kind == "tasks":
            return (await program.acall(question=question)).answer
        if not STREAMS:
            return program(question=question).answer
        listener = dspy.streaming.StreamListener("answer")
        streamed = dspy.streamify(program, stream_listeners=[listener], is_async_program=True)
        async for item in streamed(question=question):
            if isinstance(item, dspy.streaming.StreamResponse):
                on_chunk(item.chunk)
        return item.toDict() if IS_TYPED else item.answer

    yield ask


serve(open_agent)
