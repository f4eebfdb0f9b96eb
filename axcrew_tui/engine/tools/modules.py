"""Importing the Python files that a crew lists."""

import sys
import traceback
import weakref
from contextlib import redirect_stdout, suppress
from importlib.util import module_from_spec, spec_from_loader
from inspect import getattr_static
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from zlib import crc32

from axcrew_tui.engine.tools.neighbours import NEIGHBOURS, KeptSourceLoader

_TOOL_OBJECT_SIGNS = ("invoke", "run", "on_invoke_tool", "func", "function", "fn", "acall", "to_function")


class Home(NamedTuple):
    """The version of a module that gave a function, and its names there."""

    loader: KeptSourceLoader
    names: list[str]


_homes: dict[int, Home] = {}  # by the function's id


class ModuleError(Exception):
    pass


def import_functions(path: Path) -> dict[str, Any]:
    """Run the file as it is now, and return its public callables by name."""
    if not path.is_file():
        raise ModuleError(f"there is no file {path}. {_nearest_file(path)}")
    name = f"axcrew_module_{path.stem}_{crc32(bytes(path)):x}"
    loader = KeptSourceLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec
    module = module_from_spec(spec)
    sys.modules[module.__name__] = module
    NEIGHBOURS.add(path.parent)
    try:
        with redirect_stdout(sys.stderr):
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise ModuleError(_describe(error, path)) from error
    functions = {key: value for key, value in vars(module).items() if key[0] != "_" and _may_be_tool(value)}
    homes: dict[int, Home] = {}
    for key, value in functions.items():
        with suppress(TypeError):  # it has no weak references
            if id(value) not in _homes:
                weakref.finalize(value, _homes.pop, id(value), None)
            _homes[id(value)] = homes.setdefault(id(value), Home(loader, []))
            homes[id(value)].names.append(key)
    return functions


def home_of(function: Any) -> Home | None:
    """None for a function that no crew's module gave."""
    return _homes.get(id(function))


def _may_be_tool(value: Any) -> bool:
    """The tool objects of other frameworks are not all callable."""
    if callable(value) or isinstance(value, ModuleType):
        return callable(value)
    return any(getattr_static(value, sign, None) for sign in _TOOL_OBJECT_SIGNS)


def _nearest_file(path: Path) -> str:
    from difflib import get_close_matches

    close = get_close_matches(path.name, [file.name for file in path.parent.glob("*.py")], n=1, cutoff=0.8)
    return f"Did you mean '{close[0]}'?" if close else "Paths start from the project folder."


def _describe(error: BaseException, path: Path) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    cause = str(error)
    if isinstance(error, SyntaxError) and error.lineno and not lines:
        lines, cause = [error.lineno], error.msg
    elif isinstance(error, ModuleNotFoundError):
        cause += (
            f". Modules run in axcrew-tui's own Python, so a package must be installed in {sys.prefix}: "
            "add `--with PACKAGE` to `uv tool install`, or use `pipx inject axcrew-tui PACKAGE`."
        )
    place = f"{path.name}, line {lines[-1]}" if lines else path.name
    return f"{place}: {type(error).__name__}: {cause}"
