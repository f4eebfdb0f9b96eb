"""Running one task from a command, and printing how it ended."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from axcrew_tui.cli.options import ModelOptions, Output
from axcrew_tui.cli.progress import ProgressPrinter
from axcrew_tui.cli.recorded_crew import recording_and_crew
from axcrew_tui.cli.running import running
from axcrew_tui.cli.terminal import FAILED, exit_code, print_json, private_stdout, report_error, tell
from axcrew_tui.engine.base.errors import failure_of
from axcrew_tui.engine.base.outside_text import inert, printable
from axcrew_tui.engine.config.document import json_or_text
from axcrew_tui.engine.core.conversation import Conversation
from axcrew_tui.engine.core.event_json import event_to_json
from axcrew_tui.engine.core.events import Event, EventBus, TaskFinished, Warned
from axcrew_tui.engine.core.metrics import Metrics
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.text.display import as_text
from axcrew_tui.text.on_start import compile_where_asked


class TaskCommand:
    def __init__(self, options: ModelOptions, output: Output) -> None:
        self._options, self._output = options, output
        self._stdout = private_stdout()
        self._output_error: OSError | None = None
        self._events, self._metrics = EventBus(), Metrics()
        self._conversation: Conversation | None = None
        self._warnings: dict[str, None] = {}
        self._end = TaskFinished("", ROOT, "", "failed", {}, None, 0)
        for listener in (self._metrics.observe, self._observe, ProgressPrinter()):
            self._events.subscribe(listener)

    def execute(self, work: Callable[[], Coroutine[Any, Any, None]]) -> int:
        """Do the work, print the outcome whatever it is, and return the exit code."""
        try:
            asyncio.run(work())
        except (Exception, KeyboardInterrupt) as error:
            if not self._end.task:
                self._end = replace(self._end, error=failure_of(error))
                self._observe(self._end)
        if self._output_error and not isinstance(self._output_error, BrokenPipeError):
            raise self._output_error
        failure = self._end.error
        if self._output == "json":
            print_json(self._report(), indent=2, file=self._stdout)
        elif self._output == "plain" and not failure:
            self._print_outputs()
        if not failure:
            return 0
        report_error(failure)
        if self._options.debug and failure.traceback:
            tell(failure.traceback)
        return FAILED if failure.kind == "input" and self._end.task else exit_code(failure)

    async def run(
        self, crew: str, text: str, agent: str, inputs: dict[str, str], state: dict[str, str], earlier: str
    ) -> None:
        options = self._options
        async with running(crew, options.for_engine(), self._events, debug=options.debug) as opened:
            runner, recorder, store = opened
            conversation = store.restore(runner, earlier) if earlier else runner.new_conversation()
            if agent:
                conversation.active_agent = runner.crew.agent(agent).name
            conversation.state.update({key: json_or_text(value) for key, value in state.items()})
            recorder.watch(conversation)
            self._conversation = conversation
            await compile_where_asked(runner)
            await runner.run(conversation, text, inputs)

    async def fork(self, task: str, crew: str, at: str, result: str | None, arguments: str | None) -> None:
        from axcrew_tui.engine.debug.fork import Alteration, Fork
        from axcrew_tui.engine.debug.playback import with_recorded_models
        from axcrew_tui.engine.debug.sent_files import options_for_file
        from axcrew_tui.engine.debug.unanswered import answering
        from axcrew_tui.engine.history.exports import names_a_file

        recording, crew = recording_and_crew(task, crew)
        if names_a_file(task):
            options = options_for_file(self._options.for_engine(), recording)
        else:
            options = with_recorded_models(self._options.for_engine(), recording.started)
        async with running(crew, options, self._events, debug=self._options.debug) as (runner, recorder, _):
            if result is not None and not at:
                fork = answering(runner, recording, result)
            else:
                alteration = Alteration(result, None if arguments is None else json_or_text(arguments))
                fork = Fork(runner, recording, at, alteration)
            self._conversation = fork.conversation
            recorder.watch(fork.conversation)
            await fork.run()

    def _observe(self, event: Event) -> None:
        if type(event) is TaskFinished:
            self._end = event
        elif type(event) is Warned:
            self._warnings[event.message] = None
        if self._output == "events":
            try:
                print_json(event_to_json(event), file=self._stdout)
            except OSError as error:  # the reader has left or the disk is full, so stop paying for more
                self._output, self._output_error = "plain", error
                signal.raise_signal(signal.SIGINT)

    def _report(self) -> dict[str, Any]:
        from axcrew_tui.engine.history.report import task_report

        end, conversation = self._end, self._conversation
        conversation_id, state = (
            (conversation.id, conversation.state.snapshots()) if conversation else ("", {})
        )
        report = task_report(end.task, conversation_id, end.agent, end, state, self._metrics)
        return report | {"warnings": list(self._warnings)} if self._warnings else report

    def _print_outputs(self) -> None:
        outputs = self._end.outputs
        for name, value in outputs.items():
            line = as_text(value) if len(outputs) == 1 else f"{name}: {as_text(value)}"
            print((printable if self._stdout.isatty() else inert)(line), file=self._stdout, flush=True)
