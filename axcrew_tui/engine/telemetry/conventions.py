"""How a step is named in OpenTelemetry's GenAI semantic conventions."""

from typing import Any

from axcrew_tui.engine.base.urls import origin
from axcrew_tui.engine.core.events import StepFinished, StepStarted
from axcrew_tui.engine.core.messages import ModelRequest

OPERATIONS = {"agent": "invoke_agent", "model": "chat", "tool": "execute_tool", "group": "invoke_workflow"}
_PROVIDERS = {  # the others have our name there too, or none
    "azure-openai": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "google-gemini": "gcp.gemini",
    "grok": "x_ai",
    "mistral": "mistral_ai",
    "openai-responses": "openai",
    "vertex": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
}
_SETTINGS = {
    **{name: name for name in ("temperature", "top_p", "top_k", "presence_penalty", "frequency_penalty")},
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), "max_tokens"),
    "stop": "stop_sequences",
}


def request_attributes(request: ModelRequest) -> dict[str, Any]:
    settings = request.settings
    attributes = {f"gen_ai.request.{_SETTINGS[name]}": settings[name] for name in settings.keys() & _SETTINGS}
    if "response_format" in settings:
        attributes["gen_ai.output.type"] = "json"
    if not request.model and (url := request.address.get("url")):
        _, attributes["server.address"], attributes["server.port"] = origin(url)
    return attributes


def step_attributes(step: StepStarted | StepFinished) -> dict[str, str]:
    """Those that spans and metrics share, so none that is new for each task."""
    if step.kind == "model":
        provider, _, model = step.name.partition("/")
        return model_attributes(step.agent, provider, model)
    if step.kind == "group":
        return {"gen_ai.operation.name": OPERATIONS["group"], "gen_ai.workflow.name": step.name}
    attributes = {"gen_ai.operation.name": OPERATIONS[step.kind], "gen_ai.agent.name": step.agent}
    return attributes | ({"gen_ai.tool.name": step.name} if step.kind == "tool" else {})


def model_attributes(agent: str, provider: str, model: str) -> dict[str, str]:
    return {
        "gen_ai.operation.name": OPERATIONS["model"],
        "gen_ai.agent.name": agent,
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model,
    }
