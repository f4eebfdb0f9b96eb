"""The user's code that one function needs: its helpers and constants, through the user's own imports."""

import linecache
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from axcrew_tui.engine.tools.source_index import ALL, Import, SourceIndex, Statement, Use, index_of


@dataclass(frozen=True)
class Module:
    path: Path
    index: SourceIndex

    def __hash__(self) -> int:
        return hash(self.index)  # a path's is slow


class UsedCode:
    """A growing set of statements. `words` describe them, and name no path or line."""

    def __init__(self, files: "UserFiles") -> None:
        self.words: set[str] = set()
        self._files = files
        self.seen: set[tuple[Module, Use]] = set()
        self._entered: set[Module] = set()
        self.taken: dict[Statement, Module] = {}
        self._pending: list[tuple[Module, Use]] = []

    def add(self, module: Module, name: str = "", statements: Iterable[Statement] = ()) -> None:
        self._take(module, name, statements)
        self._pending += [(module, Use(name))] if name else []
        while self._pending:
            if (wanted := self._pending.pop()) not in self.seen:
                self.seen.add(wanted)
                self._follow(*wanted)

    def _follow(self, module: Module, use: Use) -> None:
        index, name = module.index, use.name
        self._take(module, name, index.statements.get(name, ()))
        self._take(module, f"{name} changed", index.changers.get(name, ()))
        if name == ALL:
            self._pending += ((module, Use(each)) for each in index.imports if each != ALL)
        for each in index.imports.get(name, ()):
            self.words.add(repr(tuple(each)))
            self._import(module, each, use.attributes)
        if name not in index.imports:
            if not index.statements.get(name):
                self._take(module, "__getattr__", index.statements.get("__getattr__", ()))
            for each in index.imports.get(ALL, ()):
                self._import(module, each._replace(attributes=(name,)), use.attributes)
        if module in self._entered:
            return
        self._entered.add(module)
        for other in index.changers.keys() & index.imports.keys():  # such as `settings.RATE = 2`
            if any(self._files.find(module.path, each.module, each.level) for each in index.imports[other]):
                self._take(module, f"{other} changed", index.changers[other])

    def _take(self, module: Module, label: str, statements: Iterable[Statement]) -> None:
        if digests := [each.digest for each in statements]:
            self.words.add(f"{label}: {' '.join(digests)}")
        for statement in statements:
            if statement not in self.taken:
                self.taken[statement] = module
                self._pending += ((module, use) for use in statement.uses)
                for each in statement.imports:  # inside a function, or a `try`
                    uses = [use.attributes for use in statement.uses if use.name == each.bound]
                    for attributes in uses or [()]:
                        self._import(module, each, attributes)

    def _import(self, importer: Module, imported: Import, attributes: tuple[str, ...]) -> None:
        """Each attribute may be a name in the module so far, or a module in that package."""
        dotted, rest = imported.module, (*imported.attributes, *attributes)
        while place := self._files.find(importer.path, dotted, imported.level):
            if module := self._files.module_at(place):
                self._pending.append((module, Use(rest[0], rest[1:]) if rest else Use(ALL)))
            if not rest:
                return
            dotted, rest = f"{dotted}.{rest[0]}".lstrip("."), rest[1:]


class UserFiles:
    """The user's own Python files, as they were when imported. One that is not imported yet is read."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str, int], Path | None] = {}
        self._modules: dict[str, Module | None] = {}
        self._names: dict[Path, str] = {}

    def find(self, importer: Path, dotted: str, level: int) -> Path | None:
        """A module's file, or the folder of a package with no file. None for a library."""
        key = str(importer), dotted, level
        if key not in self._places:
            self._places[key] = place = _place_of(importer, dotted, level)
            if place and not level:
                self._names[place] = dotted
        return self._places[key]

    def module_at(self, path: Path, names: Mapping[str, Any] | None = None) -> Module | None:
        """`names` are its globals, where they are at hand."""
        if names is not None and (source := _source_that_ran(names, path)) is not None:
            return Module(path, index_of(source))
        if (key := str(path)) not in self._modules:
            self._modules[key] = None
            with suppress(SyntaxError, ValueError, RecursionError):  # importing it will say so
                text = self._source_of(path)
                self._modules[key] = Module(path, index_of(text)) if text else None
        return self._modules[key]

    def _source_of(self, path: Path) -> bytes | str:
        named = sys.modules.get(self._names.get(path, ""))
        for module in [named] if named else list(sys.modules.values()):
            if (source := _source_that_ran(getattr(module, "__dict__", {}), path)) is not None:
                return source
        try:
            return path.read_bytes()
        except OSError:
            return "".join(linecache.getlines(str(path)))  # a notebook's cell


def _source_that_ran(names: Mapping[str, Any], path: Path) -> bytes | None:
    loader = names.get("__loader__")
    source = getattr(loader, "source", None)
    return source if isinstance(source, bytes) and Path(getattr(loader, "path", "")) == path else None


def _place_of(importer: Path, dotted: str, level: int) -> Path | None:
    parts = [part for part in dotted.split(".") if part]
    if level:
        roots = list(importer.parents[level - 1 : level])
    elif parts[0] in sys.stdlib_module_names:
        return None
    else:
        loaded = getattr(sys.modules.get(parts[0]), "__file__", None)
        if loaded and is_library(loaded):
            return None
        on_path = [Path(each).absolute() for each in sys.path if not is_library(each)]
        roots = [*(folder for folder in importer.parents if folder in on_path), *on_path]
        if loaded:  # an editable install may be on no path
            roots.append(Path(loaded).parents[1 if Path(loaded).stem == "__init__" else 0])
    places = [root.joinpath(*parts) for root in roots]
    files = (file for each in places for file in (each / "__init__.py", Path(f"{each}.py")))
    with suppress(OSError):
        return next(filter(Path.is_file, files), None) or next(filter(Path.is_dir, places), None)
    return None


def is_library(file: str) -> bool:
    return file.startswith("<frozen") or any(map(Path(file).is_relative_to, _library_folders()))


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += (each for each in sys.path if Path(each).name in ("site-packages", "dist-packages"))
    return [*map(Path, folders), Path(__file__).parents[2]]
