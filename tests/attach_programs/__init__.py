"""Programs in other frameworks, as their users would write them, and how to install and start each.

In PROGRAMS, a Planner looks up the weather in Oslo with a tool, a Writer reports it, and the report is printed.
In SCOUTS, a Scout with the time in its prompt looks up Oslo and Bergen at once, and the Writer's report is typed.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.engine.environments import install
from benchmarks.engine.peers import CLIENTS, Client
from benchmarks.engine.processes import STAY_ON_LOOPBACK

HERE = Path(__file__).parent
FACT = "12 degrees in Oslo"  # what the tool returns
REPORT = f"Report: {FACT}"
# The protocol of each program. Its file is with_NAME.py, or with_NAME.mjs.
PROGRAMS = {
    "openai_chat": "openai",
    "openai_responses": "responses",
    "anthropic": "anthropic",
    "google": "gemini",
    "openai_agents": "responses",
    "pydantic_ai": "responses",
    "langgraph": "openai",
    "crewai": "openai",
    "ax_crew": "openai",
    "ai_sdk": "responses",
    "ts_swarm": "openai",
}
SCOUTS = [file.stem.removeprefix("with_") for file in sorted(HERE.glob("with_*_scouts.*"))]
# The others need only the SDKs, which the tests have.
FRAMEWORKS = {
    "openai_agents": CLIENTS["openai-agents"],
    "pydantic_ai": Client("pydantic-ai-attached", "", "", "pydantic-ai-slim", "[openai,anthropic]>=2.85,<3"),
    "langgraph": Client(
        "langgraph-attached",
        "",
        "",
        "langgraph",
        ">=1.3,<2",
        companions=("langchain[openai,anthropic,google-genai]>=1,<2",),
    ),
    "crewai": CLIENTS["crewai"],
    "ax_crew": CLIENTS["ax-crew"],
    "ai_sdk": Client(
        "ai-sdk",
        "",
        "",
        "ai",
        "@^7",
        companions=("@ai-sdk/openai@^4", "@ai-sdk/anthropic@^4", "@ai-sdk/google@^4", "zod@^4"),
    ),
    "ts_swarm": Client("ts-swarm", "", "", "ts-swarm", "@^1.2.7", companions=("@ai-sdk/openai@^0.0.72",)),
}


def command_of(name, folder):
    """The command that runs a program. Its framework is installed under ATTACH_ENVS, or else in the folder."""
    (file,) = HERE.glob(f"with_{name}.*")
    if not (framework := FRAMEWORKS.get(name.removesuffix("_scouts"))):
        return [sys.executable, str(file)]
    client = replace(framework, file=file)
    return install(client, Path(os.environ.get("ATTACH_ENVS") or folder) / client.name).command


def variables_of(url, home):
    """An environment that sends every SDK to the server at the URL, and nothing anywhere else."""
    return STAY_ON_LOOPBACK | {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "HTTPS_PROXY": url,  # which refuses to connect
        "NODE_USE_ENV_PROXY": "1",
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "scripted-key"),
    }
