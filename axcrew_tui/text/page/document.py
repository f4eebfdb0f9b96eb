"""The page's file: its markup, style and scripts, with the task as inert JSON."""

import json
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template

from axcrew_tui.engine.base.files import user_path, write_atomically
from axcrew_tui.engine.base.secrets import storable
from axcrew_tui.engine.history.exports import as_exported, writing_export
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.page.data import page_data

_GENERATOR = b'<meta name="generator" content="axcrew-tui">'
_SCRIPTS = ("task.js", "tree.js", "inspector.js", "main.js")


def write_page(recording: Recording, file: str | Path, secrets: Iterable[str] = ()) -> None:
    """It is made from what a JSON export holds, so it hides the same secrets."""
    path = user_path(file)
    with writing_export(path, _is_page):
        exported = as_exported(recording, path, secrets)
        write_atomically(path, _html(page_data(replace(exported, status=recording.status), exported.ratings)))


def _html(data: object) -> str:
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # With no "<", nothing in the data can end its element or open a comment.
    text = storable(json.dumps(data, ensure_ascii=False, separators=(",", ":"))).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, data=text)


def _asset(name: str) -> str:
    return files("axcrew_tui.text.page").joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _GENERATOR in file.read(200)
