// The AI SDK, with the Writer as a tool.
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const model = openai("gpt-4.1");
const weather = tool({
  description: "Gives the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `12 degrees in ${city}`,
});
const ask_writer = tool({
  description: "Has the writer report the notes.",
  inputSchema: z.object({ notes: z.string() }),
  execute: async ({ notes }) =>
    await streamText({ model, system: "You are Writer. Report the weather in one line.", prompt: notes }).text,
});

const { text } = await generateText({
  model,
  system: "You are Planner. Look up the weather, and have the writer report it.",
  prompt: "What is the weather in Oslo?",
  tools: { weather, ask_writer },
  stopWhen: stepCountIs(10),
});
console.log(text);
