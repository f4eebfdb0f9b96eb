"""The rows of the Flow pane, lit along the path of the latest task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text

from axcrew_tui.engine.core.events import StageForm
from axcrew_tui.text.display import one_line
from axcrew_tui.ui.panes.flow.graph import Node
from axcrew_tui.ui.state.session import Session
from axcrew_tui.ui.state.stage_path import Passes
from axcrew_tui.ui.widgets.frames import spread
from axcrew_tui.ui.widgets.theme import Palette, agent_colour

_MOST_NAMED = 12  # more than fit a row
_WIDEST = 60  # beyond this, a row's note is too far from it
_KEYWORDS = {"when": "if ", "forEach": "each ", "repeat": "repeat ", "until": "until "}


class Place(NamedTuple):
    """One row: a node, or the edges from it to agents that are drawn elsewhere."""

    node: Node
    guides: str  # those of the rows above, that pass it
    joint: str  # its own
    links: Sequence[Node] = ()

    @property
    def agent(self) -> str:
        return (self.links[0] if self.links else self.node).agent


def places_of(roots: list[Node]) -> Iterator[Place]:
    """From the top down. Branches that run side by side hang from a double line."""
    margin = " " * (len(str(max((root.number for root in roots), default=0))) + 1)
    margin = margin if any(root.number for root in roots) else ""
    stack = [(Place(root, margin, ""), margin) for root in reversed(roots)]
    while stack:
        place, under = stack.pop()
        node = place.node
        yield place
        for is_handoff in (False, True):
            if links := [link for link in node.links if link.is_handoff == is_handoff]:
                is_final = not node.children and (is_handoff or len(links) == len(node.links))
                yield Place(node, under, "╰" if is_final else "├", links)
        middle, last, passing = "╠╚║" if node.form == "parallel" else "├╰│"
        gap = "   " if node.agent else " "
        for child in reversed(node.children):
            joint, guide = (last, " ") if child is node.children[-1] else (middle, passing)
            stack.append((Place(child, under, joint), under + guide + gap))


@dataclass(frozen=True, slots=True)
class Painter:
    """Draws rows as the session stands now."""

    session: Session
    palette: Palette
    width: int

    def draw(self, place: Place) -> Text:
        if place.links:
            return self._links_line(place)
        node, palette = place.node, self.palette
        passes = self._passes(node)
        is_taken = bool(passes.started)
        is_lit = is_taken or not self.session.activity.task_id
        is_outermost = place.guides and not place.joint  # an agent that no stage reaches has no number
        number = f"{node.number or '·'} ".rjust(len(place.guides)) if is_outermost else ""
        line = Text(no_wrap=True).append(number or place.guides, palette.muted if number else palette.line)
        if node.source:
            line.append(place.joint, self._edge_colour(node)).append(self._arrow(node))
        elif place.joint:
            line.append(f"{place.joint} ", palette.accent if is_taken else palette.line)
        colour = self._colour_of(node.agent) if node.agent else palette.accent
        if node.agent:
            style = colour if is_lit else palette.muted
            line.append(one_line(node.agent), f"bold {style}" if passes.running else style)
        else:
            is_keyword = node.form in ("parallel", "stages")
            line.append(_KEYWORDS.get(node.form, ""), colour if is_lit else palette.muted)
            line.append(
                one_line(node.words), palette.muted if not is_lit else colour if is_keyword else palette.text
            )
        width = min(self.width, max(_WIDEST, line.cell_len + 12))
        return spread(
            line, self._note(node, passes, colour), width if node.key else max(width, line.cell_len)
        )

    def _passes(self, node: Node) -> Passes:
        """Of the step that the row stands for. An agent that was reached in another way goes by its name."""
        activity, stage = self.session.activity, node.stage
        if node.agent and not (node.key and activity.path.changes):
            passes = Passes(activity.working[node.agent])
            if node.agent in activity.visited and not passes.started:
                passes.started = passes.ended["stopped"] = 1
            return passes
        if node.form == "when":
            assert stage
            is_call = stage.agent or stage.function
            own: StageForm = "parallel" if stage.parallel else "repeat" if stage.repeat else "stages"
            return activity.path.at(node.key, "forEach" if stage.for_each else "call" if is_call else own)
        return activity.path.at(node.key, "round" if node.form == "until" else node.form)

    def _note(self, node: Node, passes: Passes, colour: str) -> Text:
        palette, path = self.palette, self.session.activity.path
        if node.form == "when":
            skips = path.at(node.key, "skipped").started
            if skips and passes.started:
                return Text(f"{passes.started}/{passes.started + skips}", palette.muted)
            return (
                Text("no", palette.warning)
                if skips
                else Text("yes" if passes.started else "", palette.success)
            )
        if not passes.started or node.form == "until":
            return Text()
        if node.form == "forEach":
            count = f"{path.at(node.key, 'item').ended['done']}/{passes.items}"
        elif node.form == "repeat" and node.stage:
            count = f"{path.at(node.key, 'round').number}/{node.stage.max}"
        else:
            count = ""
        if passes.running:
            is_group = node.form != "call"
            return Text(count if is_group else "●" if passes.running == 1 else f"×{passes.running} ●", colour)
        if passes.ended["failed"]:
            return Text(f"{count} ×".lstrip(), palette.error)
        if count:
            return Text(count, palette.muted)
        return Text("✓" if passes.ended["done"] and node.form == "call" else "", palette.success)

    def _links_line(self, place: Place) -> Text:
        palette, taken, links = self.palette, self.session.activity.edges, place.links
        names = [
            Text(one_line(link.agent), self._edge_colour(link, palette.muted)) for link in links[:_MOST_NAMED]
        ]
        lit = next((link for link in links if (link.source, link.agent) in taken), links[0])
        line = Text(no_wrap=True).append(place.guides, palette.line)
        line.append(place.joint, self._edge_colour(lit)).append(self._arrow(lit))
        return line.append(Text(", ", palette.muted).join(names))

    def _colour_of(self, agent: str) -> str:
        return agent_colour(self.palette, agent, self.session.agents)

    def _edge_colour(self, edge: Node, idle: str = "") -> str:
        is_taken = (edge.source, edge.agent) in self.session.activity.edges
        return self._colour_of(edge.agent) if is_taken else idle or self.palette.line

    def _arrow(self, edge: Node) -> Text:
        return Text("╌▷ " if edge.is_handoff else "─▶ ", self._edge_colour(edge, self.palette.muted))
