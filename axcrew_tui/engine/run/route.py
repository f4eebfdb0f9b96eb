"""The wiring of a crew's stages, or of the one agent that gets a message."""

from contextlib import suppress

from axcrew_tui.engine.base.errors import CrewError
from axcrew_tui.engine.config.definition import CrewDefinition
from axcrew_tui.engine.config.stages import Stage
from axcrew_tui.engine.config.wiring import UNKNOWN, Shape, Wiring
from axcrew_tui.engine.signature import parse_signature
from axcrew_tui.engine.tools.shapes import function_shape


def wiring_of(crew: CrewDefinition, agent: str = "") -> Wiring:
    """With no `agent`, of the stages or the entry."""

    def shape_of(stage: Stage) -> Shape:
        if stage.agent:
            return Shape.of(parse_signature(crew.agents[stage.agent].signature))
        with suppress(CrewError):  # `check` and the task report that it cannot be a tool
            if stage.function in crew.functions:
                return function_shape(stage, crew.functions[stage.function])
        return UNKNOWN

    if crew.config.stages and not agent:
        return Wiring(crew.config.stages, shape_of)
    return Wiring([Stage.model_construct(agent=agent or crew.entry)], shape_of)
