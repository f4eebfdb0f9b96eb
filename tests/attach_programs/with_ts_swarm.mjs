// ts-swarm, with a handoff to the Writer. Its version of the AI SDK reads no variable for its address.
import { createOpenAI } from "@ai-sdk/openai";
import { createAgent } from "ts-swarm";
import { z } from "zod";

const model = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL })("gpt-4.1");
const weather = {
  id: "weather",
  description: "Gives the weather in a city.",
  parameters: z.object({ city: z.string() }),
  execute: async ({ city }) => `12 degrees in ${city}`,
};
const writer = createAgent({ id: "Writer", model, system: "You are Writer. Report the weather in one line.", tools: [] });
const planner = createAgent({
  id: "Planner",
  model,
  system: "You are Planner. Look up the weather, and have the writer report it.",
  tools: [weather, writer],
});

const { messages } = await planner.run({ messages: [{ role: "user", content: "What is the weather in Oslo?" }] });
console.log(messages.at(-1).content);
process.exit(); // ts-swarm keeps reading the standard input
