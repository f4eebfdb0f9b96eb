"""Google's SDK: a chat that calls functions by itself, with the Writer as one of them."""

from google import genai

client = genai.Client()
MODEL = "gemini-3.5-flash"


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


def ask_writer(notes: str) -> str:
    """Has the writer report the notes."""
    config = {"system_instruction": "You are Writer. Report the weather in one line."}
    return "".join(
        chunk.text or ""
        for chunk in client.models.generate_content_stream(model=MODEL, contents=notes, config=config)
    )


chat = client.chats.create(
    model=MODEL,
    config={
        "system_instruction": "You are Planner. Look up the weather, and have the writer report it.",
        "tools": [weather, ask_writer],
    },
)
print(chat.send_message("What is the weather in Oslo?").text)
