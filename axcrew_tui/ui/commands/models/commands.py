"""Which model the app uses: asking for it, remembering it, and trying it."""

import os
from dataclasses import replace

from rich.text import Text

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.outside_text import printable
from axcrew_tui.engine.base.settings import Settings
from axcrew_tui.engine.base.variables import load_variables, save_key
from axcrew_tui.engine.config.providers import LOCAL
from axcrew_tui.engine.models import embedded
from axcrew_tui.engine.models.endpoint import ModelChoice
from axcrew_tui.engine.run.runner import RunOptions
from axcrew_tui.text.display import describe_download
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.commands.models.warm_up import WarmUp
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.panes.setup_line import SetupLine
from axcrew_tui.ui.state.live_session import can_run
from axcrew_tui.ui.state.program_session import ProgramSession
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask


class ModelCommands:
    def __init__(
        self, host: Host, warm_up: WarmUp, line: SetupLine, options: RunOptions, agreed: bool
    ) -> None:
        self._host, self._warm_up, self._line, self._agreed = host, warm_up, line, agreed
        self._agreed_models: set[str] = set()
        self._wants_trial = False  # of the model that was just picked
        self.options = replace(options, confirm_download=self._confirm_download)

    async def do_model(self) -> None:
        if any(session.is_busy or session.lessons for session in self._host.sessions):
            self._host.warn("Wait for the running task or lesson, or stop it.")
        elif await self.choose(self._host.session) and self._wants_trial:
            await self.do_doctor()

    async def do_doctor(self) -> None:
        from axcrew_tui.engine.debug.doctor import Doctor
        from axcrew_tui.ui.dialogs.doctor import DoctorDialog

        host, self._wants_trial = self._host, False
        if host.session.crew and (session := await host.ready(host.session)):
            await ask(host.app, DoctorDialog(Doctor(session.runner), self._line.observe))
            self._line.show(None)
        elif isinstance(host.session, ProgramSession):
            host.app.notify("Ctrl+R runs the program on this model.")

    async def choose(self, session: Session) -> bool:
        if chosen := await self._ask(session):
            self._line.cancel()
            for each in self._host.sessions:
                if can_run(each) and (each is session or not (each.is_busy or each.lessons)):
                    await each.rebuild()
            self._host.redraw()
            self._warm_up.prepare_models(session, download=True)
        return chosen

    async def _ask(self, session: Session) -> bool:
        from axcrew_tui.engine.history.exports import read_export
        from axcrew_tui.ui.dialogs.model_picker import ModelPicker

        agents = session.crew.config.crew if session.crew else []
        override = self.options.model
        for_all = bool(override.model) if any(agent.names_model for agent in agents) else None
        if isinstance(session, ProgramSession) or (agents and all(agent.names_model for agent in agents)):
            for_all = True  # else the choice would change nothing here
        if can_run(session):
            variables, default = session.runner.variables, session.runner.default_model
        else:
            variables, default = load_variables(session.path.parent), None
        is_first = can_run(session) and session.needs_model
        picker = ModelPicker(
            variables, override if override.model else default, first=is_first, for_all=for_all
        )
        pick = await ask(self._host.app, picker)
        if file := picker.recording:
            await self._host.open_recording(lambda: read_export(file))
        if pick is None:
            return False
        choice, self._wants_trial = pick.choice, pick.wants_trial
        self.options = replace(
            self.options, default_model=choice, model=choice if pick.for_all else ModelChoice()
        )
        if choice.model == f"{LOCAL.name}/{embedded.DEFAULT_MODEL}":
            self._agreed_models.add(embedded.DEFAULT_MODEL)  # its button stated the size
        if pick.key:
            os.environ[pick.key_name] = pick.key
        try:
            if pick.key and pick.save_key:
                save_key(pick.key_name, pick.key)
            chosen = {"model": choice.model, "api_url": choice.api_url, "api_key_name": choice.api_key_name}
            Settings.update(**chosen)
        except CrewError as error:
            self._host.warn(f"The choice holds only until you quit. {error}")
        return True

    async def _confirm_download(self, download: embedded.Download) -> bool:
        if self._agreed or download.model in self._agreed_models:
            return True
        question = Question(
            "Download the model?", Text(printable(describe_download(download))), ["Download", "Cancel"]
        )
        return await ask(self._host.app, question) == "Download"
