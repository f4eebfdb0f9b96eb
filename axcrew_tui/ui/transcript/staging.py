"""Where the stages of one task go in the chat, and which of them gave its answer."""

from functools import cached_property
from typing import Any

from axcrew_tui.engine.config.stages import Stage, all_stages, keyed
from axcrew_tui.engine.core.events import TaskStarted
from axcrew_tui.engine.core.step_id import ROOT, StepId
from axcrew_tui.engine.core.tree import StepNode, StepTree
from axcrew_tui.ui.state.written_stages import stages_of
from axcrew_tui.ui.transcript.entry import Entry
from axcrew_tui.ui.transcript.groups import GROUPS, Answer, Branches, ForEach, Group, Repeat, Skipped
from axcrew_tui.ui.transcript.steps import AgentCall, Call


class Staging:
    """The entries of a task's steps that no agent asked for."""

    def __init__(self, started: TaskStarted, root: Entry) -> None:
        self._started, self._root = started, root
        self.is_staged = bool(started.stages)
        self._last_agent = ROOT
        self._groups: dict[str, Group] = {}
        self._speaker: tuple[AgentCall, dict[str, Any]] | None = None  # whose outputs may be the answer

    @cached_property
    def _stages(self) -> dict[str, Stage]:
        return dict(all_stages(keyed(stages_of(self._started))))

    def group_for(self, step: StepNode) -> Group:
        mark = step.started.stage
        kind = GROUPS.get(mark.form, Group) if mark else Group
        self._groups[step.id] = kind(step, self._stages.get(mark.key) if mark else None)
        return self._groups[step.id]

    def place(self, call: Call, step: StepId) -> None:
        holder = self._groups.get(step.parent)
        if self._speaker and not isinstance(call, Skipped):
            self._speaker[0].pass_on()
            if isinstance(call, AgentCall | Group):  # a function that returns nothing leaves it the answer
                self._speaker = None
        if isinstance(call, AgentCall) and step.path > self._last_agent.path:
            self._last_agent = step
        call.is_branch = holder is not None
        call.is_compact = (
            call.is_branch or not isinstance(call, AgentCall | Group) or isinstance(call, Skipped)
        )
        if isinstance(holder, Repeat):
            holder.round = call.title
        if isinstance(holder, Branches) and not isinstance(call, ForEach | Branches):
            call.is_folded = False  # a tile shows what is inside
        (holder or self._root).add(call)

    def holder_of_notice(self, step: StepId) -> Entry:
        """For a step that may not have started. Tiles and the list of items hold only steps."""
        holders = (self._groups.get(each) for each in step.parent.lineage())
        return next(
            (each for each in holders if each and not isinstance(each, Branches | ForEach)), self._root
        )

    def note_answer(self, agent: AgentCall, outputs: dict[str, Any]) -> None:
        """Only one that stays in sight can stand as the answer where it is."""
        if all(type(each) is Group for each in list(agent.lineage())[1:]):
            self._speaker = agent, outputs

    def conclude(self, outputs: dict[str, Any], steps: StepTree) -> AgentCall | None:
        """Marks the entry that has the task's outputs, or adds one."""
        if self._speaker and self._speaker[1] == outputs:
            self._speaker[0].make_the_answer()
            return self._speaker[0]
        answer = Answer(self._started.task, self._last_agent, outputs, steps)
        if not answer.answer:
            return None
        self._root.add(answer)
        return answer
