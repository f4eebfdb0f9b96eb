"""Which model the app uses: asking for it, remembering it, and having it ready before it is needed."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rich.text import Text
from textual.app import App

from axcrew_tui.display import describe_download, printable
from axcrew_tui.engine import embedded
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.events import Listener
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice
from axcrew_tui.engine.models.providers import LOCAL
from axcrew_tui.engine.runner import RunOptions
from axcrew_tui.engine.settings import Settings
from axcrew_tui.engine.step import Step
from axcrew_tui.engine.variables import load_variables, save_key
from axcrew_tui.ui.asking import ask
from axcrew_tui.ui.session import Session


class ModelSetup:
    def __init__(self, app: App[Any], options: RunOptions, agreed: bool) -> None:
        self._app, self._agreed = app, agreed
        self._agreed_models: set[str] = set()
        self.options = replace(options, confirm_download=self._confirm_download)

    def is_needed(self, session: Session) -> bool:
        """Whether an agent would use the default model, and there is none or it lacks its key."""
        if not session.crew or self.options.model.model or self.options.model.api_url:
            return False
        unnamed = [agent for agent in session.runner.agents.values() if not agent.config.names_model]
        try:
            return bool(unnamed) and (session.runner.default_model is None or unnamed[0].endpoint.lacks_key)
        except CrewError:
            return False  # the task will say what is wrong

    def label(self, session: Session) -> str:
        if self.is_needed(session):
            return "no model yet · F2"
        labels = {
            f"local/{end.model.rpartition('/')[2]}" if end.provider is LOCAL else end.label
            for end in _endpoints(session)
        }
        return f"{len(labels)} models" if len(labels) > 1 else "".join(labels)

    async def ask(self, session: Session) -> bool:
        """Show the picker. True if a model was chosen."""
        from axcrew_tui.ui.dialogs.model_picker import ModelPicker

        agents = session.crew.config.crew if session.crew else []
        override = self.options.model
        for_all = bool(override.model) if any(agent.names_model for agent in agents) else None
        if for_all is not None and all(agent.names_model for agent in agents):
            for_all = True  # else the choice would change nothing here
        current = override if override.model else session.runner.default_model if session.crew else None
        variables = session.runner.variables if session.crew else load_variables(session.path.parent)
        picker = ModelPicker(variables, current, first=self.is_needed(session), for_all=for_all)
        pick = await ask(self._app, picker)
        if pick is None:
            return False
        choice = pick.choice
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
            self._app.notify(f"The choice holds only until you quit. {error}", severity="warning")
        return True

    async def prepare(self, session: Session, report: Listener, *, download: bool) -> None:
        """Load the transports and start the embedded model while the user is still typing."""
        models = session.runner.models
        for endpoint in _endpoints(session):
            await models.transports.get(direct=endpoint.provider.direct)
            if endpoint.provider is LOCAL and (download or embedded.is_ready(endpoint.model)):
                await models.local.reach(endpoint, Step("", "", "", report))

    async def _confirm_download(self, download: embedded.Download) -> bool:
        from axcrew_tui.ui.dialogs.dialog import Question

        if self._agreed or download.model in self._agreed_models:
            return True
        question = Question(
            "Download the model?", Text(printable(describe_download(download))), ["Download", "Cancel"]
        )
        return await ask(self._app, question) == "Download"


def _endpoints(session: Session) -> list[Endpoint]:
    found = {}
    for agent in session.runner.agents.values() if session.crew else ():
        with suppress(CrewError):
            found[agent.endpoint.label] = agent.endpoint
    return list(found.values())
