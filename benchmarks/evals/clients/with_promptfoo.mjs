// promptfoo, through its library, which stores nothing and so does less than its command.

import { readFileSync } from "node:fs";

const job = JSON.parse(process.argv[2]);

// With telemetry off, it still posts an event that says so. Only the provider may be reached.
const send = globalThis.fetch;
globalThis.fetch = async (url, options) =>
  String(url).startsWith(job.url) ? send(url, options) : new Response(null, { status: 204 });
const { evaluate } = await import("promptfoo");

const rows = readFileSync(job.file, "utf8").trim().split("\n").map((line) => JSON.parse(line));
const messages = [
  { role: "system", content: job.instructions },
  { role: "user", content: "{{question}}" },
];
const run = await evaluate(
  {
    prompts: [JSON.stringify(messages)],
    providers: [{ id: `openai:chat:${job.model}`, config: { apiBaseUrl: job.url, apiKey: job.key } }],
    tests: rows.map(({ question, answer }) => ({ vars: { question }, assert: [{ type: "equals", value: answer }] })),
    sharing: false,
  },
  { maxConcurrency: job.concurrency, cache: false, showProgressBar: false },
);
console.log(JSON.stringify({ score: run.getStats().successes / rows.length }));
