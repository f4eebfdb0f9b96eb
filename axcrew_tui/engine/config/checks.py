"""Checks across keys. They read the raw data, so that they also run beside errors of form."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from axcrew_tui.engine.base.references import names_in
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.config.problems import Problem
from axcrew_tui.engine.config.providers import check_key_name, check_url, find_provider
from axcrew_tui.engine.config.stages import MAX_NESTING, spelt_out
from axcrew_tui.engine.core.tool import handoff_name, tool_name
from axcrew_tui.engine.signature import DEFAULT_SIGNATURE, FieldError, SignatureError, parse_signature

Data = Mapping[str, Any]
_MOST_HINTS = 50  # each compares a name with every agent's


def texts(data: Data, key: str) -> list[str]:
    value = data.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def check_crew(crew: Data, agents: list[Data], functions: Collection[str] | None) -> Iterator[Problem]:
    """`functions` is None where the names cannot be known without running the crew's modules."""
    named = [agent for agent in agents if isinstance(agent.get("name"), str)]
    names = Counter(agent["name"] for agent in named)
    for name, uses in names.items():
        if uses > 1:
            yield Problem(f"{uses} agents have this name. Give each its own.", "name", name)
    entry = crew.get("entry")
    if entry and crew.get("stages"):
        yield Problem("`stages` runs in place of `entry`. Keep one of them.", "entry")
    yield from unknown_names("agent", [entry] if isinstance(entry, str) else [], names, "entry")
    yield from _check_stages(crew.get("stages"), "stages", names, functions)
    strays = 0
    # Of all agents, as they may share one list through `defaults`.
    listed = {function for agent in named for function in texts(agent, "functions")}
    defaults = crew.get("defaults")
    shared = listed.intersection(texts(defaults, "approve") if isinstance(defaults, Mapping) else ())
    has_servers = any(agent.get("mcpServers") for agent in named)
    for agent in named:
        name = agent["name"]
        for key in ("agents", "handoffs"):
            unknown = [other for other in texts(agent, key) if other not in names]
            yield from unknown_names("agent", unknown, names if strays < _MOST_HINTS else (), key, name)
            strays += len(unknown)
        if functions is not None:
            yield from unknown_names("function", texts(agent, "functions"), functions, "functions", name)
        guarded = [*texts(agent, "functions"), *shared]
        yield from unknown_names("tool", texts(agent, "approve"), guarded, "approve", name)
        if not has_servers:  # whose tools are not known yet
            yield from unknown_names("tool", texts(agent, "readOnly"), listed, "readOnly", name)
        for key, message in (
            *_check_signature(agent),
            *_check_tool_names(agent),
            *_check_models(agent, functions),
        ):
            yield Problem(message, key, name)
    yield from _cycles({agent["name"]: texts(agent, "agents") for agent in named})


def unknown_names(
    what: str, used: list[str], known: Collection[str], key: str, agent: str = ""
) -> Iterator[Problem]:
    for name in used:
        if name not in known:
            where = " Your own come from a file in `modules`." if what == "function" else ""
            yield Problem(f"there is no {what} '{name}'. {suggest(name, known)}{where}".rstrip(), key, agent)


def _check_stages(
    stages: Any, key: str, agents: Collection[str], functions: Collection[str] | None, depth: int = 1
) -> Iterator[Problem]:
    for index, entry in enumerate(stages if isinstance(stages, list) else ()):
        stage, here = spelt_out(entry), f"{key}[{index}]"
        if depth > MAX_NESTING:
            yield Problem(f"is nested deeper than the limit of {MAX_NESTING} lists of stages.", key)
            return
        for what, known in (("agent", agents), ("function", functions)):
            if known is not None and isinstance(name := stage.get(what), str):
                if what == "agent" and name not in agents and name in (functions or ()):
                    yield Problem(f"'{name}' is a function. Write {{function: {name}}}.", here)
                else:
                    yield from unknown_names(what, [name], known, here)
        for form in ("parallel", "repeat", "stages"):
            yield from _check_stages(stage.get(form), f"{here}.{form}", agents, functions, depth + 1)


def _check_signature(agent: Data) -> Iterator[tuple[str, str]]:
    text = agent.get("signature")
    try:
        signature = parse_signature(text if isinstance(text, str) else DEFAULT_SIGNATURE)
    except SignatureError as error:
        yield "signature", str(error)
        return
    examples = agent.get("examples")
    for index, example in enumerate(examples if isinstance(examples, list) else ()):
        try:
            if isinstance(example, dict):
                signature.render_example(example)
        except FieldError as error:
            yield f"examples[{index}]", str(error)


def _check_tool_names(agent: Data) -> Iterator[tuple[str, str]]:
    taken: dict[str, str] = {}
    for key, named in (("functions", tool_name), ("agents", tool_name), ("handoffs", handoff_name)):
        for name in dict.fromkeys(texts(agent, key)):
            if other := taken.get(named(name)):
                yield key, f"'{name}' and '{other}' would be one tool to the model. Rename one."
            taken[named(name)] = name


def _check_models(agent: Data, functions: Collection[str] | None) -> Iterator[tuple[str, str]]:
    checks: dict[str, Callable[[str], object]] = {
        "provider": find_provider,
        "providerKeyName": check_key_name,
        "apiKey": partial(_check_api_key, functions=functions),
        "apiURL": _check_address,
        "providerArgs.url": _check_address,
    }
    models = {"": agent, "ace.teacher.": _at(agent, "ace.teacher")}
    fallback = agent.get("fallback")
    for index, entry in enumerate(fallback if isinstance(fallback, list) else ()):
        models[f"fallback[{index}]."] = entry
        if entry == {}:
            yield f"fallback[{index}]", "names no model. Give it a `provider` or an `ai.model`."
    for prefix, model in models.items():
        for key, check in checks.items():
            try:
                if isinstance(value := _at(model, key), str):
                    check(value)
            except ValueError as error:
                yield prefix + key, str(error)


def _at(value: Any, path: str) -> Any:
    for part in path.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _check_address(url: str) -> None:
    if not names_in(url):  # else it is checked once it is filled in
        check_url(url)


def _check_api_key(text: str, functions: Collection[str] | None) -> None:
    if not (names_in(text) or (text.isidentifier() if functions is None else text in functions)):
        # Never echoed: it may be the key itself.
        raise ValueError(
            "should be ${VARIABLE}, or the name of a function that returns the key. Keep the key in .env."
        )


def _cycles(calls: dict[str, list[str]]) -> Iterator[Problem]:
    while True:
        try:
            TopologicalSorter(calls).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            advice = "Remove one of these calls, or use `handoffs`, where cycles are fine."
            yield Problem(f"a cycle: {' → '.join(cycle)}. {advice}", "agents", cycle[0])
            calls = calls | {cycle[0]: [name for name in calls[cycle[0]] if name != cycle[1]]}
        else:
            return
