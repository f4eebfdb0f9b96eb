"""The OpenAI Agents SDK, not streamed: the Scout is a tool, and the provider keeps the history."""

from datetime import datetime

from agents import Agent, Runner, function_tool
from pydantic import BaseModel


class Report(BaseModel):
    report: str


@function_tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


scout = Agent(
    name="Scout",
    model="gpt-4.1",
    instructions=lambda context, agent: f"You are Scout. It is {datetime.now()}. Look up the weather.",
    tools=[weather],
)
planner = Agent(
    name="Planner",
    model="gpt-4.1",
    instructions="You are Planner. Send a scout to each city.",
    tools=[scout.as_tool("ask_scout", "Finds the weather in one city.")],
)
writer = Agent(name="Writer", model="gpt-4.1", instructions="You are Writer. Be brief.", output_type=Report)

found = Runner.run_sync(planner, "What is the weather in Oslo and Bergen?", auto_previous_response_id=True)
print(Runner.run_sync(writer, "Report it.", previous_response_id=found.last_response_id).final_output.report)
