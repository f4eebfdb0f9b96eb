"""Which bullets earn their place: the rows are scored without each."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from axcrew_tui.engine.ace.shelf import Shelf
from axcrew_tui.engine.data.bench import Bench
from axcrew_tui.engine.data.ledger import digest
from axcrew_tui.engine.data.report import Effect, Scores
from axcrew_tui.engine.errors import CrewError
from axcrew_tui.engine.files import write_private
from axcrew_tui.engine.folders import data_folder
from axcrew_tui.engine.usage import Cost


@dataclass(frozen=True, slots=True)
class Estimate:
    rows: int
    bullets: int
    cost: Cost


Confirm = Callable[[Estimate], Awaitable[bool]]


async def ablate(bench: Bench, confirm: Confirm) -> None:
    report, indexes, playbooks = bench.report, bench.rows.scorable, bench.playbooks
    bullets = [(agent, b) for agent, book in playbooks.items() for b in book.bullets() if not b.is_muted]
    if not bullets:
        bench.warn("There are no bullets to leave out: the playbook is empty.")
        return
    once, times = report.scores.cost, len(bullets)
    cost = Cost(once.prompt * times, once.completion * times, once.complete)
    if not await confirm(Estimate(len(indexes), times, cost)):
        report.is_declined = True
        return
    bench.begin("Leaving out each bullet", len(indexes) * times)
    for agent, bullet in bullets:
        without = await bench.score(
            indexes, playbooks | {agent: playbooks[agent].without([bullet.id])}, Scores()
        )
        report.effects.append(
            Effect(agent, bullet.id, bullet.content, round(report.score - without.score, 9))
        )
    for agent in dict(bullets):
        gains = {e.bullet_id: [e.content, e.gain] for e in report.effects if e.agent == agent}
        try:
            write_private(_path(bench.runner.agents[agent].shelf), json.dumps(gains))
        except CrewError as error:
            bench.warn(str(error))


def saved_ablation(shelf: Shelf) -> dict[str, float]:
    """The latest gains by bullet id, of the bullets whose text is unchanged since."""
    try:
        saved = json.loads(_path(shelf).read_bytes())
        bullets = shelf.load().bullets()
        return {b.id: float(saved[b.id][1]) for b in bullets if b.id in saved and saved[b.id][0] == b.content}
    except (OSError, ValueError, TypeError, LookupError, CrewError):
        return {}


def _path(shelf: Shelf) -> Path:
    return data_folder() / "ablations" / f"{digest(shelf.path.absolute())}.v1.json"
