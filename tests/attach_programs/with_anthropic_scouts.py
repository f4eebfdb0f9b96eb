"""Anthropic's SDK: streamed tool runners, and a parsed reply."""

import asyncio
from datetime import datetime

from anthropic import AsyncAnthropic, beta_async_tool
from pydantic import BaseModel

client = AsyncAnthropic()
MODEL = {"model": "claude-haiku-4-5", "max_tokens": 500}


class Report(BaseModel):
    report: str


@beta_async_tool
async def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


async def scout(city):
    prompt = f"You are Scout. It is {datetime.now():%A, %B %d, %Y at %I:%M:%S %p}."
    runner = client.beta.messages.tool_runner(
        **MODEL,
        system=[{"type": "text", "text": prompt, "cache_control": {"type": "ephemeral"}}],
        tools=[weather],
        messages=[{"role": "user", "content": f"What is the weather in {city}?"}],
        stream=True,
    )
    return (await runner.until_done()).content[-1].text


async def main():
    notes = await asyncio.gather(scout("Oslo"), scout("Bergen"))
    reply = await client.messages.parse(
        **MODEL,
        system="You are Writer. Be brief.",
        messages=[{"role": "user", "content": "\n".join(notes)}],
        output_format=Report,
    )
    print(reply.parsed_output.report)


asyncio.run(main())
