"""pydantic-ai: a tool that delegates to the Writer."""

from pydantic_ai import Agent

writer = Agent("openai:gpt-4.1", instructions="You are Writer. Report the weather in one line.")
planner = Agent(
    "openai:gpt-4.1", instructions="You are Planner. Look up the weather, and have the writer report it."
)


@planner.tool_plain
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


@planner.tool_plain
async def ask_writer(notes: str) -> str:
    """Has the writer report the notes."""
    return (await writer.run(notes)).output


print(planner.run_sync("What is the weather in Oslo?").output)
