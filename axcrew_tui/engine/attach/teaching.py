"""A recorded program as a crew, so that a rating teaches its agents as it does any other."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from axcrew_tui.engine.attach.playback import command_of
from axcrew_tui.engine.attach.program import path_of
from axcrew_tui.engine.attach.teaching_models import model_of
from axcrew_tui.engine.attach.teaching_playbooks import ProgramPlaybooks, program_crew, with_playbook
from axcrew_tui.engine.attach.teaching_reruns import ProgramAgent, ResendingLoop
from axcrew_tui.engine.attach.traits import Traits
from axcrew_tui.engine.base.urls import origin
from axcrew_tui.engine.config.schema import AgentConfig, ModelConfig
from axcrew_tui.engine.core.events import EventBus
from axcrew_tui.engine.core.messages import ModelRequest
from axcrew_tui.engine.debug.dependence import last_model_call
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.engine.history.store import Store
from axcrew_tui.engine.models.endpoint import Endpoint, ModelChoice
from axcrew_tui.engine.playbook.showing import Shown
from axcrew_tui.engine.run.loop import AgentLoop
from axcrew_tui.engine.run.runner import Runner, RunOptions
from axcrew_tui.engine.run.task import Task


class ProgramRunner(Runner):
    """It runs only lessons, and never the program. Its agents are those of the runs that it has read."""

    def __init__(
        self, playbooks: ProgramPlaybooks, folder: Path, options: RunOptions, events: EventBus | None = None
    ) -> None:
        self.playbooks = playbooks
        self.hidden: list[str] = []  # the secrets of its command
        self._keys: dict[object, str] = {}  # by host, those that passed through in this process
        self._on_responses: set[object] = set()
        super().__init__(program_crew(playbooks.program.name, folder), options, events)

    def read(
        self,
        recording: Recording,
        sent_to: Callable[[ModelRequest], Endpoint | None] = lambda _: None,
        *,
        is_own: bool = True,
    ) -> None:
        """`sent_to` knows the key that the program sent. A run that is not the user's own picks no host."""
        requests, answer_tools = _requests_in(recording), _answer_tools_in(recording)
        choice = ModelChoice(**recording.started.models.get("override", {}))
        models = {
            name: model_of(request, choice, self.options.model, self.variables, is_own=is_own)
            for name, request in requests.items()
        }
        playbooks = self.playbooks.enrol({name: Traits.of(each) for name, each in requests.items()})
        for name, request in requests.items():
            config = AgentConfig.model_construct(**dict(models[name]), name=name, definition=request.system)
            if url := config.api_url:
                if (sent := sent_to(request)) and origin(sent.url) == origin(url):
                    self._keys[origin(url)] = sent.key
                if _was_on_responses(request, choice):
                    self._on_responses.add((origin(url), config.ai.model))
            self.agents[name] = ProgramAgent(
                config, self.crew, self.resolve, playbooks[name], request, answer_tools
            )

    def resolve(self, config: ModelConfig, other: ModelChoice | None = None) -> Endpoint:
        endpoint = super().resolve(config, other)
        host = origin(endpoint.url)
        if host in self._keys:
            endpoint = replace(endpoint, key=self._keys[host], key_name="")
        return endpoint.on_responses if (host, endpoint.model) in self._on_responses else endpoint

    def secrets(self) -> Iterator[str]:
        yield from (*self.hidden, *super().secrets())

    def loop_of(self, task: Task) -> AgentLoop:
        return ResendingLoop(self.agents, task.gate, self.models, self.toolbox(task.conversation), {})


def runner_for(
    recording: Recording, options: RunOptions, events: EventBus
) -> tuple[ProgramRunner, Recording]:
    """With the run as the user's own history has it, if it does. Another's file teaches in this folder."""
    store, here = Store(), Path.cwd()
    own = [
        Path(folder) for (folder,) in store.select("SELECT folder FROM origins WHERE task = ?", recording.id)
    ]
    if own:
        recording = replace(store.recording(recording.id), ratings=recording.ratings)
    folder = next(filter(Path.is_dir, own), here)
    program = path_of(command_of(recording), folder)
    if not (program.parent.is_dir() and (own or program.is_relative_to(here.resolve()))):
        program = here.resolve() / program.name
    runner = ProgramRunner(ProgramPlaybooks(program), folder, options, events)
    runner.read(recording, is_own=bool(own))
    return runner, recording


def _requests_in(recording: Recording) -> dict[str, ModelRequest]:
    """By agent: the opening of its latest turn, with no playbook. An edited one is a last resort."""
    found: dict[str, ModelRequest] = {}
    for turn in recording.steps.runs:
        if turn.kind == "agent" and (first := next((e for e in turn.children if e.kind == "model"), None)):
            request = with_playbook(recording.head_of(first), Shown({}, {}))
            if "edited" not in request.instructions or turn.started.agent not in found:
                found[turn.started.agent] = request
    return found


def _answer_tools_in(recording: Recording) -> frozenset[str]:
    """Those whose call was an agent's answer, as with a typed one."""

    turns = (each for each in recording.steps.runs if each.kind == "agent" and each.finished)
    lasts = (last_model_call(each, sys.maxsize) for each in turns if each.finished and each.finished.result)
    replies = (each.finished.result for each in lasts if each and each.finished)
    return frozenset(reply.tool_calls[0].name for reply in replies if reply and reply.tool_calls)


def _was_on_responses(request: ModelRequest, choice: ModelChoice) -> bool:
    """With a model named, the call may have been translated, and then the usual protocol is right."""
    is_translated = choice.model and (choice.api_url or request.address.get("provider") != "openai")
    return request.settings.get("protocol") == "responses" and not is_translated
