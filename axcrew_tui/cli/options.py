"""The options that several commands share."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any, Literal

import click

from axcrew_tui.cli import completion

if TYPE_CHECKING:
    from axcrew_tui.engine.models.embedded import Download
    from axcrew_tui.engine.run.runner import RunOptions

Command = Callable[..., Any]
Output = Literal["plain", "json", "events"]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True, slots=True)
class ModelOptions:
    model: str
    api_url: str
    api_key_name: str
    max_cost: Decimal | None
    yes: bool
    debug: bool

    def for_engine(self) -> "RunOptions":
        from axcrew_tui.cli.questions import ask_approval, user_at_terminal
        from axcrew_tui.engine.models.endpoint import ModelChoice
        from axcrew_tui.engine.models.limits import Budget
        from axcrew_tui.engine.run.runner import RunOptions

        choice = ModelChoice(self.model, self.api_url, self.api_key_name).checked()
        return RunOptions(
            choice,
            Budget(self.max_cost),
            self._confirm_download,
            None if self.yes else ask_approval,
            ask_user=user_at_terminal(),
        )

    async def _confirm_download(self, download: "Download") -> bool:
        from axcrew_tui.cli.questions import confirm
        from axcrew_tui.text.display import describe_download

        return self.yes or await confirm(f"{describe_download(download)} Download it?")


def seconds_of(_: click.Context, __: click.Parameter, age: str | None) -> float | None:
    if age is None:
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", age.strip().lower())):
        raise click.BadParameter("Give a number and one of s, m, h, d and w, such as 30d.")
    return float(match[1]) * _UNITS[match[2]]


def chosen_output(as_json: bool, as_events: bool) -> Output:
    if as_json and as_events:
        raise click.UsageError("Choose one of --json and --events.")
    return "json" if as_json else "events" if as_events else "plain"


def agent_option(help_text: str) -> Callable[[Command], Command]:
    return click.option(
        "--agent", "-a", default="", metavar="AGENT", shell_complete=completion.agents, help=help_text
    )


def _dollars(text: str) -> Decimal:
    try:
        amount = Decimal(text.strip().removeprefix("$"))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite() or amount < 0:
        raise ValueError(f"'{text}' is not an amount such as 0.50.")
    return amount


_MODEL = click.option("--model", default="", metavar="PROVIDER/MODEL", help="Use this model for every agent.")
_MODELS = click.option(
    "--model",
    "models",
    multiple=True,
    metavar="PROVIDER/MODEL",
    help="Use this model for every agent. Give it several times to compare models.",
)
_MODEL_OPTIONS = (
    click.option(
        "--api-url", default="", metavar="URL", help="Send model calls here, with no key unless named."
    ),
    click.option("--api-key-name", default="", metavar="VAR", help="The variable that holds the key."),
    click.option("--max-cost", type=_dollars, metavar="USD", help="Start no model call once this is spent."),
    click.option("--yes", "-y", is_flag=True, help="Approve every tool call, and the model's download."),
    click.option("--debug", is_flag=True, help="Log every request, reply and traceback."),
)
_DATA_OPTIONS = (
    click.argument("crew", shell_complete=completion.crews),
    click.argument("data", shell_complete=completion.files),
    agent_option("Address this agent directly."),
    click.option(
        "--concurrency",
        type=click.IntRange(min=1),
        metavar="N",
        help="Rows at a time. Default: 4, or 1 for a model on this machine.",
    ),
    click.option("--fresh", is_flag=True, help="Start over, where the same run was interrupted."),
    click.option("--json", "as_json", is_flag=True, help="Print one object with the score and the failures."),
)


def model_options(command: Command) -> Command:
    """For every command that calls a model. It gets them as `options`."""

    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        options = ModelOptions(*(values.pop(name) for name in ModelOptions.__slots__))
        return command(options=options, **values)

    return _decorated(with_options, (_MODEL, *_MODEL_OPTIONS))


def several_models_options(command: Command) -> Command:
    """For `eval`, which also gets all its `models`. `options` has the first."""

    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        others = (values.pop(name) for name in ModelOptions.__slots__ if name != "model")
        options = ModelOptions(next(iter(values["models"]), ""), *others)
        return command(options=options, **values)

    return _decorated(with_options, (_MODELS, *_MODEL_OPTIONS))


def data_options(command: Command) -> Command:
    """For `eval` and `train`."""
    return _decorated(command, _DATA_OPTIONS)


def _decorated(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command
