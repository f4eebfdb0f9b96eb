"""A function's fingerprint: a digest that changes when the user's code behind it does."""

import sys
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import lru_cache, partial
from numbers import Number
from pathlib import Path
from re import Pattern
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from uuid import uuid4

from axcrew_tui.engine.tools.data_files import data_digest
from axcrew_tui.engine.tools.indirect_code import IndirectCode
from axcrew_tui.engine.tools.modules import home_of
from axcrew_tui.engine.tools.results import is_secret
from axcrew_tui.engine.tools.source_index import ALL, digest_of
from axcrew_tui.engine.tools.used_code import UsedCode, UserFiles, is_library

_MOST_VALUES = 100_000
_first_values: dict[int, str] = {}  # by a function's id: it may change what it holds, such as a cache


class Fingerprint(NamedTuple):
    code: str
    data: str = ""  # of the files that the code names


def fingerprint(source: Any, indirect: IndirectCode) -> Fingerprint:
    """Of a function in any of its forms. One that cannot be read counts as changed every time."""
    try:
        return _fingerprint(source["func"] if isinstance(source, Mapping) else source, indirect)
    except Exception:  # an object's attributes and `repr` may raise anything, and must fail no task
        return Fingerprint(digest_of([str(uuid4())]))


def _fingerprint(source: Any, indirect: IndirectCode) -> Fingerprint:
    files = indirect.files
    code = UsedCode(files)
    home = home_of(source)
    if home and (module := files.module_at(Path(home.loader.path), {"__loader__": home.loader})):
        for name in home.names:
            code.add(module, name)
        indirect.add_to(code)
        return Fingerprint(digest_of(sorted(code.words)), data_digest(code, indirect.project))
    objects = _Objects(code, files)
    values = digest_of(list(objects.describe(source)))
    indirect.add_to(code, objects.programs)
    if not objects.has_globals:
        values = _first_values.get(id(source), values)
    if id(source) not in _first_values:
        with suppress(TypeError):  # it has no weak references
            weakref.finalize(source, _first_values.pop, id(source), None)
            _first_values[id(source)] = values
    return Fingerprint(digest_of([values, *sorted(code.words)]), data_digest(code, indirect.project))


class _Objects:
    """A walk over what a program gave as a function: closures, partials, objects and classes."""

    def __init__(self, code: UsedCode, files: UserFiles) -> None:
        self._code, self._files = code, files
        self.has_globals = False  # among the values, as there is no file to read them from
        self.programs: set[Path] = set()  # the files that it was written in

    def describe(self, source: Any) -> Iterator[str]:
        """Words for the values that it holds. The code that it meets goes to `code`."""
        pending: list[tuple[Any, Any]] = [("", source)]
        seen: set[int] = set()
        for number, (name, value) in enumerate(pending):
            if isinstance(value, str | bytes | Number | date | timedelta | Enum | Pattern | None):
                yield "" if is_secret(str(name), value) else f"{name}={value!a}"  # a key differs by machine
            elif isinstance(value, Path):
                yield f"{name}={value.name}"  # its folder differs by machine
            elif isinstance(value, set | frozenset):
                yield f"{name}={sorted(map(ascii, value))}"
            elif id(value) not in seen and (number < _MOST_VALUES or callable(value)):
                seen.add(id(value))
                yield f"{name}:{value.__qualname__ if isinstance(value, FunctionType | type) else ''}"
                pending += self._parts_of(value)

    def _parts_of(self, value: Any) -> Iterator[tuple[Any, Any]]:
        if isinstance(value, FunctionType):
            yield from self._function(value)
        elif isinstance(value, MethodType):
            yield from (("", value.__func__), ("self", value.__self__))
        elif isinstance(value, partial):
            yield from (("", value.func), *enumerate(value.args), *value.keywords.items())
        elif isinstance(value, dict):
            yield from list(value.items())
        elif isinstance(value, list | tuple):
            yield from enumerate(list(value))
        elif isinstance(value, ModuleType):
            self._add_name(vars(value), ALL)
        elif isinstance(value, type):
            if _is_users(value) and not self._add_name(
                vars(sys.modules[value.__module__]), value.__qualname__
            ):
                yield from enumerate(value.__bases__)
                yield from (each for each in vars(value).items() if callable(each[1]) or each[0][:1] != "_")
        else:
            held = list(getattr(value, "__dict__", {}).items())
            if _is_users(type(value)):
                slots = getattr(value, "__slots__", ())
                yield from (("", type(value)), *held, *((name, getattr(value, name, None)) for name in slots))
            else:  # another framework's tool, or a wrapper such as a cache
                yield from (each for each in held if callable(each[1]))
                yield "", getattr(value, "fget", None)
                yield "", getattr(value, "__func__", None)

    def _function(self, function: FunctionType) -> Iterator[tuple[Any, Any]]:
        code, cells = function.__code__, []
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not set yet
                cells.append((name, cell.cell_contents))
        if is_library(code.co_filename):
            yield from (each for each in cells if callable(each[1]))
            yield "", getattr(function, "__wrapped__", None)
            return
        yield from cells
        if code.co_qualname != code.co_name or code.co_name == "<lambda>":  # they come from its maker
            yield from (*enumerate(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items())
        path, names = Path(code.co_filename), function.__globals__
        module = self._files.module_at(path, names)
        self.programs.add(path)
        own = module.index.function_at(code.co_firstlineno, code.co_name) if module else []
        if module and own and not _was_edited(path, code, names):
            self._code.add(module, statements=own)
            if names.get("__file__"):
                return
        else:  # with no source to go by, another Python version counts as a change
            self._code.words.add(
                digest_of([f"{each.co_code.hex()} {_literals(each)}" for each in _codes(code)])
            )
        # A notebook's or a prompt's globals are in no one file.
        self.has_globals = True
        used = dict.fromkeys(name for each in _codes(code) for name in each.co_names)
        yield from ((name, names[name]) for name in used if name in names)

    def _add_name(self, names: Mapping[str, Any], name: str) -> bool:
        file = names.get("__file__")
        module = self._files.module_at(Path(file), names) if file and not is_library(file) else None
        if module and name in module.index.statements:
            self._code.add(module, name)
            self.programs.add(module.path)
            return True
        return False


def _is_users(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    file = getattr(module, "__file__", None)
    return not is_library(file) if file else kind.__module__ == "__main__"


def _was_edited(path: Path, code: CodeType, names: Mapping[str, Any]) -> bool:
    """Whether its file now says something else than what runs."""
    if getattr(names.get("__loader__"), "source", None) or "@py_builtins" in names:  # pytest rewrites code
        return False
    try:
        return code not in _compiled(path.read_bytes())
    except OSError:
        return False


@lru_cache(maxsize=16)
def _compiled(source: bytes) -> list[CodeType]:
    return _codes(compile(source, "", "exec", dont_inherit=True))


def _codes(code: CodeType) -> list[CodeType]:
    codes = [code]
    for each in codes:
        codes += (inner for inner in each.co_consts if isinstance(inner, CodeType))
    return codes


def _literals(code: CodeType) -> str:
    values = (each for each in code.co_consts if not isinstance(each, CodeType))
    return ascii([code.co_names, *(sorted(map(ascii, v)) if isinstance(v, frozenset) else v for v in values)])
