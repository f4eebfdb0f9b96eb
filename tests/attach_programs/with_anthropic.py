"""Anthropic's SDK: its tool runner, with the Writer as a tool."""

from anthropic import Anthropic, beta_tool

client = Anthropic()
MODEL = {"model": "claude-haiku-4-5", "max_tokens": 500}


@beta_tool
def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


@beta_tool
def ask_writer(notes: str) -> str:
    """Has the writer report the notes."""
    with client.messages.stream(
        **MODEL,
        system="You are Writer. Report the weather in one line.",
        messages=[{"role": "user", "content": notes}],
    ) as stream:
        return stream.get_final_text()


runner = client.beta.messages.tool_runner(
    **MODEL,
    system="You are Planner. Look up the weather, and have the writer report it.",
    tools=[weather, ask_writer],
    messages=[{"role": "user", "content": "What is the weather in Oslo?"}],
)
print(runner.until_done().content[-1].text)
