"""A Python file's top-level statements, by the names that they bind, change and use. Nothing is run."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

ALL = "*"  # in place of a name: the whole module
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_REFLECTION = {"globals", "eval", "exec"}  # with these, code may use any name of its module
_MODULES = ("sys", "modules")
_NO_MEANING = {"kind", "type_comment", "ctx"}


class Use(NamedTuple):
    """`name`, or `name.first.second`."""

    name: str
    attributes: tuple[str, ...] = ()


class Import(NamedTuple):
    """`bound` stands for the module, or for what the `attributes` lead to from it."""

    bound: str
    module: str
    level: int
    attributes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Statement:
    node: ast.AST

    @cached_property
    def digest(self) -> str:
        """Of its meaning: the same whatever its comments, docstrings and layout, and in any Python."""
        words, nodes = [], [self.node]
        for node in nodes:
            words.append(type(node).__name__)
            for field, value in ast.iter_fields(node):
                items = _meaningful(node, field, value)
                nodes += (item for item in items if isinstance(item, ast.AST))
                if items:
                    words += (field, *("." if isinstance(item, ast.AST) else ascii(item) for item in items))
        return digest_of(words)

    @cached_property
    def uses(self) -> set[Use]:
        found = set(_uses_in(self.node))
        is_open = any(use.name in _REFLECTION or (use.name, *use.attributes[:1]) == _MODULES for use in found)
        return found | {Use(ALL)} if is_open else found

    @cached_property
    def texts(self) -> list[str]:
        """Its string literals, with its docstrings."""
        values = (node.value for node in ast.walk(self.node) if isinstance(node, ast.Constant))
        return [value for value in values if isinstance(value, str)]

    @cached_property
    def imports(self) -> list[Import]:
        return [each for node in ast.walk(self.node) for each in _imports_of(node)]


class SourceIndex:
    """One version of one file."""

    def __init__(self, source: bytes | str) -> None:
        self._tree = ast.parse(source)
        self.statements: defaultdict[str, list[Statement]] = defaultdict(list)  # by what they bind, in order
        self.imports: defaultdict[str, list[Import]] = defaultdict(list)
        self.variables: set[str] = set()  # the names that are bound by anything but `def`
        self._acting: list[tuple[Statement, list[ast.AST]]] = []  # with the parts that run on import
        self.actions: list[Statement] = []  # those that are there for what they do on import
        self.main: list[Statement] = []  # those that run only in a script
        for node in self._tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for each in _imports_of(node):
                    self.imports[each.bound].append(each)
                    self.variables.add(each.bound)
            elif _is_main_guard(node):
                self.main.append(Statement(node))
            elif not _is_text(node):
                self._add(Statement(node))

    def _add(self, statement: Statement) -> None:
        node = statement.node
        for name in dict.fromkeys(_bound_by(node)):
            self.statements[name].append(statement)
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self.variables.add(name)
        self.statements[ALL].append(statement)
        if isinstance(node, _DEFINITIONS):
            self._acting.append((statement, [*node.decorator_list, *getattr(node, "bases", ())]))
        elif not _is_plain_assignment(node):
            self._acting.append((statement, [node]))
            self.actions.append(statement)

    @cached_property
    def loaded(self) -> list[tuple[str, int]]:
        """The modules that importing it may import, each with its number of leading dots."""
        tops = (top for top in self._tree.body if not (isinstance(top, _DEFINITIONS) or _is_main_guard(top)))
        found: list[tuple[str, int]] = []
        for node in (node for top in tops for node in ast.walk(top)):
            if isinstance(node, ast.Import):
                found += ((each.name, 0) for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                found += ((f"{node.module or ''}.{each.name}".lstrip("."), node.level) for each in node.names)
        return found

    @cached_property
    def registrations(self) -> list[tuple[Statement, list[Statement]]]:
        """Definitions and assignments that call something on import, each with the parts that do."""
        found = []
        for statement in self.statements[ALL]:
            node, parts = statement.node, list[ast.expr]()
            if isinstance(node, _DEFINITIONS):
                keywords = (each.value for each in getattr(node, "keywords", ()))
                parts = [*node.decorator_list, *getattr(node, "bases", ()), *keywords]
            elif _is_plain_assignment(node):
                parts = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
            if parts:
                found.append((statement, [Statement(part) for part in parts]))
        return found

    def may_change(self, use: Use, is_inherited: bool) -> bool:
        """Whether code that uses a name in this way can leave something in it."""
        for node in (each.node for each in self.statements.get(use.name, ()) if use.name != ALL):
            if isinstance(node, _DEFINITIONS):
                if use.attributes or (is_inherited and isinstance(node, ast.ClassDef)):
                    return True
            elif use.name in self._rebound or not isinstance(getattr(node, "value", None), ast.Constant):
                return True
        return False

    @cached_property
    def _rebound(self) -> set[str]:
        return {name for node in ast.walk(self._tree) if isinstance(node, ast.Global) for name in node.names}

    @cached_property
    def changers(self) -> dict[str, list[Statement]]:
        """By variable, what may change it on import: `RATES["eu"] = 2`, `load_rates()` or `@register`."""
        found = defaultdict(list)
        for statement, parts in self._acting:
            names = [use.name for part in parts for use in _uses_in(part)]
            if isinstance(statement.node, _DEFINITIONS):  # a library's decorator, such as `@tool`, is no link
                names = [name for name in names if self._is_defined(name)]
            seen = set(names)
            for name in names:
                for called in self.statements[name] if self._is_defined(name) else ():
                    new = {use.name for use in called.uses} - seen
                    seen |= new
                    names += new
            if isinstance(statement.node, _DEFINITIONS):
                seen = {name for name in seen if name not in self.imports and not self._is_defined(name)}
            for name in seen & self.variables:
                found[name].append(statement)
        return dict(found)

    def function_at(self, line: int, name: str) -> list[Statement]:
        """A function or lambda that is not at the top level, by its code's first line and name."""
        return [Statement(node) for node in self._functions.get((line, name), ())]

    @cached_property
    def _functions(self) -> dict[tuple[int, str], list[ast.AST]]:
        found: defaultdict[tuple[int, str], list[ast.AST]] = defaultdict(list)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[min(each.lineno for each in (node, *node.decorator_list)), node.name].append(node)
            elif isinstance(node, ast.Lambda):
                found[node.lineno, "<lambda>"].append(node)
        return found

    def _is_defined(self, name: str) -> bool:
        return any(isinstance(each.node, _DEFINITIONS) for each in self.statements.get(name, ()))


index_of = lru_cache(maxsize=256)(SourceIndex)


def digest_of(words: list[str]) -> str:
    return blake2b("\n".join(words).encode(errors="backslashreplace"), digest_size=8).hexdigest()


def _meaningful(node: ast.AST, field: str, value: object) -> list[object]:
    """An empty field is left out, as newer Pythons add some."""
    if field in _NO_MEANING or (value is None and not isinstance(node, ast.Constant | ast.MatchSingleton)):
        return []
    if not isinstance(value, list):
        return [value]
    if isinstance(node, ast.JoinedStr):  # some versions put empty texts among its parts
        return [item for item in value if not (isinstance(item, ast.Constant) and item.value == "")]
    return [item for item in value if not _is_text(item)]


def _uses_in(root: ast.AST) -> Iterator[Use]:
    """Less the local variables of its functions."""
    pending: list[tuple[ast.AST, frozenset[str]]] = [(root, frozenset())]
    for node, local in pending:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if isinstance(node, ast.Name) and node.id not in local:
            yield Use(node.id, tuple(attributes))
        body: list[ast.stmt] = []
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body, inside = node.body, local | _locals_of(node)
            pending += ((each, inside) for each in body)
        inner = set(body)
        pending += ((child, local) for child in ast.iter_child_nodes(node) if child not in inner)
        for hint in (getattr(node, "annotation", None), getattr(node, "returns", None)):
            if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
                yield Use(hint.value)


def _locals_of(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    names = {each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)}
    names.update(name for statement in function.body for name in _bound_by(statement, imports=False))
    shared = (node.names for node in ast.walk(function) if isinstance(node, ast.Global))
    return names.difference(*shared)


def _bound_by(root: ast.AST, *, imports: bool = True) -> Iterator[str]:
    """In the scope that it stands in."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif not isinstance(node, ast.comprehension | ast.Lambda):
            yield from (each.bound for each in _imports_of(node) if imports)
            nodes += ast.iter_child_nodes(node)


def _imports_of(node: ast.AST) -> Iterator[Import]:
    if isinstance(node, ast.Import):
        for each in node.names:
            top = each.name.partition(".")[0]
            yield Import(each.asname or top, each.name if each.asname else top, 0, ())
    elif isinstance(node, ast.ImportFrom):
        for each in node.names:
            yield Import(each.asname or each.name, node.module or "", node.level, (each.name,))


def _is_text(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_main_guard(node: ast.AST) -> bool:
    is_if = isinstance(node, ast.If) and not node.orelse
    return is_if and isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _is_plain_assignment(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign):
        return all(isinstance(each, ast.Name) for each in node.targets)
    return isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
