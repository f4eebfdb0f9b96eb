"""The OpenAI Agents SDK: a streamed run, with a handoff to the Writer."""

import asyncio

from agents import Agent, Runner, function_tool


@function_tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


writer = Agent(name="Writer", model="gpt-4.1", instructions="You are Writer. Report the weather in one line.")
planner = Agent(
    name="Planner",
    model="gpt-4.1",
    instructions="You are Planner. Look up the weather, and have the writer report it.",
    tools=[weather],
    handoffs=[writer],
)


async def main():
    run = Runner.run_streamed(planner, "What is the weather in Oslo?")
    async for _ in run.stream_events():
        pass
    print(run.final_output)


asyncio.run(main())
