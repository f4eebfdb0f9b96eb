"""The model that answered a program's recorded request, and which of the user's keys may go there."""

import os
import re
import shlex
from collections.abc import Mapping

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.urls import is_loopback, origin
from axcrew_tui.engine.config.providers import Provider, check_url, find_provider, split_model
from axcrew_tui.engine.config.schema import ModelConfig
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.models.homes import home_of

_NO_SETTINGS = ModelConfig.model_construct()


def model_of(
    request: ModelRequest, then: ModelChoice, now: ModelChoice, variables: Mapping[str, str], *, is_own: bool
) -> ModelConfig:
    """As a crew file would state it, so a provider's key goes only to that provider's own address.

    `then` has the options of the recorded run, and `now` those of this command.
    """
    address = request.address
    try:
        provider, asked = find_provider(address["provider"]), find_provider(address["asked"].split("/")[0])
        model, url = address["model"], address["url"]
        if url:
            check_url(url)
    except (KeyError, ValueError) as error:
        raise CrewError("input", "The recording does not say which model answered.") from error
    if not then.model and provider.protocol != asked.protocol:  # a host that has another's protocol too
        provider = asked
    if url and provider.protocol == request.settings.get("protocol"):  # the program's SDK adds that itself
        url = url.rstrip("/").removesuffix(provider.variable_path) + provider.variable_path
    if url and not (is_own or _is_usual(url, provider, asked)):
        if not (now.model or now.api_url):
            given = shlex.join(["--model", f"{provider.name}/{model}", "--api-url", url])
            message = "The file names a host for its model, and a file is not trusted with that."
            raise CrewError("input", message, f"Choose a --model, or if you trust it, pass {given}")
        url = ""
    key_name = ""
    named = split_model(then.model, has_url=bool(then.api_url))[0] if then.model and is_own else provider
    if is_own and then.api_key_name and named.route == provider.route:
        key_name = then.api_key_name
    elif url and provider != asked and not then.model and _is_home(url, asked, variables):
        key_name = next((name for name in asked.key_names if name in variables), "")
    if url and (version := re.search(r"\bapi-version=[\w.-]+", address.get("query", ""))):
        url = f"{url}?{version[0]}"
    stated = {"provider": provider.name, "apiURL": url or None, "providerKeyName": key_name or None}
    return ModelConfig.model_validate(stated | {"ai": {"model": model}})


def _is_usual(url: str, provider: Provider, asked: Provider) -> bool:
    """This computer, the provider, or where the user's own environment sends the provider's calls."""
    sources: list[Mapping[str, str]] = [{}, os.environ]
    homes = (_is_home(url, each, variables) for each in (provider, asked) for variables in sources)
    return "$" not in url and (is_loopback(url) or any(homes))


def _is_home(url: str, provider: Provider, variables: Mapping[str, str]) -> bool:
    return origin(url) == origin(home_of(provider, _NO_SETTINGS, variables))
