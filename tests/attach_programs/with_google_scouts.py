"""Google's SDK: streamed chats that call functions by themselves, and a parsed reply."""

import asyncio
import time

from google import genai
from pydantic import BaseModel

client = genai.Client()
MODEL = "gemini-3.5-flash"


class Report(BaseModel):
    report: str


def weather(city: str) -> str:
    """Gives the weather in a city."""
    return f"12 degrees in {city}"


async def scout(city):
    config = {"system_instruction": f"You are Scout. It is {time.time()}.", "tools": [weather]}
    chat = client.aio.chats.create(model=MODEL, config=config)
    stream = await chat.send_message_stream(f"What is the weather in {city}?")
    return "".join([chunk.text or "" async for chunk in stream])


async def main():
    notes = await asyncio.gather(scout("Oslo"), scout("Bergen"))
    config = {
        "system_instruction": "You are Writer. Be brief.",
        "response_mime_type": "application/json",
        "response_schema": Report,
    }
    reply = await client.aio.models.generate_content(model=MODEL, contents=notes, config=config)
    print(reply.parsed.report)


asyncio.run(main())
