"""From a cell of the results to its task: open it, fork it, compare it or rate it."""

from collections.abc import Callable
from pathlib import Path

from rich.text import Text

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.threads import in_thread
from axcrew_tui.engine.evals.results import Result
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.commands.evals.commands import ForkTask, RateTask
from axcrew_tui.ui.commands.host import Host
from axcrew_tui.ui.dialogs.comparison import show_comparison
from axcrew_tui.ui.dialogs.dialog import Question
from axcrew_tui.ui.dialogs.results.screen import ResultsScreen, Wish
from axcrew_tui.ui.state.eval_results import EvalResults, letter_of
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.widgets.asking import ask


class Cells:
    def __init__(self, host: Host, fork: ForkTask, rate: RateTask, go_back: Callable[[], None]) -> None:
        self._host, self._fork, self._rate, self._go_back = host, fork, rate, go_back

    async def grant(self, screen: ResultsScreen, results: EvalResults, wish: Wish) -> None:
        """What can go wrong does so before the screen is left."""
        host = self._host
        if not (result := results.chosen):
            raise CrewError("input", "This cell has no result yet.")
        recording = await self._recording_of(result)
        if wish == "compare":
            await self._compare(results, result, recording)
        elif wish == "open":
            await host.open_recording(lambda: recording, self._go_back)
            screen.dismiss()
        elif wish == "fork":
            self._owner_of(recording, results)
            steps = recording.steps.runs
            if not (
                step := next((each for each in steps if each.kind == "model"), None)
                or next(iter(steps), None)
            ):
                raise CrewError("input", "This task has no step to fork at.")
            await host.open_recording(lambda: recording, self._go_back)
            screen.dismiss()
            host.attempt(self._fork(recording.id, step.id))
        else:
            host.open(owner := self._owner_of(recording, results))
            screen.dismiss()
            host.attempt(self._rate(owner, recording.id, wish == "good"))

    async def _recording_of(self, result: Result) -> Recording:
        store = self._host.session.store
        return await in_thread(lambda: store.recording(result.task))

    def _owner_of(self, recording: Recording, results: EvalResults) -> Session:
        if results.is_running:
            raise CrewError("input", "The run is still going on.", "Wait for it, or stop it with Esc.")
        return self._host.session_of(Path(recording.require_crew_file()))

    async def _compare(self, results: EvalResults, result: Result, recording: Recording) -> None:
        """With another variant's; where there is only one variant, with another repeat."""
        variants = results.report.variants

        def name(each: Result) -> str:
            own = f"{letter_of(each.variant)} {variants[each.variant].name}"
            return own if len(variants) > 1 else f"repeat {each.repeat + 1}"

        def contrast(each: Result) -> float:
            return abs((each.score or 0) - (result.score or 0))

        others = sorted((each for each in results.of_row(result.row) if each is not result), key=contrast)
        by_letter = {  # of each variant, the repeat that differs most
            letter_of(each.variant): each
            for each in others
            if each.variant != result.variant or len(variants) == 1
        }
        if not (letters := sorted(by_letter)):
            raise CrewError("input", "This row has no other result yet.")
        listed = Text("\n".join(one_line(name(by_letter[letter])) for letter in letters))
        question = Question(f"Compare {name(result)} with", listed, letters, letters[0])
        if chosen := letters[0] if len(letters) == 1 else await ask(self._host.app, question):
            other = by_letter[chosen]
            pair = [(result, recording), (other, await self._recording_of(other))]
            pair.sort(key=lambda each: (each[0].variant, each[0].repeat))
            await show_comparison(
                self._host.app, pair[0][1], pair[1][1], names=[name(each) for each, _ in pair]
            )
