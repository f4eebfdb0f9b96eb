"""Arithmetic for `Calculate`: numbers only, and never a long wait."""

import ast
import math
import operator
import re
import warnings
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

from axcrew_tui.engine.signature.scalars import MAX_DIGITS, has_too_many_digits

MAX_LENGTH = 2000
_MOST_PLACES = 300
_TOO_LARGE = f"The result would have more than the limit of {MAX_DIGITS} digits."
_SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "π": "pi"})
_NODES = (ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.BinOp, ast.UnaryOp)


def _bounded(number: Any) -> Any:
    if isinstance(number, int) and has_too_many_digits(number):
        raise ValueError(_TOO_LARGE)
    return number


def _power(base: float, exponent: float) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise ValueError(_TOO_LARGE)
    return base**exponent


def _divide(left: float, right: float) -> float:
    is_exact = isinstance(left, int) and isinstance(right, int) and right and not left % right
    return left // right if is_exact else left / right


def _factorial(number: int) -> Any:
    return _bounded(math.factorial(min(number, MAX_DIGITS)))


def _round(number: float, digits: int = 0) -> float:
    """Halves round away from zero, as at school."""
    if not isinstance(digits, int) or abs(digits) > _MOST_PLACES:
        raise ValueError(f"round takes a whole number of places, from -{_MOST_PLACES} to {_MOST_PLACES}.")
    last_place = Decimal(1).scaleb(-digits)
    rounded = Decimal(str(number)).quantize(last_place, ROUND_HALF_UP, Context(2 * MAX_DIGITS))
    return float(rounded) if digits > 0 else int(rounded)


_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: lambda left, right: _bounded(left * right),
    ast.Div: _divide,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = (
    "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 hypot floor ceil gcd degrees radians"
)
_FUNCTIONS = {name: getattr(math, name) for name in _FROM_MATH.split()} | {
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "pow": _power,
    "factorial": _factorial,
}


def evaluate(expression: str) -> float:
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"The expression is longer than the limit of {MAX_LENGTH} characters.")
    text = re.sub(r"\b[Mm]ath\.", "", expression.translate(_SIGNS)).strip()
    if re.search(r"%\s*($|[-+*/)]|of\b)", text):
        raise ValueError("% is the remainder here. Write 10% as 0.10.")
    if re.search(r"\d,\d{3}(?!\d)", text):
        raise ValueError("Write numbers without commas, and a space after a comma between arguments.")
    advice = f"Use numbers, + - * / % ^ and {', '.join(_FUNCTIONS)}."
    try:
        with warnings.catch_warnings(action="ignore"):  # the parser would print some
            tree = ast.parse(text, mode="eval")
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and not isinstance(node.value, int | float)
            if is_text or not isinstance(node, (*_NODES, *_OPERATORS)):
                raise ValueError(f"That is not arithmetic. {advice}")
        result = SimpleEval(_OPERATORS, _FUNCTIONS, {"pi": math.pi, "e": math.e}).eval(text, tree.body)
    except (SyntaxError, InvalidExpression) as error:
        raise ValueError(f"That is not arithmetic. {advice}") from error
    except (RecursionError, MemoryError) as error:  # the parser reports its full stack as the latter
        raise ValueError("The expression has too many terms. Work it out in parts.") from error
    if isinstance(result, int):
        return int(_bounded(result))
    if not isinstance(result, float) or not math.isfinite(result):
        raise ValueError("The result is not a finite real number.")
    if result.is_integer() and abs(result) < 2**53:
        return int(result)
    return float(f"{result:.15g}")  # 0.1 + 0.2 is 0.3
