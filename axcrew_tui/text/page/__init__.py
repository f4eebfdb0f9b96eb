"""A task as one web page, which needs no network and no install."""

from collections.abc import Iterable
from pathlib import Path

from axcrew_tui.engine.history.exports import write_export
from axcrew_tui.engine.history.recording import Recording


def names_a_page(file: str | Path) -> bool:
    return Path(file).suffix.lower() in (".html", ".htm")


def export_task(recording: Recording, file: str | Path, secrets: Iterable[str] = ()) -> None:
    """As a page or as JSON, by the file's name."""
    if names_a_page(file):
        from axcrew_tui.text.page.document import write_page

        write_page(recording, file, secrets)
    else:
        write_export(recording, file, secrets)
