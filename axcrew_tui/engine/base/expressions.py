"""Conditions that users write, in a safe part of Python: those of breakpoints and of stages."""

import ast
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

FUNCTIONS = {each.__name__: each for each in (len, str, int, float, abs, min, max, sum, any, all)}
LONGEST_EXPRESSION = 10_000


class ExpressionError(ValueError):
    """A fault in an expression. The message continues a sentence about it."""


class AbsentValue(ExpressionError):
    """A name, a key or an attribute that is not there."""


@lru_cache(maxsize=1024)
def parse(text: str) -> ast.expr:
    if len(text) > LONGEST_EXPRESSION:
        raise ExpressionError(f"is longer than the limit of {LONGEST_EXPRESSION:,} characters.")
    try:
        tree = ast.parse(f"({text.strip()}\n)" if "\n" in text.strip() else text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ExpressionError(f"is not an expression: {getattr(error, 'msg', error)}.") from None
    for call in (node.func for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if isinstance(call, ast.Name) and call.id not in FUNCTIONS:
            raise ExpressionError(f"cannot call {call.id}. It can call {', '.join(FUNCTIONS)}.")
    return tree


@lru_cache(maxsize=1024)
def names_in(tree: ast.expr) -> tuple[str, ...]:
    """Those that it reads, without the functions that it calls and a comprehension's own."""
    nodes = list(ast.walk(tree))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return tuple(dict.fromkeys(node.id for node in names if node.id not in own))


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    from simpleeval import AttributeDoesNotExist, EvalWithCompoundTypes, NameNotDefined

    tree, evaluator = parse(text), EvalWithCompoundTypes(functions=dict(FUNCTIONS), names=names)
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    attribute = evaluator.nodes[ast.Attribute]

    def key_or_attribute(node: ast.Attribute) -> Any:
        """Python would read `state.items` as the method of a dict."""
        found = attribute(node)
        owner = getattr(found, "__self__", None)
        return owner[node.attr] if isinstance(owner, dict) and node not in called else found

    evaluator.nodes[ast.Attribute] = key_or_attribute
    try:
        return evaluator.eval(text, tree)
    except (NameNotDefined, AttributeDoesNotExist, KeyError) as error:
        missing = getattr(error, "name", None) or getattr(error, "attr", None) or error.args[0]
        raise AbsentValue(f"there is no {missing!r}") from error
    except Exception as error:
        raise ExpressionError(str(error)) from error
