"""All the commands. Each is imported when it is named, and imports the engine when it runs."""

import os
import sys
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from axcrew_tui import __version__
from axcrew_tui.cli import completion
from axcrew_tui.cli.terminal import FAILED, exit_code, report_error, set_up_encoding, tell
from axcrew_tui.engine.base.errors import CrewError

# Each is the function of that name in the module of that name, but for `eval` and `logout`.
_COMMANDS = (
    "app attach check compare doctor eval export feedback forget fork history init login logout playbook "
    "prices ratings replay results run schema serve show train"
)


class _AppByDefault(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"axcrew_tui.cli.{'login' if cmd_name == 'logout' else cmd_name}")
        command: click.Command = getattr(module, "evaluate" if cmd_name == "eval" else cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for_group = args and args[0] in (*self.list_commands(ctx), *ctx.help_option_names, "--version")
        return super().parse_args(ctx, args if for_group or ctx.resilient_parsing else ["app", *args])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        return super().shell_complete(ctx, incomplete) or completion.crews(ctx, self, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrewError as error:
            report_error(error.failure)
            ctx.exit(exit_code(error.failure))
        except (KeyboardInterrupt, click.Abort) as error:
            raise InterruptedError from error  # past click, which would exit with 1


@click.group(
    cls=_AppByDefault,
    subcommand_metavar="[PATH... | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 the task failed, 2 bad usage or crew file, 130 interrupted.",
)
@click.version_option(__version__, message="axcrew-tui %(version)s")
def commands() -> None:
    """The debugger for agent crews. With no command, it opens the app.

    \b
    Examples:
      axcrew-tui                       open ./crews and the bundled crews
      axcrew-tui my-crew.yaml          open one crew
      axcrew-tui run planner "What is 17% of 2300?"
      axcrew-tui check crews/*.json
    """


def run_command() -> None:
    set_up_encoding()
    try:
        try:
            commands(prog_name="axcrew-tui")
        finally:
            sys.stdout.flush()
    except InterruptedError:
        raise KeyboardInterrupt from None
    except OSError as error:  # such as a full disk under the output
        tell(f"{error.filename or 'The output'}: {error.strerror or error}.", "error", "red")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the exit would try again
        sys.exit(FAILED)
