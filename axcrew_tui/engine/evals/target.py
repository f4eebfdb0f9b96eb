"""What an evaluation runs its rows on."""

from typing import Any

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.base.suggest import suggest
from axcrew_tui.engine.core.chat_form import from_dicts
from axcrew_tui.engine.core.conversation import Conversation, new_id
from axcrew_tui.engine.core.events import CREW
from axcrew_tui.engine.core.step import Step
from axcrew_tui.engine.core.step_id import ROOT
from axcrew_tui.engine.core.tool import Tool
from axcrew_tui.engine.evals.columns import Columns
from axcrew_tui.engine.evals.formats import MismatchError
from axcrew_tui.engine.evals.rows import Data, Rows
from axcrew_tui.engine.evals.scoring import Evaluator, Metric
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.approval import Always, ApprovalRequest, Repeat
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.run.stage_calls import history_name


class Target:
    """The agents under test: one, or else the crew's entry or stages, with all that they call."""

    def __init__(self, runner: Runner, agent: str) -> None:
        self._runner, self._agent, crew = runner, agent, runner.crew
        self.wiring = runner.wiring(runner.new_conversation(agent))
        self.is_staged = bool(crew.config.stages) and not agent
        self._recipients = runner.recipients(runner.new_conversation(agent))
        self.agents = crew.called_by([each.name for each in self._recipients], handoffs=True)
        self.answerers = list(
            dict.fromkeys(
                filter(None, (self.wiring.stages[key].agent for key in reversed(self.wiring.last_stages)))
            )
        )
        for name in self.answerers:
            self.answerers += [other for other in crew.agents[name].handoffs if other not in self.answerers]

    @property
    def last_agent(self) -> Agent:
        """The one that answers or, where a function does, the last before it."""
        return self._runner.agents[self.answerers[0]] if self.answerers else self._recipients[-1]

    def conversation(self, history: list[dict[str, Any]]) -> Conversation:
        """A fresh one, in which each recipient has heard these messages."""
        conversation = self._runner.new_conversation(self._agent)
        for agent in self._recipients if history else ():
            conversation.histories[history_name(agent, self.is_staged)] = from_dicts(history)
        return conversation

    def columns(self, primary: str = "", *, has_metric: bool = False, rubric: str = "") -> Columns:
        answerers = [self._runner.agents[name].signature for name in self.answerers]
        return Columns(self.wiring, answerers, primary, has_metric=has_metric, rubric=rubric)

    def evaluator(self, metric: Metric | None, judge: str | None = None) -> Evaluator:
        """With this metric, or else as the last recipient's `ace.metric` says."""
        settings, functions = self._recipients[-1].config.ace.metric, self._runner.crew.functions
        if not metric and (name := settings.metric_fn_name):
            if name not in functions:
                message = f"ace.metric.metricFnName names '{name}', which is no function of the crew."
                raise CrewError("config", message, suggest(name, functions))
            metric = functions[name]
        columns = self.columns(
            settings.primary_output_field or "", has_metric=bool(metric), rubric=judge or ""
        )
        if columns.primary and columns.primary not in columns.outputs:
            message = f"ace.metric.primaryOutputField names '{columns.primary}', which is no output."
            raise CrewError("config", message, suggest(columns.primary, columns.outputs))
        return Evaluator(columns, metric, judge is not None)

    def read_rows(self, data: Data, columns: Columns) -> Rows:
        try:
            return Rows(data, columns)
        except MismatchError as error:
            names = ", then ".join(agent.name for agent in self._recipients)
            inputs, outputs = ", ".join(columns.inputs), ", ".join(columns.outputs)
            hint = f"The rows run on {names}. Inputs: {inputs}. Outputs: {outputs}."
            if len(self._runner.agents) > 1:
                hint += " If they are meant for another agent, choose that one."
            raise CrewError("input", error.failure.message, hint) from error

    async def tools(self) -> list[tuple[str, Tool]]:
        """Each with the agent that has it. This starts the MCP servers."""
        runner, found = self._runner, list[tuple[str, Tool]]()
        toolbox = runner.toolbox(runner.new_conversation())
        for name in self.agents:
            step = Step(new_id(), ROOT, name, runner.events.emit)
            found += [(name, tool) for tool in (await toolbox.tools_of(runner.agents[name], step)).values()]
        step = Step(new_id(), ROOT, CREW, runner.events.emit)
        stages = (stage for stage in self.wiring.stages.values() if stage.function)
        return found + [(CREW, toolbox.stage_function(stage, step)) for stage in stages]

    async def approve_reruns(self) -> None:
        """Before any row runs: asks about each tool that may have effects."""
        if (ask := self._runner.options.ask_approval) is None:
            return
        tools = await self.tools()
        found = {tool.spec.name: (name, tool) for name, tool in tools if tool.call and tool.may_have_effects}
        repeat = Repeat(
            warning=f"Each row runs several times, and so would the effects of {', '.join(found)}."
        )
        for name, tool in found.values():
            answer = await ask(ApprovalRequest(name, tool.spec, {}, repeat, bool(tool.function)))
            if not (answer is True or isinstance(answer, Always)):
                raise CrewError("approval", f"{tool.spec.name} was denied, so no row has run.")
