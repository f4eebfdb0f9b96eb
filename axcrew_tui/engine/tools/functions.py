"""A Python function as a tool."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from inspect import Parameter
from types import MappingProxyType, SimpleNamespace
from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.secrets import Scrubber, secrets_in
from axcrew_tui.engine.base.threads import call_function
from axcrew_tui.engine.core.schemas import portable_schema, schema_faults
from axcrew_tui.engine.core.state import LostValue, State
from axcrew_tui.engine.core.tool import Tool, ToolSpec, function_origin, tool_name
from axcrew_tui.engine.tools.builtin import is_builtin
from axcrew_tui.engine.tools.frameworks import adapt, asks_for_approval
from axcrew_tui.engine.tools.parameters import Arguments, Parameters, refuse_unknown, supplied_to
from axcrew_tui.engine.tools.prints import capture_prints
from axcrew_tui.engine.tools.results import ResultError, ResultReader, is_async, is_secret
from axcrew_tui.engine.tools.wrappers import bound_names, parameters_of

_read_once = lru_cache(maxsize=10_000)(Parameters)  # each conversation binds its functions anew


@dataclass(frozen=True, slots=True)
class _Function:
    """A function in any of its forms."""

    run: Callable[..., Any]
    description: str
    schema: dict[str, Any]
    bind: Callable[[Arguments], Arguments]  # from the model's arguments to those of `run`, by name
    parameters: Mapping[str, Parameter]
    supplied: Mapping[str, str] = field(default_factory=dict)
    holds_state: bool = False


def name_of(source: Any) -> str:
    """What a function, or another framework's tool, calls itself."""
    holders = (source, getattr(source, "metadata", None), getattr(source, "func", None))
    names = (getattr(holder, key, None) for holder in holders for key in ("name", "__name__"))
    return next((name for name in names if isinstance(name, str)), type(source).__name__)


def function_tool(name: str, source: Any, state: State, variables: Mapping[str, str]) -> Tool:
    """`source` is a function, another framework's tool, an object with `to_function()` or the dict that this
    returns, or the class of such an object."""
    listed_as, holds_state = name, False
    try:
        if isinstance(source, type):
            holds_state = _wants_state(source)
            source = source(state) if holds_state else source()
        if hasattr(source, "to_function"):
            source = source.to_function()
        if isinstance(source, Mapping):
            name = source.get("name", name)
        function = _read(source, state)
    except Exception as error:
        raise CrewError(
            "config",
            f"The function {name} cannot be a tool: {type(error).__name__}: {error}",
            "Give its parameters JSON-like types, and bind any others with functools.partial. Or have "
            "to_function() return name, description, parameters and func.",
        ) from error
    context = SimpleNamespace(context=state, deps=state, state=state)
    ours = {"state": state, "env": MappingProxyType(variables), "context": context}
    supplied = {key: ours[kind] for key, kind in function.supplied.items()}
    is_ours = is_builtin(source)

    async def call(arguments: Arguments) -> Any:
        leading, keywords = _in_order(function.parameters, function.bind(arguments) | supplied)
        reader = ResultReader(uses_iterators=not is_ours)  # one in the state is not GetState's to use up
        try:
            with capture_prints():
                return await _run(function.run, leading, keywords, reader)
        except LostValue:
            raise
        except ResultError as error:
            raise CrewError("tool", f"{name} ran, but its result {error}.") from None
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if is_ours and isinstance(error, CrewError):
                raise  # with its kind, which says whether a model may work round it
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise  # ours, and not one of the function's own making
            hidden = Scrubber(secrets_in(variables)).text  # an error often quotes a URL with its key
            message, trace = f"{type(error).__name__}: {error}", _own_traceback(error)
            raise CrewError("tool", hidden(message), traceback=hidden(trace)) from error

    schema = _without_secrets(portable_schema(function.schema), variables)
    return Tool(
        ToolSpec(tool_name(name), function.description, schema, function_origin(listed_as), is_ours),
        call,
        function=listed_as,
        needs_approval=asks_for_approval(source),
        takes_state=holds_state or function.holds_state or bool({*function.supplied.values()} - {"env"}),
    )


async def _run(
    function: Callable[..., Any], leading: list[Any], keywords: Arguments, reader: ResultReader
) -> Any:
    def run_and_read() -> tuple[Any, bool]:
        result = function(*leading, **keywords)
        needs_loop = inspect.isawaitable(result) or is_async(result)
        return (result, False) if needs_loop else (reader.read(result), True)

    if inspect.iscoroutinefunction(function):
        result, is_read = await call_function(function, *leading, **keywords), False
    else:
        result, is_read = await call_function(run_and_read)
    if is_read:
        return result
    if inspect.isawaitable(result):
        result = await result
    if inspect.isgenerator(result):  # it may block
        return await call_function(reader.read, result)
    return await reader.read_async(result) if is_async(result) else reader.read(result)


def _wants_state(kind: type) -> bool:
    """Whether a class is made with the state."""
    first = next(iter(parameters_of(kind).values()), None)
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    is_required = first.default is first.empty and first.kind is not first.VAR_POSITIONAL
    return is_required or first.name == "state" or hasattr(kind, "to_function")


def _read(source: Any, state: State) -> _Function:
    if isinstance(source, Mapping):
        return _by_schema(source["func"], source.get("description", ""), source.get("parameters") or {})
    if not (tool := adapt(source, state)):
        return _by_hints(source)
    if tool.schema is None:
        function = _by_hints(tool.function)
        return replace(function, description=tool.description or function.description)
    schema = portable_schema(tool.schema)
    names, required = schema["properties"], schema.get("required", ())

    def bind(arguments: Arguments) -> Arguments:
        refuse_unknown(arguments if names else (), names)
        given = {name: value for name, value in arguments.items() if value is not None or name in required}
        if faults := schema_faults(schema, given):
            raise CrewError("tool", f"Bad arguments. {faults}")
        return {"arguments": given}

    whole = {"arguments": Parameter("arguments", Parameter.POSITIONAL_ONLY)}
    return _Function(tool.function, tool.description, tool.schema, bind, whole, holds_state=tool.takes_state)


def _by_hints(function: Callable[..., Any]) -> _Function:
    read = _read_once(function) if inspect.isroutine(function) else Parameters(function)  # it may not hash
    return _Function(function, read.description, read.schema, read.bind, read.all, read.supplied)


def _by_schema(function: Callable[..., Any], description: str, schema: dict[str, Any]) -> _Function:
    """`func` takes the arguments by name, or as one dict if its only parameter is not among them."""
    portable, stated = portable_schema(schema), set(schema.get("properties", ()))
    parameters, bound = parameters_of(function), bound_names(function)
    supplied = {name: kind for name, kind in supplied_to(function).items() if name not in stated}
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    own = parameters.keys() - supplied
    whole = own.pop() if len(own) == 1 and not own & stated and not open_ended else None

    def bind(arguments: Arguments) -> Arguments:
        if faults := schema_faults(portable, arguments):
            raise CrewError("tool", f"Bad arguments. {faults}")
        if whole:
            return {whole: arguments}
        taken = (name for name in arguments if name not in bound and (open_ended or name in parameters))
        return {name: arguments[name] for name in taken}

    named = {name: each for name, each in parameters.items() if each.kind is not each.VAR_POSITIONAL}
    return _Function(function, description, schema, bind, named, supplied)


def _in_order(parameters: Mapping[str, Parameter], values: Arguments) -> tuple[list[Any], Arguments]:
    """The values that must go by position, and the others."""
    rest = next((name for name, each in parameters.items() if each.kind is each.VAR_POSITIONAL), "")
    spread = values.pop(rest, ())
    last = Parameter.POSITIONAL_OR_KEYWORD if spread else Parameter.POSITIONAL_ONLY
    leading = [values.pop(name, each.default) for name, each in parameters.items() if each.kind <= last]
    return [*leading, *spread], values


def _without_secrets(schema: dict[str, Any], variables: Mapping[str, str]) -> dict[str, Any]:
    """A default such as `key=os.environ["KEY"]` is not for the model."""
    for name, each in schema["properties"].items():
        text = str(each.get("default") or "")
        if text and (is_secret(name, text) or Scrubber(secrets_in(variables)).text(text) != text):
            del each["default"]
    return schema


def _own_traceback(error: BaseException) -> str:
    """From the user's function down: our frames above it tell them nothing."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("axcrew_tui."):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
