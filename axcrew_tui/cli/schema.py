"""`schema`: the crew file's JSON Schema."""

import click

from axcrew_tui.cli.terminal import print_json


@click.command(short_help="Print the crew file's JSON Schema, for editors.")
def schema() -> None:
    """Print the JSON Schema of crew files. Save it, and point a crew's "$schema" at it."""
    from axcrew_tui.engine.config.schema import json_schema

    print_json(json_schema(), indent=2)
