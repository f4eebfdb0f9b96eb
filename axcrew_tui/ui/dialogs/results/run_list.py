"""Picking an earlier eval run."""

import time
from collections.abc import Iterable, Sequence

from textual import on
from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from axcrew_tui.engine.evals.saved_runs import SavedRun
from axcrew_tui.text.display import one_line
from axcrew_tui.text.reports import percent
from axcrew_tui.ui.dialogs.dialog import Dialog


class RunList(Dialog[str]):
    """Dismissed with the id of the run to open."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    RunList #frame { width: 100; }
    RunList OptionList { height: auto; max-height: 16; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        super().__init__("Earlier runs", ["Open", "Cancel"])
        self._list = OptionList(*(Option(_described(run), run.info.id) for run in runs))

    def body(self) -> Iterable[Widget]:
        yield self._list

    @on(OptionList.OptionSelected)
    def _open(self) -> None:
        self.pressed("Open")

    def pressed(self, button: str) -> None:
        chosen = self._list.highlighted_option
        self.dismiss(chosen.id if chosen and button == "Open" else None)


def _described(run: SavedRun) -> Content:
    info, when = run.info, time.strftime(" %d %b %H:%M  ", time.localtime(run.info.started_at))
    size = f" · {info.rows:,} row{'' if info.rows == 1 else 's'}" + (
        f" × {info.repeats}" if info.repeats > 1 else ""
    )
    scores = "  ".join("–" if score is None else percent(score) for score in run.scores)
    return Content.assemble(
        (when, "$text-muted"),
        (one_line(info.data), "bold"),
        (size, "$text-muted"),
        ("" if run.status == "done" else f" · {run.status}", "$warning"),
        f"   {scores}\n" + " " * len(when),
        (one_line(", ".join(variant.name for variant in info.variants)), "$text-muted"),
    )
