// The AI SDK: streamed agents on Anthropic, and a typed answer from Gemini.
import { anthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { generateText, Output, tool, ToolLoopAgent } from "ai";
import { z } from "zod";

const google = createGoogleGenerativeAI({
  baseURL: `${process.env.GOOGLE_GEMINI_BASE_URL}/v1beta`,
  apiKey: process.env.GEMINI_API_KEY,
});
const weather = tool({
  description: "Gives the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `12 degrees in ${city}`,
});
const scout = new ToolLoopAgent({
  model: anthropic("claude-haiku-4-5"),
  instructions: `You are Scout. It is ${new Date()}.`,
  tools: { weather },
});

const ask = async (city) => (await scout.stream({ prompt: `What is the weather in ${city}?` })).text;
const notes = await Promise.all(["Oslo", "Bergen"].map(ask));
const { output } = await generateText({
  model: google("gemini-3.5-flash"),
  system: "You are Writer. Be brief.",
  prompt: notes.join("\n"),
  output: Output.object({ schema: z.object({ report: z.string() }) }),
});
console.log(output.report);
