"""What `show --origin` prints."""

import click

from axcrew_tui.cli.table import print_table
from axcrew_tui.cli.terminal import print_json
from axcrew_tui.engine.core.tree import StepNode
from axcrew_tui.engine.debug.origins import Hop, Origins
from axcrew_tui.engine.history.recording import Recording
from axcrew_tui.text.origins import hop_lines, verdict


def print_origin(recording: Recording, text: str, step: StepNode | None, *, as_json: bool) -> None:
    origins = Origins(recording)
    origin = origins.trace_in(text, step.id) if step else origins.trace(text)
    if as_json:
        hops = list(map(_hop_data, origin.hops))
        print_json(
            {"text": origin.text, "source": origin.source, "step": origin.step or None, "hops": hops},
            indent=2,
        )
        return
    click.secho(verdict(origin, recording.steps) + "\n", bold=True)
    rows = [(each.step, each.where, "".join(each.excerpt)) for each in hop_lines(origin, recording.steps)]
    print_table([("STEP", "WHERE", "AS"), *rows], numbers=range(0))


def _hop_data(hop: Hop) -> dict[str, object]:
    match = hop.match
    return {
        "step": hop.step or None,
        "part": hop.part,
        "path": match.path if match else [],
        "text": match.spelling if match else None,
        "isExact": bool(match and match.is_exact),
        "alsoFrom": hop.also,
    }
