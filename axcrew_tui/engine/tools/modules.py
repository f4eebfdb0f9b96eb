"""Importing the Python files that a crew lists."""

import sys
import traceback
import types
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from zlib import crc32


class ModuleError(Exception):
    pass


def import_functions(path: Path) -> dict[str, Any]:
    """Run the file as it is now, and return its public callables by name."""
    if not path.is_file():
        raise ModuleError(f"there is no file {path}. Paths start from the project folder.")
    module = types.ModuleType(f"axcrew_module_{path.stem}_{crc32(bytes(path)):x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for its neighbours; last, so that it hides no library
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path.name}, line {lines[-1]}" if lines else path.name
        raise ModuleError(f"{place}: {type(error).__name__}: {error}") from error
    return {name: value for name, value in vars(module).items() if callable(value) and name[0] != "_"}
