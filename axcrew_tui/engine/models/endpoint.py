"""Which model an agent uses, where it is, and which key may go there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

from axcrew_tui.engine.config.schema import ModelConfig, ProviderArgs
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.models.catalog import model_facts
from axcrew_tui.engine.models.pricing import FREE, PriceList
from axcrew_tui.engine.models.providers import (
    LOCAL,
    OPENAI,
    PROVIDERS,
    URL_VARIABLES,
    VERTEX,
    Provider,
    check_key_name,
    check_url,
    find_provider,
    origin,
)
from axcrew_tui.engine.settings import Settings
from axcrew_tui.engine.variables import Variables


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """A model named outside the crew file: by the options, by AXCREW_MODEL or in the app."""

    model: str = ""  # PROVIDER/MODEL
    api_url: str = ""
    api_key_name: str = ""

    def checked(self) -> Self:
        for option, value, check in (
            ("--api-url", self.api_url, check_url),
            ("--api-key-name", self.api_key_name, check_key_name),
        ):
            try:
                if value:
                    check(value)
            except ValueError as error:
                raise CrewError("input", f"{option} {error}") from None
        if self.model:
            split_model(self.model, has_url=bool(self.api_url))
        return self


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: str
    url: str
    key_name: str  # "" where no key may be sent
    config: ModelConfig
    key: str = field(default="", repr=False)
    key_optional: bool = False  # litellm may find other credentials for this provider's own endpoint

    @cached_property
    def label(self) -> str:
        return f"{self.provider.name}/{self.model}"

    @cached_property
    def is_own(self) -> bool:
        """Whether this is the provider's own service, and not some server that speaks its protocol."""
        return not self.url or origin(self.url) == origin(self.provider.url)

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_name) and not self.key and not self.key_optional

    @cached_property
    def facts(self) -> dict[str, Any]:
        if self.provider.free:
            return {}
        return model_facts(self.provider.route, self.model.removeprefix("responses/"))

    @cached_property
    def prices(self) -> PriceList:
        if self.config.price:
            return PriceList.stated(self.config.price)
        rented = self.model.endswith("cloud") or "ollama.com" in self.url
        return FREE if self.provider.free and not rented else PriceList(self.facts)


def default_choice(variables: Mapping[str, str]) -> ModelChoice | None:
    """The model of an agent that names none. None where nothing was chosen and no key is set."""
    if model := variables.get("AXCREW_MODEL"):
        return ModelChoice(model)
    settings = Settings.load()
    if settings.model:
        return ModelChoice(settings.model, settings.api_url, settings.api_key_name)
    keyed = (p for p in PROVIDERS if p.default_model and any(name in variables for name in p.key_names))
    return next((ModelChoice(f"{provider.name}/{provider.default_model}") for provider in keyed), None)


def resolve_endpoint(
    config: ModelConfig, override: ModelChoice, variables: Mapping[str, str], default: ModelChoice | None
) -> Endpoint:
    try:
        own = _own_target(config)
    except CrewError:
        if not override.model:
            raise
        own = None
    provider, model, url, key_name = own or (None, "", config.api_url or "", config.provider_key_name or "")
    if provider is None and not override.model:
        default = default or ModelChoice(LOCAL.name)
        provider, model = split_model(default.model, has_url=bool(url or default.api_url))
        if url and provider.protocol != "openai":  # a bare apiURL speaks that, whatever the default model
            provider = OPENAI
        if not url:  # a key that was named for no provider and no URL goes nowhere
            url, key_name = default.api_url, default.api_key_name
    elif provider is None and not url:
        key_name = ""

    if override.model:
        chosen, chosen_model = split_model(override.model, has_url=bool(override.api_url))
        if chosen.route != (provider or OPENAI).route:
            url = key_name = ""
            config = config.model_copy(
                update={"price": None, "provider_args": ProviderArgs.model_construct()}
            )
        elif model and chosen_model != model:
            args = config.provider_args.model_copy(update={"deployment_name": None, "context_tokens": None})
            config = config.model_copy(update={"price": None, "provider_args": args})
        provider, model = chosen, chosen_model
    assert provider
    if override.api_url:
        if origin(override.api_url) != origin(
            url or _moved_home(provider, variables) or _home(provider, config)
        ):
            key_name = ""
            config = config.model_copy(update={"price": None})
        url = override.api_url
    return _endpoint(provider, model, url, override.api_key_name or key_name, config, variables)


def split_model(text: str, *, has_url: bool = False) -> tuple[Provider, str]:
    """PROVIDER/MODEL, a provider alone, or a model alone if a URL or the price list places it."""
    name, _, model = text.strip().partition("/")
    try:
        provider = find_provider(name)
    except ValueError as error:
        if has_url:
            return OPENAI, text
        if listed := model_facts("", text).get("litellm_provider"):
            return find_provider(listed.split("-")[0].removesuffix("_converse")), text
        hint = f"Write it as PROVIDER/MODEL: {error}" if model else "Write it as PROVIDER/MODEL."
        raise CrewError("config", f"It is not clear who serves the model '{text}'.", hint) from None
    return provider, model or _default_model(provider)


def _own_target(config: ModelConfig) -> tuple[Provider, str, str, str] | None:
    args = config.provider_args
    url = config.api_url or args.url or ""
    if "://" in (args.resource_name or ""):
        url = url or str(args.resource_name)
    if config.provider:
        provider = find_provider(config.provider)
        model = config.ai.model or args.deployment_name or _default_model(provider)
    elif config.ai.model:
        provider, model = (OPENAI, config.ai.model) if url else split_model(config.ai.model)
    else:
        return None
    return provider, model, url, config.provider_key_name or ""


def _default_model(provider: Provider) -> str:
    if not provider.default_model:
        hint = f"Name one in ai.model, or with --model {provider.name}/MODEL."
        raise CrewError("config", f"{provider.title} has no default model.", hint)
    return provider.default_model


def _home(provider: Provider, config: ModelConfig) -> str:
    resource = config.provider_args.resource_name
    if provider.route == "azure" and resource and "://" not in resource:
        return f"https://{resource}.openai.azure.com"
    return provider.url


def _moved_home(provider: Provider, variables: Mapping[str, str]) -> str:
    """Where a variable has moved the provider's endpoint, if that is a usable address."""
    url = variables.get(URL_VARIABLES.get(provider.route, ""), "").strip().rstrip("/")
    try:
        if url and provider.route == "ollama_chat" and "://" not in url:  # a host, a port, or both
            parts = urlsplit(f"http://[{url}]" if url.count(":") > 1 and "[" not in url else f"http://{url}")
            host = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
            url = f"http://{host}{'' if parts.port else ':11434'}{parts.path}"
        check_url(url)
    except ValueError:
        return ""
    url = url.replace("://0.0.0.0", "://127.0.0.1", 1)  # where a server listens, and Windows cannot connect
    return f"{url.removesuffix('/v1beta')}/v1beta" if provider.route == "gemini" else url


def _check_move(provider: Provider, key_name: str, variables: Mapping[str, str]) -> None:
    name = URL_VARIABLES.get(provider.route, "")
    if name not in variables:
        return
    if not _moved_home(provider, variables):
        raise CrewError(
            "config", f"{name} should be a URL such as http://localhost:8080/v1.", "Fix or unset it."
        )
    stray = variables.stray if isinstance(variables, Variables) else frozenset()
    if name in stray and key_name in variables and key_name not in stray:
        message = f"The current folder's .env sets {name}, and {key_name} comes from elsewhere."
        raise CrewError("config", message, f"To send that key there, set {name} in your environment.")


def _endpoint(
    provider: Provider, model: str, url: str, key_name: str, config: ModelConfig, variables: Mapping[str, str]
) -> Endpoint:
    if provider is LOCAL and url:
        provider = OPENAI
    if config.provider_args.project_id and provider.route in ("gemini", "anthropic") and not url:
        provider = VERTEX
    if provider.route.startswith("vertex_ai") and url:
        raise CrewError("config", "Vertex AI would send your Google credentials to apiURL.", "Remove apiURL.")
    if provider.route == "azure" and not (url or _home(provider, config)):
        url = variables.get("AZURE_OPENAI_ENDPOINT") or variables.get("AZURE_API_BASE") or ""
        if not url:
            raise CrewError("config", "Azure OpenAI needs an address.", "Set providerArgs.resourceName.")
        home = url
    else:
        home = _moved_home(provider, variables) or _home(provider, config)
    at_home = not url or origin(url) == origin(home)
    optional = not key_name and provider not in PROVIDERS and not provider.url
    if not key_name and at_home and provider.key_names:
        key_name = next((name for name in provider.key_names if name in variables), provider.key_names[0])
    if not url:
        _check_move(provider, key_name, variables)
    url = (url or home).rstrip("/")
    if provider.route == "ollama_chat":
        url = url.removesuffix("/v1").removesuffix("/api")  # only its own API takes a context size
    key = variables.get(key_name, "").strip()
    return Endpoint(provider, model, url, key_name, config, key, optional)
