"""The functions of the benchmark's crew."""

import json
from pathlib import Path


def Lookup(query: str) -> str:
    """Look something up."""
    return f"{query}. " * 5


def ReadFile(query: str) -> str:
    """Read the file."""
    return Path("result.txt").read_text(encoding="utf-8")


def LoadOrders(query: str, state) -> None:
    """Put the orders into the state."""
    state["orders"] = json.loads(Path("orders.json").read_bytes())


def CountOrders(query: str, state) -> int:
    """Count the orders."""
    return len(state["orders"])


def AddOrder(query: str, state) -> None:
    """Add an order."""
    state["orders"] = state["orders"] | {query: {"note": query}}
