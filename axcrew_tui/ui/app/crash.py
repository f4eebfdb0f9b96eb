"""What is printed when a bug ends the app."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from traceback import format_exception

from textual.worker import WorkerFailed

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.secrets import Scrubber, secrets_in
from axcrew_tui.engine.base.variables import load_variables
from axcrew_tui.engine.history.source import TaskSource
from axcrew_tui.ui.state.live_session import can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session

_ADVICE = "The app stopped on a bug in axcrew-tui. Please report it with the text above. Keys are hidden."


def crash_report(error: BaseException, sessions: Sequence[Session]) -> str:
    runners = [each.runner for each in sessions if can_run(each)]
    sources: list[TaskSource] = [
        *runners,
        *(each.attachment for each in sessions if isinstance(each, ProgramSession)),
    ]
    secrets = [*secrets_in(os.environ), *(secret for source in sources for secret in source.secrets())]
    with suppress(CrewError):  # a file that cannot be read gave no key
        secrets += secrets_in(load_variables(Path.cwd()))
    traceback = "".join(format_exception(error.error if isinstance(error, WorkerFailed) else error))
    return printable(Scrubber(secrets).text(f"{traceback}\n{_ADVICE}"))
