"""pydantic-ai on Anthropic, streamed: the Writer's typed answer is a call of a tool."""

import asyncio
from datetime import UTC, datetime

from pydantic import BaseModel
from pydantic_ai import Agent


class Report(BaseModel):
    report: str


scout = Agent("anthropic:claude-haiku-4-5", instructions="You are Scout. Look up the weather.")
writer = Agent("anthropic:claude-haiku-4-5", instructions="You are Writer. Be brief.", output_type=Report)


@scout.instructions
def the_time() -> str:
    return f"It is {datetime.now(UTC).isoformat()}."


@scout.tool_plain
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


async def stream(agent, question):
    async with agent.run_stream(question) as run:
        return await run.get_output()


async def main():
    asked = (stream(scout, f"What is the weather in {city}?") for city in ("Oslo", "Bergen"))
    print((await stream(writer, "\n".join(await asyncio.gather(*asked)))).report)


asyncio.run(main())
