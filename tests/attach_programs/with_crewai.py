"""CrewAI: two tasks in a row, of which the second is the Writer's."""

from crewai import Agent, Crew, Task
from crewai.tools import tool


@tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


planner = Agent(
    role="Planner",
    goal="Look up the weather.",
    backstory="You check facts.",
    llm="openai/gpt-4.1",
    tools=[weather],
)
writer = Agent(role="Writer", goal="Report the weather.", backstory="You are brief.", llm="openai/gpt-4.1")
tasks = [
    Task(description="What is the weather in Oslo?", expected_output="The weather", agent=planner),
    Task(description="Report the weather.", expected_output="One line", agent=writer),
]
print(Crew(agents=[planner, writer], tasks=tasks).kickoff().raw)
