"""The providers that we know by name. Any other of litellm's works too."""

import re
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from axcrew_tui.engine import embedded
from axcrew_tui.engine.models.catalog import litellm_providers
from axcrew_tui.engine.suggest import suggest


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    title: str
    route: str  # its name in litellm and in the price list
    key_names: tuple[str, ...] = ()
    url: str = ""
    default_model: str = ""
    protocol: Literal["openai", "anthropic", "gemini"] | None = None  # else only litellm speaks it
    free: bool = False  # runs on the user's own machines


OPENAI = Provider(
    "openai",
    "OpenAI",
    "openai",
    ("OPENAI_API_KEY",),
    "https://api.openai.com/v1",
    "gpt-5.4-mini",
    protocol="openai",
)
LOCAL = Provider(
    "local", "Embedded model", "local", default_model=embedded.DEFAULT_MODEL, protocol="openai", free=True
)
VERTEX = Provider("vertex", "Vertex AI", "vertex_ai")

# A key that is set picks the default model, in this order.
# fmt: off
PROVIDERS = (
    OPENAI,
    Provider("anthropic", "Anthropic", "anthropic", ("ANTHROPIC_API_KEY",),
             "https://api.anthropic.com", "claude-haiku-5-5", protocol="anthropic"),
    Provider("google-gemini", "Google Gemini", "gemini", ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
             "https://generativelanguage.googleapis.com/v1beta", "gemini-flash-latest", protocol="gemini"),
    Provider("groq", "Groq", "groq", ("GROQ_API_KEY",),
             "https://api.groq.com/openai/v1", "openai/gpt-oss-120b", protocol="openai"),
    Provider("mistral", "Mistral", "mistral", ("MISTRAL_API_KEY",),
             "https://api.mistral.ai/v1", "mistral-small-latest"),
    Provider("grok", "Grok", "xai", ("XAI_API_KEY", "GROK_API_KEY"),
             "https://api.x.ai/v1", "grok-4.3", protocol="openai"),
    Provider("openrouter", "OpenRouter", "openrouter", ("OPENROUTER_API_KEY",),
             "https://openrouter.ai/api/v1", "openrouter/auto", protocol="openai"),
    Provider("together", "Together", "together_ai", ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
             "https://api.together.xyz/v1", "zai-org/GLM-5.3-Flash", protocol="openai"),
    Provider("deepseek", "DeepSeek", "deepseek", ("DEEPSEEK_API_KEY",),
             "https://api.deepseek.com", "deepseek-flash"),
    Provider("cohere", "Cohere", "cohere_chat", ("COHERE_API_KEY", "CO_API_KEY"),
             "https://api.cohere.com/v2/chat", "command-a-03-2025"),
    Provider("huggingface", "Hugging Face", "huggingface", ("HUGGINGFACE_API_KEY", "HF_TOKEN"),
             "https://router.huggingface.co/v1", protocol="openai"),
    Provider("azure-openai", "Azure OpenAI", "azure", ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY")),
    Provider("ollama", "Ollama", "ollama_chat", url="http://localhost:11434", free=True),
    Provider("lm-studio", "LM Studio", "lm_studio", url="http://localhost:1234/v1",
             protocol="openai", free=True),
    Provider("bedrock", "Amazon Bedrock", "bedrock"),
    VERTEX,
    LOCAL,
)
# fmt: on

# By route: what moves a provider's endpoint in its own SDK.
URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "ollama_chat": "OLLAMA_HOST",
}

_BY_NAME = {name: provider for provider in PROVIDERS for name in (provider.route, provider.name)}
_BY_NAME["openai-responses"] = Provider(
    "openai-responses", "OpenAI", "openai", OPENAI.key_names, OPENAI.url, OPENAI.default_model
)
_BY_NAME |= {"google": _BY_NAME["gemini"], "x-grok": _BY_NAME["grok"], "lmstudio": _BY_NAME["lm-studio"]}


def find_provider(name: str) -> Provider:
    key = name.strip().lower()
    if key in _BY_NAME:
        return _BY_NAME[key]
    if key in litellm_providers():
        return Provider(key, key, key, (re.sub(r"\W", "_", key).upper() + "_API_KEY",))
    known = [*(provider.name for provider in PROVIDERS), *sorted(litellm_providers())]
    raise ValueError(f"there is no provider '{name}'. {suggest(name, known)}")


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("should be a URL such as http://localhost:8080/v1.")
    if parts.username or parts.password:
        raise ValueError("must not hold a password. Put the key in a variable and name that.")


def check_key_name(name: str) -> None:
    looks_like_key = len(name) > 30 and name != name.upper()
    if looks_like_key or not re.fullmatch(r"[A-Za-z_]\w*", name):  # never echoed: it may be the key itself
        raise ValueError(
            "should name the variable that holds the key, such as OPENAI_API_KEY, not be the key."
        )


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
