"""The addresses that a program is given, and where the calls to each go on to."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import may_name_a_secret
from axcrew_tui.engine.base.urls import origin
from axcrew_tui.engine.base.variables import Variables, read_variables, saved_keys_path
from axcrew_tui.engine.config.providers import Provider, check_url, find_provider, split_model
from axcrew_tui.engine.models.endpoint import ModelChoice

# By provider: the variable of its own SDK, and those that litellm and LangChain read.
VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
}
PLACEHOLDER_KEY = "no-key"  # for an SDK that will not start without one
_SHORTEST_KEY = 16  # shorter ones are placeholders, such as "lm-studio"
_KEY_HEADERS = {"openai": "Authorization", "anthropic": "x-api-key", "gemini": "x-goog-api-key"}
_REROUTES = re.compile(r"(?i).*_proxy|SSL_CERT_.*|.*_CA_BUNDLE")
Headers = list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Route:
    """One address of ours. `url` stands where the program's base URL would."""

    name: str  # in our address
    provider: Provider
    url: str
    variables: tuple[str, ...]
    is_elsewhere: bool = False  # than the host that the program's key is for
    key: str = ""  # sent in place of the program's
    fault: str = ""  # why nothing may be sent
    keys_in_file: frozenset[str] | None = None  # where only .env names the URL, its values
    keys_beside: frozenset[str] | None = None  # where only another framework's variable names it, its keys

    def check(self, headers: Headers, path: str) -> None:
        """Raises unless it may be sent. A .env that was merely found gets no key from elsewhere."""
        if self.fault:
            raise CrewError("config", self.fault)
        key = "" if self.key else self.key_in(headers, path)
        if self.keys_in_file is not None and len(key) >= _SHORTEST_KEY and key not in self.keys_in_file:
            raise CrewError("config", _stray(self.variables[0], "the program's key"))
        if self.keys_beside is not None and len(key) >= _SHORTEST_KEY and key not in self.keys_beside:
            message = f"Only another framework's variable names {self.url.partition('?')[0]}"
            hint = f"To say where that key goes, set {self.variables[0]}."
            raise CrewError("config", f"{message}, and the program has a key of its own.", hint)
        if key == PLACEHOLDER_KEY and origin(self.url) == origin(self.provider.url):
            message = f"{path.partition('?')[0]} needs a key for {self.provider.title}, so nothing was sent."
            raise CrewError("auth", message, f"Set {self.provider.key_names[0]}.")

    def url_of(self, path: str) -> str:
        """`path` starts with a slash, and has its query."""
        base, _, own_query = self.url.partition("?")
        path, _, query = path.partition("?")
        version = "/" + path.split("/")[1]
        if version in ("/v1", "/v1beta"):
            base = base.rstrip("/").removesuffix(version)
        elif self.provider.route == "anthropic" and base == self.provider.url:
            base += "/v1"  # the AI SDK takes that for a part of the base URL
        pairs = [pair for pair in query.split("&") if not (self._drops_keys and _is_key(pair.split("=")[0]))]
        query = "&".join(filter(None, [own_query, *pairs]))
        return base.rstrip("/") + path + (query and f"?{query}")

    def headers_of(self, headers: Headers) -> Headers:
        if not self._drops_keys:
            return headers
        kept = [(name, value) for name, value in headers if not _is_key(name)]
        name = _KEY_HEADERS[self.provider.route]
        return (
            [*kept, (name, f"Bearer {self.key}" if name == "Authorization" else self.key)]
            if self.key
            else kept
        )

    def key_in(self, headers: Headers, path: str) -> str:
        """The key that goes on with such a request."""
        if self._drops_keys:
            return self.key
        sent = {name.lower(): value for name, value in [*parse_qsl(path.partition("?")[2]), *headers]}
        names = ("x-api-key", "x-goog-api-key", "api-key", "authorization", "key")
        return next((sent[name].removeprefix("Bearer ") for name in names if name in sent), "")

    @property
    def _drops_keys(self) -> bool:
        return self.is_elsewhere or bool(self.key)


def _is_key(name: str) -> bool:
    return may_name_a_secret(name) or name.lower() in ("openai-organization", "openai-project")


def program_variables() -> Variables:
    """Nobody has trusted the current folder's .env, so it names no proxy and gets no key from elsewhere."""
    own = {name: value for name, value in os.environ.items() if value}
    in_file = read_variables(Path.cwd() / ".env")
    found = {name: value for name, value in in_file.items() if not _REROUTES.fullmatch(name)}
    variables = Variables(own, found, read_variables(saved_keys_path()))
    variables.stray = frozenset(found.keys() - own.keys())
    return variables


def routes_for(choice: ModelChoice, variables: Mapping[str, str]) -> dict[str, Route]:
    """By name. Variables of one provider share a route, unless they name different places."""
    in_file = read_variables(Path.cwd() / ".env")
    chosen = split_model(choice.model, has_url=bool(choice.api_url))[0].route if choice.model else ""
    if choice.api_key_name and choice.api_key_name not in variables:
        raise CrewError("auth", f"{choice.api_key_name} is not set.", "Set it in the environment or in .env.")
    routes = {}
    for name, names in VARIABLES.items():
        provider = find_provider(name)
        stated = {each: url for each in names if (url := os.environ.get(each) or in_file.get(each))}
        usual = next(iter(stated.values()), provider.url.removesuffix(provider.variable_path))
        by_url: dict[tuple[str, bool], list[str]] = {}
        for each in names:
            is_guessed = bool(stated) and each == names[0] and each not in stated  # the SDK reads no other
            by_url.setdefault((stated.get(each, usual).strip(), is_guessed), []).append(each)
        for number, ((url, is_guessed), its_names) in enumerate(by_url.items()):
            namers = [each for each, named in stated.items() if named.strip() == url]
            fault = _fault_of(provider, url, namers)
            route = Route(f"{name}{number or ''}", provider, url, tuple(its_names), fault=fault)
            if namers and not any(map(os.environ.get, namers)):
                route = replace(route, keys_in_file=frozenset(in_file.values()))
            if is_guessed:
                keys = (source.get(key, "") for source in (os.environ, in_file) for key in provider.key_names)
                route = replace(route, keys_beside=frozenset(keys))
            if chosen in ("", name):
                route = _redirected(route, choice.api_url, variables.get(choice.api_key_name, ""))
            routes[route.name] = route
    return routes


def _fault_of(provider: Provider, url: str, stated: list[str]) -> str:
    try:
        check_url(url)
    except ValueError as error:
        return f"{stated[0]} {error}"
    key = next((name for name in provider.key_names if os.environ.get(name)), "")
    if (
        stated and key and not any(map(os.environ.get, stated))
    ):  # only the program knows if it reads that file
        return _stray(stated[0], key)
    return ""


def _stray(name: str, key: str) -> str:
    return (
        f"The current folder's .env sets {name}, and {key} comes from elsewhere. "
        f"To say where that key goes, set {name} in your environment."
    )


def _redirected(route: Route, url: str, key: str) -> Route:
    if not url:
        return replace(route, key=key)
    is_stray = route.keys_in_file is not None
    is_elsewhere = bool(route.fault) or is_stray or origin(url) != origin(route.url)
    return replace(
        route, url=url, is_elsewhere=is_elsewhere, key=key, fault="", keys_in_file=None, keys_beside=None
    )


def addresses_of(routes: Mapping[str, Route], base: str) -> dict[str, str]:
    """The variables that send a program's calls to us."""
    return {name: f"{base}/{route.name}" for route in routes.values() for name in route.variables}


def environment_with(addresses: Mapping[str, str], keyless: Collection[str]) -> dict[str, str]:
    """For the program. The `keyless` providers get no call, so their SDKs may have a placeholder."""
    environment = {**os.environ, **addresses}
    known = read_variables(Path.cwd() / ".env") | environment
    if any(name.upper() in ("HTTP_PROXY", "ALL_PROXY") for name in known):  # it would get the keys
        spared = known.get("no_proxy") or known.get("NO_PROXY", "")
        if spared != "*":
            environment["no_proxy"] = environment["NO_PROXY"] = f"{spared},127.0.0.1".lstrip(",")
    for names in (find_provider(name).key_names for name in keyless):
        if not any(map(known.get, names)):
            environment[names[0]] = PLACEHOLDER_KEY
    if environment.get("OPENAI_API_KEY") == PLACEHOLDER_KEY:  # with any key, that SDK uploads its traces
        environment.setdefault("OPENAI_AGENTS_DISABLE_TRACING", "1")
    return environment
