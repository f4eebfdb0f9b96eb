"""Code that bears on a function which never names it: what runs on import, or is loaded by name."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from axcrew_tui.engine.tools.source_index import ALL, SourceIndex, Statement, Use
from axcrew_tui.engine.tools.used_code import Module, UsedCode, UserFiles

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")
_LOADERS = {"import_module", "__import__", "run_module", "run_path", "spec_from_file_location"}
_RUNNERS = {"subprocess", "Popen", "check_output", "system", "popen", "create_subprocess_exec", "exec"}
_LONGEST_NAME = 200
_DOCSTRING_READERS = {"__doc__", "getdoc"}

Variable = tuple[SourceIndex, str]


class IndirectCode:
    """Of the functions of one crew. In doubt, code counts."""

    def __init__(self, files: UserFiles, project: Path | None = None, modules: Iterable[Path] = ()) -> None:
        self.files, self.project, self._crew_modules = files, project, list(modules)
        self._imports: dict[Module, list[Module]] = {}
        self._scripts: dict[tuple[Statement, bool], list[Path]] = {}
        self._reach: dict[Statement, set[Variable]] = {}

    def add_to(self, code: UsedCode, programs: Iterable[Path] = ()) -> None:
        """What the top level of `programs` does is their own work, and no setting up."""
        skipped, count = set(programs), -1
        while count != len(code.taken):
            count = len(code.taken)
            variables = {(module.index, use.name) for module, use in code.seen}
            for module in self._imported_with(code, skipped):
                code.add(module, statements=module.index.actions)
                for statement, parts in module.index.registrations:
                    if not variables.isdisjoint(self._reach_of(module, statement, parts)):
                        code.add(module, statements=[statement])
            runs_scripts = any(_mentions(statement, _RUNNERS) for statement in code.taken)
            for statement, module in list(code.taken.items()):
                if (key := (statement, runs_scripts)) not in self._scripts:
                    named = _named(module, statement) if runs_scripts else []
                    self._scripts[key] = _loadable(module, statement) + named
                for path in self._scripts[key]:
                    add_script(code, self.files, path)
        if any(_mentions(statement, _DOCSTRING_READERS) for statement in code.taken):
            code.words.update(text for statement in code.taken for text in statement.texts)

    def _imported_with(self, code: UsedCode, skipped: set[Path]) -> list[Module]:
        used = {module.path: module for module in (*code.taken.values(), *(each for each, _ in code.seen))}
        listed = (self.files.module_at(path) for path in self._crew_modules if path not in used)
        modules = [each for each in (*used.values(), *listed) if each and each.path not in skipped]
        paths = skipped | {module.path for module in modules}
        for module in modules:
            if module not in self._imports:
                self._imports[module] = list(self._imports_of(module))
            modules += (each for each in dict.fromkeys(self._imports[module]) if each.path not in paths)
            paths.update(each.path for each in self._imports[module])
        return modules

    def _imports_of(self, module: Module) -> Iterator[Module]:
        for dotted, level in module.index.loaded:
            parts = dotted.split(".")
            for length in range(not level, len(parts) + 1):
                place = self.files.find(module.path, ".".join(parts[:length]), level)
                if place and (found := self.files.module_at(place)):
                    yield found

    def _reach_of(self, module: Module, statement: Statement, parts: list[Statement]) -> set[Variable]:
        """What a decorator, a base class or a call may change."""
        if statement not in self._reach:
            code = UsedCode(self.files)
            code.add(module, statements=parts)
            is_class = isinstance(statement.node, ast.ClassDef)
            self._reach[statement] = {
                (home.index, use.name) for home, use in code.seen if home.index.may_change(use, is_class)
            }
        return self._reach[statement]


def _loadable(module: Module, statement: Statement) -> list[Path]:
    """If it finds modules as it runs, all that lie near it."""
    moves_path = any(map(_is_search_path, statement.uses)) and statement not in module.index.actions
    if not (moves_path or _mentions(statement, _LOADERS)):
        return []
    folder = module.path.parent
    near = (path.relative_to(folder) for pattern in ("*.py", "*/*.py") for path in folder.glob(pattern))
    return [folder / path for path in near if not path.parts[0].startswith(("test", "."))]


def _named(module: Module, statement: Statement) -> list[Path]:
    names = (word for text in statement.texts for word in text.split() if len(word) < _LONGEST_NAME)
    return [module.path.parent / name for name in names if name.endswith(_SCRIPTS)]


def add_script(code: UsedCode, files: UserFiles, path: Path) -> None:
    """All of it, if there is such a file."""
    if path.suffix == ".py" and (module := files.module_at(path)):
        code.add(module, ALL, module.index.main)
    elif path.suffix in _SCRIPTS and path.is_file():
        code.words.add(path.read_text(encoding="utf-8", errors="replace"))


def _mentions(statement: Statement, names: set[str]) -> bool:
    return any(not names.isdisjoint((use.name, *use.attributes)) for use in statement.uses)


def _is_search_path(use: Use) -> bool:
    return (use.name, use.attributes[:1]) == ("sys", ("path",))
