// ax-crew, streamed: one Scout has two questions at once.
import { AxCrew } from "@amitdeshmukh/ax-crew";

const weather = {
  name: "weather",
  description: "Gives the weather in a city.",
  parameters: { type: "object", properties: { city: { type: "string", description: "Its name" } }, required: ["city"] },
  func: ({ city }) => `12 degrees in ${city}`,
};
const scout = {
  name: "Scout",
  description: `You are Scout. Look up the weather. It is ${new Date().toLocaleString("en-US")}.`,
  signature: "userQuestion:string -> finalAnswer:string",
  functions: ["weather"],
  provider: "openai",
  providerKeyName: "OPENAI_API_KEY",
  apiURL: process.env.OPENAI_BASE_URL,
  ai: { model: "gpt-4.1", stream: true },
};
const writer = {
  name: "Writer",
  description: "You are Writer. Report the weather in one line.",
  signature: "notes:string[] -> finalAnswer:string",
  provider: "openai",
  providerKeyName: "OPENAI_API_KEY",
  apiURL: process.env.OPENAI_BASE_URL,
  ai: { model: "gpt-4.1", stream: true },
};

const crew = new AxCrew({ crew: [scout, writer] }, { weather });
await crew.addAllAgents();

async function stream(name, inputs) {
  let text = "";
  for await (const { delta } of await crew.agents.get(name).streamingForward(inputs)) text += delta.finalAnswer ?? "";
  return text;
}

const ask = (city) => stream("Scout", { userQuestion: `What is the weather in ${city}?` });
console.log(await stream("Writer", { notes: await Promise.all(["Oslo", "Bergen"].map(ask)) }));
