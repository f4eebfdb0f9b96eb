// ax-crew, with the same steps and clock as harness.py. Ax refuses field names as plain as "answer".
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { AxCrew } from "@amitdeshmukh/ax-crew";

const job = JSON.parse(process.argv[2]);
const isTyped = job.kind === "typed";
const streams = isTyped || job.kind === "chunk";
const add = {
  name: "add",
  description: "Add two numbers.",
  parameters: {
    type: "object",
    properties: { a: { type: "number", description: "One" }, b: { type: "number", description: "The other" } },
    required: ["a", "b"],
  },
  func: ({ a, b }) => a + b,
};

async function openAgent() {
  const outputs = isTyped ? "reportTitle:string, finalAnswer:string, reportScore:number" : "finalAnswer:string";
  const config = {
    name: "Assistant",
    description: job.instructions,
    signature: `userQuestion:string -> ${outputs}`,
    provider: "openai",
    apiURL: job.url,
    apiKey: job.key,
    ai: { model: job.model },
    functions: job.kind === "call" ? ["add"] : [],
  };
  const crew = new AxCrew({ crew: [config] }, { add });
  await crew.addAllAgents();
  const agent = crew.agents.get("Assistant");

  return async (userQuestion, onChunk) => {
    if (!streams) return (await agent.forward({ userQuestion }, { maxSteps: 100 })).finalAnswer;
    const report = { title: "", answer: "" };
    for await (const { delta } of agent.streamingForward({ userQuestion })) {
      if (delta.finalAnswer) onChunk(delta.finalAnswer);
      report.title += delta.reportTitle ?? "";
      report.answer += delta.finalAnswer ?? "";
      report.score ??= delta.reportScore;
    }
    return isTyped ? report : report.answer;
  };
}

function work(ask, size, onChunk) {
  const length = job.kind === "tasks" ? Math.max(size, 1) : 1;
  return Promise.all(Array.from({ length }, (_, n) => ask(`Job ${job.kind} of ${size}, task ${n}`, onChunk)));
}

async function cpuAtRest() {
  const seconds = ({ user, system }) => (user + system) / 1e6;
  while (true) {
    const before = process.cpuUsage();
    await sleep(100);
    if (seconds(process.cpuUsage(before)) < 0.002) return seconds(process.cpuUsage());
  }
}

if (job.kind === "start") {
  console.log(...(await work(await openAgent(), 1)));
} else {
  for await (const size of createInterface({ input: process.stdin })) {
    const [ask, pieces] = [await openAgent(), []];
    await work(ask, 0, () => {});
    const before = await cpuAtRest();
    const answers = await work(ask, Number(size), (piece) => pieces.push(piece));
    console.log(JSON.stringify({ cpu: (await cpuAtRest()) - before, answers, pieces }));
  }
}
