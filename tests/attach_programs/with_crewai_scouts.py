"""CrewAI, streamed: two tasks run at once, and the third has them as its context."""

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from pydantic import BaseModel


class Report(BaseModel):
    report: str


@tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


def scouting(city):
    scout = Agent(
        role="Scout",
        goal="Look up the weather.",
        backstory="You check facts.",
        llm=LLM("openai/gpt-4.1", stream=True),
        tools=[weather],
        inject_date=True,
        date_format="%Y-%m-%d %H:%M:%S",
    )
    question = f"What is the weather in {city}?"
    return Task(description=question, expected_output="The weather", agent=scout, async_execution=True)


writer = Agent(
    role="Writer", goal="Report the weather.", backstory="Be brief.", llm=LLM("openai/gpt-4.1", stream=True)
)
found = [scouting("Oslo"), scouting("Bergen")]
report = Task(
    description="Report it.", expected_output="One line", agent=writer, context=found, output_pydantic=Report
)
crew = Crew(agents=[*(task.agent for task in found), writer], tasks=[*found, report])
print(crew.kickoff().pydantic.report)
