"""An agent's examples are in its prompt, so those that give a row's answer away are left out."""

from collections.abc import Iterable, Mapping
from typing import Any

from axcrew_tui.engine.evals.columns import DataRow
from axcrew_tui.engine.grading.matching import canonical
from axcrew_tui.engine.run.agent import Agent
from axcrew_tui.engine.run.held_out import example_id
from axcrew_tui.engine.run.runner import Runner
from axcrew_tui.engine.signature.values import validate


def without_answers(runner: Runner, rows: Iterable[DataRow]) -> Runner:
    """Without the crew file's examples for these rows. It shares all else with `runner`."""
    agents = [agent for agent in runner.agents.values() if agent.config.examples]
    if not agents:
        return runner
    unseen = {agent: _values_by_question(agent) for agent in agents}
    for row in rows:
        given = set(map(canonical, row.inputs.values()))
        for agent in agents:
            asked = _question(agent, row.inputs | row.expected)
            unseen[agent] = {
                question: values
                for question, values in unseen[agent].items()
                # By value too, as a handoff's target may call the same input by another name.
                if question != asked and not (given and given <= values)
            }
    withheld = [
        example_id(agent, example)
        for agent in agents
        for example in agent.config.examples
        if _question(agent, _typed(agent, example)) not in unseen[agent]
    ]
    return runner.without_examples(withheld)


def _values_by_question(agent: Agent) -> dict[str, set[str]]:
    examples = (_typed(agent, example) for example in agent.config.examples)
    return {_question(agent, typed): set(map(canonical, typed.values())) for typed in examples}


def _typed(agent: Agent, example: Mapping[str, Any]) -> dict[str, Any]:
    return validate(agent.signature.inputs + agent.signature.outputs, example, "example")


def _question(agent: Agent, values: Mapping[str, Any]) -> str:
    return canonical([values.get(field.name) for field in agent.signature.inputs if not field.is_media])
