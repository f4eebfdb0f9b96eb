"""Keys and other variables. They stay out of `os.environ`, so one project's never reach another."""

import io
import logging
import os
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.files import describe_read_error, read_text, write_private
from axcrew_tui.engine.folders import data_folder


def saved_keys_path() -> Path:
    return data_folder() / "keys.env"


def load_variables(project_folder: Path) -> Mapping[str, str]:
    """The environment, then the project's `.env`, then the current folder's, then keys saved in the app."""
    files = dict.fromkeys([project_folder / ".env", Path.cwd() / ".env", saved_keys_path()])
    return ChainMap(_filled(os.environ), *(_read(path) for path in files))


def save_key(name: str, key: str) -> None:
    keys = _read(saved_keys_path()) | {name: key}
    lines = ("{}='{}'\n".format(n, k.replace("\\", "\\\\").replace("'", "\\'")) for n, k in keys.items())
    write_private(saved_keys_path(), "# axcrew-tui keys, version 1\n" + "".join(lines))


def _read(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    def name_the_file(record: logging.LogRecord) -> bool:
        record.msg = f"{str(path).replace('%', '%%')}: {record.msg}"
        return True

    logging.getLogger("dotenv.main").addFilter(name_the_file)
    try:
        return _filled(dotenv_values(stream=io.StringIO(read_text(path), newline=None)))
    except (OSError, UnicodeDecodeError) as error:
        raise CrewError("config", f"{path}: {describe_read_error(error)}") from error
    finally:
        logging.getLogger("dotenv.main").removeFilter(name_the_file)


def _filled(values: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
