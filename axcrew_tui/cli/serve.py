"""`serve`: a crew as an MCP server over standard input and output."""

import os
import sys

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.options import ModelOptions, model_options


@click.command(short_help="Serve a crew's agents as MCP tools over stdio.")
@click.argument("crew", shell_complete=completion.crews)
@model_options
def serve(crew: str, options: ModelOptions) -> None:
    """Serve each agent of CREW as an MCP tool, and its stages as one more, until standard input closes.

    Each call is a recorded task with a fresh history; all share one state. Questions and approvals go to
    the client's user. If the client has no elicitation they fail the task; --yes approves every tool.

    \b
    In an MCP client's configuration:
      {"command": "axcrew-tui", "args": ["serve", "/path/to/crews/support.yaml"]}
    """
    import asyncio

    from axcrew_tui.cli.mcp_server import serve_crew

    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        reading, writing = _take_over(0, nothing.fileno()), _take_over(1, sys.stderr.fileno())
    asyncio.run(serve_crew(crew, options, reading, writing))


def _take_over(standard: int, substitute: int) -> int:
    """A private copy of a standard stream. Functions and their subprocesses get the substitute.

    The SDK does this only while it serves, but a module may also print as it loads and at exit.
    """
    from mcp.os.win32.utilities import rebind_std_handle_to_fd

    private = os.dup(standard)
    os.dup2(substitute, standard)
    rebind_std_handle_to_fd(standard)
    return private
