"""A confusion matrix: how often each expected label got each answer."""

from collections import Counter
from collections.abc import Sequence

from rich.color import Color, blend_rgb
from rich.text import Text

from axcrew_tui.text.display import one_line
from axcrew_tui.ui.state.eval_results import Confusion
from axcrew_tui.ui.widgets.theme import Palette

_WIDEST_NAME, _WIDEST_CELL = 16, 11
_CORNER = "expected ↓"


def matrix_lines(counts: Confusion, labels: Sequence[str], width: int, palette: Palette) -> list[Text]:
    """Labels that never came up are left out. Where the rest do not fit, the least confused go too."""
    totals, confused = Counter[str](), Counter[str]()
    for (expected, actual), number in counts.items():
        totals[expected] += number
        for label in (expected, actual):
            confused[label] += number if expected != actual else 0
    seen = [label for label in dict.fromkeys([*labels, *confused]) if label in confused]
    if not seen:
        return [Text("No answer yet.", palette.muted)]
    name_width = min(max(len(_CORNER), *(len(label) + 3 for label in seen)), _WIDEST_NAME)
    least = max(len(str(max(counts.values()))) + 1, 3)
    kept = sorted(seen, key=lambda label: -confused[label])[: max((width - name_width) // least, 2)]
    shown = [label for label in seen if label in kept]
    cell = max(min((width - name_width) // len(shown), max(map(len, shown)) + 2, _WIDEST_CELL), least)
    heads = [_name(label)[: cell - 1] for label in shown]
    is_numbered = len(set(heads)) < len(heads) or cell == 3
    heads = [str(number) for number in range(1, len(shown) + 1)] if is_numbered else heads
    corner = _fitted(_CORNER, name_width, palette.muted)
    lines = [Text.assemble(corner, *(_fitted(head.center(cell), cell, palette.muted) for head in heads))]
    for head, expected in zip(heads, shown, strict=True):
        if total := totals[expected]:
            name = f"{head} {_name(expected)}" if is_numbered else _name(expected)
            cells = (_cell(counts[expected, got], total, expected == got, cell, palette) for got in shown)
            lines.append(Text.assemble(_fitted(name, name_width, palette.text), *cells))
    if left_out := len(seen) - len(shown):
        lines.append(Text(f"… and {left_out} less confused labels", palette.muted))
    return lines


def _name(label: str) -> str:
    return one_line(label) or "(none)"


def _fitted(text: str, width: int, style: str) -> Text:
    fitted = Text(text, style)
    fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted


def _cell(number: int, total: int, is_right: bool, width: int, palette: Palette) -> Text:
    if not number:
        return Text("·".center(width), palette.muted if is_right else palette.line)
    ends = (palette.background, palette.success if is_right else palette.error)
    paper, ink = (Color.parse(colour).get_truecolor() for colour in ends)
    shade = blend_rgb(paper, ink, 0.12 + 0.3 * number / total)
    return Text(str(number).center(width), f"bold {palette.text} on {shade.hex}")
