"""Starting a program: what the user must agree to first, the embedded model, and how the run ended."""

import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.text import Text

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.providers import LOCAL, split_model
from axcrew_tui.engine.config.schema import ModelConfig
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.models.endpoint import resolve_endpoint
from axcrew_tui.engine.models.local import LocalModels
from axcrew_tui.text.display import one_line, plural
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.panes.setup_line import SetupLine
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.widgets.asking import ask
from axcrew_tui.ui.widgets.theme import palette_of

if TYPE_CHECKING:
    from axcrew_tui.engine.attach.playback import Playback

_LONGEST_COMMAND = 350  # cells of one from a recording: what the smallest screen shows whole


class Starter:
    """The one way in which the app runs a program."""

    def __init__(self, host: Host, line: SetupLine) -> None:
        self._host, self._line = host, line

    async def start(
        self, session: ProgramSession, playback: "Playback | None" = None, *, yes: bool = False
    ) -> None:
        """A run that is under way is stopped first. Not even `yes` runs a recording's command."""
        is_asked = not session.is_agreed or (playback and not yes)
        if is_asked and not await self._agrees(session, playback):
            return
        session.is_agreed = True
        while session.is_busy:  # another start may come first
            await session.stop()
        self._host.add(session)
        self._host.open(session)
        if playback and not is_asked and (tools := playback.tools_run_again):
            self._host.tell(f"Its own tools really run again: {one_line(', '.join(tools), 400)}.", session)
        self._host.begin(session, partial(self._run, session, playback))

    async def _agrees(self, session: ProgramSession, playback: "Playback | None") -> bool:
        palette, command = palette_of(self._host.app.current_theme), session.command
        line = shlex.join(command)
        line = line if line.isprintable() else ascii(command)
        if not session.is_agreed and cell_len(line) > _LONGEST_COMMAND:
            hint = "Read it with `axcrew-tui show`. If you trust it, put it after `axcrew-tui attach --`."
            raise CrewError(
                "approval", "The recording's command is too long to show, so it was not run.", hint
            )
        if not command:
            text = Text("It listens at new addresses. Start your program again with them.")
        else:
            source = (
                "The program starts again"
                if session.is_agreed
                else "This command is from the recording. It runs"
            )
            text = Text(f"{source} in {one_line(str(Path.cwd()))}:\n\n")
            text.append("$ ", palette.muted).append(line, f"bold {palette.accent}")
        if playback:
            served = f"Replies before step {playback.at}" if playback.at else "All replies"
            text.append(f"\n\n{served} come from the recording.\n")
            if tools := playback.tools_run_again:
                text.append("Its own tools really run again: ")
                text.append(one_line(", ".join(tools), 400), f"bold {palette.warning}").append(".")
            else:
                text.append("Its own code really runs again.")
            if playback.recording.id in session.typed_to:
                text.append("\nType its input again; ↑ brings back what you typed.")
        if session.is_running:
            text.append("\nThe present run is stopped first.")
        button = "Run" if not playback else "Fork" if playback.at else "Replay"
        heading = f"Fork at {playback.at}?" if playback and playback.at else f"{button} {session.name}?"
        question = Question(heading, text, [button, "Cancel"]).as_sheet()
        return await ask(self._host.app, question) == button

    async def _run(self, session: ProgramSession, playback: "Playback | None") -> None:
        is_replay = playback is not None and not playback.at
        if playback and is_replay:
            self._host.tell(f"A replay of task {playback.recording.id[:8]}.", session)
        else:
            await self._prepare_model(session)
        await session.run(playback)
        task = session.timeline.latest
        if task and task.finished and task.finished.status == "done" and is_replay:
            calls = plural(session.attachment.calls, "model call")
            self._host.tell(f"The replay is the same as its recording, in {calls}.", session)

    async def _prepare_model(self, session: ProgramSession) -> None:
        """Before the program starts, as its client would not wait for a download."""
        options = session.options()
        choice = options.model
        if not choice.model or split_model(choice.model, has_url=bool(choice.api_url))[0] is not LOCAL:
            return
        endpoint = resolve_endpoint(
            ModelConfig.model_validate({}), choice, session.attachment.variables, None
        )
        try:
            models = LocalModels(Path.cwd(), options.confirm_download)
            await models.reach(endpoint, Step("", ROOT, "", self._line.observe))
        except CrewError as error:
            if error.failure.remedy != "download_or_choose_model":
                raise
            hint = "Ctrl+R asks again, and F2 chooses another model."
            raise CrewError("setup", error.failure.message, hint) from None
        finally:
            self._line.show(None)
