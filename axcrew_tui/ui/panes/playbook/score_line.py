"""An agent's score on its rated cases over time, as one line."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from axcrew_tui.ui.widgets.theme import Palette

if TYPE_CHECKING:
    from axcrew_tui.engine.learning.scores import Score

_BARS = "▁▂▃▄▅▆▇█"


def score_line(scores: Sequence["Score"], width: int, palette: Palette) -> Text:
    """A bar for each lesson, and a brighter one for each run of all the cases."""
    if not scores:
        return Text("Rated cases: r runs them", palette.muted)
    words = Text.assemble(("Rated cases ", palette.muted), f"{scores[-1].passed} of {scores[-1].of} right ")
    for score in scores[-max(width - len(words), 1) :]:
        height = (len(_BARS) - 1) * score.passed // max(score.of, 1)
        words.append(_BARS[height], palette.accent if score.is_full else palette.muted)
    return words
