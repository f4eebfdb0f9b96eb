from typing import Literal

from agents import Agent, ModelSettings, Runner
from pydantic import BaseModel


class Ticket(BaseModel):
    team: Literal["billing", "shipping", "retention", "legal"]


agent = Agent(
    name="Triage",
    instructions="You are Triage. Pick the team for each message: billing, shipping, retention or legal.",
    model="gpt-4.1",
    model_settings=ModelSettings(temperature=0),
    output_type=Ticket,
)

result = Runner.run_sync(agent, input("Customer: "))
print("Sent to", result.final_output.team)
