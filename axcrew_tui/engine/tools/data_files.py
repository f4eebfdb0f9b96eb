"""The data files that a function's code names and does not write, such as a table of rates."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from axcrew_tui.engine.tools.source_index import Statement, digest_of
from axcrew_tui.engine.tools.used_code import UsedCode

_FILE_NAME = re.compile(r"\w[\w /.-]{0,200}\.\w{1,8}")
_WRITING_MODE = re.compile(r"[wax][bt+]*")
_WRITERS = {"write_text", "write_bytes", "touch", "FileHandler", "basicConfig"}
_MOST_READ = 2_000_000  # bytes; the rest of a file counts by its size


def data_digest(code: UsedCode, project: Path | None) -> str:
    """Of those beside the code or in the project's folder. Empty if there are none."""
    texts = ((text, module) for statement, module in code.taken.items() for text in statement.texts)
    named = {(text, module.path.parent) for text, module in texts if _FILE_NAME.fullmatch(text)}
    words: dict[str, set[str]] = {}
    for name, beside in named:
        for folder in filter(None, {beside, project}):
            with suppress(OSError):
                if (path := folder / name).is_file():
                    words.setdefault(name, set()).add(f"{name} {_checksum(path)}")
    read = words.keys() - _written(code.taken) if words else ()
    return digest_of(sorted(word for name in read for word in words[name])) if read else ""


def _checksum(path: Path) -> str:
    """The same for either kind of line end, which git may change."""
    with path.open("rb") as file:
        start, size = file.read(_MOST_READ), path.stat().st_size
    return " ".join(map(str, [crc32(start.replace(b"\r\n", b"\n")), max(size - _MOST_READ, 0)]))


def _written(statements: Iterable[Statement]) -> set[object]:
    """The literals in calls that open a file to write, and in the variables that those use."""
    nodes = [node for statement in statements for node in ast.walk(statement.node)]
    parts = [
        part for node in nodes if isinstance(node, ast.Call) and _writes(node) for part in ast.walk(node)
    ]
    names = {part.id for part in parts if isinstance(part, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts += ast.walk(node) if not names.isdisjoint(map(ast.unparse, targets)) else ()
    return {part.value for part in parts if isinstance(part, ast.Constant)}


def _writes(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    values = (getattr(each, "value", "") for each in (*call.args, *(each.value for each in call.keywords)))
    return name in _WRITERS or (name == "open" and any(_WRITING_MODE.fullmatch(str(each)) for each in values))
