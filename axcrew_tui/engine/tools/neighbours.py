"""The helper modules that lie beside a crew's own. Each project gets its own, as they are now."""

import builtins
import sys
import threading
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from pkgutil import iter_modules
from types import CodeType, ModuleType
from typing import Any


class KeptSourceLoader(SourceFileLoader):
    """A loader that keeps the source it ran. Cached bytecode would miss an edit within the same second."""

    source: bytes | None = None

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return compile(self.source, self.path, "exec", dont_inherit=True)


class _Neighbours:
    """An import finder. Python has one `settings` for the process, so projects take turns with the name."""

    def __init__(self) -> None:
        self._active = Path()
        self._names: dict[Path, set[str]] = {}  # the top-level modules in each known folder
        self._contested: set[str] = set()  # those in more than one
        self._resting: dict[tuple[Path, str], dict[str, ModuleType]] = {}
        self._turn = threading.RLock()
        self._import = builtins.__import__

    def add(self, folder: Path) -> None:
        """Before a module in this folder is run."""
        if not self._names:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            self._list(Path(sys.path[0]).absolute())  # the calling program's own are no library
        self._list(folder)
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # last, so that it hides no library
        with self._turn:
            self._activate(folder)
            own = {name for name in self._names[folder] if _folder_of(sys.modules.get(name)) == folder}
            if any(map(_is_edited, _modules_under(own).values())):
                _take_out(own)  # all of them, as one may hold names that it imported from another

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._names.get(self._active, ()):
            return None
        usual = PathFinder.find_spec(name, path)
        home = _folder_of(sys.modules.get(name.partition(".")[0]) if path else usual)
        if home not in self._names:
            return None
        spec = usual if path else PathFinder.find_spec(name, [str(self._active)])
        if spec and spec.origin and type(spec.loader) is SourceFileLoader:
            spec.loader = KeptSourceLoader(spec.name, spec.origin)
        return spec

    def _list(self, folder: Path) -> None:
        names = self._names[folder] = {module.name for module in iter_modules([str(folder)])} - {"__main__"}
        was_contested = bool(self._contested)
        self._contested.update(*(names & others for other, others in self._names.items() if other != folder))
        if self._contested and not was_contested:  # a function may import while another project's runs
            self._import, builtins.__import__ = builtins.__import__, self._import_own

    def _import_own(self, name: str, globals: Any = None, *arguments: Any, **keywords: Any) -> ModuleType:  # noqa: A002
        top = name.partition(".")[0]
        if top in self._contested and (file := (globals or {}).get("__file__")):
            for folder in Path(file).absolute().parents:
                if top in self._names.get(folder, ()):
                    with self._turn:
                        self._activate(folder)
                        return self._import(name, globals, *arguments, **keywords)
        return self._import(name, globals, *arguments, **keywords)

    def _activate(self, folder: Path) -> None:
        self._active = folder
        for name in self._names[folder] & self._contested:
            home = _folder_of(sys.modules.get(name))
            if home and home != folder and home in self._names:
                self._resting[home, name] = _take_out({name})
            sys.modules.update(self._resting.pop((folder, name), {}))


def _folder_of(module: ModuleType | ModuleSpec | None) -> Path | None:
    spec = module if isinstance(module, ModuleSpec) else getattr(module, "__spec__", None)
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place).parent if isinstance(place, str) else None


def _modules_under(names: set[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in names}


def _take_out(names: set[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in _modules_under(names)}


def _is_edited(module: ModuleType) -> bool:
    loader = getattr(module, "__loader__", None)
    if not isinstance(loader, KeptSourceLoader):
        return False
    return not Path(loader.path).is_file() or loader.get_data(loader.path) != loader.source


NEIGHBOURS = _Neighbours()
