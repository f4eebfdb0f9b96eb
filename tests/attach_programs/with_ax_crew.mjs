// ax-crew, with the Writer as a sub-agent. Ax reads no variable for its address, so the crew passes it as apiURL.
import { AxCrew } from "@amitdeshmukh/ax-crew";

const weather = {
  name: "weather",
  description: "Gives the weather in a city.",
  parameters: { type: "object", properties: { city: { type: "string", description: "Its name" } }, required: ["city"] },
  func: ({ city }) => `12 degrees in ${city}`,
};
const model = {
  provider: "openai",
  providerKeyName: "OPENAI_API_KEY",
  apiURL: process.env.OPENAI_BASE_URL,
  ai: { model: "gpt-4.1", stream: false },
};
const writer = {
  name: "Writer",
  description: "You are Writer. Report the weather in one line.",
  signature: "notes:string -> finalAnswer:string",
};
const planner = {
  name: "Planner",
  description: "You are Planner. Look up the weather, and have the writer report it.",
  signature: "userQuestion:string -> finalAnswer:string",
  functions: ["weather"],
  agents: ["Writer"],
};

const crew = new AxCrew({ crew: [{ ...writer, ...model }, { ...planner, ...model }] }, { weather });
await crew.addAllAgents();
const { finalAnswer } = await crew.agents.get("Planner").forward({ userQuestion: "What is the weather in Oslo?" });
console.log(finalAnswer);
