"""A crew's stages, calls and handoffs as a tree. An edge that would close a cycle only names its target."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.stages import Stage, keyed
from axcrew_tui.engine.core.events import Event, HandedOff, StageForm, StepStarted, TaskStarted
from axcrew_tui.ui.state.written_stages import stages_of


@dataclass(slots=True)
class Node:
    """An agent, a function, or a line that says how the stages under it run."""

    agent: str = ""
    source: str = ""  # the agent that calls it, or hands off to it
    is_handoff: bool = False
    words: str = ""  # of what is no agent
    key: str = ""  # of its stage
    form: StageForm | Literal["when", "until"] = "call"
    number: int = 0  # of an outermost stage
    stage: Stage | None = None
    children: list["Node"] = field(default_factory=list)
    links: list["Node"] = field(default_factory=list)  # edges to agents that are drawn elsewhere


def graph_of(crew: CrewDefinition) -> list[Node]:
    edges = {name: (agent.agents, agent.handoffs) for name, agent in crew.agents.items()}
    return _grow(_outermost(crew.config.stages) or [Node(crew.entry)], edges)


def graph_taken(agents: Sequence[str], past: Sequence[Event]) -> list[Node]:
    """Of a recording, which knows only the calls and handoffs that were made."""
    targets: dict[str, tuple[list[str], list[str]]] = {name: ([], []) for name in agents}
    by_step: dict[str, str] = {}
    is_program = isinstance(past[0], TaskStarted) and past[0].is_attached
    for event in past:
        if type(event) is HandedOff and event.target in targets and event.agent in targets:
            targets[event.agent][1].append(event.target)
        elif type(event) is StepStarted and event.kind == "agent":
            by_step[event.step] = event.agent
            holder = event.step.parent  # in a program, the tool that the agent runs in
            caller = by_step.get(holder.parent if is_program else holder, "")
            if caller in targets and event.agent in targets:
                targets[caller][0].append(event.agent)
    staged = _outermost(stages_of(past[0])) if isinstance(past[0], TaskStarted) else []
    if staged and not any(node.agent for node in _agents_under(staged)):
        return staged
    return _grow(staged or [Node(name) for name in agents[:1]], targets)


def _grow(roots: list[Node], edges: Mapping[str, tuple[Sequence[str], Sequence[str]]]) -> list[Node]:
    """Breadth first, so that each agent is drawn as near to the start as it can be reached."""
    pending = deque(_agents_under(roots))
    placed = {node.agent for node in pending}
    rest = iter(edges)
    while True:
        while pending:
            node = pending.popleft()
            for is_handoff, targets in zip((False, True), edges[node.agent], strict=True):
                for target in dict.fromkeys(targets):
                    edge = Node(target, node.agent, is_handoff)
                    (node.links if target in placed else node.children).append(edge)
                    if target not in placed:
                        placed.add(target)
                        pending.append(edge)
        if (unreached := next((name for name in rest if name not in placed), None)) is None:
            return roots
        placed.add(unreached)
        roots.append(Node(unreached))
        pending.append(roots[-1])


def _outermost(stages: Sequence[Stage]) -> list[Node]:
    nodes = [_stage_node(key, stage) for key, stage in keyed(stages)]
    for number, node in enumerate(nodes, 1):
        node.number = number
    return nodes


def _stage_node(key: str, stage: Stage) -> Node:
    """Its condition holds its forEach, which holds the rest. A plain list under either needs no line."""

    def line(form: StageForm | Literal["when", "until"], words: str, children: list[Node]) -> Node:
        return Node(words=words, key=key, form=form, stage=stage, children=children)

    nodes = [_stage_node(*each) for each in stage.inner(key)]
    if stage.agent:
        nodes = [Node(stage.agent, key=key)]
    elif stage.function:
        nodes = [line("call", f"{stage.function}()", [])]
    elif stage.parallel:
        nodes = [line("parallel", "parallel", nodes)]
    elif stage.repeat:
        ending = [line("until", stage.until, [])] if stage.until else []
        nodes = [line("repeat", f"{'up to ' if ending else ''}{stage.max}×", nodes + ending)]
    elif not (stage.for_each or stage.when):
        nodes = [line("stages", "in order", nodes)]
    if stage.for_each:
        nodes = [line("forEach", f"{stage.item_name} in {stage.for_each}", nodes)]
    return line("when", stage.when, nodes) if stage.when else nodes[0]


def _agents_under(nodes: Sequence[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from [node] if node.agent else _agents_under(node.children)
