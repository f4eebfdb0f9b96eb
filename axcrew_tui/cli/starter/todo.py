"""A to-do list in a text file.

A model is told each function's name, hints and docstring, and gets its result or its exception.
Two parameters are filled for you and hidden from the model: `state` is the crew's shared state, and
`env: Mapping[str, str]` holds the environment and `.env`, which is the place for API keys.
"""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).parent.parent


def add_todo(item: str, state: MutableMapping[str, Any], env: Mapping[str, str]) -> str:
    """Add one item to the to-do list."""
    with _file(env).open("a", encoding="utf-8") as file:
        file.write(" ".join(item.split()) + "\n")
    state["lastAdded"] = item
    return f"Added: {item}"


def list_todos(env: Mapping[str, str]) -> list[str]:
    """The items on the to-do list."""
    path = _file(env)
    return path.read_text(encoding="utf-8").splitlines() if path.exists() else []


def _file(env: Mapping[str, str]) -> Path:
    return PROJECT / Path(env.get("TODO_FILE", "todo.txt")).expanduser()
