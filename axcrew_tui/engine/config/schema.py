"""The crew file's format. Validation and the editors' JSON Schema both come from these models."""

from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from axcrew_tui.engine.config.mcp_server import McpServer
from axcrew_tui.engine.config.section import OpenSection, Section
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.signature import DEFAULT_SIGNATURE

Money = Annotated[Decimal, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
HostLabel = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")]
ThinkingLevel = Literal["none", "minimal", "low", "medium", "high", "highest"]


class Ai(OpenSection):
    model: str | None = Field(None, description="The model's name at its provider.")
    max_tokens: Count | None = Field(None, description="The longest reply, in tokens.")
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=0)
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_sequences: list[str] | None = None
    stream: bool | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None


class Options(OpenSection):
    debug: bool = Field(False, description="Log this agent's requests and replies to standard error.")
    stream: bool | None = None
    max_steps: Count | None = Field(None, description="Model calls in one call of this agent.")
    max_retries: int = Field(3, ge=0, description="Further attempts after a passing fault.")
    timeout: float | None = Field(None, gt=0, description="The longest silence of the model, in ms.")
    show_thoughts: bool = True
    thinking_token_budget: ThinkingLevel | Count | None = None
    code_execution: bool | None = Field(None, description="Gemini's own code execution.")
    google_search_retrieval: dict[str, Any] | bool | None = Field(None, description="Gemini's own search.")
    search_parameters: dict[str, Any] | None = Field(None, description="Grok's own search.")


class ProviderArgs(OpenSection):
    resource_name: str | None = Field(None, pattern=r"^([A-Za-z0-9-]+|https?://.+)$", description="Azure.")
    deployment_name: str | None = Field(None, description="Azure.")
    version: str | None = Field(None, description="Azure's API version.")
    project_id: str | None = Field(None, description="Vertex.")
    region: HostLabel | None = Field(None, description="Vertex or Bedrock.")
    referer: str | None = Field(None, description="OpenRouter.")
    title: str | None = Field(None, description="OpenRouter.")
    url: str | None = Field(None, description="Ollama.")
    context_tokens: Count | None = Field(None, description="The model's context size, where it is unlisted.")
    extra_body: dict[str, Any] = Field({}, description="Merged into each request's JSON.")
    headers: dict[HeaderName, str] = Field(
        {}, description="Sent with each request. Values may hold ${VARIABLE}."
    )


class Price(Section):
    """US dollars per million tokens."""

    input: Money
    output: Money
    cached_input: Money | None = None


class ModelConfig(Section):
    provider: str | None = Field(None, description="Left out: the default model.")
    provider_key_name: str | None = Field(None, description="The variable that holds the key, not the key.")
    api_key: str | None = Field(
        None, description="${VARIABLE}, or the name of a function that returns the key."
    )
    api_url: str | None = Field(None, alias="apiURL")
    provider_args: ProviderArgs = Field(default_factory=ProviderArgs.model_construct)
    ai: Ai = Field(default_factory=Ai.model_construct)
    options: Options = Field(default_factory=Options.model_construct)
    price: Price | None = None

    @property
    def names_model(self) -> bool:
        return bool(self.provider or self.ai.model or self.api_url or self.provider_args.url)


class AcePersistence(Section):
    playbook_path: str | None = None
    initial_playbook: dict[str, Any] | None = None
    auto_persist: bool = True
    share_examples: bool = Field(False, description="Whether examples are saved in the playbook's own file.")
    on_persist: SkipJsonSchema[Callable[..., Any]] | str | None = None
    on_load: SkipJsonSchema[Callable[..., Any]] | str | None = None


class AceOptions(OpenSection):
    max_epochs: Count = 1
    allow_dynamic_sections: bool = True
    token_budget: Count = 4000
    examples: bool = Field(True, description="Whether rated answers are kept and shown as examples.")
    check_cases: int | None = Field(
        None, ge=0, description="Earlier rated cases that a lesson is tried on: 6, or 3 on a local model."
    )
    max_check_calls: int = Field(40, ge=0, description="Model calls to try one lesson. 0 tries none.")
    reflector_prompt: str | None = None
    curator_prompt: str | None = None


class AceMetric(Section):
    metric_fn_name: str | None = None
    primary_output_field: str | None = None


class Ace(Section):
    enabled: bool = True
    teacher: ModelConfig | None = None
    persistence: AcePersistence = Field(default_factory=AcePersistence.model_construct)
    options: AceOptions = Field(default_factory=AceOptions.model_construct)
    metric: AceMetric = Field(default_factory=AceMetric.model_construct)
    compile_on_start: bool = False


class DeferredTools(Section):
    """MCP tools are shown to the model only once it has searched for them."""

    enabled: bool | None = Field(
        None, description="Default: where the agent has more tools than `threshold`."
    )
    threshold: int = Field(20, ge=0)
    max_search_results: Count = 10
    core_tools: list[str] = Field([], description="MCP tools that are always shown.")


def _refuse_javascript(value: Any) -> Any:
    if value == "axagent" or isinstance(value, dict):
        raise ValueError(
            "ax-crew's axagent mode has the model write JavaScript for Ax to run, which needs Node.js. "
            "Remove executionMode and axAgentOptions, and the agent calls its tools and sub-agents directly"
        )
    return value


class AgentDefaults(ModelConfig):
    description: str = Field("", description="What it does; agents that may call it read this.")
    signature: str = Field(
        DEFAULT_SIGNATURE, description="Inputs and outputs: `name:type, … -> name:type, …`."
    )
    definition: str | None = Field(None, description="Its instructions. Default: the description.")
    prompt: str | None = Field(None, description="Another name for `definition`.")
    debug: bool = False
    functions: list[str] = Field([], description="Built-in functions, or those of `modules`.")
    agents: list[str] = Field([], description="Agents that it may call as tools.")
    handoffs: list[str] = Field([], description="Agents that it may hand the conversation to.")
    read_only: list[str] = Field(
        [], description="Functions and MCP tools that change nothing outside the state."
    )
    approve: list[str] = Field([], description="Functions that need approval before each call.")
    fallback: list[ModelConfig] = Field(
        [], description="Models to try in order, once the one before has failed."
    )
    examples: list[dict[str, Any]] = []
    mcp_servers: dict[str, McpServer] = {}
    deferred_tools: DeferredTools | None = None
    execution_mode: Annotated[Literal["axgen"], BeforeValidator(_refuse_javascript)] = "axgen"
    ax_agent_options: Annotated[SkipJsonSchema[None], BeforeValidator(_refuse_javascript)] = None
    ace: Ace = Field(default_factory=Ace.model_construct)


class AgentConfig(AgentDefaults):
    name: str = Field(min_length=1, max_length=200)


class Limits(Section):
    max_cost_usd: Money = Field(Decimal(5), alias="maxCostUSD", description="Per task.")
    max_calls: Count = Field(500, description="Model calls per task.")
    max_turns: int = Field(10, ge=0, description="Handoffs per task.")
    max_steps: Count = Field(25, description="Model calls per agent call.")
    max_function_seconds: float = Field(900, gt=0, description="For one call of a Python function.")


class CrewConfig(Section):
    """A crew of agents for axcrew-tui."""

    schema_url: str | None = Field(None, alias="$schema")
    name: str | None = None
    description: str = ""
    questions: list[str] = Field([], description="Suggestions for the empty chat.")
    defaults: AgentDefaults | None = Field(None, description="Merged deeply under each agent's own keys.")
    crew: list[AgentConfig] = Field(min_length=1, description="The agents.")
    entry: str | None = Field(None, description="Who receives a message.")
    stages: list[Stage] = Field(
        [], description="Agents, functions and groups that run in order for each message."
    )
    state: dict[str, Any] = Field({}, description="The initial shared state.")
    modules: list[str] = Field([], description="Python files that define functions.")
    limits: Limits = Field(default_factory=Limits.model_construct)


def json_schema() -> dict[str, Any]:
    schema = CrewConfig.model_json_schema()
    schema["$defs"]["Stage"] |= {"type": ["string", "array", "object"], "items": {"$ref": "#/$defs/Stage"}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
