"""Columns of text on standard output."""

import click
from rich.cells import cell_len


def print_table(rows: list[tuple[str, ...]], numbers: range) -> None:
    """The first row is the head. The columns of `numbers` are aligned to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = (" " * (width - cell_len(cell)) for width, cell in zip(widths, row, strict=True))
        cells = (gap + row[at] if at in numbers else row[at] + gap for at, gap in enumerate(gaps))
        click.secho("  ".join(cells).rstrip(), bold=row is rows[0] or None)
