"""What all runs on data settle in the same way: where the file is, and who gets its rows."""

import os
from pathlib import Path

from axcrew_tui.engine.base.files import user_path
from axcrew_tui.ui.state.session import Session


def located(typed: str, session: Session) -> Path:
    """In the current folder, else in the project folder."""
    file = user_path(typed.strip().strip("'\""))  # terminals quote a dropped file
    in_project = session.crew.folder / file if session.crew else file
    return in_project if not os.path.exists(file) and os.path.exists(in_project) else file  # noqa: PTH110


def agent_under_test(session: Session) -> str:
    """Whoever gets the next message. The entry counts as the crew, so that a message changes no run."""
    crew, agent = session.crew, session.active_agent
    return "" if crew and agent == crew.entry and not crew.config.stages else agent
