"""A job, run through the OpenAI Agents SDK. `peer` starts it, and gives the job on standard input.

Three settings that the SDK documents keep the comparison fair: an agent with handoffs gets the recommended
prefix, and the model is told both a function's exception and that a tool does not exist.
"""

import asyncio
import json
import re
import sys
import time
from typing import Literal

import agents
import openai
from agents.extensions.handoff_prompt import prompt_with_handoff_instructions
from pydantic import BaseModel, create_model

from benchmarks.jobs.domain import Domain, load_domain
from benchmarks.jobs.scoring import has_failed

MOST_TURNS = 8
PATIENCE = 1800  # seconds for one reply
ERROR_MARK = "Error: "
ERROR_KINDS = {
    agents.ModelRefusalError: "refused",
    agents.MaxTurnsExceeded: "limit",
    agents.ModelBehaviorError: "invalid_reply",
    openai.APITimeoutError: "timeout",
    openai.APIConnectionError: "connection",
    openai.AuthenticationError: "auth",
    openai.NotFoundError: "model_not_found",
    openai.APIError: "provider",
}


class Transcript(agents.RunHooks):
    """Writes the steps of a run into a turn."""

    def __init__(self, turn: dict) -> None:
        self._turn, self._steps = turn, turn["steps"]

    async def on_llm_start(self, context, agent, system_prompt, input_items) -> None:
        self._turn["model_calls"] += 1

    async def on_llm_end(self, context, agent, response) -> None:
        text = "".join(agents.ItemHelpers.extract_text(item) or "" for item in response.output)
        calls = [[item.name, item.arguments] for item in response.output if item.type == "function_call"]
        self._steps.append({"agent": agent.name, "text": text, "calls": calls})

    async def on_tool_end(self, context, agent, tool, result) -> None:
        self._steps.append(
            {"tool": tool.name, "error" if str(result).startswith(ERROR_MARK) else "result": result}
        )

    async def on_handoff(self, context, from_agent, to_agent) -> None:
        self._steps.append({"handoff": to_agent.name})


async def run_job(job: dict, model: str, url: str, key: str) -> list[dict]:
    domain, turns, history = load_domain(job["domain"]), [], []
    config = agents.RunConfig(tracing_disabled=True, tool_not_found_behavior="return_error_to_model")
    async with openai.AsyncOpenAI(base_url=url, api_key=key, timeout=PATIENCE) as client:
        agent = _make_agents(domain, agents.OpenAIChatCompletionsModel(model, client))[job["agent"]]
        for checks in job["turns"]:
            turns.append(turn := {"message": checks["message"], "steps": [], "model_calls": 0})
            history.append({"role": "user", "content": checks["message"]})
            started = time.monotonic()
            try:
                result = await agents.Runner.run(
                    agent, history, max_turns=MOST_TURNS, hooks=Transcript(turn), run_config=config
                )
                agent, history, output = result.last_agent, result.to_input_list(), result.final_output
                turn |= {"outputs": output.model_dump()} if agent.output_type else {"answer": output or ""}
            except tuple(ERROR_KINDS) as error:
                kind = next(kind for cause, kind in ERROR_KINDS.items() if isinstance(error, cause))
                turn["error"] = {"kind": kind, "message": getattr(error, "refusal", str(error))}
            turn |= {"effects": domain.take_effects(), "seconds": round(time.monotonic() - started, 2)}
            if has_failed(turn):
                break
    return turns


def _make_agents(domain: Domain, model: agents.Model) -> dict[str, agents.Agent]:
    ai, crew, made = domain.config["defaults"]["ai"], domain.config["crew"], {}
    for entry in crew:
        prompt = entry["definition"]
        made[entry["name"]] = agents.Agent(
            name=entry["name"],
            handoff_description=entry.get("description"),
            instructions=prompt_with_handoff_instructions(prompt) if "handoffs" in entry else prompt,
            model=model,
            model_settings=agents.ModelSettings(temperature=ai["temperature"], max_tokens=ai["maxTokens"]),
            tools=[
                agents.function_tool(domain.functions[name], failure_error_function=_tell_error)
                for name in entry.get("functions", [])
            ],
            output_type=_output_type(entry["signature"]) if "signature" in entry else None,
        )
    for entry in crew:
        made[entry["name"]].handoffs = [made[name] for name in entry.get("handoffs", [])]
    return made


def _tell_error(context, error: Exception) -> str:
    return f"{ERROR_MARK}{error}"


def _output_type(signature: str) -> type[BaseModel]:
    """For outputs that are numbers and classes, as those of the jobs are."""
    outputs = re.findall(r'(\w+):(?:number|class "([^"]+)")', signature.split("->")[1])
    fields = {name: Literal[tuple(labels.split(", "))] if labels else float for name, labels in outputs}
    return create_model("Report", **fields)


if __name__ == "__main__":
    print(json.dumps(asyncio.run(run_job(**json.load(sys.stdin)))))
