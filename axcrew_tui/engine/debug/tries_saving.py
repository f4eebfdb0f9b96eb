"""Writing a tried definition or model back to the crew file."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber
from axcrew_tui.engine.config.definition import is_bundled
from axcrew_tui.engine.config.rewriting import CrewFile
from axcrew_tui.engine.config.schema import AgentConfig
from axcrew_tui.engine.debug.tries import Tries, Variant
from axcrew_tui.engine.history.redactions import START
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice, resolve_endpoint
from axcrew_tui.engine.run.loader import load_crew
from axcrew_tui.engine.run.runner import Runner

_SAME = "This try changes neither the agent's definition nor its model."


@dataclass(frozen=True, slots=True)
class WriteBack:
    """A change to the crew file that has been checked by loading it, and waits for `file.save`."""

    file: CrewFile
    parts: list[str]  # "definition", "model" or both
    diff: list[str]  # for showing, so without the file's secrets
    warnings: list[str]


def plan_write_back(runner: Runner, tries: Tries, variant: Variant) -> WriteBack:
    """On the file as it is now. Raises where there is nothing to write, or it cannot be done."""
    path = runner.crew.path
    if path is None:
        raise CrewError("input", f"{runner.crew.name} was built in Python, so it has no file to write to.")
    if is_bundled(path):
        hint = "Copy it into ./crews, or start from `axcrew-tui init`."
        raise CrewError(
            "input", f"The bundled crew {runner.crew.name} has no file of yours to write to.", hint
        )
    draft, parts, warnings = _Draft(runner, CrewFile(path), tries.agent), [], []
    definition, now = tries.restorer(runner).put_back(variant.prompt.definition), draft.definition
    tried = [tries.restorer(runner).put_back(each.prompt.definition) for each in tries.variants]
    if not tries.has_definition:
        warnings.append("This step's whole system prompt was replaced, so it has no definition to write.")
    elif definition != now and (definition != tries.file_definition or now in tried):
        draft.set_definition(definition)
        parts.append("definition")
        if now not in (tries.file_definition, *tried):
            warnings.append(
                "The file's definition was edited after these tries began. This replaces that edit."
            )
    if variant.endpoint.label != runner.agents[
        runner.crew.agent(tries.agent).name
    ].endpoint.label and not draft.has(variant.endpoint):
        draft.set_model(variant.endpoint)
        if draft.dropped:
            warnings.append(f"What was meant for the old model is dropped: {', '.join(draft.dropped)}.")
        parts.append("model")
        if runner.options.model != ModelChoice():
            warnings.append("While the app runs with --model, that overrides the file's model.")
    if variant.prompt.message != tries.recorded.message:
        warnings.append("The edited message belongs to the task, and is not written.")
    if not parts:
        raise CrewError("input", f"There is nothing to write to {path.name}.", " ".join(warnings) or _SAME)
    hide = Scrubber(runner.secrets()).text
    old, new = hide(draft.file.old_text), hide(draft.file.text)
    if new.count(START) > old.count(START):
        message = "The change holds a secret, or the stand-in for one, which must not go into the crew file."
        raise CrewError("input", message, "Take it out of the definition.")
    return WriteBack(draft.file, parts, list(map(hide, draft.file.diff())), warnings)


class _Draft:
    """One agent in a file that is being changed. Each change is loaded as the whole crew."""

    def __init__(self, runner: Runner, file: CrewFile, agent: str) -> None:
        self.file, self._runner, self._name = file, runner, agent
        self.dropped: list[str] = []  # keys
        self._load()
        self._index = [each.name for each in self._crew.config.crew].index(agent)

    @property
    def definition(self) -> str:
        return Runner(self._crew).agents[self._name].definition

    def has(self, wanted: Endpoint) -> bool:
        runner = self._runner
        with suppress(CrewError):  # half way through a change, there may be no such model
            found = resolve_endpoint(self._config, ModelChoice(), runner.variables, runner.default_model)
            return _identity(found) == _identity(wanted)
        return False

    def set_definition(self, definition: str) -> None:
        config = self._config
        old = config.definition or config.prompt or ""
        has_prompt = "prompt" in self.file.data["crew"][self._index] and not config.definition
        self._set("prompt" if has_prompt else "definition", definition + old[len(old.rstrip()) :])
        if self.definition != definition:
            raise CrewError(
                "input", "An empty definition cannot be written: the agent would fall back on another."
            )

    def set_model(self, wanted: Endpoint) -> None:
        """Also drops what was meant for the old model, as the try did: a key, an address or a price."""
        config, provider = self._config, wanted.provider.name
        if not (config.provider or config.api_url or config.provider_args.url) and "/" in (
            config.ai.model or ""
        ):
            self._set("ai.model", wanted.label)
        else:
            if config.provider != provider:
                self.file.set(self._index, ("provider",), provider)
            self._set("ai.model", wanted.model)
        config, kept = self._config, wanted.config
        if config.price and not kept.price:
            self._set("price", None)
        written, passed = (each.provider_args.model_dump(by_alias=True) for each in (config, kept))
        for name in (name for name, value in written.items() if value and not passed.get(name)):
            self._set(f"providerArgs.{name}", None)
        own = {
            "apiURL": config.api_url,
            "providerKeyName": config.provider_key_name,
            "apiKey": config.api_key,
        }
        for name in (name for name, value in own.items() if value and not self.has(wanted)):
            self._set(name, None)
        for name, value in (
            ("apiURL", not wanted.is_own and wanted.url),
            ("providerKeyName", wanted.key_name),
        ):
            if value and not self.has(wanted):
                self._set(name, value)
        if not self.has(wanted):
            message = f"{wanted.label} cannot be written so that it is reached as it was in the try."
            raise CrewError("config", message, "Nothing was written. Name the model in your editor.")

    def _set(self, keys: str, value: Any) -> None:
        self.file.set(self._index, tuple(keys.split(".")), value)
        self.dropped = [each for each in self.dropped if each != keys] + [keys] * (value is None)
        self._load()

    def _load(self) -> None:
        crew = load_crew(self.file.data, import_modules=False)
        self._crew = replace(crew, path=self.file.path, folder=self._runner.crew.folder)
        self._config: AgentConfig = self._crew.agent(self._name)


def _identity(endpoint: Endpoint) -> tuple[object, ...]:
    key = endpoint.key_name, endpoint.key_function
    return endpoint.label, endpoint.url, key, dict(endpoint.headers), endpoint.config.price
