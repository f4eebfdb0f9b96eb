"""`login` and `logout`: the sign-ins of a crew's MCP servers."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import tell
from axcrew_tui.engine.base.errors import CrewError

if TYPE_CHECKING:
    from axcrew_tui.engine.core.questions import Question
    from axcrew_tui.engine.tools.mcp.connection import McpConnection


@click.command(short_help="Sign in to a crew's MCP servers.")
@click.argument("crew", shell_complete=completion.crews)
@click.argument("server", default="")
def login(crew: str, server: str) -> None:
    """Sign in by browser to SERVER, or to each MCP server of CREW that asks for it.

    The sign-in is kept and renewed, for every crew that has a server at the same URL.
    """

    async def sign_in(name: str, connection: "McpConnection") -> None:
        if server:
            await connection.sign_in()
        await connection.prepare(retry=True)
        if connection.error:
            raise CrewError("auth", f"The MCP server '{name}' failed. {connection.error}")
        tell(f"{name}: {'Signed in' if connection.is_signed_in else 'It asks for no sign-in'}.")

    _for_each(crew, server, sign_in)


@click.command(short_help="Sign out of a crew's MCP servers.")
@click.argument("crew", shell_complete=completion.crews)
@click.argument("server", default="")
def logout(crew: str, server: str) -> None:
    """Delete the tokens of SERVER, or of each MCP server of CREW, and ask the server to revoke them."""

    async def sign_out(name: str, connection: "McpConnection") -> None:
        tell(f"{name}: {await connection.sign_out()}")

    _for_each(crew, server, sign_out)


def _for_each(crew: str, server: str, act: Callable[[str, "McpConnection"], Awaitable[None]]) -> None:
    import asyncio

    from axcrew_tui.engine.base.suggest import suggest
    from axcrew_tui.engine.base.variables import load_variables
    from axcrew_tui.engine.core.asker import Asker
    from axcrew_tui.engine.run.loader import load_named_crew
    from axcrew_tui.engine.tools.mcp.servers import McpServers

    definition = load_named_crew(crew, import_modules=False)
    servers = McpServers(definition, load_variables(definition.folder), lambda _: None, Asker(_open))
    found = [pair for agent in definition.agents for pair in servers.connections_of(agent).items()]
    chosen = {each: name for name, each in found if (name == server if server else each.params.may_sign_in)}
    if server and not chosen:
        raise CrewError("input", f"{crew} has no MCP server '{server}'.", suggest(server, dict(found)))
    if not chosen:
        raise CrewError("input", f"{crew} has no MCP server at a URL that could need a sign-in.")

    async def work() -> None:
        try:
            for connection, name in chosen.items():
                await act(name, connection)
        finally:
            await servers.close()

    asyncio.run(work())


async def _open(question: "Question") -> bool:
    from axcrew_tui.engine.base.browser import open_in_browser

    if question.is_sign_in:
        tell(f"{question.asker} asks: {question.message} If no browser opens, go to:\n{question.url}")
        open_in_browser(question.url)
    return question.is_sign_in
