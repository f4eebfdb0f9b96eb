"""The options of every command that calls a model."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from axcrew_tui.engine.embedded import Download
    from axcrew_tui.engine.runner import RunOptions


@dataclass(frozen=True, slots=True)
class ModelOptions:
    model: str
    api_url: str
    api_key_name: str
    max_cost: Decimal | None
    yes: bool
    debug: bool

    def for_engine(self) -> "RunOptions":
        from axcrew_tui.cli.questions import ask_approval
        from axcrew_tui.engine.limits import Budget
        from axcrew_tui.engine.models.endpoint import ModelChoice
        from axcrew_tui.engine.runner import RunOptions

        choice = ModelChoice(self.model, self.api_url, self.api_key_name).checked()
        return RunOptions(
            choice, Budget(self.max_cost), self._confirm_download, None if self.yes else ask_approval
        )

    async def _confirm_download(self, download: "Download") -> bool:
        from axcrew_tui.cli.questions import confirm
        from axcrew_tui.display import describe_download

        return self.yes or await confirm(f"{describe_download(download)} Download it?")


def _dollars(text: str) -> Decimal:
    try:
        amount = Decimal(text.strip().removeprefix("$"))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite() or amount < 0:
        raise ValueError(f"'{text}' is not an amount such as 0.50.")
    return amount


_OPTIONS = (
    click.option("--model", default="", metavar="PROVIDER/MODEL", help="Use this model for every agent."),
    click.option(
        "--api-url", default="", metavar="URL", help="Send model calls here, with no key unless named."
    ),
    click.option("--api-key-name", default="", metavar="VAR", help="The variable that holds the key."),
    click.option("--max-cost", type=_dollars, metavar="USD", help="Start no model call once this is spent."),
    click.option("--yes", "-y", is_flag=True, help="Approve every tool call, and the model's download."),
    click.option("--debug", is_flag=True, help="Log every request, reply and traceback."),
)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options, and hands them to the command as `options`."""

    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        options = ModelOptions(*(values.pop(name) for name in ModelOptions.__slots__))
        return command(options=options, **values)

    decorated: Callable[..., Any] = with_options
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
