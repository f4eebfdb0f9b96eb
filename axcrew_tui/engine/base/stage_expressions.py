"""The expressions of stages. They only read, and an empty value is no fault in them."""

import ast
import operator
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

from axcrew_tui.engine.base.expressions import FUNCTIONS, ExpressionError, parse
from axcrew_tui.engine.base.suggest import suggest

METHODS = (
    *("startswith", "endswith", "lower", "upper", "casefold", "title", "strip", "lstrip", "rstrip"),
    *("split", "rsplit", "splitlines", "join", "replace", "removeprefix", "removesuffix", "find"),
    *("isdigit", "isalpha", "isalnum", "count", "index", "get", "keys", "values", "items"),
)
_OF_ITEMS = (len, sum, any, all)  # these take an empty value as a list with no items


@lru_cache(maxsize=1024)
def compiled(text: str) -> ast.expr:
    """Raises ExpressionError."""
    tree: ast.expr = _AsCalls().visit(deepcopy(parse(text)))
    return tree


def work_out(text: str, names: Mapping[str, Any]) -> Any:
    """Raises ExpressionError."""
    from simpleeval import DEFAULT_OPERATORS, EvalWithCompoundTypes

    operators: dict[Any, Callable[..., Any]] = {
        node: partial(_unless_empty, each) for node, each in DEFAULT_OPERATORS.items()
    }
    operators |= {ast.Is: operator.eq, ast.IsNot: operator.ne}  # equal texts are seldom one object
    operators[ast.NotIn] = lambda item, container: not operators[ast.In](item, container)
    functions = {name: partial(_call, each) for name, each in FUNCTIONS.items()}
    functions |= {each.__name__: partial(each) for each in (_member, _item, _method)}
    try:
        return EvalWithCompoundTypes(operators, functions, names).eval(text, compiled(text))
    except Exception as error:
        raise ExpressionError(str(error)) from error


class _AsCalls(ast.NodeTransformer):
    """Python would read `order.items` as the method of a dict, and fail at a key that is missing."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Call(ast.Name("_member"), [self.visit(node.value), ast.Constant(node.attr)], [])

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return ast.Call(ast.Name("_item"), [self.visit(node.value), self.visit(node.slice)], [])

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(method := node.func, ast.Attribute):
            if method.attr not in METHODS:
                raise ExpressionError(f"cannot call .{method.attr}(). {suggest(method.attr, METHODS)}")
            arguments = [method.value, ast.Constant(method.attr), *node.args]
            node = ast.Call(ast.Name("_method"), arguments, node.keywords)
        return self.generic_visit(node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.iter = ast.BoolOp(ast.Or(), [node.iter, ast.List([])])
        return self.generic_visit(node)


def _unless_empty(function: Callable[..., Any], *values: Any, **options: Any) -> Any:
    try:
        return function(*values, **options)
    except TypeError:
        if any(value is None for value in values):
            return None
        raise


def _call(function: Callable[..., Any], *values: Any, **options: Any) -> Any:
    if function in _OF_ITEMS and values and values[0] is None:
        return function([])
    return _unless_empty(function, *values, **options)


def _member(owner: Any, name: str) -> Any:
    if owner is None or isinstance(owner, Mapping):
        return _item(owner, name)
    if name.startswith("_") or not hasattr(owner, name):
        raise ValueError(f"a {type(owner).__name__} has no '{name}'")
    if callable(member := getattr(owner, name)):
        raise ValueError(f"'{name}' is a method, so it needs ()")
    return member


def _item(owner: Any, key: Any) -> Any:
    try:
        return None if owner is None else owner[key]
    except LookupError:
        return None


def _method(owner: Any, name: str, *values: Any, **options: Any) -> Any:
    return None if owner is None else _unless_empty(getattr(owner, name), *values, **options)
