"""Where a value came from, read from a task's record."""

from axcrew_tui.engine.debug.origins.chain import Hop, Origin, Place, Source
from axcrew_tui.engine.debug.origins.flow import Origins
from axcrew_tui.engine.debug.origins.values import Candidate, values_in

__all__ = ["Candidate", "Hop", "Origin", "Origins", "Place", "Source", "values_in"]
