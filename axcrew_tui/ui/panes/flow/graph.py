"""A crew's delegations and handoffs as a tree. An edge that would close a cycle only names its target."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.core.events import Event, HandedOff, StepStarted


@dataclass(slots=True)
class Node:
    agent: str
    source: str = ""
    is_handoff: bool = False
    stage: int = 0
    children: list["Node"] = field(default_factory=list)
    links: list["Node"] = field(default_factory=list)  # edges to agents that are drawn elsewhere


def graph_of(crew: CrewDefinition) -> list[Node]:
    roots = [Node(name, stage=index + 1) for index, name in enumerate(crew.staged_agents)] or [
        Node(crew.entry)
    ]
    return _grow(roots, {name: (agent.agents, agent.handoffs) for name, agent in crew.agents.items()})


def graph_taken(agents: Sequence[str], past: Sequence[Event]) -> list[Node]:
    """Of a recording, which knows only the calls and handoffs that were made."""
    targets: dict[str, tuple[list[str], list[str]]] = {name: ([], []) for name in agents}
    by_step: dict[str, str] = {}
    for event in past:
        if type(event) is HandedOff and event.target in targets and event.agent in targets:
            targets[event.agent][1].append(event.target)
        elif type(event) is StepStarted and event.kind == "agent":
            by_step[event.step] = event.agent
            if caller := by_step.get(event.step.parent):
                targets[caller][0].append(event.agent)
    return _grow([Node(agents[0])], targets)


def _grow(roots: list[Node], edges: Mapping[str, tuple[Sequence[str], Sequence[str]]]) -> list[Node]:
    """Breadth first, so that each agent is drawn as near to the start as it can be reached."""
    placed, pending = {root.agent for root in roots}, deque(roots)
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


def rows_of(roots: list[Node]) -> Iterator[tuple[Node, str, bool]]:
    """Each node from the top down, with the guides before it and whether it is its parent's last."""
    stack = [(root, "", True) for root in reversed(roots)]
    while stack:
        node, guides, is_last = stack.pop()
        yield node, guides, is_last
        inner = guides + ("" if not node.source else "    " if is_last else "│   ")
        stack += [(child, inner, child is node.children[-1]) for child in reversed(node.children)]
