"""What can go wrong, in words that a user can act on."""

from dataclasses import dataclass
from typing import Literal

ErrorKind = Literal[
    "config",  # the crew file
    "crew_changed",  # so that a fork no longer fits its record
    "input",  # the message, an input or an option
    "setup",  # the embedded model
    "auth",
    "model_not_found",
    "rate_limit",
    "connection",
    "timeout",
    "provider",
    "context",
    "truncated",
    "invalid_reply",
    "tool",
    "approval",
    "question",  # AskUser got no answer
    "limit",
    "refused",
    "cancelled",
    "internal",
]
# What a hint asks of the user, where the app has another way to do it than the commands.
Remedy = Literal["", "choose_model", "download", "download_or_choose_model", "raise_max_cost", "report_bug"]


@dataclass(frozen=True, slots=True)
class Failure:
    """An error as data: what happened, what to do next, and any traceback."""

    kind: ErrorKind
    message: str
    hint: str = ""
    traceback: str = ""
    remedy: Remedy = ""

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".rstrip()

    def to_data(self) -> dict[str, str]:
        return {"kind": self.kind, "message": str(self)}


class CrewError(Exception):
    """An expected failure, shown to the user without a traceback."""

    task_id = ""  # where a task had started

    def __init__(
        self, kind: ErrorKind, message: str, hint: str = "", traceback: str = "", remedy: Remedy = ""
    ) -> None:
        self.failure = Failure(kind, message, hint, traceback, remedy)
        super().__init__(str(self.failure))

    @property
    def kind(self) -> ErrorKind:
        return self.failure.kind

    @staticmethod
    def of(failure: Failure) -> "CrewError":
        return CrewError(failure.kind, failure.message, failure.hint, failure.traceback, failure.remedy)


def causes_of(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, CrewError):
        return error.failure
    import asyncio  # `--help` starts sooner without these
    import traceback

    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
        return Failure("cancelled", "Stopped before the end.")
    hint = "This is a bug in axcrew-tui. Please report it with the output of --debug."
    if isinstance(error, OSError):
        hint = "Check that the disk has room and can be written. If so, report this with --debug."
    trace = "".join(traceback.format_exception(error))
    return Failure("internal", f"{type(error).__name__}: {error}", hint, trace, "report_bug")
