"""A part of a row that can be clicked by itself."""

from functools import cache

from rich.segment import Segment
from rich.style import Style

KEY = "transcript_button"


@cache
def _clickable(style: Style, action: str) -> Style:
    return style + Style(meta={KEY: action})


def button(label: str, action: str, style: Style) -> Segment:
    return Segment(label, _clickable(style, action))
